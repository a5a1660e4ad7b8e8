//! Tells the formats apart, and opens a file as the one that it is.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::source::Source;
use crate::{OrcFile, ReadError, Table, arrow, csv, parquet, root};

/// A kind of file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A TTree or an RNTuple.
    Root,
    /// Apache Parquet.
    Parquet,
    /// Apache ORC.
    Orc,
    /// Arrow IPC, as a file or a saved stream. Feather 2 is the same.
    Arrow,
    /// Text with a header, perhaps compressed with gzip.
    Csv,
}

impl Format {
    /// The format that a file's name says.
    pub fn of_name(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        let (name, is_zipped) = name.strip_suffix(".gz").map_or((&name[..], false), |name| (name, true));
        match (name.rsplit_once('.')?.1, is_zipped) {
            ("csv" | "tsv", _) => Some(Self::Csv),
            ("root", false) => Some(Self::Root),
            ("parquet" | "parq" | "pq", false) => Some(Self::Parquet),
            ("orc", false) => Some(Self::Orc),
            ("arrow" | "arrows" | "feather" | "ipc", false) => Some(Self::Arrow),
            _ => None,
        }
    }

    /// The format that a file's first bytes say. Text has no such mark.
    pub fn of_contents(path: &Path) -> io::Result<Option<Self>> {
        let mut head = Vec::new();
        File::open(path)?.take(8).read_to_end(&mut head).map(|_| Self::of_head(&head))
    }

    fn of_head(head: &[u8]) -> Option<Self> {
        match head {
            [b'r', b'o', b'o', b't', 0, ..] => Some(Self::Root),
            [b'P', b'A', b'R', b'1' | b'E', ..] => Some(Self::Parquet),
            [b'O', b'R', b'C', ..] => Some(Self::Orc),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xff, 0xff, 0xff, 0xff, ..] => Some(Self::Arrow),
            _ => None,
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Root => "ROOT",
            Self::Parquet => "Parquet",
            Self::Orc => "ORC",
            Self::Arrow => "Arrow",
            Self::Csv => "CSV",
        })
    }
}

/// Opens a file of any format. `tree` picks a tree or an RNTuple in a ROOT file.
pub fn open(path: &Path, tree: Option<&str>) -> Result<Arc<dyn Table>> {
    let unusable = |problem: String| Err(ReadError::Unusable(problem));
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return unusable("it is not a regular file; save the data to one, or pipe an Arrow stream to -".to_owned());
    }
    let source = Source::new(File::open(path)?)?;
    match (Format::of_head(&source.read_up_to(0, 8)?), Format::of_name(path)) {
        _ if source.size() == 0 => unusable("the file is empty; copy or write it again, or leave it out".to_owned()),
        (Some(Format::Root), _) => root::open(source, tree),
        (Some(Format::Parquet), _) => parquet::open(source),
        (Some(Format::Arrow), _) => Ok(Arc::new(arrow::ArrowFile::open(source)?)),
        // The first version of ORC need not start with its mark.
        (Some(Format::Orc), _) | (None, Some(Format::Orc)) => Ok(OrcFile::new(source)?),
        (None, Some(named)) if named != Format::Csv => {
            unusable(format!("this is not {named}, whatever its name says; copy it again, or leave it out"))
        }
        _ => csv::open(source, path),
    }
}
