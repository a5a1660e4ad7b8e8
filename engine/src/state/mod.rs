//! Keyed state, and its checkpoints.
//!
//! Tasks borrow their key groups from their component's [`Home`], and give them back when they crash or the tasks
//! change. Each task checkpoints by itself: it appends the states that changed to the component's log, and the acks
//! that it withheld go out once that is on disk. No barrier is needed, because a crash may count a tuple twice.

mod claims;
mod key;
mod log;
mod moves;
mod table;

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::claims::Claimant;
pub use self::key::Key;
use self::log::{Entries, Log};
pub use self::moves::Departed;
pub use self::table::States;
use self::table::{AnyGroup, Group};
use crate::acking::Reports;
use crate::data::hash::{self, KEY_GROUPS};
use crate::runtime::Shared;
use crate::{ComponentError, Error, Result, TaskId};

#[derive(Default)]
enum Shelf {
    #[default]
    Empty,
    /// Keys and states as the log has them.
    Stored(Vec<(Key, Box<[u8]>)>),
    /// A [`Group`] of the bolt's type of state.
    Live(Box<dyn AnyGroup>),
}

struct Shelves {
    /// One for each key group.
    groups: Vec<Shelf>,
    /// For each task that shares them: whether it runs in this process.
    own: Vec<bool>,
}

/// One keyed component's state, apart from the groups that its tasks have borrowed.
pub(crate) struct Home {
    component: String,
    shelves: Mutex<Shelves>,
    transit: Mutex<moves::Transit>,
    /// Where the checkpoints are, if there are any.
    path: Option<PathBuf>,
    progress: Mutex<Progress>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

#[derive(Default)]
struct Progress {
    writes: Option<Sender<Write>>,
    unstarted: Option<Log>,
    /// The tasks, by index, whose last checkpoint is not on disk yet.
    writing: Vec<usize>,
    /// Acks for changes that may have moved to other tasks, and the tasks that must checkpoint before they go out.
    parked: Reports,
    awaited: BTreeSet<usize>,
}

struct Write {
    changes: Vec<u8>,
    /// If this ends a checkpoint: the task, and the acks that it covers.
    end: Option<(usize, TaskId, Reports)>,
}

impl Home {
    /// With its checkpoints in `folder`, if one is given. It has no groups yet.
    pub fn new(folder: Option<&Path>, component: &str) -> Arc<Self> {
        let shelves = Mutex::new(Shelves { groups: (0..KEY_GROUPS).map(|_| Shelf::Empty).collect(), own: Vec::new() });
        let (path, (transit, progress, writer)) =
            (folder.map(|folder| Log::path(folder, component)), Default::default());
        Arc::new(Self { component: component.to_owned(), shelves, transit, path, progress, writer })
    }

    /// Takes all groups for so many `tasks`, as the last checkpoint has them.
    pub fn open(&self, tasks: usize) -> Result<(), Error> {
        self.shelves.lock().own = vec![true; tasks];
        let Some(path) = &self.path else { return Ok(()) };
        let (log, entries) = claims::open_whole(path).map_err(|error| self.lost(error))?;
        self.shelve(entries);
        self.progress.lock().unstarted = Some(log);
        Ok(())
    }

    fn shelve(&self, entries: Entries) {
        let groups = &mut self.shelves.lock().groups;
        for (key, state) in entries {
            match &mut groups[hash::key_group(key.hash())] {
                Shelf::Stored(entries) => entries.push((key, state)),
                empty => *empty = Shelf::Stored(vec![(key, state)]),
            }
        }
    }

    fn error(&self, problem: impl Display) -> ComponentError {
        ComponentError::fatal(format!("{}: {problem}", self.path.as_deref().unwrap_or(Path::new("")).display()))
    }

    fn lost(&self, error: io::Error) -> Error {
        Error::Checkpoint(format!("{}: {}", self.component, self.error(error)))
    }

    pub fn start_writer(self: &Arc<Self>, shared: &Arc<Shared>) -> io::Result<()> {
        let Some(log) = self.progress.lock().unstarted.take() else { return Ok(()) };
        let ((writes, received), home, shared) = (channel(), self.clone(), shared.clone());
        self.progress.lock().writes = Some(writes);
        let write =
            move || home.write_log(log, &received, &shared).unwrap_or_else(|error| shared.abort(home.lost(error)));
        *self.writer.lock() = Some(std::thread::Builder::new().name("gale-checkpoint".into()).spawn(write)?);
        Ok(())
    }

