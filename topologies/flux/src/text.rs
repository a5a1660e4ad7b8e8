//! Reads the files that people write to describe a topology.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

pub(crate) const FILE_BYTES_MAX: u64 = 32 << 20;

/// A file of UTF-8 or UTF-16, as UTF-8.
pub fn open_text(path: &Path) -> io::Result<impl Read + use<>> {
    Ok(encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(File::open(path)?))
}

/// The whole of one.
pub fn read_text(path: &Path) -> Result<String, Error> {
    match open_text(path).and_then(|text| io::read_to_string(text.take(FILE_BYTES_MAX + 1))) {
        Ok(text) if text.len() as u64 <= FILE_BYTES_MAX => Ok(text),
        Ok(_) => Err(Error(format!(
            "{}: it is over the limit of {} MiB; is it the right file?",
            path.display(),
            FILE_BYTES_MAX >> 20
        ))),
        Err(error) => Err(Error(format!("{}: {error}; check the name, and that it is UTF-8", path.display()))),
    }
}
