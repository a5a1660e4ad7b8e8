//! Finds the groups of columns that hold tracks, and chooses among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use gale_engine::suggestion;
use gale_formats::{FieldKind, Table};
use gale_physics::species_of_id;

use super::RowsAre;
use super::names::{Affix, CARTESIAN, CHARGE, Matcher, PDG_ID, POLAR, Role, essence};
use crate::plan::numbers;

/// What `--collection` calls the columns that have no prefix.
const BARE: &str = "tracks";
/// A tuple's first rows tell its tracks from its composites.
const SAMPLE_ROWS: u64 = 32;
const SUMMANDS_MAX: usize = 12;
const GROUPS_MAX: usize = 128;
/// An electron's.
const LEAST_ID: f64 = 11.0;

/// Columns whose names differ only in their roles, and that have momenta.
#[derive(Debug, Clone)]
pub(super) struct Found {
    pub name: String,
    pub affix: Affix,
    pub axes: [Role; 3],
    pub is_list: bool,
    /// Whether its `ID` is a flag of quality, or anything else that is too small for a PDG id.
    has_other_id: bool,
}

impl Found {
    pub fn bare() -> Self {
        Self { name: BARE.to_owned(), affix: Affix::default(), axes: CARTESIAN, is_list: false, has_other_id: false }
    }

    fn is_in_tuple(&self) -> bool {
        !self.is_list && self.affix != Affix::default()
    }

    /// The names that its PDG id may have.
    pub fn id_role(&self) -> Vec<&'static str> {
        PDG_ID.iter().copied().chain((self.is_in_tuple() && !self.has_other_id).then_some("ID")).collect()
    }

    pub fn has_id(&self, matcher: &Matcher) -> bool {
        matcher.peek(&self.affix, &self.id_role()).is_some_and(|field| field.kind != FieldKind::Flag)
    }

    fn has_charge(&self, matcher: &Matcher) -> bool {
        matcher.peek(&self.affix, CHARGE).is_some() || self.has_id(matcher)
    }
}

/// The affix that makes `name` of `role`, if there is one.
fn affix(name: &str, role: &str) -> Option<Affix> {
    let (before, last) = name.split_at_checked(name.len().checked_sub(role.len())?)?;
    let (first, after) = name.split_at_checked(role.len())?;
    match () {
        () if essence(name) == essence(role) => Some(Affix::default()),
        () if last.eq_ignore_ascii_case(role) => Some(Affix(before.to_owned(), String::new())),
        () if first.eq_ignore_ascii_case(role) && !after.starts_with(char::is_alphabetic) => {
            Some(Affix(String::new(), after.to_owned()))
        }
        () => None,
    }
}

/// In the order of the file.
pub(super) fn find_all(matcher: &Matcher) -> Vec<Found> {
    let systems =
        if POLAR.iter().any(|role| matcher.is_chosen(role)) { [POLAR, CARTESIAN] } else { [CARTESIAN, POLAR] };
    let (firsts, mut found) = (systems.map(|axes| matcher.names(axes[0])).concat(), Vec::<Found>::new());
    for affix in matcher.fields.iter().flat_map(|field| firsts.iter().filter_map(|role| affix(&field.name, role))) {
        let axes = systems.into_iter().find(|axes| axes.iter().all(|role| matcher.peek(&affix, role).is_some()));
        let name = affix.around("").trim_matches(['_', '.', ' ']).to_owned();
        let name = if name.is_empty() { BARE.to_owned() } else { name };
        if let Some(axes) = axes.filter(|_| {
            found.len() < 4 * GROUPS_MAX && found.iter().all(|known| essence(&known.name) != essence(&name))
        }) {
            found.push(Found {
                is_list: matcher.peek(&affix, axes[0]).is_some_and(|field| field.is_list),
                name,
                affix,
                axes,
                has_other_id: false,
            });
        }
    }
    found
}

