//! Input that comes while the job runs: new files in a folder, or an Arrow stream on standard input.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use gale_formats::{ArrowStream, Format, ReadError, Table};

use super::discover::files_now;
use super::{KeyReader, Mapping, Origin, RowsAre, Surveyed, Surveyor};
use crate::error::Result;
use crate::{Error, EventLayout};

const STANDARD_INPUT: &str = "standard input";
/// Network file systems send no word of changes, so folders are looked at this often, or for a tenth of the time.
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// Text has no footer to show that it is whole, so it must have been left alone for this long.
const TEXT_REST: Duration = Duration::from_secs(2);
/// A file that cannot be read is taken to be unfinished until it has been left alone for this long.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) enum Arrival {
    Tables(Vec<Surveyed>),
    Nothing,
    End,
}

pub(crate) enum Feed {
    Folders(Watcher),
    Stream(Receiver<Result<Surveyed>>),
}

impl Feed {
    pub fn watch(names: Vec<PathBuf>, surveyor: Surveyor) -> Result<Self> {
        files_now(&names)?;
        Ok(Self::Folders(Watcher {
            names,
            surveyor,
            files: HashMap::new(),
            next_look: Instant::now(),
            last_looks: None,
        }))
    }

    pub fn standard_input(surveyor: Surveyor) -> Result<Self> {
        let (sender, receiver) = sync_channel(2);
        let read = move || {
            read_stream(&surveyor, &sender)
                .map_err(|problem| sender.send(Err(Error::in_file(STANDARD_INPUT.as_ref(), problem))))
        };
        let thread = std::thread::Builder::new().name("gale-stdin".into()).spawn(read);
        thread.map(|_| Self::Stream(receiver)).map_err(|error| Error::in_file(STANDARD_INPUT.as_ref(), error))
    }

    /// What has come within `patience`. Once `is_stopping`, that is only what was there before.
    pub fn poll(&mut self, patience: Duration, is_stopping: bool) -> Result<Arrival> {
        match self {
            Self::Folders(watcher) => watcher.poll(patience, is_stopping),
            Self::Stream(_) if is_stopping => Ok(Arrival::End),
            Self::Stream(receiver) => match receiver.recv_timeout(patience) {
                Ok(surveyed) => Ok(Arrival::Tables(vec![surveyed?])),
                Err(RecvTimeoutError::Timeout) => Ok(Arrival::Nothing),
                Err(RecvTimeoutError::Disconnected) => Ok(Arrival::End),
            },
        }
    }
}

fn read_stream(surveyor: &Surveyor, sender: &SyncSender<Result<Surveyed>>) -> std::result::Result<(), ReadError> {
    let (plan, known) = (&surveyor.plan, std::cell::OnceCell::new());
    let spec = &plan.args.selections.input;
    let mapping = |table: &Arc<dyn Table>| {
        known
            .get_or_init(|| Mapping::new(table, spec, &plan.columns, surveyor.most_tracks()))
            .clone()
            .map_err(ReadError::Unusable)
    };
    // The last event of a batch may go on in the next.
    let unfinished = |table: &Arc<dyn Table>| {
        let mapping = mapping(table)?;
        let may_go_on = match mapping.rows_are {
            RowsAre::Tracks => spec.events != EventLayout::Scattered,
            RowsAre::Candidates => plan.needs_collisions() && mapping.event.is_some(),
            RowsAre::Events => false,
        };
        let (mut keys, mut last) = (KeyReader::of_table(table.clone(), &mapping)?, None);
        while may_go_on && let Some(stretch) = keys.next()? {
            last = Some(stretch);
        }
        let rows = last.map_or(0, |last| if last.size > 0 { last.rows % last.size as u64 } else { last.rows });
        // Too long an event is passed on, to be refused by name.
        Ok(if rows > super::EVENT_TRACKS_MAX { 0 } else { rows })
    };
    let (mut stream, mut rows) = (ArrowStream::new(std::io::stdin().lock())?, 0);
    while let Some(table) = stream.next(unfinished)? {
        let name = if rows == 0 {
            STANDARD_INPUT.to_owned()
        } else {
            format!("{STANDARD_INPUT}, after its first {rows} rows")
        };
        let (mapping, origin) = (mapping(&table)?, Origin::Stream(rows));
        rows += table.layout().rows;
        if sender.send(Ok(surveyor.table(name.into(), origin, table, mapping))).is_err() {
            break;
        }
    }
    Ok(())
}

pub(crate) struct Watcher {
    names: Vec<PathBuf>,
    surveyor: Surveyor,
    /// By device and inode, so that a file which is renamed or linked is read once.
    files: HashMap<(u64, u64), Watched>,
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
    fn poll(&mut self, patience: Duration, is_stopping: bool) -> Result<Arrival> {
        let looks_left = self.last_looks.or(is_stopping.then_some(2));
        if looks_left == Some(0) {
            for Watched { path, .. } in self.files.values().filter(|file| file.state == State::Waiting) {
                tracing::warn!("{} was not read, because it may still be being written", path.display());
            }
            return Ok(Arrival::End);
        }
        std::thread::sleep(self.next_look.saturating_duration_since(Instant::now()).min(patience));
        if Instant::now() < self.next_look {
            return Ok(Arrival::Nothing);
        }
        let (started, found) = (Instant::now(), files_now(&self.names)?);
        let walk = started.elapsed();
        let tables = Vec::from_iter(found.into_iter().filter_map(|path| self.look_at(path, looks_left == Some(1))));
        (self.next_look, self.last_looks) =
            (Instant::now() + LOOK_INTERVAL.max(10 * walk), looks_left.map(|looks| looks - 1));
        Ok(if tables.is_empty() { Arrival::Nothing } else { Arrival::Tables(tables) })
    }

    fn look_at(&mut self, path: PathBuf, is_last_look: bool) -> Option<Surveyed> {
        let metadata = path.metadata().ok()?;
        let fresh = Watched {
            path,
            stamp: (metadata.len(), metadata.modified().ok()),
            since: Instant::now(),
            state: State::Waiting,
        };
        let identity = (metadata.dev(), metadata.ino());
        let Some(file) = self.files.get_mut(&identity) else { return self.files.insert(identity, fresh).and(None) };
        if file.stamp != fresh.stamp {
            // The number of a file that was removed is used again.
            let is_same_file = file.state == State::Taken && file.path == fresh.path;
            if is_same_file && file.stamp.0 != fresh.stamp.0 {
                tracing::warn!(
                    "{} changed after it was read, and is not read again; write files under a name that starts with a point, and then rename them",
                    file.path.display()
                );
            }
            *file = Watched { state: if is_same_file { State::Taken } else { State::Waiting }, ..fresh };
            return None;
        }
        file.path = fresh.path;
        let rest =
            file.since.elapsed().max(fresh.stamp.1.and_then(|changed| changed.elapsed().ok()).unwrap_or_default());
        if file.state != State::Waiting || (has_no_footer(&file.path) && rest < TEXT_REST) {
            return None;
        }
        match self.surveyor.file(&super::discover::Found { path: file.path.clone(), named: false }) {
            Ok(surveyed) => {
                file.state = State::Taken;
                return surveyed;
            }
            Err(error) if rest >= PATIENCE || is_last_look => {
                tracing::warn!("{error}. It is passed over until it changes");
                file.state = State::Refused;
            }
            Err(_) => {}
        }
        None
    }
}

fn has_no_footer(path: &Path) -> bool {
    Format::of_name(path) == Some(Format::Csv) || path.extension().is_some_and(|extension| extension == "arrows")
}
