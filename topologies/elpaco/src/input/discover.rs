//! Expands files, folders, globs and lists into a list of files.

use std::collections::HashSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gale_formats::Format;

use crate::Error;
use crate::error::Result;
use crate::output::{is_companion, is_own_output};

pub(super) struct Found {
    pub path: PathBuf,
    /// Whether the user named this very file.
    pub named: bool,
}

pub(crate) fn is_standard_input(name: &Path) -> bool {
    name == "-" || name == "/dev/stdin"
}

pub(super) fn check_is_local(name: &Path) -> Result {
    let name = name.to_string_lossy();
    let way_out = match name.split_once("://").map(|(scheme, _)| scheme) {
        Some("root" | "roots" | "xroot") => {
            format!(
                "copy it with `xrdcp {name} .`, or mount its storage with eosxd or xrootdfs and give its path there, such as /eos/..."
            )
        }
        Some(scheme) if scheme.chars().all(char::is_alphanumeric) => {
            "download it, or mount its storage and give its path there".to_owned()
        }
        _ => return Ok(()),
    };
    Err(Error::Failed(format!("{name}: Gale reads files, not addresses; {way_out}")))
}

/// In the order given, and by name within a folder or a glob. A file that is reached twice is listed once.
pub(super) fn discover(inputs: &[PathBuf]) -> Result<Vec<Found>> {
    let mut search = Search::default();
    inputs.iter().try_for_each(|input| search.add(input, true)).map(|()| search.found)
}

/// As [`discover`], for folders that are still being filled: they may be empty, and files may come and go.
pub(crate) fn files_now(inputs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut search = Search { is_live: true, ..Search::default() };
    inputs.iter().try_for_each(|input| search.add(input, true))?;
    Ok(search.found.into_iter().map(|found| found.path).collect())
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    /// Files and folders by device and inode, which also ends a loop of links.
    seen: HashSet<(u64, u64)>,
    is_live: bool,
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::in_file(path, format!("{error}; check the name and its permissions"))
}

impl Search {
    fn add(&mut self, input: &Path, may_be_list: bool) -> Result {
        check_is_local(input)?;
        match input.to_str().filter(|_| !input.exists()) {
            Some(name) if may_be_list && name.starts_with('@') => self.list(Path::new(&name[1..])),
            Some(pattern) if pattern.contains(['*', '?', '[']) => self.glob(pattern),
            _ => self.visit(input, true),
        }
    }

    /// A name on each line. One that is not found from here is looked for beside the list.
    fn list(&mut self, list: &Path) -> Result {
        let text =
            fs::File::open(list).and_then(|file| io::read_to_string(encoding_rs_io::DecodeReaderBytes::new(file)));
        let text = text.map_err(|error| unreadable(list, error))?;
        let lines = (1..)
            .zip(text.lines().flat_map(|line| line.split('\r')))
            .map(|(line, name)| (line, name.trim().trim_matches('"')));
        let names = Vec::from_iter(lines.filter(|(_, name)| !name.is_empty() && !name.starts_with('#')));
        for &(line, name) in &names {
            let (name, beside) = (Path::new(name), list.with_file_name("").join(name));
            let added = self
                .add(name, false)
                .or_else(|error| if name.exists() { Err(error) } else { self.add(&beside, false).or(Err(error)) });
            added.map_err(|error: Error| Error::Failed(format!("{}:{line}: {error}", list.display())))?;
        }
        if names.is_empty() && !self.is_live {
            Err(Error::in_file(list, "it lists nothing; write a file's name on each line"))
        } else {
            Ok(())
        }
    }

    fn glob(&mut self, pattern: &str) -> Result {
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
        let paths = glob::glob_with(pattern, options).map_err(|error| Error::Usage(format!("{pattern}: {error}")))?;
        let mut paths =
            paths.collect::<std::result::Result<Vec<_>, _>>().map_err(|error| Error::Failed(error.to_string()))?;
        paths.retain(|path| !is_companion(path) && (is_marker(Path::new(pattern)) || !is_marker(path)));
        if paths.is_empty() && !self.is_live {
            return Err(Error::Failed(format!("{pattern}: no file matches; check the pattern")));
        }
        paths.iter().try_for_each(|path| self.visit(path, false))
    }

    fn is_new(&mut self, path: &Path) -> Result<Option<fs::Metadata>> {
        let metadata = match path.metadata() {
            Err(error) if self.is_live && error.kind() == io::ErrorKind::NotFound && !self.seen.is_empty() => {
                return Ok(None);
            }
            other => other.map_err(|error| unreadable(path, error))?,
        };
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
                self.walk(&path, files)
                    .or_else(|error| if self.is_live && !path.exists() { Ok(()) } else { Err(error) })?;
            }
        }
        Ok(())
    }

    fn take_tracks(&mut self, folder: &Path, files: Vec<PathBuf>) -> Result {
        if let Some(zipped) = files.iter().find(|path| {
            !self.is_live
                && Format::of_name(path).is_none()
                && extension(path) == "gz"
                && Format::of_name(&path.with_extension("")).is_some()
        }) {
            return Err(Error::in_file(zipped, "only CSV is read through gzip; unpack it, or pick files with a glob"));
        }
        let mut tables = Vec::from_iter(files.into_iter().filter_map(|path| Some((format_of(&path)?, path))));
        if tables.iter().any(|(format, _)| *format != tables[0].0) {
            tables.retain(|(_, path)| !is_own_output(path));
        }
        let Some((format, first)) = tables.first() else {
            let is_fine = self.is_live || self.found.iter().any(|found| found.path.starts_with(folder));
            let problem = "this folder holds no ROOT, Parquet, ORC, Arrow or CSV files; name one that does";
            return if is_fine { Ok(()) } else { Err(Error::in_file(folder, problem)) };
        };
        let glob = format!(
            "'*.{}'",
            Some(extension(first)).filter(|ending| !ending.is_empty()).unwrap_or(format.to_string().to_lowercase())
        );
        if let Some((_, other)) = tables.iter().find(|(other, _)| other != format && !self.is_live) {
            let (first, other) = (first.display(), other.display());
            return Err(Error::in_file(
                folder,
                format!("it mixes formats ({first}, {other}); pick one with a glob such as {glob}"),
            ));
        }
        // Beside `a.orc`, a `b.orc.1` may be more tracks or a copy. Either guess could be wrong in silence.
        let has_usual_name = |path: &Path| Format::of_name(path).is_some() || extension(path).is_empty();
        let (usual, odd): (Vec<_>, Vec<_>) = tables.iter().map(|(_, path)| path).partition(|path| has_usual_name(path));
        if let Some((usual, odd)) = usual.first().zip(odd.first()).filter(|_| !self.is_live) {
            let problem = format!("this is {format} too, but not named like {}", usual.display());
            return Err(Error::in_file(odd, format!("{problem}; pick files with a glob such as {glob}")));
        }
        // While a folder is being filled, an odd name is that of a download which is not done.
        for (_, path) in
            tables.iter().filter(|(_, path)| has_usual_name(path) || !self.is_live).cloned().collect::<Vec<_>>()
        {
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
fn format_of(path: &Path) -> Option<Format> {
    let by_contents = || Format::of_contents(path).unwrap_or(extension(path).is_empty().then_some(Format::Orc));
    Format::of_name(path).or_else(|| path.is_file().then(by_contents)?)
}
