//! From the names on the command line to pieces of whole events.

mod cursors;
mod discover;
mod file;
mod inspect;
mod keys;
mod live;
mod mapping;
mod pieces;
mod rows;
mod survey;
mod watch;

use std::sync::Arc;

use gale_engine::Column;
use gale_formats::{ReadError, Table};
use gale_physics::Units;

use self::cursors::Cursors;
pub(crate) use self::discover::{files_now, is_standard_input};
pub(crate) use self::file::{InputFile, Inputs, Origin, Split};
pub use self::inspect::{Inspection, inspect};
pub(crate) use self::keys::{Key, KeyReader};
pub(crate) use self::live::{Arrival, Feed};
pub use self::mapping::{ColumnMapping, RowsAre};
pub(crate) use self::mapping::{Mapping, check_overrides, same_role};
pub(crate) use self::pieces::{EVENT_TRACKS_MAX, KeyOrder};
use self::pieces::{TrackPiece, TrackReader};
use self::rows::RowReader;
pub(crate) use self::survey::{Surveyed, Surveyor};
use crate::plan::{Plan, ROW, TRACKS, list, numbers};

/// Some rows that fit in cache.
pub(crate) enum Piece {
    Tracks(TrackPiece),
    /// The columns of the stream of events, after its header.
    Events(Vec<Column>),
}

impl Piece {
    fn momentum(&self) -> [gale_physics::Numbers<'_>; 3] {
        [0, 1, 2].map(|axis| match self {
            Self::Tracks(piece) => numbers(&piece.tracks[axis]),
            Self::Events(columns) => numbers(list(&columns[TRACKS - ROW + axis]).1),
        })
    }
}

/// Reads one split.
pub(crate) struct Reader {
    rows: Rows,
    is_polar: bool,
    /// The units to check the next tracks against.
    unchecked_units: Option<Units>,
}

enum Rows {
    Tracks(TrackReader),
    Others(RowReader),
}

impl Reader {
    pub fn new(table: Arc<dyn Table>, split: &Split, plan: &Plan, piece_rows: usize) -> Result<Self, ReadError> {
        let (file, spec) = (&split.file, &plan.args.selections.input);
        let cursors = Cursors::open(table, &file.mapping, split.rows.start)?;
        let rows = match file.mapping.rows_are {
            RowsAre::Tracks => Rows::Tracks(TrackReader::new(cursors, split, spec, piece_rows)?),
            _ => Rows::Others(RowReader::new(cursors, split, plan.needs_collisions(), piece_rows)?),
        };
        let is_trusted = matches!(file.origin, Origin::Joined | Origin::Stream(1..))
            || (spec.slow_tracks && spec.units == Units::MeV);
        let unchecked_units = (split.rows.start == 0 && !is_trusted).then_some(spec.units);
        Ok(Self { rows, is_polar: file.mapping.is_polar, unchecked_units })
    }

    pub fn next(&mut self) -> Result<Option<Piece>, ReadError> {
        let piece = match &mut self.rows {
            Rows::Tracks(reader) => reader.next()?.map(Piece::Tracks),
            Rows::Others(reader) => reader.next()?.map(Piece::Events),
        };
        let momentum = piece.as_ref().map(Piece::momentum).filter(|axes| !axes[0].is_empty());
        let Some((axes, units)) = momentum.and_then(|axes| Some((axes, self.unchecked_units.take()?))) else {
            return Ok(piece);
        };
        let Some(median) = units.refute(axes, self.is_polar) else { return Ok(piece) };
        Err(ReadError::Unusable(match units {
            Units::MeV => {
                let way_out = "pass --units GeV, or --units MeV if the tracks really are that slow";
                format!("its median momentum is {median:.1}, which is too small to be MeV; {way_out}")
            }
            Units::GeV => {
                format!("its median momentum is {median:.0}, which in GeV is beyond any beam; pass --units MeV")
            }
        }))
    }

    pub fn order(&self) -> KeyOrder {
        if let Rows::Tracks(reader) = &self.rows { reader.order() } else { KeyOrder::default() }
    }
}
