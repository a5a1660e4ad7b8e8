//! CSV, as programs, spreadsheets and people save it.
//!
//! Opening a file finds its header and counts its rows, noting places to start from. Rows are split here and not by
//! the `csv` crate, so that a number is parsed where it lies and a column that is not needed is only passed over.

mod dialect;
mod file;
mod parser;
mod records;
mod writer;

pub use file::notes_path;
pub(crate) use file::open;
pub(crate) use writer::CsvWriter;