/// The first values of a role of a group in a tuple, or none if they cannot be read. Reading them in earnest says why.
fn sample(table: &Arc<dyn Table>, matcher: &Matcher, group: &Found, role: &[&str]) -> Vec<f64> {
    let rows = table.layout().rows.min(SAMPLE_ROWS) as usize;
    let field = matcher.find(&group.affix, role).ok().flatten().filter(|&field| !matcher.fields[field].is_list);
    let column =
        field.and_then(|field| table.clone().cursor(field, 0).and_then(|mut cursor| cursor.numbers(rows)).ok());
    column.map(|column| (0..rows).map(|row| numbers(&column).get(row)).collect()).unwrap_or_default()
}

/// Whether the group's PDG ids are those of a particle that leaves no track.
pub(super) fn has_composite_ids(table: &Arc<dyn Table>, matcher: &Matcher, group: &Found) -> bool {
    let mut ids = if group.has_id(matcher) { sample(table, matcher, group, &group.id_role()) } else { Vec::new() };
    ids.retain(|id| id.abs() >= 1.0);
    !ids.is_empty() && ids.iter().all(|&id| species_of_id(id as i64).is_none())
}

/// Keeps the tracks of a tuple. A composite has its own PDG id or no charge, or else its momentum is the sum of some
/// of `all` the others'.
fn retain_tracks(table: &Arc<dyn Table>, matcher: &Matcher, all: &[Found], groups: &mut Vec<Found>) {
    let is_neutral = |group: &Found| {
        let charges = sample(table, matcher, group, CHARGE);
        !group.has_id(matcher) && !charges.is_empty() && charges.iter().all(|&charge| charge == 0.0)
    };
    groups.retain(|group| !has_composite_ids(table, matcher, group) && !is_neutral(group));
    let others = all.iter().filter(|other| other.is_in_tuple() && groups.iter().all(|group| group.name != other.name));
    let summands = Vec::from_iter(groups.iter().chain(others).take(SUMMANDS_MAX).cloned());
    if summands.len() < 3 || groups.len() > SUMMANDS_MAX || groups.iter().all(|group| group.has_id(matcher)) {
        return;
    }
    let transverse = |group: &Found| {
        let [a, b, c] = group.axes.map(|role| sample(table, matcher, group, role));
        let both =
            |((a, b), c): ((f64, f64), f64)| if group.axes == POLAR { [a * c.cos(), a * c.sin()] } else { [a, b] };
        Vec::from_iter(a.into_iter().zip(b).zip(c).flat_map(both))
    };
    let momenta = Vec::from_iter(summands.iter().map(transverse));
    let is_sum = |own: usize, others: u32| {
        let parts = |at: usize| {
            momenta
                .iter()
                .enumerate()
                .filter(move |(other, _)| others >> other & 1 == 1)
                .map(move |(_, part)| part.get(at).copied().unwrap_or(f64::NAN))
        };
        // A vertex fit moves a composite's momentum a little, and where it fails, a lot.
        let is_near = |&(at, whole): &(usize, &f64)| (whole - parts(at).sum::<f64>()).abs() < 0.02 * whole.abs();
        2 * momenta[own].iter().enumerate().filter(is_near).count() > momenta[own].len()
    };
    let is_composite = |own: usize| {
        // A track's copy and a slow pion add up to about that track.
        let copies =
            (0..momenta.len()).filter(|&other| is_sum(own, 1 << other)).fold(1 << own, |all, other| all | 1 << other);
        (0..1u32 << momenta.len()).any(|others| others & copies == 0 && others.count_ones() > 1 && is_sum(own, others))
    };
    let mut places = 0..;
    groups.retain(|group| !places.next().is_some_and(|own| !group.has_id(matcher) && is_composite(own)));
}

fn names(groups: &[Found]) -> String {
    Vec::from_iter(groups.iter().map(|group| group.name.as_str())).join(",")
}

fn rows_are(groups: &[Found]) -> RowsAre {
    match groups {
        [first, ..] if first.is_list => RowsAre::Events,
        [_] => RowsAre::Tracks,
        _ => RowsAre::Candidates,
    }
}

fn named(all: &[Found], wanted: &[String]) -> Result<Vec<Found>, String> {
    let find = |name: &String| {
        let found = all.iter().find(|group| essence(&group.name) == essence(name)).cloned();
        found.ok_or_else(|| {
            format!("--collection: no {name:?} has momenta; {}", suggestion(name, all.iter().map(|group| &group.name)))
        })
    };
    let groups = wanted.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    let is_repeat = |at: usize| groups[..at].iter().any(|before| before.name == groups[at].name);
    if groups.iter().any(|group| group.is_list != groups[0].is_list) || (0..groups.len()).any(is_repeat) {
        return Err(format!("--collection {}: name each once, and either lists or single tracks", names(&groups)));
    }
    Ok(groups)
}

