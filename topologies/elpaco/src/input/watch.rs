//! Takes each file that appears in some folders once, when it is whole.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use gale_formats::Format;

use super::discover::{Found, files_now};
use super::{Arrival, InputFile, Surveyed, Surveyor};
use crate::error::Result;

/// Network file systems send no word of changes, so folders are looked at this often, or for a tenth of the time.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// Text has no footer to show that it is whole, so it must have been left alone for this long.
const TEXT_REST: Duration = Duration::from_secs(2);
/// A file that cannot be read is taken to be unfinished until it has been left alone for this long.
const PATIENCE: Duration = Duration::from_secs(5);

/// Device, inode and time of birth, so that a file which is renamed or linked is read once.
type Identity = (u64, u64, Option<SystemTime>);

/// The job's own check of a file that can be read. It is the last, so a file that passes it is taken. The outer error
/// is the job's, and the inner one the file's.
pub(crate) type Vet<'a> = &'a mut dyn FnMut(&InputFile) -> Result<Result>;

pub(crate) struct Watcher {
    names: Vec<PathBuf>,
    surveyor: Surveyor,
    files: HashMap<Identity, Watched>,
    /// The file that had each name at the last look.
    named: HashMap<PathBuf, Identity>,
    next_look: Instant,
    /// Once it is told to stop, the looks that are left.
    last_looks: Option<u8>,
}

struct Watched {
    path: PathBuf,
    /// Its size and its time of change, and since when they have been so.
    stamp: (u64, Option<SystemTime>),
    since: Instant,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Waiting,
    Refused,
    Taken,
}

impl Watcher {
    pub fn new(names: Vec<PathBuf>, surveyor: Surveyor) -> Self {
        let (files, named) = Default::default();
        Self { names, surveyor, files, named, next_look: Instant::now(), last_looks: None }
    }

    pub fn poll(&mut self, patience: Duration, is_stopping: bool, vet: Vet) -> Result<Arrival> {
        let looks_left = self.last_looks.or(is_stopping.then_some(2));
        if looks_left == Some(0) {
            for (path, _) in self.named.iter().filter(|(_, identity)| self.files[identity].state == State::Waiting) {
                tracing::warn!("{} was not read, because it may still be being written", path.display());
            }
            return Ok(Arrival::End);
        }
        std::thread::sleep(self.next_look.saturating_duration_since(Instant::now()).min(patience));
        if Instant::now() < self.next_look {
            return Ok(Arrival::Nothing);
        }
        let started = Instant::now();
        let found =
            Vec::from_iter(files_now(&self.names)?.into_iter().filter_map(|path| Some((path.metadata().ok()?, path))));
        let (walk, mut tables) = (started.elapsed(), Vec::new());
        let found = Vec::from_iter(found.into_iter().map(|(now, path)| {
            let (stamp, identity) = ((now.len(), now.modified().ok()), (now.dev(), now.ino(), now.created().ok()));
            (identity, Watched { path, stamp, since: Instant::now(), state: State::Waiting })
        }));
        let named = HashMap::from_iter(found.iter().map(|(identity, file)| (file.path.clone(), *identity)));
        let present = HashSet::from_iter(named.values().copied());
        for (identity, fresh) in found {
            if self.is_at_rest(identity, fresh, &present) {
                tables.extend(self.take(identity, looks_left == Some(1), vet)?);
            }
        }
        self.named = named;
        (self.next_look, self.last_looks) =
            (Instant::now() + LOOK_INTERVAL.max(10 * walk), looks_left.map(|looks| looks - 1));
        Ok(if tables.is_empty() { Arrival::Nothing } else { Arrival::Tables(tables) })
    }

    /// Notes how a file is now, and says whether it was so before.
    fn is_at_rest(&mut self, identity: Identity, fresh: Watched, present: &HashSet<Identity>) -> bool {
        if let Some(file) = self.files.get_mut(&identity).filter(|file| file.stamp == fresh.stamp) {
            file.path = fresh.path;
            return true;
        }
        // Where there is no time of birth, the inode of a file that was removed may now be another's.
        let itself = self.files.get(&identity).filter(|file| {
            identity.2.is_some() || (self.named.get(&file.path) == Some(&identity) && file.stamp.0 == fresh.stamp.0)
        });
        // rsync and editors put a new copy in a file's place.
        let replaced = self.named.get(&fresh.path).filter(|&old| *old == identity || !present.contains(old));
        let taken = itself.or(replaced.map(|old| &self.files[old])).filter(|file| file.state == State::Taken);
        if taken.is_some_and(|file| file.stamp.0 != fresh.stamp.0 || (itself.is_none() && file.stamp != fresh.stamp)) {
            let way_out =
                "give each file a new name, and write it under one that starts with a point until it is whole";
            tracing::warn!("{} changed after it was read, and is not read again; {way_out}", fresh.path.display());
        }
        let state = if taken.is_some() { State::Taken } else { State::Waiting };
        self.files.insert(identity, Watched { state, ..fresh });
        false
    }

    fn take(&mut self, identity: Identity, is_last_look: bool, vet: Vet) -> Result<Option<Surveyed>> {
        let Some(file) = self.files.get_mut(&identity).filter(|file| file.state == State::Waiting) else {
            return Ok(None);
        };
        let rest =
            file.since.elapsed().max(file.stamp.1.and_then(|changed| changed.elapsed().ok()).unwrap_or_default());
        if has_no_footer(&file.path) && rest < TEXT_REST {
            return Ok(None);
        }
        let surveyed = self.surveyor.file(&Found { path: file.path.clone(), named: false });
        // What opens is whole, so there is no use in waiting for it to mend.
        let is_whole = surveyed.is_ok();
        let checked = match &surveyed {
            Ok(Some(surveyed)) => {
                self.surveyor.proofread(surveyed).map_or_else(|bad| Ok(Err(bad)), |()| vet(&surveyed.file))?
            }
            _ => Ok(()),
        };
        match checked.and(surveyed) {
            Ok(surveyed) => {
                file.state = State::Taken;
                return Ok(surveyed);
            }
            Err(error) if is_whole || rest >= PATIENCE || is_last_look => {
                tracing::warn!("{error}. It is passed over until it changes");
                file.state = State::Refused;
            }
            Err(_) => {}
        }
        Ok(None)
    }
}

fn has_no_footer(path: &Path) -> bool {
    Format::of_name(path) == Some(Format::Csv) || path.extension().is_some_and(|extension| extension == "arrows")
}
