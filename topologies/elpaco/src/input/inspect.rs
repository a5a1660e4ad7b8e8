//! Says how a selection would read one file.

use std::path::Path;

use gale_formats::{Layout, ReadError};
use gale_physics::{Columns, Units};
use serde::Serialize;

use super::survey::open_mapped;
use super::{ColumnMapping, Cursors, RowsAre};
use crate::error::Result;
use crate::plan::numbers;
use crate::{Error, InputSpec};

const SAMPLE_ROWS: u64 = 512;

/// A file, and how a selection would read it.
#[derive(Debug, Clone, Serialize)]
pub struct Inspection {
    /// What the file says of itself.
    #[serde(flatten)]
    pub file: Layout,
    /// What it has a row for, unless there is a `problem`.
    pub layout: Option<RowsAre>,
    /// Which columns would be read as what. Empty if there is a `problem`.
    pub mapping: Vec<ColumnMapping>,
    /// The unit that its first momenta are plausible in.
    pub units: Option<Units>,
    /// Why a selection could not read it.
    pub problem: Option<String>,
}

/// Looks at one file.
pub fn inspect(path: &Path, spec: &InputSpec) -> Result<Inspection> {
    super::discover::check_is_local(path)?;
    let (table, mapping) = open_mapped(path, spec, &Columns::default(), 0)?;
    let file = table.layout().clone();
    let mapping = match mapping {
        Ok(mapping) => mapping,
        Err(problem) => {
            return Ok(Inspection { file, layout: None, mapping: Vec::new(), units: None, problem: Some(problem) });
        }
    };
    let sample = || {
        let (mut group, rows) =
            (Cursors::open(table, &mapping, 0)?.groups.remove(0), file.rows.min(SAMPLE_ROWS) as usize);
        let axes = mapping.groups[0].fields().flatten().zip(group.columns.iter_mut().flatten()).take(3);
        axes.map(|(field, (cursor, _))| file.fields[field].read(&mut **cursor, rows))
            .collect::<std::result::Result<Vec<_>, ReadError>>()
    };
    let sample = sample().map_err(|error| Error::in_file(path, error))?;
    let axes = Vec::from_iter(sample.iter().map(|column| column.as_list().map_or(column, |(_, items)| items)));
    let is_usable = axes.iter().all(|axis| {
        axis.len() == axes[0].len()
            && !axis.is_empty()
            && (axis.values::<f32>().is_some() || axis.values::<f64>().is_some())
    });
    let plausible = |units: &Units| {
        is_usable && units.refute([0, 1, 2].map(|axis| numbers(axes[axis])), mapping.is_polar).is_none()
    };
    let units = [Units::MeV, Units::GeV].into_iter().find(plausible);
    Ok(Inspection {
        mapping: mapping.describe(&file, &Columns::default()),
        layout: Some(mapping.rows_are),
        file,
        units,
        problem: None,
    })
}