/// The parts of a tuple that may be all that its user means by its tracks.
fn subsets(matcher: &Matcher, all: &[Found], tuple: &[Found]) -> Vec<Vec<Found>> {
    // Refitted or generated momenta are named after their particle or its mother, and so would pass for more tracks.
    let is_copy = |group: &Found| {
        all.iter().filter(|other| other.is_in_tuple()).any(|other| {
            let has_prefix = !other.affix.0.is_empty()
                && group.affix.0.starts_with(&other.affix.0)
                && group.affix.0 != other.affix.0;
            has_prefix
                || group.name.split_once(&other.name).is_some_and(|(before, after)| {
                    !before.is_empty() && after.is_empty() && !before.ends_with(char::is_numeric)
                        || after.starts_with('_')
                })
        })
    };
    if tuple.iter().any(is_copy) {
        return vec![tuple.iter().filter(|group| !is_copy(group)).cloned().collect()];
    }
    // Without ids, nothing but their names keeps `el1` and `el2` from being taken for `mu1` and `mu2`.
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for group in tuple.iter().filter(|group| !group.has_id(matcher)) {
        families.entry(group.name.replace(char::is_numeric, "")).or_default().push(group.clone());
    }
    families.into_values().filter(|family| (2..tuple.len()).contains(&family.len())).collect()
}

/// The groups to read. `most_tracks` is the most that a candidate has.
pub(super) fn choose(
    table: &Arc<dyn Table>,
    matcher: &Matcher,
    most_tracks: usize,
) -> Result<(RowsAre, Vec<Found>), String> {
    let mut all = find_all(matcher);
    for group in all.iter_mut().filter(|group| group.is_in_tuple() && matcher.peek(&group.affix, CHARGE).is_some()) {
        let ids = sample(table, matcher, group, &["ID"]);
        group.has_other_id = !ids.is_empty() && ids.iter().all(|id| id.abs() < LEAST_ID);
    }
    if !matcher.spec.collection.is_empty() {
        return named(&all, &matcher.spec.collection).map(|groups| (rows_are(&groups), groups));
    }
    // A tuple of simulation has the generator's momenta beside the measured ones.
    let charged = all.iter().filter(|group| group.has_charge(matcher) && !essence(&group.name).contains("true"));
    let (mut tuple, others): (Vec<_>, Vec<_>) = charged.cloned().partition(Found::is_in_tuple);
    let mut choices = Vec::from_iter(others.into_iter().map(|group| vec![group]));
    if tuple.len() > 1 {
        let before = names(&tuple);
        retain_tracks(table, matcher, &all, &mut tuple);
        if tuple.len() < 2 && choices.is_empty() {
            return Err(format!("fewer than two of {before} seem to be tracks; name those that are with --collection"));
        }
    }
    if tuple.len() > most_tracks {
        choices.extend(subsets(matcher, &all, &tuple));
    }
    choices.extend((tuple.len() > 1 || choices.is_empty()).then_some(tuple));
    choices.retain(|groups| !groups.is_empty());
    match &choices[..] {
        [only] if only.len() > GROUPS_MAX => {
            Err(format!("it has over {GROUPS_MAX} tracks in a row; pick some with --collection"))
        }
        [only] => Ok((rows_are(only), only.clone())),
        // The likeliest is read, so that the error names the column that it lacks.
        [] => {
            let likeliest =
                vec![all.iter().find(|group| group.name == BARE).or(all.first()).cloned().unwrap_or_else(Found::bare)];
            Ok((rows_are(&likeliest), likeliest))
        }
        several => {
            let describe = |groups: &Vec<Found>| format!("--collection {} ({})", names(groups), rows_are(groups));
            Err(format!(
                "it can be read in several ways; pick one: {}",
                Vec::from_iter(several.iter().map(describe)).join(", or ")
            ))
        }
    }
}
