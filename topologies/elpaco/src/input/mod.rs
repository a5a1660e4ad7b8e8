//! From the names on the command line to pieces of whole events.

mod discover;
mod file;
mod keys;
mod mapping;
mod pieces;

use std::path::Path;

use gale_formats::Layout;
use gale_physics::Units;
use serde::Serialize;

pub(crate) use self::file::{InputFile, Inputs, Split};
pub(crate) use self::keys::{Key, KeyReader};
pub use self::mapping::ColumnMapping;
pub(crate) use self::mapping::{Mapping, check_overrides, same_role};
pub(crate) use self::pieces::{EVENT_TRACKS_MAX, KeyOrder, Piece, PieceReader};
use crate::error::Result;
use crate::plan::numbers;
use crate::{Error, InputSpec};

/// A file, and how a selection would read it.
#[derive(Debug, Clone, Serialize)]
pub struct Inspection {
    /// What the file says of itself.
    #[serde(flatten)]
    pub layout: Layout,
    /// Which columns would be read as what. Empty if there is a `problem`.
    pub mapping: Vec<ColumnMapping>,
    /// The unit that its first momenta are plausible in.
    pub units: Option<Units>,
    /// Why a selection could not read it.
    pub problem: Option<String>,
}

/// Looks at one file.
pub fn inspect(path: &Path, spec: &InputSpec) -> Result<Inspection> {
    const SAMPLE_ROWS: u64 = 4096;
    let table = gale_formats::open(path).map_err(|error| Error::in_file(path, error))?;
    let layout = table.layout().clone();
    let mapping = match Mapping::new(&layout, spec, &[]) {
        Ok(mapping) => mapping,
        Err(problem) => return Ok(Inspection { layout, mapping: Vec::new(), units: None, problem: Some(problem) }),
    };
    let rows = layout.rows.min(SAMPLE_ROWS) as usize;
    let sample = mapping.tracks[..3].iter().map(|&field| table.clone().cursor(field, 0)?.numbers(rows));
    let sample = sample.collect::<std::result::Result<Vec<_>, _>>().map_err(|error| Error::in_file(path, error))?;
    let plausible = |units: &Units| rows > 0 && units.refute([0, 1, 2].map(|axis| numbers(&sample[axis]))).is_none();
    let units = [Units::MeV, Units::GeV].into_iter().find(plausible);
    Ok(Inspection { mapping: mapping.describe(&layout, &[]), layout, units, problem: None })
}
