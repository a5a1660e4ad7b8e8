//! Selections as their user wrote them, and how to read the input for them.

mod file;
mod ready;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use gale_physics::{Columns, Decay, Recipe, Section, Selection, Units};
use serde::{Deserialize, Serialize};

pub use self::ready::READY_SELECTIONS;
use crate::Error;
use crate::error::Result;

/// Far more than a stripping stream has lines.
const SELECTIONS_MAX: usize = 2000;
const LABEL_CHARS_MAX: usize = 100;

/// The selections of one pass.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Selections {
    /// In the order of their results.
    pub list: Vec<SelectionSpec>,
    /// How to read the input.
    pub input: InputSpec,
}

/// A decay, its cuts, and what to do with its candidates.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SelectionSpec {
    /// What the results call it.
    pub name: String,
    /// All the rest.
    #[serde(flatten)]
    pub recipe: Recipe,
    #[serde(skip)]
    origin: Option<Origin>,
}

/// The file that a selection came from, and the line of each entry of each section.
#[derive(Debug, Clone)]
struct Origin {
    file: String,
    lines: BTreeMap<(Section, usize), u64>,
}

impl PartialEq for SelectionSpec {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.recipe) == (&other.name, &other.recipe)
    }
}

/// How to read the input.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct InputSpec {
    /// The unit of its momenta.
    pub units: Units,
    /// Whether to accept momenta that seem too small to be MeV.
    pub slow_tracks: bool,
    /// The tree or the RNTuple of a ROOT file.
    pub tree: Option<String>,
    /// The lists that hold the tracks, or the prefixes of the tracks in a row for each candidate.
    #[serde(deserialize_with = "file::names")]
    pub collection: Vec<String>,
    /// Which of its columns to read for `px`, `probNNk` and so on, where the name does not say.
    pub columns: BTreeMap<String, String>,
    /// Whether a track may take any species, although the file gives it one.
    pub recombine: bool,
    /// Which rows make an event, where there is a row for each track.
    pub events: EventLayout,
}

impl InputSpec {
    /// Reads the column `name` for `role`, in place of any that was chosen under another spelling of the role.
    pub fn set_column(&mut self, role: String, name: String) {
        self.columns.retain(|known, _| !crate::input::same_role(known, &role));
        self.columns.insert(role, name);
    }

