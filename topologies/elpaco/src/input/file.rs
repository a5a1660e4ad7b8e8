//! The input files of a job, checked up front and cut into splits.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use gale_formats::{Layout, ReadError, Table};

use super::discover::{Found, discover};
use super::{ColumnMapping, Mapping};
use crate::error::Result;
use crate::output::CANDIDATES_NOTE;
use crate::plan::Plan;
use crate::{Error, Limits};

/// Fewer files than this are not worth a thread to open them.
const FILES_PER_THREAD_MIN: usize = 32;
/// The last splits shrink to this fraction of the usual size, so that all threads finish together.
const TAIL_SHRINK: u64 = 8;

pub(crate) struct InputFile {
    pub number: usize,
    pub path: PathBuf,
    /// The rows of the files before it.
    pub first_row: u64,
    pub rows: u64,
    pub mapping: Mapping,
    bytes: u64,
    /// Only the file of joined fragments stays open: it has no name to be opened by.
    joined: Option<Arc<dyn Table>>,
}

impl InputFile {
    pub fn open(&self) -> std::result::Result<Arc<dyn Table>, ReadError> {
        let table = self.joined.clone().map_or_else(|| gale_formats::open(&self.path), Ok)?;
        if (table.layout().rows, table.layout().bytes) != (self.rows, self.bytes) {
            return Err(ReadError::Unusable("it changed during the run; start again once it is complete".to_owned()));
        }
        Ok(table)
    }

    pub fn is_joined(&self) -> bool {
        self.joined.is_some()
    }
}

/// The unit of work and of replay: the events of some rows of one file.
#[derive(Clone)]
pub(crate) struct Split {
    pub file: Arc<InputFile>,
    pub rows: Range<u64>,
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: rows {} to {}", self.file.path.display(), self.rows.start, self.rows.end - 1)
    }
}

#[derive(Clone)]
pub(crate) struct Inputs {
    pub files: Vec<Arc<InputFile>>,
    /// How the first file is read.
    pub mapping: Vec<ColumnMapping>,
}

/// A file that has been looked at, with some of the rows at which a split may start.
struct Surveyed {
    file: InputFile,
    mapping: Vec<ColumnMapping>,
    starts: Vec<u64>,
}

fn survey(path: PathBuf, table: &dyn Table, mapping: Mapping, plan: &Plan, limits: &Limits) -> Surveyed {
    let (layout, mut last) = (table.layout(), 0);
    let spacing = limits.split_rows.get() / TAIL_SHRINK;
    let mut starts: Vec<u64> = table
        .seek_points()
        .filter(|&row| {
            row >= last + spacing && {
                last = row;
                true
            }
        })
        .collect();
    // A split that starts between two seek points must decode its way there. Only tiny splits are asked to.
    if limits.split_rows.get() < limits.piece_rows.get() as u64 {
        starts =
            (1..layout.rows.div_ceil(limits.split_rows.get())).map(|split| split * limits.split_rows.get()).collect();
    }
    let described = mapping.describe(layout, plan.selection.columns());
    let file =
        InputFile { number: 0, path, first_row: 0, rows: layout.rows, mapping, bytes: layout.bytes, joined: None };
    Surveyed { file, mapping: described, starts }
}

fn survey_found(found: &Found, plan: &Plan, limits: &Limits) -> Result<Option<Surveyed>> {
    let table = gale_formats::open(&found.path).map_err(|error| Error::in_file(&found.path, error))?;
    // Hive and Spark write a file without columns for a task that had no rows.
    let Layout { metadata, fields, rows, .. } = table.layout();
    if (!found.named && metadata.contains_key(CANDIDATES_NOTE)) || (fields.is_empty() && *rows == 0) {
        return Ok(None);
    }
    let mapping = Mapping::new(table.layout(), &plan.args.selection.input, plan.selection.columns());
    let mapping = mapping.map_err(|problem| Error::in_file(&found.path, problem))?;
    Ok(Some(survey(found.path.clone(), &*table, mapping, plan, limits)))
}

impl Inputs {
    /// Opens every file once, so that a bad one is reported before any work is done.
    pub fn open(names: &[PathBuf], plan: &Plan, limits: &Limits, threads: usize) -> Result<(Self, Vec<Split>)> {
        let found = discover(names)?;
        let survey_all =
            |some: &[Found]| some.iter().map(|found| survey_found(found, plan, limits)).collect::<Result<Vec<_>>>();
        let shares = std::thread::scope(|scope| {
            let mut shares = found.chunks(found.len().div_ceil(threads).max(FILES_PER_THREAD_MIN));
            let first = shares.next().unwrap_or_default();
            let others: Vec<_> = shares.map(|share| scope.spawn(move || survey_all(share))).collect();
            let others = others.into_iter().map(|thread| thread.join().expect("reading metadata does not panic"));
            [survey_all(first)].into_iter().chain(others).collect::<Result<Vec<_>>>()
        })?;
        let surveyed: Vec<Surveyed> = shares.into_iter().flatten().flatten().collect();
        let first = surveyed.first().ok_or_else(|| {
            Error::Failed("the input holds only Gale's own output or files without columns; name the tracks".into())
        })?;
        let mut inputs = Self { files: Vec::new(), mapping: first.mapping.clone() };
        let splits = inputs.add(surveyed, limits);
        Ok((inputs, splits))
    }

    /// Adds the events that were joined from fragments. Their columns are the keys, the size and the tracks, in order.
    pub fn add_joined(&mut self, table: Arc<dyn Table>, plan: &Plan, limits: &Limits) -> Vec<Split> {
        let mapping =
            Mapping { run: Some(0), event: 1, size: Some(2), tracks: (3..3 + plan.track_columns()).collect() };
        let mut surveyed = survey("the joined fragments".into(), &*table, mapping, plan, limits);
        surveyed.file.joined = Some(table);
        self.add(vec![surveyed], limits)
    }

    /// The splits depend on the files and the limits alone.
    fn add(&mut self, surveyed: Vec<Surveyed>, limits: &Limits) -> Vec<Split> {
        let (mut splits, mut rows_left) = (Vec::new(), surveyed.iter().map(|surveyed| surveyed.file.rows).sum::<u64>());
        for Surveyed { file, starts, .. } in surveyed {
            let file = Arc::new(InputFile { number: self.files.len(), first_row: self.rows(), ..file });
            let mut start = 0;
            for end in starts.into_iter().chain([file.rows]).filter(|&end| end > 0) {
                if end == file.rows || end - start >= limits.split_rows.get().min(rows_left / TAIL_SHRINK) {
                    splits.push(Split { file: file.clone(), rows: start..end });
                    (rows_left, start) = (rows_left - (end - start), end);
                }
            }
            self.files.push(file);
        }
        splits
    }

    pub fn rows(&self) -> u64 {
        self.files.last().map_or(0, |file| file.first_row + file.rows)
    }

    /// The file and row of a row that is counted through all the inputs.
    pub fn place(&self, row: u64) -> String {
        let file = &self.files[self.files.partition_point(|file| file.first_row <= row) - 1];
        format!("{}: row {}", file.path.display(), row - file.first_row)
    }
}
