//! Reads one split of a file that has a row for each track, as pieces
//! that fit in cache and end where an event ends.
//!
//! A split has the stretches of equal keys that start after its first row, up to and including the row after its
//! last. So it passes over the stretch that it starts in, which the split before it reads to the end, and neither has
//! to look back.

use std::ops::Range;

use gale_engine::{Column, ScalarBuffer};
use gale_formats::{Cursor, ReadError};
use serde::{Deserialize, Serialize};

use super::cursors::{Cursors, GroupCursors};
use super::keys::Stretch;
use super::{Key, KeyReader, Split};
use crate::{EventLayout, InputSpec};

/// Heavy-ion collisions have a fifth of this.
pub(crate) const EVENT_TRACKS_MAX: u64 = 100_000;
/// Past the end of a split, keys are decoded this many at a time until the last event ends.
const READ_ON_ROWS: u64 = 512;

/// How the keys of a split's events follow each other.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct KeyOrder {
    pub first_and_last: Option<(Key, Key)>,
    /// If no key is below or equal to the one before it, none can come back.
    pub descends: bool,
}

/// Some runs of rows, each an event or a fragment of one.
pub(crate) struct TrackPiece {
    /// The first row, counted through all the inputs.
    first_row: u64,
    /// Here a size is that of the whole event, or 0 if that is unknown.
    runs: Vec<Stretch>,
    pub(super) tracks: Vec<Column>,
}

