//! Arrow IPC: files, saved streams and live streams.
//!
//! `arrow-ipc` decodes the metadata. Buffers are read here, a little at a time, because its reader loads every column
//! of a batch at once, and one batch can be a whole file.

mod file;
mod pages;
mod schema;
mod stream;
mod writer;

pub(crate) use file::ArrowFile;
pub use stream::ArrowStream;
pub(crate) use writer::ArrowWriter;
