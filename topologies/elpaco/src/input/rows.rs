//! Reads a split of a file that has a row for each event, or for each candidate, as pieces of events.

use std::sync::Arc;

use gale_engine::{Column, Element, ScalarBuffer};
use gale_formats::{Cursor, ReadError};

use super::cursors::{Cursors, GroupCursors};
use super::{EVENT_TRACKS_MAX, InputFile, KeyReader, RowsAre, Split};
use crate::plan::{numbers, values};

/// The lengths of lists are read for this many rows at a time, until they fill a piece.
const LENGTH_ROWS: u64 = 64;

pub(super) struct RowReader {
    file: Arc<InputFile>,
    keys: KeyReader,
    groups: Vec<GroupCursors>,
    of_events: Vec<Box<dyn Cursor>>,
    piece_tracks: u64,
    /// Whether adjacent rows with one key stay together. They then belong to a split as an event of tracks does.
    keeps_collisions: bool,
    /// The next row to read, and the row after the last at which a piece may start.
    row: u64,
    end: u64,
}

/// For each row: its row, its run, its event, and the first row of its collision.
type Keys = [Vec<i64>; 4];

impl RowReader {
    pub fn new(
        cursors: Cursors,
        split: &Split,
        needs_collisions: bool,
        piece_tracks: usize,
    ) -> Result<Self, ReadError> {
        let (Cursors { keys, groups, of_events }, file, rows) = (cursors, split.file.clone(), &split.rows);
        let keeps_collisions =
            needs_collisions && file.mapping.rows_are == RowsAre::Candidates && file.mapping.event.is_some();
        let end = (rows.end + u64::from(keeps_collisions)).min(file.rows);
        let keys = KeyReader::new(keys, rows.start, if keeps_collisions { file.rows } else { end });
        let mut reader = Self {
            file,
            keys,
            groups,
            of_events,
            piece_tracks: piece_tracks as u64,
            keeps_collisions,
            row: rows.start,
            end,
        };
        if keeps_collisions && rows.start > 0 {
            reader.piece(1)?;
        }
        Ok(reader)
    }

    pub fn next(&mut self) -> Result<Option<Vec<Column>>, ReadError> {
        (self.row < self.end).then(|| self.piece(self.piece_tracks)).transpose()
    }

    /// Takes at least `least` rows off the keys.
    fn take_keys(&mut self, least: u64) -> Result<Keys, ReadError> {
        let (mut keys, end): (Keys, _) = (Default::default(), self.row + least);
        while self.row < end {
            while self.keys.stretches.is_empty() || (self.keeps_collisions && !self.keys.first_is_complete()) {
                if self.keys.stretches.front().is_some_and(|stretch| stretch.rows > EVENT_TRACKS_MAX) {
                    let way_out = "if that column does not number the events, pass --column eventNumber=none";
                    return Err(ReadError::Unusable(format!(
                        "row {}: its event has over {EVENT_TRACKS_MAX} candidates; {way_out}",
                        self.row
                    )));
                }
                self.keys.decode((end - self.row).max(LENGTH_ROWS))?;
            }
            let (stretch, first) = (self.keys.stretches.front_mut().expect("there is one"), self.row);
            let rows = if self.keeps_collisions { stretch.rows } else { stretch.rows.min(end - first) };
            for row in first..first + rows {
                let event = if self.file.mapping.event.is_some() {
                    stretch.key.event
                } else {
                    self.file.origin.row(row) as i64
                };
                let [row, collision] = [row, if self.keeps_collisions { first } else { row }]
                    .map(|row| (self.file.first_row + row) as i64);
                keys.iter_mut()
                    .zip([row, stretch.key.run, event, collision])
                    .for_each(|(column, key)| column.push(key));
            }
            (stretch.rows, self.row) = (stretch.rows - rows, first + rows);
            self.keys.stretches.pop_front_if(|stretch| stretch.rows == 0);
        }
        Ok(keys)
    }

