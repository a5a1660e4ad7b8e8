//! The cursors of one reader, and the columns of one group of tracks as the streams have them.

use std::sync::{Arc, LazyLock};

use gale_engine::Column;
use gale_formats::{Cursor, ReadError, Table};
use gale_physics::{charge_of_id, species_of_id};

use super::Mapping;
use super::mapping::{Group, Species};
use crate::plan::numbers;

/// The codes of all leptons and of the hadrons that leave tracks are below this.
const COMMON_IDS: usize = 4096;
/// For each of those: its charge, and that times the code of its species.
static CHARGES: LazyLock<Vec<[i8; 2]>> = LazyLock::new(|| (0..COMMON_IDS as i64).map(charges).collect());

fn charges(id: i64) -> [i8; 2] {
    [charge_of_id(id), charge_of_id(id) * species_of_id(id).unwrap_or(0)]
}

pub(super) struct Cursors {
    /// Run, event and size.
    pub keys: [Option<Box<dyn Cursor>>; 3],
    pub groups: Vec<GroupCursors>,
    pub of_events: Vec<Box<dyn Cursor>>,
}

/// `None` if the group lacks it. The flag says whether it holds lists.
type GroupColumn = Option<(Box<dyn Cursor>, bool)>;

pub(super) struct GroupCursors {
    /// The three axes, the charge, and the stored columns.
    pub columns: Vec<GroupColumn>,
    /// The names of those.
    pub names: Vec<String>,
    charge_is_id: bool,
    species: Species,
}

impl Cursors {
    pub fn open(table: Arc<dyn Table>, mapping: &Mapping, row: u64) -> Result<Self, ReadError> {
        let keys = [mapping.run, mapping.event, mapping.size];
        let fields = keys
            .into_iter()
            .chain(mapping.groups.iter().flat_map(Group::fields))
            .flatten()
            .chain(mapping.of_events.iter().copied());
        let (mut cursors, fields) =
            (table.clone().cursors(&Vec::from_iter(fields), row)?.into_iter(), &table.layout().fields);
        let keys = keys.map(|key| key.and_then(|_| cursors.next()));
        let group = |group: &Group| GroupCursors {
            columns: group
                .fields()
                .map(|field| field.and_then(|field| Some((cursors.next()?, fields[field].is_list))))
                .collect(),
            names: group
                .fields()
                .map(|field| field.map(|field| fields[field].name.clone()).unwrap_or_default())
                .collect(),
            charge_is_id: group.charge_is_id,
            species: group.species,
        };
        Ok(Self { keys, groups: mapping.groups.iter().map(group).collect(), of_events: cursors.collect() })
    }
}

impl GroupCursors {
    /// The next `tracks` values of each column. One that is no list beside lists has a value for each of `lengths`.
    pub fn read(&mut self, tracks: usize, lengths: Option<&[u32]>) -> Result<Vec<Column>, ReadError> {
        let (charge_is_id, species) = (self.charge_is_id, self.species);
        let column = |(number, column): (usize, &mut GroupColumn)| match (column, lengths) {
            (None, _) => Ok(vec![f64::NAN; tracks].into()),
            (Some((cursor, _)), _) if number == crate::plan::CHARGE => {
                read_charges(&mut **cursor, tracks, charge_is_id, species)
            }
            (Some((cursor, false)), Some(lengths)) => {
                let values = cursor.numbers(lengths.len())?;
                let each = lengths
                    .iter()
                    .enumerate()
                    .flat_map(|(row, &length)| std::iter::repeat_n(numbers(&values).get(row), length as usize));
                Ok(Vec::from_iter(each).into())
            }
            (Some((cursor, _)), _) => cursor.numbers(tracks),
        };
        self.columns.iter_mut().enumerate().map(column).collect()
    }
}

fn read_charges(cursor: &mut dyn Cursor, tracks: usize, is_id: bool, species: Species) -> Result<Column, ReadError> {
    let mut charges = if is_id {
        let (ids, common, form) = (cursor.numbers(tracks)?, &*CHARGES, usize::from(species == Species::OfId));
        let charge = |id: i64| {
            common
                .get(id.unsigned_abs() as usize)
                .map_or_else(|| charges(id)[form], |known| known[form] * id.signum() as i8)
        };
        (0..tracks).map(|track| charge(numbers(&ids).get(track) as i64)).collect()
    } else {
        cursor.signs(tracks)?
    };
    if let Species::Fixed(code) = species {
        charges.iter_mut().for_each(|charge| *charge *= code);
    }
    Ok(charges.into())
}
