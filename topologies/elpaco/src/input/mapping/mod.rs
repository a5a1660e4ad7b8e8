//! Which of a file's columns is which.

mod groups;
mod names;

use std::fmt;
use std::sync::Arc;

use gale_formats::{Field, FieldKind, Layout, Table};
use gale_physics::{Columns, species_of_collection};
use serde::{Deserialize, Serialize};

use self::groups::{Found, choose, find_all, has_composite_ids};
use self::names::{Affix, CARTESIAN, CHARGE, EVENT, Matcher, PDG_ID, POLAR, RUN, SIZE, spellings};
pub(crate) use self::names::{check_overrides, same_role};
use crate::{EventLayout, InputSpec};

/// What a file has a row for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RowsAre {
    /// Each track, with the number of its event.
    Tracks,
    /// Each event, with lists of its tracks.
    Events,
    /// Each candidate, with columns for each of its tracks. Each row is combined on its own.
    Candidates,
}

impl fmt::Display for RowsAre {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a row for each {}", ["track", "event", "candidate"][*self as usize])
    }
}

/// One column that is read, and what it is read as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnMapping {
    /// Such as `px` or `probNNk`.
    pub role: String,
    /// Its name in the file.
    pub column: String,
}

/// Field numbers in one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mapping {
    pub rows_are: RowsAre,
    pub run: Option<usize>,
    pub event: Option<usize>,
    pub size: Option<usize>,
    pub is_polar: bool,
    /// The tracks of a row come from each of these in turn.
    pub groups: Vec<Group>,
    pub of_events: Vec<usize>,
}

/// A collection, or one track of a tuple.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Group {
    axes: [usize; 3],
    charge: usize,
    pub charge_is_id: bool,
    pub species: Species,
    /// Where its species is fixed, it may lack those that only the others' cuts read.
    stored: Vec<Option<usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Species {
    Any,
    Fixed(i8),
    OfId,
}

impl Group {
    /// In the order of the streams.
    pub fn fields(&self) -> impl Iterator<Item = Option<usize>> {
        self.axes.into_iter().chain([self.charge]).map(Some).chain(self.stored.iter().copied())
    }
}

/// What is known of a file once its groups are chosen.
struct Mapper<'a> {
    table: &'a Arc<dyn Table>,
    matcher: Matcher<'a>,
    rows_are: RowsAre,
    groups: Vec<Found>,
}

impl Mapper<'_> {
    fn species(&self, found: &Found) -> Result<Species, String> {
        Ok(match self.rows_are {
            _ if self.matcher.spec.recombine => Species::Any,
            RowsAre::Candidates if has_composite_ids(self.table, &self.matcher, found) => {
                return Err(format!(
                    "the ids of {} are not those of a track; leave it out, or pass --column pdgId=none",
                    found.name
                ));
            }
            RowsAre::Candidates if found.has_id(&self.matcher) => Species::OfId,
            RowsAre::Events if self.groups.len() > 1 => {
                species_of_collection(&found.name).map_or(Species::Any, Species::Fixed)
            }
            _ => Species::Any,
        })
    }

    /// Checks that `field` holds lists, or that it does not.
    fn shaped(&self, field: usize, wants_list: bool) -> Result<usize, String> {
        match &self.matcher.fields[field] {
            Field { name, is_list: true, .. } if !wants_list => Err(format!(
                "column {name:?} holds lists, but one value is needed here; cut on it in a track's cut, or name another column"
            )),
            Field { name, is_list: false, .. } if wants_list => {
                Err(format!("column {name:?} is no list, but the momenta are; name another column"))
            }
            _ => Ok(field),
        }
    }

    fn group(&self, found: &Found, stored: &[String]) -> Result<Group, String> {
        let (matcher, affix, species) = (&self.matcher, &found.affix, self.species(found)?);
        let required = |role: &[&str]| self.shaped(matcher.required(affix, role)?, found.is_list);
        let axes = [required(found.axes[0])?, required(found.axes[1])?, required(found.axes[2])?];
        let has_only_id = found.has_id(matcher) && matcher.peek(affix, CHARGE).is_none() && !matcher.is_chosen(CHARGE);
        let charge_is_id =
            species == Species::OfId || has_only_id || (matcher.is_chosen(PDG_ID) && !matcher.is_chosen(CHARGE));
        let charge = if charge_is_id {
            required(&found.id_role())?
        } else {
            required(CHARGE).map_err(|problem| format!("{problem}, or a PDG id with --column pdgId=NAME"))?
        };
        if let Field { name, kind: FieldKind::Flag, .. } = &matcher.fields[charge] {
            return Err(format!(
                "column {name:?} is true or false, so no track is negative; store the charge as 1 or -1"
            ));
        }
        let column = |name: &String| {
            let role = spellings(name);
            let others_have = || self.groups.iter().any(|other| matcher.peek(&other.affix, &role).is_some());
            // A whole name is the row's own column, unless it is another group's.
            match matcher
                .find(affix, &role)?
                .map_or_else(|| matcher.find(&Affix::default(), &role), |own| Ok(Some(own)))?
            {
                Some(field) if found.is_list => Ok(Some(field)),
                Some(field) => self.shaped(field, false).map(Some),
                None if species != Species::Any && others_have() => Ok(None),
                None => Err(matcher.missing(affix, &role)),
            }
        };
        Ok(Group { axes, charge, charge_is_id, species, stored: stored.iter().map(column).collect::<Result<_, _>>()? })
    }

    fn key(&self, role: &[&str]) -> Result<Option<usize>, String> {
        self.matcher.optional(&Affix::default(), role)?.map(|field| self.shaped(field, false)).transpose()
    }
}

