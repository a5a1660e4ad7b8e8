//! Finds columns by the names that their roles go by.

use std::collections::HashMap;

use gale_engine::suggestion;
use gale_formats::{Field, FieldKind};
use gale_physics::{Columns, functor_like, is_identification};

use crate::{Error, InputSpec};

/// A role's name, and the other names that it goes by.
pub(super) type Role = &'static [&'static str];

pub(super) const RUN: Role = &["runNumber", "run", "runId"];
pub(super) const EVENT: Role = &["eventNumber", "event", "eventId", "evt"];
pub(super) const SIZE: Role = &["eventSize"];
pub(super) const CARTESIAN: [Role; 3] = [&["px", "momentumX"], &["py", "momentumY"], &["pz", "momentumZ"]];
pub(super) const POLAR: [Role; 3] = [&["pt"], &["eta"], &["phi"]];
pub(super) const CHARGE: Role = &["charge", "q"];
/// A bare `ID` is a PDG id only in a tuple of candidates. Elsewhere it may well number the tracks.
pub(super) const PDG_ID: Role = &["pdgId", "pdg", "pdgCode", "PID", "particleId"];
const IDENTIFICATION: [Role; 10] = [
    &["probNNk", "probK", "probNNkaon"],
    &["probNNpi", "probPi", "probNNpion"],
    &["probNNp", "probP", "probNNproton"],
    &["probNNmu", "probMu", "probNNmuon"],
    &["probNNe", "probE", "probNNelectron"],
    &["probNNghost", "probGhost"],
    &["PIDk", "DLLk"],
    &["PIDp", "DLLp"],
    &["PIDmu", "DLLmu"],
    &["PIDe", "DLLe"],
];
/// As a column's name, this says that the role has none.
const NONE: &str = "none";

/// Names match as wholes, never by resemblance. Only letter case, spaces, points and underscores are overlooked.
pub(super) fn essence(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | ' ' | '.')).map(|c| c.to_ascii_lowercase()).collect()
}

fn fixed_roles() -> impl Iterator<Item = Role> {
    [RUN, EVENT, SIZE, CHARGE, PDG_ID].into_iter().chain(CARTESIAN).chain(POLAR)
}

/// The names to try for a column that a cut calls `name`.
pub(super) fn spellings(name: &str) -> Vec<&str> {
    let role = [RUN, EVENT].into_iter().chain(IDENTIFICATION).find(|role| essence(role[0]) == essence(name));
    [name].into_iter().chain(role.into_iter().flat_map(|role| role[1..].iter().copied())).collect()
}

pub(crate) fn same_role(a: &str, b: &str) -> bool {
    let has = |role: Role, name| role.iter().any(|known| essence(known) == essence(name));
    essence(a) == essence(b) || fixed_roles().chain(IDENTIFICATION).any(|role| has(role, a) && has(role, b))
}

/// Refuses a `--column` for a role that nothing reads, which is likely a slip.
pub(crate) fn check_overrides(spec: &InputSpec, stored: &Columns) -> Result<(), Error> {
    let mut roles: Vec<&str> = fixed_roles().flatten().copied().collect();
    roles.extend(stored.of_tracks.iter().chain(&stored.of_events).map(String::as_str));
    // One set of options may serve selections that need different ones of these.
    let is_read = |role: &str| is_identification(role) || roles.iter().any(|known| same_role(known, role));
    match spec.columns.keys().find(|role| !is_read(role)) {
        Some(role) => Err(Error::Usage(format!(
            "--column {role}: the selection reads nothing of that name; {}",
            suggestion(role, &roles)
        ))),
        None => Ok(()),
    }
}

/// What the names of one group of tracks have before and after their roles, as in `H1_PX` and `px1`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Affix(pub String, pub String);

impl Affix {
    pub fn around(&self, name: &str) -> String {
        format!("{}{name}{}", self.0, self.1)
    }
}

pub(super) struct Matcher<'a> {
    pub fields: &'a [Field],
    pub spec: &'a InputSpec,
    by_essence: HashMap<String, Vec<usize>>,
}

