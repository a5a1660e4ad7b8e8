//! The kernel's small files.

use std::path::{Path, PathBuf};

use anyhow::Context;

pub(crate) const ROOT: &str = "/sys";
/// The kernel supports no more.
const CORES_MAX: usize = 8192;

pub(crate) fn text(path: &Path) -> anyhow::Result<String> {
    Ok(std::fs::read_to_string(path).with_context(|| path.display().to_string())?.trim().to_owned())
}

pub(crate) fn number(path: &Path) -> anyhow::Result<f64> {
    text(path)?.parse().with_context(|| path.display().to_string())
}

/// The number after `name`, on the first line of a `table` that starts with that.
pub(crate) fn field(table: &str, name: &str) -> Option<f64> {
    table.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
}

/// The entries of a folder that are called `prefix` and a number, in the order of those.
pub(crate) fn numbered(folder: &Path, prefix: &str) -> Vec<(usize, PathBuf)> {
    let entry = |entry: std::fs::DirEntry| {
        Some((entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?, entry.path()))
    };
    let mut entries = Vec::from_iter(folder.read_dir().into_iter().flatten().flatten().filter_map(entry));
    entries.sort();
    entries
}

/// The devices in a folder, each with its `name`. Their numbers change from boot to boot.
pub(crate) fn devices(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut devices = Vec::from_iter(paths.filter_map(|path| Some((path.clone(), text(&path.join("name")).ok()?))));
    devices.sort();
    devices
}

/// Parses a list such as `0-3,6`.
pub(crate) fn core_list(list: &str) -> Option<Vec<usize>> {
    let mut cores = std::collections::BTreeSet::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        cores.extend((first <= last && last < CORES_MAX).then_some(first..=last)?);
    }
    Some(cores.into_iter().collect())
}

pub(crate) fn cores_in(path: &Path) -> Vec<usize> {
    text(path).ok().and_then(|list| core_list(&list)).unwrap_or_default()
}

#[cfg(test)]
pub(crate) fn tree(files: impl IntoIterator<Item = (impl AsRef<Path>, impl std::fmt::Display)>) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{text}\n")).unwrap();
    }
    folder
}