impl Mapping {
    /// Finds the keys, the tracks and the `stored` columns, or says what is missing or ambiguous.
    pub fn new(table: &Arc<dyn Table>, spec: &InputSpec, stored: &Columns, most_tracks: usize) -> Result<Self, String> {
        let matcher = Matcher::new(&table.layout().fields, spec);
        let (rows_are, mut found) = choose(table, &matcher, most_tracks)?;
        if found.iter().any(|group| group.axes == POLAR) {
            found.iter_mut().for_each(|group| group.axes = POLAR);
        }
        let mapper = Mapper { table, matcher, rows_are, groups: found };
        let groups =
            mapper.groups.iter().map(|found| mapper.group(found, &stored.of_tracks)).collect::<Result<_, _>>()?;
        let of_event =
            |name: &String| mapper.shaped(mapper.matcher.required(&Affix::default(), &spellings(name))?, false);
        let (of_events, event) = (stored.of_events.iter().map(of_event).collect::<Result<_, _>>()?, mapper.key(EVENT)?);
        if rows_are == RowsAre::Tracks && event.is_none() {
            return Err(mapper.matcher.missing(&Affix::default(), EVENT));
        }
        let size =
            if rows_are == RowsAre::Tracks && spec.events == EventLayout::Auto { mapper.key(SIZE)? } else { None };
        Ok(Self {
            rows_are,
            run: mapper.key(RUN)?,
            event,
            size,
            is_polar: mapper.groups[0].axes == POLAR,
            groups,
            of_events,
        })
    }

    /// Whether any of a file's columns are momenta.
    pub fn has_momenta(layout: &Layout, spec: &InputSpec) -> bool {
        !find_all(&Matcher::new(&layout.fields, spec)).is_empty()
    }

    /// Whether several tracks or composites have momenta in each row.
    pub fn is_tuple(layout: &Layout, spec: &InputSpec) -> bool {
        find_all(&Matcher::new(&layout.fields, spec)).iter().filter(|group| !group.is_list).count() > 1
    }

    /// For a table of tracks whose columns are the run, the event, the size, and then those of the stream in order.
    pub fn in_order(stored: &Columns, is_polar: bool) -> Self {
        let (first_of_events, species) = (7 + stored.of_tracks.len(), Species::Any);
        let group = Group {
            axes: [3, 4, 5],
            charge: 6,
            charge_is_id: false,
            species,
            stored: (7..first_of_events).map(Some).collect(),
        };
        let of_events = (first_of_events..).take(stored.of_events.len()).collect();
        Self {
            rows_are: RowsAre::Tracks,
            run: Some(0),
            event: Some(1),
            size: Some(2),
            is_polar,
            groups: vec![group],
            of_events,
        }
    }

    pub fn describe(&self, layout: &Layout, stored: &Columns) -> Vec<ColumnMapping> {
        let axes = if self.is_polar { POLAR } else { CARTESIAN }.map(|role| role[0]);
        let tracks = self.groups.iter().flat_map(|group| {
            let charge = if group.charge_is_id { PDG_ID } else { CHARGE }[0];
            axes.into_iter().chain([charge]).chain(stored.of_tracks.iter().map(String::as_str)).zip(group.fields())
        });
        let of_events = stored.of_events.iter().map(String::as_str).zip(self.of_events.iter().copied().map(Some));
        let all = [(RUN[0], self.run), (EVENT[0], self.event), (SIZE[0], self.size)]
            .into_iter()
            .chain(tracks)
            .chain(of_events);
        all.filter_map(|(role, field)| {
            Some(ColumnMapping { role: role.to_owned(), column: layout.fields[field?].name.clone() })
        })
        .collect()
    }
}