impl TrackPiece {
    /// The columns of the stream of tracks, after its header.
    pub fn into_columns(self) -> impl Iterator<Item = Column> {
        let (mut ends, mut end) = (vec![0; self.runs.len()], 0);
        for (slot, run) in ends.iter_mut().zip(&self.runs) {
            end += run.rows as u32;
            *slot = end;
        }
        let rows = ends
            .iter()
            .zip(&self.runs)
            .map(|(&end, run)| (self.first_row + u64::from(end) - run.rows) as i64)
            .collect();
        let runs = self.runs.iter().map(|run| run.key.run).collect();
        let events = self.runs.iter().map(|run| run.key.event).collect();
        let (sizes, ends) = (self.runs.iter().map(|run| run.size).collect(), ScalarBuffer::from(ends));
        let [row, run, event, size] =
            [rows, runs, events, sizes].map(|values: Vec<i64>| Column::runs(ends.clone(), values.into()));
        [row, run, event].into_iter().chain(self.tracks).chain([size])
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Sizes {
    /// From the `eventSize` column.
    Stated,
    /// A stretch is an event.
    Counted,
    /// Every stretch is a fragment.
    Unknown,
}

pub(super) struct TrackReader {
    keys: KeyReader,
    tracks: GroupCursors,
    of_events: Vec<Box<dyn Cursor>>,
    sizes: Sizes,
    piece_rows: u64,
    /// The next row to read, and the first of the stretch that it is in.
    row: u64,
    stretch_start: u64,
    /// The last row at which a stretch of this split may start.
    last_start: u64,
    rows_before_file: u64,
    order: KeyOrder,
}

impl TrackReader {
    pub fn new(cursors: Cursors, split: &Split, spec: &InputSpec, piece_rows: usize) -> Result<Self, ReadError> {
        let (file, Range { start, end }, piece_rows) = (&split.file, split.rows.clone(), piece_rows as u64);
        let sizes = match (file.mapping.size, spec.events) {
            (Some(_), _) => Sizes::Stated,
            (None, EventLayout::Scattered) => Sizes::Unknown,
            (None, _) => Sizes::Counted,
        };
        let Cursors { keys, mut groups, of_events } = cursors;
        // Fragments are joined later, so they may be cut anywhere.
        let mut keys = KeyReader::new(keys, start, if sizes == Sizes::Unknown { end } else { file.rows });
        let mut row = start;
        if start > 0 && sizes != Sizes::Unknown {
            while !keys.first_is_complete() && keys.decoded_to() <= end {
                keys.decode(READ_ON_ROWS)?;
            }
            row += keys.stretches.pop_front().map_or(0, |stretch| stretch.rows);
        }
        let (stretch_start, last_start, rows_before_file, order) = (row, end, file.first_row, KeyOrder::default());
        let tracks = groups.remove(0);
        let mut reader = Self {
            keys,
            tracks,
            of_events,
            sizes,
            piece_rows,
            row,
            stretch_start,
            last_start,
            rows_before_file,
            order,
        };
        for passed in (start..row).step_by(EVENT_TRACKS_MAX as usize).filter(|_| row <= end) {
            reader.read((row - passed).min(EVENT_TRACKS_MAX) as usize)?;
        }
        Ok(reader)
    }

    fn read(&mut self, rows: usize) -> Result<Vec<Column>, ReadError> {
        let tracks = self.tracks.read(rows, None)?.into_iter().map(Ok);
        tracks.chain(self.of_events.iter_mut().map(|cursor| cursor.numbers(rows))).collect()
    }

    pub fn order(&self) -> KeyOrder {
        self.order
    }

    pub fn next(&mut self) -> Result<Option<TrackPiece>, ReadError> {
        let (mut runs, first) = (Vec::new(), self.row);
        while self.row - first < self.piece_rows && self.stretch_start <= self.last_start {
            self.take_plain_events(&mut runs, (first + self.piece_rows).min(self.last_start + 1));
            if self.row - first < self.piece_rows && self.stretch_start <= self.last_start {
                let Some((run, ends_stretch)) = self.next_run()? else { break };
                runs.push(run);
                self.row += run.rows;
                self.stretch_start = if ends_stretch { self.row } else { self.stretch_start };
            }
        }
        let (Some(first_run), Some(last_run)) = (runs.first(), runs.last()) else { return Ok(None) };
        if self.sizes == Sizes::Counted {
            let (first_key, last_key) = self.order.first_and_last.unzip();
            self.order.descends |= last_key >= Some(first_run.key) || !runs.is_sorted_by(|a, b| a.key < b.key);
            self.order.first_and_last = Some((first_key.unwrap_or(first_run.key), last_run.key));
        }
        let tracks = self.read((self.row - first) as usize)?;
        Ok(Some(TrackPiece { first_row: self.rows_before_file + first, runs, tracks }))
    }

    /// Takes the next stretches, as long as each is known to be one event and starts before row `limit`.
    fn take_plain_events(&mut self, runs: &mut Vec<Stretch>, limit: u64) {
        let (counted, mut row) = (self.sizes == Sizes::Counted, self.row);
        let complete = self.keys.stretches.len().saturating_sub(1);
        let is_plain = |stretch: &&Stretch| {
            let plain =
                row < limit && stretch.rows <= EVENT_TRACKS_MAX && (counted || stretch.rows as i64 == stretch.size);
            row += if plain { stretch.rows } else { 0 };
            plain
        };
        let count = self.keys.stretches.make_contiguous()[..complete].iter().take_while(is_plain).count();
        runs.extend(
            self.keys.stretches.as_slices().0[..count].iter().map(|&run| Stretch { size: run.rows as i64, ..run }),
        );
        self.keys.stretches.drain(..count);
        if count > 0 {
            (self.row, self.stretch_start) = (row, row);
        }
    }

    /// Takes the next event or fragment off the keys, and says whether that ends its stretch.
    #[inline]
    fn next_run(&mut self) -> Result<Option<(Stretch, bool)>, ReadError> {
        loop {
            let complete = self.keys.first_is_complete();
            if let Some(stretch) = self.keys.stretches.front_mut() {
                let size = if self.sizes == Sizes::Counted { stretch.rows as i64 } else { stretch.size };
                if self.sizes != Sizes::Unknown && !(1..=EVENT_TRACKS_MAX as i64).contains(&size) {
                    return Err(bad_size(self.row, *stretch, self.sizes));
                }
                // Simulation may number consecutive events alike. Their size then tells them apart.
                let longest = if self.sizes == Sizes::Unknown { self.piece_rows } else { size as u64 };
                if stretch.rows > longest {
                    stretch.rows -= longest;
                    return Ok(Some((Stretch { rows: longest, ..*stretch }, false)));
                }
                if complete {
                    return Ok(self.keys.stretches.pop_front().map(|stretch| (Stretch { size, ..stretch }, true)));
                }
            } else if self.keys.is_at_end() {
                return Ok(None);
            }
            let in_split = self.last_start.saturating_sub(self.keys.decoded_to());
            self.keys.decode(in_split.min(self.piece_rows) + READ_ON_ROWS)?;
        }
    }
}

#[cold]
fn bad_size(row: u64, Stretch { key, size, .. }: Stretch, sizes: Sizes) -> ReadError {
    ReadError::Unusable(if sizes == Sizes::Counted {
        let way_out =
            "if that column does not number the events, name the one that does with --column eventNumber=NAME";
        format!("row {row}: {key} has more tracks than the limit of {EVENT_TRACKS_MAX}; {way_out}")
    } else {
        let way_out = "to do without that column, pass --column eventSize=none";
        format!("row {row}: the eventSize of {key} is {size}, but must be from 1 to {EVENT_TRACKS_MAX}; {way_out}")
    })
}
