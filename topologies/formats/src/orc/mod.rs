//! Apache ORC.
//!
//! orc-rust defines the metadata's messages, and is the tests' reference. Numeric columns are decoded here,
//! because the selection needs floats without a copy, keys as runs, and a start inside a stripe.

mod bytes;
mod codec;
mod cursor;
mod file;
mod integers;
mod lists;
mod sink;
mod stream;
mod stripe;
mod writer;

pub use file::OrcFile;
pub(crate) use writer::OrcWriter;
