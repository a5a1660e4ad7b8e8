//! Where a file goes, and the hidden name that it has until it is whole.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gale_formats::{Compression, Format, Writer, notes_path};
use tempfile::TempPath;

use crate::Error;
use crate::error::Result;

/// Where to write a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    /// Its name. That of a table says its format.
    pub path: PathBuf,
    /// Whether a file of that name may be replaced.
    pub replace: bool,
    /// A table's codec.
    pub compression: Compression,
}

/// A name beside `path` that listings and Gale's own searches pass over. A rerun finds the same one.
pub(crate) fn hidden_beside(path: &Path, ending: &str) -> PathBuf {
    const NAME_BYTES_MAX: usize = 200;
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    let short = if name.len() > NAME_BYTES_MAX {
        format!("{:x}", xxhash_rust::xxh3::xxh3_64(name)).into_bytes()
    } else {
        name.to_vec()
    };
    path.with_file_name(OsString::from_vec([b".", &short[..], b".gale-", ending.as_bytes()].concat()))
}

/// Opens or creates a working file, and locks it for as long as it is open. One that another user has put there, or
/// a link, is never used.
pub(crate) fn claim(path: &Path) -> io::Result<File> {
    let is_ours = |found: &fs::Metadata| {
        found.is_file() && found.nlink() == 1 && found.uid() == rustix::process::geteuid().as_raw()
    };
    let can_be_used = path.symlink_metadata().map(|found| is_ours(&found));
    if matches!(can_be_used, Ok(false)) {
        fs::remove_file(path)?;
    }
    let file = File::options().read(true).write(true).create_new(!matches!(can_be_used, Ok(true))).open(path)?;
    // Some network file systems have no locks.
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::new(io::ErrorKind::ResourceBusy, "another run is writing it")),
        _ => Ok(file),
    }
}

/// Dropping it leaves nothing behind, and what a killed run leaves is used again by the next.
pub(super) struct Partial {
    path: TempPath,
    pub file: File,
}

impl Destination {
    /// One that is not compressed.
    pub fn plain(path: PathBuf, replace: bool) -> Self {
        Self { path, replace, compression: Compression::None }
    }

    /// Another file that goes with this one.
    pub fn beside(&self, path: PathBuf) -> Self {
        Self { path, ..self.clone() }
    }

    /// The name with `label` before its ending.
    pub fn labelled(&self, label: &str) -> Self {
        let (zipped, mut ending) = (self.is_zipped(), OsString::from(format!("{label}.")));
        let plain = if zipped { self.path.with_extension("") } else { self.path.clone() };
        ending.extend([plain.extension().unwrap_or_default(), if zipped { ".gz" } else { "" }.as_ref()]);
        self.beside(plain.with_extension(ending))
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    fn is_zipped(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
    }

    /// Refuses a name that could not be written in the end, before any work is done.
    pub fn check(&self) -> Result {
        let problem = match self.path.metadata() {
            Ok(metadata) if !metadata.is_file() => "it is not a regular file; give a file's name",
            _ if !self.replace && self.path.symlink_metadata().is_ok() => {
                "it exists; choose another name, or pass --force to replace it"
            }
            _ if !self.folder().is_dir() => "its folder does not exist; create it first",
            _ => return Ok(()),
        };
        Err(Error::in_file(&self.path, problem))
    }

    /// As [`Destination::check`], for a table with these `fields`. Returns its format and its codec.
    pub fn check_table(&self, fields: &[(String, gale_engine::Column)]) -> Result<(Format, Compression)> {
        self.check()?;
        let name = self.path.to_string_lossy().to_lowercase();
        let is_only_read = [".tsv", ".tsv.gz", ".arrows"].iter().any(|ending| name.ends_with(ending));
        let format = Format::of_name(&self.path).filter(|_| !is_only_read);
        let format = format.ok_or_else(|| {
            Error::in_file(
                &self.path,
                "the name does not say the format; end it in .root, .parquet, .orc, .arrow or .csv",
            )
        })?;
        let compression = match (format, self.compression) {
            (Format::Csv, Compression::None | Compression::Zlib) if self.is_zipped() => Compression::Zlib,
            (Format::Csv, Compression::Zlib) => {
                return Err(Error::in_file(&self.path, "to compress CSV, end the name in .csv.gz"));
            }
            (_, asked) => asked,
        };
        if format == Format::Csv {
            self.beside(notes_path(&self.path)).check()?;
        }
        Writer::objection(format, compression, fields)
            .map_or(Ok((format, compression)), |problem| Err(Error::in_file(&self.path, problem)))
    }

    pub(crate) fn error(&self, error: io::Error) -> Error {
        let way_out = match error.kind() {
            io::ErrorKind::ResourceBusy => "wait for that run, or choose another name",
            _ => "free some space, or write to another folder",
        };
        Error::in_file(&self.path, format!("cannot write it: {error}; {way_out}"))
    }

    pub(super) fn start(&self) -> io::Result<Partial> {
        let path = hidden_beside(&self.path, "partial");
        let partial = Partial { file: claim(&path)?, path: TempPath::try_from_path(path)? };
        partial.file.set_len(0).map(|()| partial)
    }

    /// Gives the file its name. Its data must have been synced.
    pub(super) fn name(&self, partial: Partial) -> io::Result<()> {
        let named =
            if self.replace { partial.path.persist(&self.path) } else { partial.path.persist_noclobber(&self.path) };
        named.map_err(|error| error.error)
    }

    /// Writes the whole file.
    pub fn write(&self, bytes: &[u8]) -> Result {
        let write = || {
            let mut partial = self.start()?;
            partial.file.write_all(bytes).and_then(|()| partial.file.sync_data())?;
            self.name(partial)
        };
        self.check().and_then(|()| write().map_err(|error| self.error(error)))
    }
}
