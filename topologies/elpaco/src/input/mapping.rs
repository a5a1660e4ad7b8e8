//! Which of a file's columns is which.

use gale_engine::suggestion;
use gale_formats::{Field, FieldKind, Layout};
use gale_physics::is_identification;
use serde::Serialize;

use crate::output::CANDIDATES_NOTE;
use crate::plan::CHARGE;
use crate::{Error, EventLayout, InputSpec};

/// Each role's name, and the other names that it goes by.
const RUN: &[&str] = &["runNumber", "run", "runId"];
const EVENT: &[&str] = &["eventNumber", "event", "eventId", "evt"];
const SIZE: &[&str] = &["eventSize"];
const TRACK: [&[&str]; 4] = [&["px", "momentumX"], &["py", "momentumY"], &["pz", "momentumZ"], &["charge", "q"]];
/// As a column's name, this says that the role has none.
const NONE: &str = "none";

/// One column that is read, and what it is read as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ColumnMapping {
    /// Such as `px` or `probNNk`.
    pub role: String,
    /// Its name in the file.
    pub column: String,
}

/// Field numbers in one file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Mapping {
    pub run: Option<usize>,
    pub event: usize,
    pub size: Option<usize>,
    /// px, py, pz, the charge, and the stored columns that the cuts read.
    pub tracks: Vec<usize>,
}

/// Names match as wholes, never by resemblance. Only letter case, spaces and underscores are overlooked.
fn same(a: &str, b: &str) -> bool {
    let letters = |name| str::chars(name).filter(|c| !matches!(c, '_' | ' ')).map(|c| c.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

pub(crate) fn same_role(a: &str, b: &str) -> bool {
    let has = |names: &[&str], role| names.iter().any(|name| same(name, role));
    same(a, b) || [RUN, EVENT, SIZE].into_iter().chain(TRACK).any(|names| has(names, a) && has(names, b))
}

/// Refuses a `--column` for a role that nothing reads, which is likely a slip.
pub(crate) fn check_overrides(spec: &InputSpec, stored: &[String]) -> Result<(), Error> {
    let roles =
        || [RUN, EVENT, SIZE].into_iter().chain(TRACK).flatten().copied().chain(stored.iter().map(String::as_str));
    // One set of options may serve selections that need different ones of these.
    match spec.columns.keys().find(|role| !is_identification(role) && !roles().any(|known| same(known, role))) {
        Some(role) => Err(Error::Usage(format!(
            "--column {role}: the selection reads nothing of that name; {}",
            suggestion(role, roles())
        ))),
        None => Ok(()),
    }
}

struct Matcher<'a> {
    layout: &'a Layout,
    spec: &'a InputSpec,
}

impl Matcher<'_> {
    fn named(&self, name: &str, role: &str) -> Result<Option<usize>, String> {
        let fields = &self.layout.fields;
        let matching =
            |test: fn(&str, &str) -> bool| (0..fields.len()).filter(|&at| test(&fields[at].name, name)).collect();
        let exact: Vec<usize> = matching(|a, b| a == b);
        match if exact.is_empty() { matching(same) } else { exact }[..] {
            [] => Ok(None),
            [only] if fields[only].kind == FieldKind::Other => {
                let (name, kind) = (&fields[only].name, &fields[only].type_name);
                Err(format!(
                    "column {name:?} is of type {kind}; store it as a number, or name another with --column {role}=NAME"
                ))
            }
            [only] => Ok(Some(only)),
            [first, second, ..] => {
                let (first, second) = (&fields[first].name, &fields[second].name);
                Err(format!("both {first:?} and {second:?} could be {role}; pick one with --column {role}=NAME"))
            }
        }
    }

    fn chosen(&self, names: &[&str]) -> Option<&str> {
        self.spec
            .columns
            .iter()
            .find(|(role, _)| names.iter().any(|name| same(name, role)))
            .map(|(_, name)| name.as_str())
    }

    fn missing(&self, name: &str, role: &str) -> String {
        let hint = suggestion(name, self.layout.fields.iter().map(|field| &field.name));
        let functor = ["p", "pt", "eta", "phi", "m", "e"].contains(&name.to_lowercase().as_str());
        let way_out = if functor {
            format!("The functor is {}", name.to_uppercase())
        } else {
            format!("Name it with --column {role}=NAME")
        };
        format!("no column {name:?}; {hint}{} {way_out}", if hint.ends_with(['?', '.']) { "" } else { "." })
    }

    fn optional(&self, names: &[&str]) -> Result<Option<usize>, String> {
        match self.chosen(names) {
            Some(name) if name.eq_ignore_ascii_case(NONE) => Ok(None),
            Some(name) => self.named(name, names[0])?.map(Some).ok_or_else(|| self.missing(name, names[0])),
            None => names.iter().find_map(|name| self.named(name, names[0]).transpose()).transpose(),
        }
    }

    fn required(&self, names: &[&str]) -> Result<usize, String> {
        self.optional(names)?.ok_or_else(|| self.missing(self.chosen(names).unwrap_or(names[0]), names[0]))
    }
}

impl Mapping {
    /// Finds the keys, the tracks and the `stored` columns, or says which is missing.
    pub fn new(layout: &Layout, spec: &InputSpec, stored: &[String]) -> Result<Self, String> {
        if layout.metadata.contains_key(CANDIDATES_NOTE) {
            return Err("it holds candidates that Gale wrote, not tracks; leave it out".to_owned());
        }
        let matcher = Matcher { layout, spec };
        let tracks = TRACK.iter().map(|names| matcher.required(names));
        let tracks =
            tracks.chain(stored.iter().map(|name| matcher.required(&[name]))).collect::<Result<Vec<_>, _>>()?;
        if let Field { name, type_name, .. } = &layout.fields[tracks[CHARGE]]
            && type_name == "boolean"
        {
            return Err(format!(
                "column {name:?} is true or false, so no track is negative; store the charge as 1 or -1"
            ));
        }
        let size = if spec.events == EventLayout::Auto { matcher.optional(SIZE)? } else { None };
        Ok(Self { run: matcher.optional(RUN)?, event: matcher.required(EVENT)?, size, tracks })
    }

    pub fn describe(&self, layout: &Layout, stored: &[String]) -> Vec<ColumnMapping> {
        let roles = TRACK.iter().map(|names| names[0]).chain(stored.iter().map(String::as_str));
        let keys = [(RUN[0], self.run), (EVENT[0], Some(self.event)), (SIZE[0], self.size)];
        let all = keys
            .into_iter()
            .filter_map(|(role, field)| Some((role, field?)))
            .chain(roles.zip(self.tracks.iter().copied()));
        all.map(|(role, field)| ColumnMapping { role: role.to_owned(), column: layout.fields[field].name.clone() })
            .collect()
    }
}