    /// The lengths of each group's lists, in as many rows as hold about `tracks`.
    fn take_lengths(&mut self, tracks: u64) -> Result<Vec<Vec<u32>>, ReadError> {
        let (mut lengths, mut rows, mut found) = (vec![Vec::new(); self.groups.len()], 0, 0);
        while found.max(rows) < tracks && self.row + rows < self.end {
            let more = LENGTH_ROWS.min(self.end - self.row - rows).min(tracks);
            for (group, lengths) in self.groups.iter_mut().zip(&mut lengths) {
                group.columns[0].as_mut().expect("a group has momenta").0.lengths(more as usize, lengths)?;
                for (row, &length) in (self.row + rows..).zip(&lengths[rows as usize..]) {
                    if u64::from(length) > EVENT_TRACKS_MAX {
                        let problem = format!("it has {length} tracks, and the limit is {EVENT_TRACKS_MAX}");
                        return Err(ReadError::Unusable(format!(
                            "row {row}: {problem}; give each event a row of its own"
                        )));
                    }
                    found += u64::from(length);
                }
            }
            rows += more;
        }
        self.groups
            .iter_mut()
            .zip(&lengths)
            .try_for_each(|(group, lengths)| check_lengths(group, lengths, self.row))?;
        Ok(lengths)
    }

    fn piece(&mut self, tracks: u64) -> Result<Vec<Column>, ReadError> {
        let has_lists = self.file.mapping.rows_are == RowsAre::Events;
        let lists = has_lists.then(|| self.take_lengths(tracks)).transpose()?;
        let least = lists
            .as_ref()
            .map_or(tracks.div_ceil(self.groups.len() as u64).min(self.end - self.row), |lists| lists[0].len() as u64);
        let [rows, runs, events, collisions] = self.take_keys(least)?;
        let lengths = lists.unwrap_or_else(|| vec![vec![1; rows.len()]; self.groups.len()]);
        let read = |(group, lengths): (&mut GroupCursors, &Vec<u32>)| {
            group.read(lengths.iter().map(|&length| length as usize).sum(), has_lists.then_some(lengths))
        };
        let groups = self.groups.iter_mut().zip(&lengths).map(read).collect::<Result<Vec<_>, _>>()?;
        let ends = (0..rows.len()).scan(0, |end, row| {
            *end += lengths.iter().map(|lengths| lengths[row]).sum::<u32>();
            Some(*end)
        });
        let offsets: ScalarBuffer<u32> = [0].into_iter().chain(ends).collect();
        let tracks = (0..groups[0].len()).map(|column| {
            Column::list(
                offsets.clone(),
                interleave(&Vec::from_iter(groups.iter().map(|group| &group[column])), &lengths),
            )
        });
        let of_events =
            self.of_events.iter_mut().map(|cursor| cursor.numbers(rows.len())).collect::<Result<Vec<_>, _>>()?;
        Ok([rows, runs, events]
            .map(Column::from)
            .into_iter()
            .chain(tracks)
            .chain(of_events)
            .chain([collisions.into()])
            .collect())
    }
}

/// The other lists of a group must be as long as its first, which has these `lengths` from `row` on.
fn check_lengths(group: &mut GroupCursors, lengths: &[u32], row: u64) -> Result<(), ReadError> {
    let mut others = Vec::with_capacity(lengths.len());
    for (column, name) in group.columns.iter_mut().zip(&group.names).skip(1) {
        let Some((cursor, true)) = column else { continue };
        others.clear();
        cursor.lengths(lengths.len(), &mut others)?;
        if others != lengths {
            let at = others.iter().zip(lengths).take_while(|(ours, theirs)| ours == theirs).count();
            let problem = format!("{name:?} has {} items, but {:?} has {}", others[at], group.names[0], lengths[at]);
            return Err(ReadError::Unusable(format!(
                "row {}: {problem}; read lists of one collection only",
                row + at as u64
            )));
        }
    }
    Ok(())
}

/// For each row, the items that each of the `parts` has for it.
fn interleave(parts: &[&Column], lengths: &[Vec<u32>]) -> Column {
    fn typed<T: Element>(mut parts: Vec<&[T]>, lengths: &[Vec<u32>]) -> Column {
        let mut all = Vec::with_capacity(parts.iter().map(|part| part.len()).sum());
        for row in 0..lengths[0].len() {
            for (part, lengths) in parts.iter_mut().zip(lengths) {
                match part.split_off(..lengths[row] as usize).expect("each part has the items of its lengths") {
                    [one] => all.push(*one),
                    many => all.extend_from_slice(many),
                }
            }
        }
        all.into()
    }
    match parts {
        [only] => (*only).clone(),
        [Column::I8(_), ..] => typed::<i8>(parts.iter().map(|part| values(part)).collect(), lengths),
        _ => match parts.iter().map(|part| part.values::<f32>()).collect() {
            Some(singles) => typed(singles, lengths),
            None => {
                let doubles = Vec::from_iter(
                    parts.iter().map(|part| Vec::from_iter((0..part.len()).map(|at| numbers(part).get(at)))),
                );
                typed(doubles.iter().map(Vec::as_slice).collect(), lengths)
            }
        },
    }
}
