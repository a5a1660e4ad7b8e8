//! Apache Parquet.
//!
//! The `parquet` crate reads the metadata and the pages, and decodes the rarer encodings. Levels, plain values and
//! dictionaries are decoded here, because its column reader copies each value twice and spells out each level.

mod file;
mod hybrid;
mod pages;
mod writer;

pub(crate) use file::open;
pub(crate) use writer::ParquetWriter;
