//! A worker's log: its standard output and error, with the time, without secrets, and bounded.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::security::redact;

/// A log this large is set aside, in place of the one before.
const FILE_BYTES_MAX: u64 = 16 << 20;
const MESSAGE_CHARACTERS_MAX: usize = 1000;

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
        let message = [" WARN ", "ERROR ", "gale: "].iter().find_map(|level| line.strip_prefix(level))?;
        Some(message.chars().take(MESSAGE_CHARACTERS_MAX).collect())
    }
}
