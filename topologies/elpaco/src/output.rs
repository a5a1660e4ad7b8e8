//! A file that appears under its name only when it is whole.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use gale_engine::Column;
use gale_formats::{Compression, OrcWriter, TableWriter};
use tempfile::NamedTempFile;

use crate::Error;
use crate::error::Result;

/// The note in a file of candidates that holds the version of its layout.
pub(crate) const CANDIDATES_NOTE: &str = "gale.candidates.format";
pub(crate) const CANDIDATES_FORMAT: &str = "1";

/// Where to write a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// Its name.
    pub path: PathBuf,
    /// Whether a file of that name may be replaced.
    pub replace: bool,
    /// Its codec.
    pub compression: Compression,
}

impl Destination {
    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Refuses a name that could not be written in the end, before any work is done.
    pub(crate) fn check(&self) -> Result {
        let problem = match self.path.metadata() {
            Ok(metadata) if !metadata.is_file() => "it is not a regular file; give a file's name",
            Ok(_) if !self.replace => "it exists; choose another name, or pass --force to replace it",
            _ if !self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("orc")) => {
                "the name does not say the format; end it in .orc"
            }
            _ if !self.folder().is_dir() => "its folder does not exist; create it first",
            _ => return Ok(()),
        };
        Err(Error::in_file(&self.path, problem))
    }

    fn error(&self, error: io::Error) -> Error {
        Error::in_file(&self.path, format!("cannot write it: {error}; free some space, or write to another folder"))
    }
}

/// Dropping it leaves nothing behind.
pub(crate) struct OutputFile {
    destination: Destination,
    writer: Box<dyn TableWriter>,
    partial: NamedTempFile,
    syncer: Syncer,
}

impl OutputFile {
    pub fn create(
        destination: &Destination,
        fields: &[(String, Column)],
        mut notes: BTreeMap<String, String>,
    ) -> Result<Self> {
        destination.check()?;
        notes.insert("gale.version".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
        let create = || {
            // The user's umask narrows these permissions, as for any new file.
            let mut builder = tempfile::Builder::new();
            let partial = builder
                .prefix(".gale-")
                .suffix(".partial")
                .permissions(Permissions::from_mode(0o666))
                .tempfile_in(destination.folder())?;
            let writer =
                Box::new(OrcWriter::new(partial.as_file().try_clone()?, fields, destination.compression, notes)?);
            let syncer = Syncer::new(partial.as_file().try_clone()?)?;
            Ok(Self { destination: destination.clone(), writer, partial, syncer })
        };
        create().map_err(|error| destination.error(error))
    }

    pub fn write(&mut self, columns: &[Column]) -> Result {
        self.syncer.wrote(columns.len() * columns.first().map_or(0, Column::len));
        self.writer.write(columns).map_err(|error| self.destination.error(error))
    }

    pub fn finish(self) -> Result {
        let Self { destination, writer, partial, syncer } = self;
        let finish = || {
            writer.finish()?;
            // Network file systems report a full disk only now, and a crash must not leave a name without its data.
            syncer.finish()?;
            let named = if destination.replace {
                partial.persist(&destination.path)
            } else {
                partial.persist_noclobber(&destination.path)
            };
            named.map(drop).map_err(|error| error.error)
        };
        finish().map_err(|error| destination.error(error))
    }
}

/// Sends a file to the disk while it is still being written, so that little is left to wait for at its end.
struct Syncer {
    requests: SyncSender<()>,
    thread: JoinHandle<io::Result<()>>,
    unsynced_values: usize,
}

impl Syncer {
    /// About 16 MB.
    const VALUES_PER_SYNC: usize = 2 << 20;

    fn new(file: File) -> io::Result<Self> {
        let (requests, requested) = sync_channel(1);
        let sync = move || requested.iter().chain([()]).try_for_each(|()| file.sync_data());
        Ok(Self {
            requests,
            thread: std::thread::Builder::new().name("gale-sync".into()).spawn(sync)?,
            unsynced_values: 0,
        })
    }

    fn wrote(&mut self, values: usize) {
        self.unsynced_values += values;
        if self.unsynced_values >= Self::VALUES_PER_SYNC && self.requests.try_send(()).is_ok() {
            self.unsynced_values = 0;
        }
    }

    fn finish(self) -> io::Result<()> {
        drop(self.requests);
        self.thread.join().expect("syncing does not panic")
    }
}