    pub fn is_durable(&self) -> bool {
        self.path.is_some()
    }

    /// The groups that task number `index` owns now.
    pub fn lend<S: DeserializeOwned + 'static>(&self, index: usize) -> Result<States<S>> {
        let Shelves { groups: shelves, own } = &mut *self.shelves.lock();
        let owned = hash::groups_of(index, own.len());
        let groups = shelves[owned.clone()].iter_mut().map(|shelf| match std::mem::take(shelf) {
            Shelf::Empty => Ok(Group::default()),
            Shelf::Live(group) => Ok(*(group as Box<dyn Any>).downcast().expect("a component has one type of state")),
            Shelf::Stored(entries) => Group::restore(entries).map_err(|error| {
                let way_out = "go back to the old type of state, or move the file away to start afresh";
                self.error(format!("a state does not fit this bolt: {error}; {way_out}"))
            }),
        });
        Ok(States::new(owned.start, groups.collect::<Result<_>>()?, self.is_durable()))
    }

    pub fn take_back<S: Serialize + Send + 'static>(&self, states: States<S>) {
        let shelves = &mut self.shelves.lock().groups;
        states.into_groups().for_each(|(number, group)| shelves[number] = Shelf::Live(Box::new(group)));
    }

    /// All groups are home, and will be lent to this many tasks.
    pub fn rescale(&self, tasks: usize) {
        self.shelves.lock().own = vec![true; tasks];
        self.progress.lock().awaited = (0..tasks).filter(|_| self.is_durable()).collect();
    }

    /// Keeps acks until each awaited task has checkpointed.
    pub fn park(&self, mut acks: Reports) {
        self.progress.lock().parked.absorb(&mut acks);
    }

    pub fn await_task(&self, index: usize) {
        if self.is_durable() && self.shelves.lock().own.get(index) == Some(&true) {
            self.progress.lock().awaited.insert(index);
        }
    }

    pub fn awaits(&self, index: usize) -> bool {
        self.progress.lock().awaited.contains(&index)
    }

    pub fn is_writing_for(&self, index: usize) -> bool {
        self.progress.lock().writing.contains(&index)
    }

    pub fn is_writing(&self) -> bool {
        !self.progress.lock().writing.is_empty()
    }

    /// Appends `changes`. With `acks`, that ends a checkpoint of task number `index`.
    pub fn write(&self, index: usize, task: TaskId, changes: Vec<u8>, acks: Option<Reports>) {
        let progress = &mut *self.progress.lock();
        let end = acks.map(|mut acks| {
            progress.writing.push(index);
            progress.awaited.remove(&index);
            if progress.awaited.is_empty() {
                acks.absorb(&mut progress.parked);
            } else {
                // These may cover tuples that ran before a rescale, on keys that an awaited task has now.
                progress.parked.absorb(&mut acks);
            }
            (index, task, acks)
        });
        // If the writer is gone, it has stopped the run.
        progress.writes.as_ref().map(|writes| writes.send(Write { changes, end }));
    }

    /// Waits for the writer, so that the next run can open the log.
    pub fn close(&self) {
        self.progress.lock().writes = None;
        self.writer.lock().take().map(JoinHandle::join);
    }

    /// Everything that is waiting shares one write and one sync.
    fn write_log(&self, mut log: Log, writes: &Receiver<Write>, shared: &Shared) -> io::Result<()> {
        while let Ok(first) = writes.recv() {
            let (changes, ends): (Vec<_>, Vec<_>) =
                [first].into_iter().chain(writes.try_iter()).map(|write| (write.changes, write.end)).unzip();
            log.append(&changes.concat())?;
            for (index, task, mut acks) in ends.into_iter().flatten() {
                acks.send(shared);
                let writing = &mut self.progress.lock().writing;
                writing.iter().position(|&writing| writing == index).map(|at| writing.swap_remove(at));
                shared.wake(task);
            }
            log.compact_if_due()?;
        }
        Ok(())
    }
}
