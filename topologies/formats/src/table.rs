//! What every format offers.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use gale_engine::Column;
use serde::Serialize;

use crate::error::Result;
use crate::{OrcFile, ReadError};

/// Opens a file of any supported format.
pub fn open(path: &Path) -> Result<Arc<dyn Table>> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(ReadError::Unusable("it is not a regular file; save the data to one".to_owned()));
    }
    Ok(OrcFile::open(File::open(path)?)?)
}

/// An open file of rows.
pub trait Table: Send + Sync {
    /// What the file says of itself.
    fn layout(&self) -> &Layout;

    /// The rows above 0, in ascending order, from which reading can start without decoding earlier ones.
    fn seek_points(&self) -> Box<dyn Iterator<Item = u64> + '_>;

    /// Reads the numeric field number `field`, from `row` on.
    fn cursor(self: Arc<Self>, field: usize, row: u64) -> Result<Box<dyn Cursor>>;
}

/// A file's format, size and columns.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Layout {
    /// Such as `ORC 0.12`.
    pub format: String,
    /// The codec's usual name, or `none`.
    pub compression: String,
    /// The size of the file.
    pub bytes: u64,
    /// The number of rows.
    pub rows: u64,
    /// The number of stripes, or of what the format calls them.
    pub stripes: usize,
    /// The columns.
    pub fields: Vec<Field>,
    /// The writer's notes.
    pub metadata: BTreeMap<String, String>,
}

/// One column of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Field {
    /// As it is spelt in the file.
    pub name: String,
    /// The format's own name for its type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// What can be read from it.
    #[serde(skip)]
    pub kind: FieldKind,
}

/// What can be read from a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    /// Whole numbers, or truth values as 0 and 1.
    Integer,
    /// Floating-point numbers.
    Real,
    /// Nothing: it holds text, dates or nested values.
    Other,
}

/// One value in some consecutive rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The value.
    pub value: i64,
    /// The number of rows.
    pub rows: u64,
}

/// A position in one column. Each method reads exactly `rows` rows, which the file must still have.
pub trait Cursor: Send {
    /// [`Column::F32`] if that is how they are stored, else [`Column::F64`]. A null is NaN.
    fn numbers(&mut self, rows: usize) -> Result<Column>;

    /// Numbers with the signs of the values. A null or NaN is 0.
    fn signs(&mut self, rows: usize) -> Result<Vec<i8>>;

    /// Appends whole numbers to `runs`, lengthening its last run if the value goes on. A null is an error.
    fn runs(&mut self, rows: usize, runs: &mut Vec<Run>) -> Result<()>;
}

/// How a file is compressed when it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    /// Not at all.
    None,
    /// Deflate.
    Zlib,
    /// Zstandard.
    Zstd,
    /// Snappy.
    Snappy,
    /// LZ4.
    Lz4,
}

/// Writes rows to a file. The bytes depend on the rows alone, not on how they are cut into calls.
pub trait TableWriter {
    /// Appends rows, given as one plain column for each field.
    fn write(&mut self, columns: &[Column]) -> io::Result<()>;

    /// Completes the file.
    fn finish(self: Box<Self>) -> io::Result<()>;
}
