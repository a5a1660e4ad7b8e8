//! Reads the files that people write to describe a topology.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

/// A file of UTF-8 or UTF-16, as UTF-8.
pub fn open_text(path: &Path) -> io::Result<impl Read + use<>> {
    Ok(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))
}

/// The whole of one, unless it has over `bytes_max`.
pub fn read_text(path: &Path, bytes_max: u64) -> Result<String, Error> {
    match open_text(path).and_then(|text| io::read_to_string(text.take(bytes_max + 1))) {
        Ok(text) if text.len() as u64 <= bytes_max => Ok(text),
        Ok(_) => Err(Error(format!(
            "{}: it is over the limit of {} MiB; is it the right file?",
            path.display(),
            bytes_max >> 20
        ))),
        Err(error) => Err(Error(format!("{}: {error}; check the name, and that it is UTF-8", path.display()))),
    }
}
