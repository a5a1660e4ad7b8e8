//! The checkpoints of a component whose tasks are in several workers, in a folder beside its plain log.
//!
//! A worker claims its key groups with three files. `NAME` is `TURN-RUN-VERSION-WORKER` in hexadecimal, where the
//! turn is one more than the last claim's, and a claim under an earlier layout of the same run is refused.
//!
//! - `NAME.lease`, which is empty. Whoever takes over any of the groups removes it *before* reading the log, and the
//!   worker looks for it *after* each write. So a worker that has been replaced acks nothing that its successor lacks.
//! - `NAME.groups`: the line `gale-groups 1`, and a line with a `1` or a `0` for each group.
//! - `NAME.state`: a log, which starts with the whole state of those groups.
//!
//! A group's state is in the last claim to it that has a log, or else in the plain log.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::log::{self, Entries, Log};
use crate::data::hash::{KEY_GROUPS, key_group};

const HEADER: &str = "gale-groups 1\n";

#[derive(PartialEq)]
struct Claim {
    /// Without an extension.
    path: PathBuf,
    groups: Vec<bool>,
    has_log: bool,
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

fn folder_of(plain: &Path) -> PathBuf {
    plain.with_extension("parts")
}

/// The last first.
fn list(plain: &Path) -> io::Result<Vec<Claim>> {
    let mut claims = Vec::new();
    for entry in unless_gone(folder_of(plain).read_dir())?.into_iter().flatten() {
        let path = Some(entry?.path()).filter(|path| path.extension().is_some_and(|ending| ending == "groups"));
        let Some((text, path)) = path
            .map(|path| unless_gone(fs::read_to_string(&path)).map(|text| text.zip(Some(path))))
            .transpose()?
            .flatten()
        else {
            continue;
        };
        let unknown = || {
            io::Error::other(format!("{} is not of a format that this Gale reads; use a newer Gale", path.display()))
        };
        let marks = text
            .strip_prefix(HEADER)
            .map(str::trim_end)
            .filter(|marks| marks.len() == KEY_GROUPS)
            .ok_or_else(unknown)?;
        let (groups, has_log) =
            (marks.bytes().map(|mark| mark == b'1').collect(), path.with_extension("state").try_exists()?);
        claims.push(Claim { path: path.with_extension(""), groups, has_log });
    }
    claims.sort_by(|a, b| b.path.cmp(&a.path));
    Ok(claims)
}

/// The state of `groups`, from all the claims but one's `own`. Their holders are fenced off first.
fn gather(plain: &Path, groups: &[bool], own: Option<&Path>) -> io::Result<Entries> {
    let is_rival = |claim: &Claim| Some(&*claim.path) != own && claim.groups.iter().zip(groups).any(|(a, b)| a & b);
    let rivals = || list(plain).map(|claims| Vec::from_iter(claims.into_iter().filter(is_rival)));
    loop {
        let (claims, mut missing, mut entries) = (rivals()?, groups.to_vec(), Entries::new());
        let overtakes = |claim: &Path, own: &Path| {
            let ([_, run, version], [_, own_run, own_version]) = (numbers(claim), numbers(own));
            claim > own || (run == own_run && version > own_version)
        };
        if own.is_some_and(|own| claims.iter().any(|claim| overtakes(&claim.path, own))) {
            return Err(io::Error::other("a later worker has taken over its keys"));
        }
        claims
            .iter()
            .try_for_each(|claim| unless_gone(fs::remove_file(claim.path.with_extension("lease"))).map(drop))?;
        let logs = claims.iter().map(|claim| (claim.path.with_extension("state"), &claim.groups[..]));
        for (path, held) in logs.chain([(plain.to_owned(), groups)]) {
            let wanted = Vec::from_iter(missing.iter().zip(held).map(|(a, b)| a & b));
            let Some(file) = wanted.contains(&true).then(|| unless_gone(File::open(path))).transpose()?.flatten()
            else {
                continue;
            };
            entries.extend(log::read(&file)?.into_iter().filter(|(key, _)| wanted[key_group(key.hash())]));
            missing.iter_mut().zip(wanted).for_each(|(missing, is_read)| *missing &= !is_read);
        }
        // Otherwise a log may have been tidied away, for one that was not there yet when it was looked for.
        if rivals()? == claims {
            return Ok(entries);
        }
    }
}

/// Removes the claims whose every group has a later log.
fn tidy(plain: &Path) -> io::Result<()> {
    let mut covered = vec![false; KEY_GROUPS];
    for Claim { path, groups, has_log } in list(plain)? {
        if groups.iter().zip(&covered).all(|(&held, &is_covered)| !held || is_covered) {
            for ending in ["lease", "state", "partial", "groups"] {
                unless_gone(fs::remove_file(path.with_extension(ending)))?;
            }
        }
        covered.iter_mut().zip(groups).for_each(|(is_covered, held)| *is_covered |= held && has_log);
    }
    Ok(())
}

/// Opens the plain log for a run in one process, with all that workers have stored.
pub(super) fn open_whole(plain: &Path) -> io::Result<(Log, Entries)> {
    let (lock, entries) = (log::lock(plain, File::try_lock)?, gather(plain, &[true; KEY_GROUPS], None)?);
    let (log, discarded) = (Log::create(plain, &entries, lock, None)?, plain.with_extension("discarded"));
    // All claims go at once, or an old one could outlast the one that replaced it.
    unless_gone(fs::remove_dir_all(&discarded))?;
    unless_gone(fs::rename(folder_of(plain), &discarded).and_then(|()| fs::remove_dir_all(discarded)))?;
    Ok((log, entries))
}

/// A worker, under one layout.
#[derive(Clone, Copy, Default)]
pub(crate) struct Claimant {
    pub run: u64,
    pub version: u64,
    pub worker: u32,
}

/// The turn, the run and the version in a claim's name.
fn numbers(claim: &Path) -> [u64; 3] {
    let mut parts = claim.file_name().and_then(|name| name.to_str()).unwrap_or_default().split('-');
    [(); 3].map(|()| parts.next().and_then(|part| u64::from_str_radix(part, 16).ok()).unwrap_or_default())
}

/// Opens a log of `groups` for one worker.
pub(super) fn open_share(
    plain: &Path,
    groups: &[bool],
    Claimant { run, version, worker }: Claimant,
) -> io::Result<(Log, Entries)> {
    let (lock, folder) = (log::lock(plain, File::try_lock_shared)?, folder_of(plain));
    fs::create_dir_all(&folder)?;
    let turn = list(plain)?.first().map_or(0, |last| numbers(&last.path)[0] + 1);
    let own = folder.join(format!("{turn:016x}-{run:016x}-{version:x}-{worker:x}"));
    let (lease, partial) = (own.with_extension("lease"), own.with_extension("partial"));
    let mut file = File::create(&lease).and_then(|_| File::create(&partial))?;
    writeln!(file, "{HEADER}{}", String::from_iter(groups.iter().map(|&held| if held { '1' } else { '0' })))?;
    file.sync_data().and_then(|()| fs::rename(partial, own.with_extension("groups")))?;
    let entries = gather(plain, groups, Some(&own))?;
    let log = Log::create(&own.with_extension("state"), &entries, lock, Some(lease))?;
    tidy(plain).map(|()| (log, entries))
}
