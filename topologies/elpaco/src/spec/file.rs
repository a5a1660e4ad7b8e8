//! Reads a selection file.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::marker::PhantomData;
use std::path::Path;

use gale_physics::{Best, FitSpec, Recipe, Section};
use serde::de::{IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Spanned, Tagged};

use super::{InputSpec, Origin, SelectionSpec, Selections};
use crate::Error;
use crate::error::Result;

type Expression = Spanned<Tagged<String>>;

/// A whole file, or one entry of its list.
#[derive(Deserialize, Default)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Option<String>,
    decay: Option<Spanned<String>>,
    cuts: Option<Entries>,
    truth: Option<Spanned<Tagged<Truth>>>,
    weight: Option<Expression>,
    best: Option<Spanned<Best>>,
    output: Option<Entries>,
    fit: Option<Spanned<Option<FitSpec>>>,
    input: Option<InputSpec>,
    selections: Option<Vec<Spanned<TextOr<Written>>>>,
}

/// A map's entries in the order of the file.
#[derive(Default)]
struct Entries(Vec<(String, Expression)>);

/// A cut on the head, or cuts by particle.
type Truth = TextOr<Entries>;

enum TextOr<T> {
    Text(String),
    Other(T),
}

impl<'de> Deserialize<'de> for Entries {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct InOrder;
        impl<'de> Visitor<'de> for InOrder {
            type Value = Entries;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a line for each, such as `K+: PT > 250 MeV`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Entries, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<std::result::Result<_, _>>().map(Entries)
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}

/// Unlike an untagged enum, this keeps the lines and the errors of what is inside.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = TextOr<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text, or entries below it")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> std::result::Result<Self::Value, E> {
                String::deserialize(text.into_deserializer()).map(TextOr::Text)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> std::result::Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Other)
            }

            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> std::result::Result<Self::Value, A::Error> {
                T::deserialize(SeqAccessDeserializer::new(list)).map(TextOr::Other)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// A list of names, or names with commas between them.
pub(super) fn names<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Vec<String>, D::Error> {
    Ok(match TextOr::deserialize(deserializer)? {
        TextOr::Text(names) => names.split(',').map(|name| name.trim().to_owned()).collect(),
        TextOr::Other(names) => names,
    })
}

/// Notes the line of each part of one selection.
struct Reader<'a> {
    file: &'a str,
    lines: BTreeMap<(Section, usize), u64>,
}

impl Reader<'_> {
    fn take<T>(&mut self, section: Section, index: usize, part: Spanned<T>) -> T {
        self.lines.insert((section, index), part.referenced.line());
        part.value
    }

    /// YAML takes a leading ! for a tag and removes it, which would turn a cut round.
    fn untagged<T>(&mut self, section: Section, index: usize, part: Spanned<Tagged<T>>) -> Result<T> {
        match (part.referenced.line(), self.take(section, index, part)) {
            (_, Tagged(value, None)) => Ok(value),
            (line, _) => Err(Error::Failed(format!(
                "{}:{line}: a cut that starts with ! needs quotes, or `not` in its place",
                self.file
            ))),
        }
    }

    fn entries(&mut self, section: Section, Entries(entries): Entries) -> Result<Vec<(String, String)>> {
        entries
            .into_iter()
            .enumerate()
            .map(|(index, (key, text))| Ok((key, self.untagged(section, index, text)?)))
            .collect()
    }

    fn recipe(&mut self, written: Written, decay: Spanned<String>) -> Result<Recipe> {
        let truth = match written.truth.map(|truth| self.untagged(Section::Truth, 0, truth)).transpose()? {
            Some(TextOr::Text(on_head)) => vec![(String::new(), on_head)],
            Some(TextOr::Other(entries)) => self.entries(Section::Truth, entries)?,
            None => Vec::new(),
        };
        Ok(Recipe {
            decay: self.take(Section::Decay, 0, decay),
            cuts: self.entries(Section::Cuts, written.cuts.unwrap_or_default())?,
            added_cuts: Vec::new(),
            truth,
            weight: written.weight.map(|weight| self.untagged(Section::Weight, 0, weight)).transpose()?,
            best: written.best.map(|best| self.take(Section::Best, 0, best)),
            output: self.entries(Section::Output, written.output.unwrap_or_default())?,
            fit: written.fit.map(|fit| self.take(Section::Fit, 0, fit).unwrap_or_default()),
        })
    }
}

impl Written {
    /// `place` is the file, or a line of it. A selection without a name gets `usual_name`, or else its decay.
    fn into_selections(mut self, file: &str, place: &str, usual_name: Option<&str>) -> Result<Selections> {
        let at_fault = |problem: &str| Error::Failed(format!("{place}: {problem}"));
        let (mut selections, input) = (Selections::default(), self.input.take().unwrap_or_default());
        let has_parts = self.cuts.is_some() || self.output.is_some() || self.truth.is_some() || self.weight.is_some();
        match (self.decay.take(), self.selections.take()) {
            (Some(decay), None) => {
                let name = self.name.take().filter(|name| !name.trim().is_empty());
                let name = name.unwrap_or_else(|| usual_name.unwrap_or(&decay.value).to_owned());
                let mut reader = Reader { file, lines: BTreeMap::new() };
                let recipe = reader.recipe(self, decay)?;
                selections.list.push(SelectionSpec {
                    name,
                    recipe,
                    origin: Some(Origin { file: file.to_owned(), lines: reader.lines }),
                });
            }
            (None, Some(entries)) if !(has_parts || self.best.is_some() || self.fit.is_some()) => {
                for Spanned { value, referenced, .. } in entries {
                    let place = format!("{file}:{}", referenced.line());
                    let more = match value {
                        TextOr::Text(name) => {
                            Selections::ready(&name).map_err(|error| Error::Failed(format!("{place}: {error}")))?
                        }
                        TextOr::Other(written) => written.into_selections(file, &place, None)?,
                    };
                    selections.join(more).map_err(|error| Error::Failed(format!("{place}: {error}")))?;
                }
            }
            (None, None) => return Err(at_fault("there is no `decay:`; write one, or a list of `selections:`")),
            _ => {
                return Err(at_fault(
                    "beside `selections:` there can only be an `input:`; move the rest into the list",
                ));
            }
        }
        selections.input.join(input).map_err(|problem| at_fault(&problem))?;
        Ok(selections)
    }
}

impl Selections {
    /// Reads a selection file.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::in_file(path, error))?;
        Self::parse(file, &path.to_string_lossy(), &path.file_stem().unwrap_or_default().to_string_lossy())
    }

    pub(super) fn parse(text: impl Read, file: &str, usual_name: &str) -> Result<Self> {
        let written: Option<Written> = serde_saphyr::from_reader(text).map_err(|error| {
            let problem = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let way_out =
                "a selection has a `decay:` and its `cuts:`, and text that starts with [, ! or ~ needs quotes";
            Error::Failed(format!("{file}: {problem}; {way_out}"))
        })?;
        written.unwrap_or_default().into_selections(file, file, Some(usual_name))
    }
}