impl<'a> Matcher<'a> {
    pub fn new(fields: &'a [Field], spec: &'a InputSpec) -> Self {
        let mut by_essence = HashMap::<_, Vec<_>>::with_capacity(fields.len());
        fields
            .iter()
            .enumerate()
            .for_each(|(number, field)| by_essence.entry(essence(&field.name)).or_default().push(number));
        Self { fields, spec, by_essence }
    }

    /// The name that the user has chosen for the role, which may be [`NONE`].
    pub fn chosen(&self, role: &[&str]) -> Option<&'a str> {
        let is_for = |key: &String| role.iter().any(|name| essence(name) == essence(key));
        self.spec.columns.iter().find(|(key, _)| is_for(key)).map(|(_, name)| name.as_str())
    }

    pub fn is_chosen(&self, role: &[&str]) -> bool {
        self.chosen(role).is_some_and(|name| !name.eq_ignore_ascii_case(NONE))
    }

    /// The names that the role may have here.
    pub fn names<'n>(&self, role: &[&'n str]) -> Vec<&'n str>
    where
        'a: 'n,
    {
        self.chosen(role).map_or_else(|| role.to_vec(), |name| Vec::from_iter(self.is_chosen(role).then_some(name)))
    }

    /// The fields that may be the role. One that is spelt exactly so wins.
    fn candidates(&self, affix: &Affix, role: &[&str]) -> Vec<usize> {
        let named = |name: String| {
            let all = self.by_essence.get(&essence(&name))?;
            let exact = Vec::from_iter(all.iter().copied().filter(|&field| self.fields[field].name == name));
            Some(if exact.is_empty() { all.clone() } else { exact })
        };
        self.names(role).into_iter().find_map(|name| named(affix.around(name))).unwrap_or_default()
    }

    /// A field for the role, whatever may be wrong with it.
    pub fn peek(&self, affix: &Affix, role: &[&str]) -> Option<&'a Field> {
        self.candidates(affix, role).first().map(|&field| &self.fields[field])
    }

    pub fn find(&self, affix: &Affix, role: &[&str]) -> Result<Option<usize>, String> {
        let way_out = format!("--column {}=NAME", role[0]);
        match self.candidates(affix, role)[..] {
            [] => Ok(None),
            [only] if self.fields[only].kind == FieldKind::Other => {
                let Field { name, type_name, .. } = &self.fields[only];
                Err(format!(
                    "column {name:?} is of type {type_name}; store it as a number, or name another with {way_out}"
                ))
            }
            [only] => Ok(Some(only)),
            [first, second, ..] => {
                let (first, second) = (&self.fields[first].name, &self.fields[second].name);
                Err(format!("both {first:?} and {second:?} could be {}; pick one with {way_out}", role[0]))
            }
        }
    }

    /// As [`Matcher::find`], but a column that the user has named must be there.
    pub fn optional(&self, affix: &Affix, role: &[&str]) -> Result<Option<usize>, String> {
        if self.is_chosen(role) { self.required(affix, role).map(Some) } else { self.find(affix, role) }
    }

    pub fn required(&self, affix: &Affix, role: &[&str]) -> Result<usize, String> {
        self.find(affix, role)?.ok_or_else(|| self.missing(affix, role))
    }

    pub fn missing(&self, affix: &Affix, role: &[&str]) -> String {
        let (name, all) = (self.chosen(role).unwrap_or(role[0]), self.fields.iter().map(|field| &field.name[..]));
        let own = Vec::from_iter(all.clone().filter_map(|name| name.strip_prefix(&affix.0)?.strip_suffix(&affix.1)));
        let hint = if own.is_empty() { suggestion(name, all) } else { suggestion(name, own) };
        let way_out = match functor_like(name) {
            Some(functor) => format!("The functor is {functor}"),
            None => format!("Name it with --column {}=NAME", role[0]),
        };
        format!(
            "no column {:?}; {hint}{} {way_out}",
            affix.around(name),
            if hint.ends_with(['?', '.']) { "" } else { "." }
        )
    }
}
