//! Expands files, folders and globs into a list of files.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::error::Result;

/// Files of these kinds in a folder of ORC files are likely data that would be passed over.
const OTHER_FORMATS: [&str; 6] = ["root", "parquet", "csv", "arrow", "feather", "gz"];

pub(super) struct Found {
    pub path: PathBuf,
    /// Whether the user named this very file.
    pub named: bool,
}

/// In the order given, and by name within a folder or a glob. A file that is reached twice is listed once.
pub(super) fn discover(inputs: &[PathBuf]) -> Result<Vec<Found>> {
    let mut search = Search::default();
    for input in inputs {
        match input.to_str().filter(|text| text.contains(['*', '?', '[']) && !input.exists()) {
            Some(pattern) => search.glob(pattern)?,
            None => search.visit(input, true)?,
        }
    }
    Ok(search.found)
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    /// Files and folders by device and inode, which also ends a loop of links.
    seen: HashSet<(u64, u64)>,
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, format!("{error}; check the name and its permissions"))
}

impl Search {
    fn glob(&mut self, pattern: &str) -> Result {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        let paths = glob::glob_with(pattern, options).map_err(|error| Error::Usage(format!("{pattern}: {error}")))?;
        let mut paths =
            paths.collect::<std::result::Result<Vec<_>, _>>().map_err(|error| Error::Failed(error.to_string()))?;
        paths.retain(|path| is_marker(Path::new(pattern)) || !is_marker(path));
        if paths.is_empty() {
            return Err(Error::Failed(format!("{pattern}: no file matches; check the pattern")));
        }
        paths.iter().try_for_each(|path| self.visit(path, false))
    }

    fn is_new(&mut self, path: &Path) -> Result<Option<fs::Metadata>> {
        let metadata = path.metadata().map_err(|error| unreadable(path, error))?;
        Ok(self.seen.insert((metadata.dev(), metadata.ino())).then_some(metadata))
    }

    fn visit(&mut self, path: &Path, named: bool) -> Result {
        match self.is_new(path)? {
            Some(metadata) if metadata.is_dir() => {
                let mut files = Vec::new();
                self.walk(path, &mut files)?;
                self.take_tracks(path, files)
            }
            new => {
                self.found.extend(new.map(|_| Found { path: path.to_owned(), named }));
                Ok(())
            }
        }
    }

    fn walk(&mut self, folder: &Path, files: &mut Vec<PathBuf>) -> Result {
        let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<io::Result<Vec<_>>>());
        let mut entries = entries.map_err(|error| unreadable(folder, error))?;
        entries.retain(|entry| !is_marker(&entry.path()));
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for path in entries.iter().map(fs::DirEntry::path) {
            if !path.is_dir() {
                files.push(path);
            } else if self.is_new(&path)?.is_some() {
                self.walk(&path, files)?;
            }
        }
        Ok(())
    }

    fn take_tracks(&mut self, folder: &Path, files: Vec<PathBuf>) -> Result {
        let (tracks, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|path| is_orc(path));
        let other = others.iter().find(|path| OTHER_FORMATS.contains(&extension(path).as_str()));
        // Beside `a.orc`, a `b.orc.1` may be more tracks or a copy. Either guess could be wrong in silence.
        let has_usual_name = |path: &&PathBuf| ["orc", ""].contains(&extension(path).as_str());
        let odd = tracks.iter().find(|path| !has_usual_name(path));
        if let Some((usual, odd)) = tracks.iter().find(has_usual_name).zip(odd) {
            let problem = format!("this is ORC too, but not named like {}", usual.display());
            return Err(Error::in_file(odd, format!("{problem}; pick files with a glob such as '*.orc' or '*.orc*'")));
        }
        match (tracks.first(), other) {
            (None, _) if self.found.iter().any(|found| found.path.starts_with(folder)) => {}
            (None, _) => return Err(Error::in_file(folder, "this folder holds no ORC files; name one that does")),
            (Some(orc), Some(other)) => {
                let (orc, other) = (orc.display(), other.display());
                return Err(Error::in_file(
                    folder,
                    format!("it mixes formats ({orc}, {other}); pick one with a glob such as '*.orc'"),
                ));
            }
            _ => {}
        }
        for path in tracks {
            let new = self.is_new(&path)?;
            self.found.extend(new.map(|_| Found { path, named: false }));
        }
        Ok(())
    }
}

/// Names that start with `.` or `_` are the markers and unfinished files of Hive, Spark and Gale.
fn is_marker(path: &Path) -> bool {
    matches!(path.file_name().unwrap_or_default().as_encoded_bytes(), [b'.' | b'_', ..])
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Hive names its files `000000_0` or `000000_0.snappy`. A file that may be tracks but cannot be read counts, so that
/// it is reported and not passed over.
fn is_orc(path: &Path) -> bool {
    let (extension, mut head) = (extension(path), Vec::new());
    let starts_so = || File::open(path).and_then(|file| file.take(3).read_to_end(&mut head)).map(|_| head == b"ORC");
    extension == "orc" || path.is_file().then(starts_so).is_some_and(|starts| starts.unwrap_or(extension.is_empty()))
}
