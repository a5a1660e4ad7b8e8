//! A worker's log: its standard output and error, with the time, without secrets, and bounded.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::protocol::{LOG_BYTES, Logged};
use crate::security::redact;

/// A log this large is set aside, in place of the one before.
const FILE_BYTES_MAX: u64 = 16 << 20;

pub(super) struct Log {
    path: PathBuf,
    /// With its size.
    file: Option<(File, u64)>,
    pub secrets: Vec<String>,
}

impl Log {
    pub fn new(path: PathBuf, secrets: Vec<String>) -> Self {
        Self { path, file: None, secrets }
    }

    /// Returns the message if this is a warning or an error. A full disk costs lines of the log, and nothing else.
    pub fn write(&mut self, line: &[u8]) -> Option<String> {
        let line = redact(String::from_utf8_lossy(line).trim_end(), &self.secrets);
        if self.file.take_if(|(_, size)| *size >= FILE_BYTES_MAX).is_some() {
            _ = std::fs::rename(&self.path, self.path.with_extension("log.1"));
        }
        let open = || {
            File::options()
                .append(true)
                .create(true)
                .open(&self.path)
                .and_then(|file| Ok((file.metadata()?.len(), file)))
        };
        self.file = self.file.take().or_else(|| open().ok().map(|(size, file)| (file, size)));
        if let Some((file, size)) = &mut self.file {
            let text = format!("{} {line}\n", humantime::format_rfc3339_millis(SystemTime::now()));
            *size += file.write_all(text.as_bytes()).map_or(0, |()| text.len() as u64);
        }
        Logged::message_of(&line)
    }
}

/// The last whole lines of a log.
pub(super) fn tail(path: &Path) -> String {
    let (mut bytes, mut start) = (Vec::new(), 0);
    _ = File::open(path).and_then(|mut file| {
        start = file.metadata()?.len().saturating_sub(LOG_BYTES as u64);
        file.seek(SeekFrom::Start(start)).and_then(|_| file.take(LOG_BYTES as u64).read_to_end(&mut bytes))
    });
    let text = String::from_utf8_lossy(&bytes);
    text.split_once('\n').filter(|_| start > 0).map_or(&*text, |(_, whole)| whole).to_owned()
}
