//! A selection as its user wrote it.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use gale_physics::{Selection, SelectionError, Units};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::{Spanned, Tagged};

use crate::Error;
use crate::error::Result;

/// A decay, its cuts, and how to read the input for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SelectionSpec {
    /// What the results call it.
    pub name: String,
    /// An LHCb decay descriptor.
    pub decay: String,
    /// Each a particle of the descriptor and an expression.
    pub cuts: Vec<(String, String)>,
    /// More cuts, which apply on top of those whichever charge they name.
    pub added_cuts: Vec<(String, String)>,
    /// How to read the input.
    pub input: InputSpec,
    #[serde(skip)]
    origin: Option<Origin>,
}

/// The file that a selection came from, and the lines of its parts.
#[derive(Debug, Clone, PartialEq)]
struct Origin {
    path: PathBuf,
    decay: u64,
    cuts: Vec<u64>,
}

/// How to read the input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputSpec {
    /// The unit of its momenta.
    pub units: Units,
    /// Whether to accept momenta that seem too small to be MeV.
    pub slow_tracks: bool,
    /// Which of its columns to read for `px`, `probNNk` and so on, where the name does not say.
    pub columns: BTreeMap<String, String>,
    /// Which rows make an event.
    pub events: EventLayout,
}

impl InputSpec {
    /// Reads the column `name` for `role`, in place of any that was chosen under another spelling of the role.
    pub fn set_column(&mut self, role: String, name: String) {
        self.columns.retain(|known, _| !crate::input::same_role(known, &role));
        self.columns.insert(role, name);
    }
}

/// Which rows make an event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventLayout {
    /// `eventSize` decides. Without it, adjacent rows with one number do, and a number that comes back is an error.
    #[default]
    Auto,
    /// Adjacent rows with one number. A number that comes back is another event.
    Adjacent,
    /// All rows with one number, wherever they are in the input.
    Scattered,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SelectionFile {
    name: Option<String>,
    decay: Spanned<String>,
    cuts: Option<InOrder<Spanned<Tagged<String>>>>,
    input: Option<InputSpec>,
}

/// A map's entries in the order of the file.
struct InOrder<T>(Vec<(String, T)>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for InOrder<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Entries<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
            type Value = InOrder<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a line for each particle, such as `K+: PT > 250 MeV`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<std::result::Result<_, _>>().map(InOrder)
            }
        }
        deserializer.deserialize_map(Entries(PhantomData))
    }
}

impl SelectionSpec {
    /// A decay without cuts.
    pub fn of_decay(decay: &str) -> Self {
        Self { name: decay.to_owned(), decay: decay.to_owned(), ..Self::default() }
    }

    /// Reads a selection file.
    pub fn read(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Error::in_file(path, error))?;
        let SelectionFile { name, decay, cuts, input } = serde_saphyr::from_reader(file).map_err(|error| {
            let problem = error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let way_out =
                "a selection has a `decay:` and its `cuts:`, and text that starts with [, ! or ~ needs quotes";
            Error::in_file(path, format!("{problem}; {way_out}"))
        })?;
        let cuts = cuts.map(|cuts| cuts.0).unwrap_or_default();
        // YAML takes a leading ! for a tag and removes it, which would turn the cut round.
        if let Some((_, cut)) = cuts.iter().find(|(_, cut)| cut.value.1.is_some()) {
            let place = format!("{}:{}", path.display(), cut.referenced.line());
            return Err(Error::Failed(format!(
                "{place}: a cut that starts with ! needs quotes, or `not` in its place"
            )));
        }
        let lines = cuts.iter().map(|(_, cut)| cut.referenced.line()).collect();
        Ok(Self {
            name: name.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into_owned()),
            origin: Some(Origin { path: path.to_owned(), decay: decay.referenced.line(), cuts: lines }),
            decay: decay.value,
            cuts: cuts.into_iter().map(|(particle, cut)| (particle, cut.value.0)).collect(),
            added_cuts: Vec::new(),
            input: input.unwrap_or_default(),
        })
    }

    /// Compiles the decay and its cuts. An error in a file names the line.
    pub fn compile(&self) -> Result<Selection> {
        Selection::new(&self.decay, &[&self.cuts, &self.added_cuts], self.input.units).map_err(|error| {
            let place = self.origin.as_ref().and_then(|origin| match &error {
                SelectionError::Decay(_) => Some((&origin.path, origin.decay)),
                SelectionError::Cut { index, .. } => origin.cuts.get(*index).map(|&line| (&origin.path, line)),
            });
            Error::Failed(place.map_or(error.to_string(), |(path, line)| format!("{}:{line}: {error}", path.display())))
        })
    }
}
