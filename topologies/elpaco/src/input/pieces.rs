//! Reads one split as pieces that fit in cache and end where an event ends.
//!
//! A split has the stretches of equal keys that start after its first row, up to and including the row after its
//! last. So it passes over the stretch that it starts in, which the split before it reads to the end, and neither has
//! to look back.

use std::ops::Range;
use std::sync::Arc;

use gale_engine::{Column, ScalarBuffer};
use gale_formats::{Cursor, ReadError, Table};
use gale_physics::Units;

use super::keys::Stretch;
use super::{Key, KeyReader, Split};
use crate::plan::{CHARGE, numbers};
use crate::{EventLayout, InputSpec};

/// Heavy-ion collisions have a fifth of this.
pub(crate) const EVENT_TRACKS_MAX: u64 = 100_000;
/// Past the end of a split, keys are decoded this many at a time until the last event ends.
const READ_ON_ROWS: u64 = 512;

/// How the keys of a split's events follow each other.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct KeyOrder {
    pub first_and_last: Option<(Key, Key)>,
    /// If no key is below or equal to the one before it, none can come back.
    pub descends: bool,
}

/// Some runs of rows, each an event or a fragment of one.
pub(crate) struct Piece {
    ends: Vec<u32>,
    /// For each run: its first row, its run and event numbers, and the size of its whole event or 0 if that is unknown.
    keys: [Vec<i64>; 4],
    tracks: Vec<Column>,
}

impl Piece {
    /// The rows of each run, and whether it is a whole event.
    pub fn runs(&self) -> impl Iterator<Item = (Range<u32>, bool)> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        starts
            .zip(&self.ends)
            .zip(&self.keys[3])
            .map(|((start, &end), &size)| (start..end, i64::from(end - start) == size))
    }

    /// The columns of the stream of tracks, after those of the attempt.
    pub fn into_columns(self) -> impl Iterator<Item = Column> {
        let ends = ScalarBuffer::from(self.ends);
        let [row, run, event, size] = self.keys.map(|values| Column::runs(ends.clone(), values.into()));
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

pub(crate) struct PieceReader {
    keys: KeyReader,
    tracks: Vec<Box<dyn Cursor>>,
    sizes: Sizes,
    piece_rows: u64,
    /// The next row to read, and the first of the stretch that it is in.
    row: u64,
    stretch_start: u64,
    /// The last row at which a stretch of this split may start.
    last_start: u64,
    rows_before_file: u64,
    /// The units to check the next piece against.
    unchecked_units: Option<Units>,
    order: KeyOrder,
    /// The runs in the last piece, which tells how much room the next needs.
    last_runs: usize,
}

impl PieceReader {
    pub fn new(table: Arc<dyn Table>, split: &Split, spec: &InputSpec, piece_rows: usize) -> Result<Self, ReadError> {
        let (file, Range { start, end }, piece_rows) = (&split.file, split.rows.clone(), piece_rows as u64);
        let sizes = match (file.mapping.size, spec.events) {
            (Some(_), _) => Sizes::Stated,
            (None, EventLayout::Scattered) => Sizes::Unknown,
            (None, _) => Sizes::Counted,
        };
        // Fragments are joined later, so they may be cut anywhere.
        let mut keys =
            KeyReader::new(&table, &file.mapping, start, if sizes == Sizes::Unknown { end } else { file.rows })?;
        let mut row = start;
        if start > 0 && sizes != Sizes::Unknown {
            while !keys.first_is_complete() && keys.decoded_to() <= end {
                keys.decode(READ_ON_ROWS)?;
            }
            row += keys.stretches.pop_front().map_or(0, |stretch| stretch.rows);
        }
        let tracks =
            file.mapping.tracks.iter().map(|&field| table.clone().cursor(field, row)).collect::<Result<_, _>>()?;
        // Whoever says MeV knows their tracks to be slow.
        let unchecked_units =
            (start == 0 && !file.is_joined() && spec.units != Some(Units::MeV)).then(|| spec.units.unwrap_or_default());
        let (stretch_start, last_start, rows_before_file, order) = (row, end, file.first_row, KeyOrder::default());
        Ok(Self {
            keys,
            tracks,
            sizes,
            piece_rows,
            row,
            stretch_start,
            last_start,
            rows_before_file,
            unchecked_units,
            order,
            last_runs: 0,
        })
    }

    pub fn order(&self) -> KeyOrder {
        self.order
    }

    pub fn next(&mut self) -> Result<Option<Piece>, ReadError> {
        let (room, first) = (self.last_runs + self.last_runs / 8, self.row);
        let mut piece = Piece {
            ends: Vec::with_capacity(room),
            keys: [(); 4].map(|()| Vec::with_capacity(room)),
            tracks: Vec::new(),
        };
        while self.row - first < self.piece_rows && self.stretch_start <= self.last_start {
            let Some((Stretch { key, size, rows }, ends_stretch)) = self.next_run()? else { break };
            let values = [(self.rows_before_file + self.row) as i64, key.run, key.event, size];
            piece.keys.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            self.row += rows;
            piece.ends.push((self.row - first) as u32);
            if ends_stretch {
                self.stretch_start = self.row;
            }
            let (first_key, last_key) = self.order.first_and_last.unzip();
            self.order.descends |= last_key >= Some(key);
            self.order.first_and_last = Some((first_key.unwrap_or(key), key));
        }
        self.last_runs = piece.ends.len();
        let rows = (self.row - first) as usize;
        if rows == 0 {
            return Ok(None);
        }
        for (column, cursor) in self.tracks.iter_mut().enumerate() {
            piece.tracks.push(if column == CHARGE { cursor.signs(rows)?.into() } else { cursor.numbers(rows)? });
        }
        if let Some(units) = self.unchecked_units.take() {
            check_units(units, &piece.tracks)?;
        }
        Ok(Some(piece))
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

fn check_units(units: Units, tracks: &[Column]) -> Result<(), ReadError> {
    let Some(median) = units.refute([0, 1, 2].map(|axis| numbers(&tracks[axis]))) else { return Ok(()) };
    Err(ReadError::Unusable(match units {
        Units::MeV => {
            let way_out = "pass --units GeV, or --units MeV if the tracks really are that slow";
            format!("its median momentum is {median:.1}, which is too small to be MeV; {way_out}")
        }
        Units::GeV => format!("its median momentum is {median:.0}, which in GeV is beyond any beam; pass --units MeV"),
    }))
}
