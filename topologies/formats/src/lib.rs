//! Reads and writes the files that hold tracks and candidates.
//!
//! A file is a [`Table`], whose columns are read as streams from any row on. Nothing is mapped into memory, and no
//! length in a file is trusted, so a damaged file gives a [`ReadError`] and never a crash or a huge allocation.
//!
//! Invariant: this crate knows nothing of physics.

mod error;
mod orc;
mod table;

pub use error::ReadError;
pub use orc::{OrcFile, OrcWriter};
pub use table::{Compression, Cursor, Field, FieldKind, Layout, Run, Table, TableWriter, open};
