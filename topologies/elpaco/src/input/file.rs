//! The input files of a job, cut into splits.

use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use gale_formats::{ReadError, Table};
use serde::{Deserialize, Serialize};

use super::{ColumnMapping, Mapping, Surveyed};
use crate::Limits;

/// The last splits shrink to this fraction of the usual size, so that all threads finish together.
pub(super) const TAIL_SHRINK: u64 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Origin {
    File,
    /// The events that were joined from fragments.
    Joined,
    /// Some rows of standard input, after this many others.
    Stream(u64),
}

impl Origin {
    /// A row as the user would count it.
    pub fn row(self, row: u64) -> u64 {
        if let Self::Stream(before) = self { before + row } else { row }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputFile {
    #[serde(with = "path_bytes")]
    pub path: PathBuf,
    pub tree: Option<String>,
    pub origin: Origin,
    /// The rows of the files before it.
    pub first_row: u64,
    pub rows: u64,
    pub bytes: u64,
    pub mapping: Mapping,
    /// A table that has no name to be opened by, or that took long to open.
    #[serde(skip)]
    pub kept: Option<Arc<dyn Table>>,
}

/// A name need not be UTF-8.
mod path_bytes {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(deserializer).map(PathBuf::from)
    }
}

impl InputFile {
    pub fn open(&self) -> Result<Arc<dyn Table>, ReadError> {
        let table = self.kept.clone().map_or_else(|| gale_formats::open(&self.path, self.tree.as_deref()), Ok)?;
        if (table.layout().rows, table.layout().bytes) == (self.rows, self.bytes) {
            Ok(table)
        } else {
            Err(ReadError::changed())
        }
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
        let [first, last] = [self.rows.start, self.rows.end - 1].map(|row| self.file.origin.row(row));
        write!(f, "{}: rows {first} to {last}", self.file.path.display())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Inputs {
    /// Standard input is here once, without its rows.
    pub files: Vec<Arc<InputFile>>,
    pub rows: u64,
    /// How the first file is read.
    pub described: Vec<ColumnMapping>,
}

impl Inputs {
    /// The splits depend on the files and the limits alone.
    pub fn add(&mut self, surveyed: Vec<Surveyed>, limits: &Limits) -> Vec<Split> {
        let (mut splits, mut work_left) =
            (Vec::new(), surveyed.iter().map(|surveyed| surveyed.file.rows * surveyed.row_work).sum::<u64>());
        for Surveyed { file, starts, row_work, described } in surveyed {
            let (file, mut start) = (Arc::new(InputFile { first_row: self.rows, ..file }), 0);
            for end in starts.into_iter().chain([file.rows]).filter(|&end| end > 0) {
                let work = (end - start) * row_work;
                if end == file.rows || work >= limits.split_rows.get().min(work_left / TAIL_SHRINK) {
                    splits.push(Split { file: file.clone(), rows: start..end });
                    (work_left, start) = (work_left - work, end);
                }
            }
            self.rows += file.rows;
            if self.files.is_empty() {
                self.described = described;
            }
            match file.origin {
                Origin::File => self.files.push(file),
                Origin::Stream(1..) => {}
                _ => self.files.push(Arc::new(InputFile { kept: None, ..InputFile::clone(&file) })),
            }
        }
        splits
    }

    /// The user's own files.
    pub fn named(&self) -> impl Iterator<Item = &Arc<InputFile>> {
        self.files.iter().filter(|file| file.origin != Origin::Joined)
    }

    /// The file that has a row which is counted through all the inputs.
    pub fn file_of(&self, row: u64) -> &Arc<InputFile> {
        &self.files[self.files.partition_point(|file| file.first_row <= row) - 1]
    }

    /// The name of that file, and the row within it.
    pub fn place(&self, row: u64) -> String {
        format!("{}: row {}", self.file_of(row).path.display(), row - self.file_of(row).first_row)
    }
}