    /// Takes in what `other` says, unless the two disagree.
    fn join(&mut self, other: Self) -> std::result::Result<(), String> {
        fn agree<T: Default + PartialEq>(ours: &mut T, theirs: T, key: &str) -> std::result::Result<(), String> {
            if *ours == T::default() {
                *ours = theirs;
            } else if theirs != T::default() && theirs != *ours {
                return Err(format!(
                    "selections that run together read the input in one way, but they differ in `{key}`"
                ));
            }
            Ok(())
        }
        (self.slow_tracks, self.recombine) = (self.slow_tracks | other.slow_tracks, self.recombine | other.recombine);
        agree(&mut self.units, other.units, "units")?;
        agree(&mut self.tree, other.tree, "tree")?;
        agree(&mut self.collection, other.collection, "collection")?;
        agree(&mut self.events, other.events, "events")?;
        other
            .columns
            .into_iter()
            .try_for_each(|(role, name)| agree(self.columns.entry(role).or_default(), name, "columns"))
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

impl SelectionSpec {
    /// Its name as it can stand in that of a file or a directory.
    pub fn label(&self) -> String {
        let head = Decay::parse(&self.name).map(|decays| decays[0].particle.column_prefix());
        let safe = |c: char| if c.is_alphanumeric() || "-_+".contains(c) { c } else { '_' };
        head.unwrap_or_else(|_| self.name.chars().take(LABEL_CHARS_MAX).map(safe).collect())
    }

    /// The stored columns that it reads.
    pub(crate) fn columns(&self, units: Units) -> Columns {
        let mut columns = Columns::default();
        self.compile(units, &mut columns).map(|_| columns).unwrap_or_default()
    }

    /// An error in a file names the line.
    fn compile(&self, units: Units, columns: &mut Columns) -> Result<Selection> {
        Selection::new(&self.recipe, units, columns).map_err(|error| {
            let place = |Origin { file, lines }: &Origin| {
                Some(format!("{file}:{}: ", lines.get(&(error.section, error.index))?))
            };
            Error::Failed(format!("{}{error}", self.origin.as_ref().and_then(place).unwrap_or_default()))
        })
    }
}

impl Selections {
    /// One decay without cuts.
    pub fn of_decay(decay: &str) -> Self {
        let recipe = Recipe { decay: decay.to_owned(), ..Recipe::default() };
        Self { list: vec![SelectionSpec { name: decay.to_owned(), recipe, origin: None }], input: InputSpec::default() }
    }

    /// Those of a file, of the names of ready ones with commas between them, or of a decay descriptor.
    pub fn find(text: &str) -> Result<Self> {
        let (path, mut names) = (Path::new(text), text.split(','));
        if !path.is_file() && names.clone().all(|name| Self::ready_text(name).is_ok()) {
            return names.try_fold(Self::default(), |mut all, name| all.join(Self::ready(name)?).map(|()| all));
        }
        if path.is_dir() || gale_formats::Format::of_name(path).is_some() {
            return Err(Error::Usage(format!(
                "{text}: this is an input; give the selection first, as in gale select ds.yaml tracks/"
            )));
        }
        match (path.exists(), path.extension()) {
            (false, ending) if text.contains(['>', '→']) || (text.contains(' ') && ending.is_none()) => {
                Ok(Self::of_decay(text))
            }
            (false, None) => {
                let unknown = names.find(|name| Self::ready_text(name).is_err()).unwrap_or(text);
                let hint = gale_engine::suggestion(unknown, READY_SELECTIONS.iter().map(|ready| ready.0));
                Err(Error::Failed(format!(
                    "{unknown}: there is no such file, and no ready selection of that name; {hint}"
                )))
            }
            _ => Self::read(path),
        }
    }

    /// Adds the selections of `other`, whose input must agree with these ones'.
    pub fn join(&mut self, other: Self) -> Result {
        // These would change the results of a selection that does not have them.
        let choices = |InputSpec { tree, collection, columns, recombine, .. }: &InputSpec| {
            (tree.clone(), collection.clone(), columns.clone(), *recombine)
        };
        if !self.list.is_empty() && choices(&self.input) != choices(&other.input) {
            let problem = "selections that run together read the input in one way, but their `input:` differs";
            return Err(Error::Failed(format!(
                "{problem}; write one `input:` beside `selections:`, or run them apart"
            )));
        }
        self.list.extend(other.list);
        self.input.join(other.input).map_err(|problem| Error::Failed(format!("{problem}; run them apart")))
    }

    /// Adds a cut to each selection that has its particle, or else to the first, whose error then says why not.
    pub fn add_cut(&mut self, particle: &str, cut: &str) {
        let has_particle = |spec: &SelectionSpec| {
            let cuts = vec![(particle.to_owned(), "ALL".to_owned())];
            let probe = Recipe { decay: spec.recipe.decay.clone(), cuts, ..Recipe::default() };
            Selection::new(&probe, Units::MeV, &mut Columns::default()).is_ok()
        };
        let any_has = self.list.iter().any(has_particle);
        for spec in self.list.iter_mut().filter(|spec| !any_has || has_particle(spec)) {
            spec.recipe.added_cuts.push((particle.to_owned(), cut.to_owned()));
        }
    }

    /// Compiles them all, and lists the stored columns that they read.
    pub(crate) fn compile(&self) -> Result<(Vec<Selection>, Columns)> {
        if !(1..=SELECTIONS_MAX).contains(&self.list.len()) {
            return Err(Error::Failed(format!(
                "there are {} selections; run from 1 to {SELECTIONS_MAX}",
                self.list.len()
            )));
        }
        let (mut columns, mut labels) = (Columns::default(), HashMap::new());
        let compiled =
            self.list.iter().map(|spec| spec.compile(self.input.units, &mut columns)).collect::<Result<_>>()?;
        for spec in &self.list {
            if let Some(other) = labels.insert(spec.label().to_lowercase(), &spec.name) {
                let problem = format!("the selections {other:?} and {:?} would have one name in the output", spec.name);
                return Err(Error::Failed(format!("{problem}; give each a `name:` of its own")));
            }
        }
        Ok((compiled, columns))
    }
}
