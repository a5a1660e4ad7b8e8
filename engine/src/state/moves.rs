//! How key groups go from one worker to another: through the checkpoints if there are any, and else as bytes.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::log::{self, Entries};
use super::{Home, Shelf, Write, claims};
use crate::data::hash::{self, KEY_GROUPS};
use crate::runtime::Shared;
use crate::{ComponentError, Error, Result};

fn groups_of(tasks: &[bool]) -> Vec<bool> {
    let mut groups = vec![false; KEY_GROUPS];
    tasks.iter().enumerate().for_each(|(index, &is_own)| groups[hash::groups_of(index, tasks.len())].fill(is_own));
    groups
}

/// The states of one key group between two workers, and the version of the layout under which it left.
pub type Departed = (u64, Vec<u8>);

/// The groups that are on the move, where there are no checkpoints. Layouts may overtake each other, so several workers
/// can have a copy of one. The one that left last holds.
#[derive(Default)]
pub(super) struct Transit {
    departed: BTreeMap<usize, Departed>,
    arrived: BTreeMap<usize, Departed>,
}

impl Shelf {
    fn into_bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match self {
            Self::Empty => {}
            Self::Stored(entries) => entries.iter().for_each(|(key, state)| log::put_change(&mut bytes, &key.0, state)),
            Self::Live(group) => group.put_all(&mut bytes)?,
        }
        Ok(bytes)
    }
}

impl Home {
    /// All groups are home, and the tasks that are `own` will run here. Returns the groups that this worker gains.
    pub fn release(&self, own: Vec<bool>, version: u64, shared: &Shared) -> Result<Vec<usize>, Error> {
        let (now, mut shelves, mut changes) = (groups_of(&own), self.shelves.lock(), Vec::new());
        let (before, mut transit) = (groups_of(&std::mem::replace(&mut shelves.own, own)), self.transit.lock());
        let stops = |error: ComponentError| error.stops(&self.component);
        for (number, shelf) in shelves.groups.iter_mut().enumerate() {
            match (self.is_durable(), before[number], now[number]) {
                (true, ..) => {
                    if let Shelf::Live(mut group) = std::mem::take(shelf) {
                        group.put_changes(&mut changes).map_err(stops)?;
                    }
                }
                (_, true, false) => {
                    _ = transit.departed.insert(number, (version, std::mem::take(shelf).into_bytes().map_err(stops)?))
                }
                (_, false, true) => {
                    let own_copy = transit.departed.get(&number).cloned();
                    transit.arrived.extend(own_copy.map(|copy| (number, copy)));
                }
                _ => {}
            }
        }
        drop((shelves, transit));
        self.progress.lock().writes.as_ref().map(|writes| writes.send(Write { changes, end: None }));
        self.close();
        if let Some(Some(error)) = shared.signals.aborted.get() {
            return Err(error.clone());
        }
        let mut progress = self.progress.lock();
        progress.awaited.clear();
        progress.parked.send(shared);
        Ok((0..KEY_GROUPS).filter(|&group| now[group] && !before[group]).collect())
    }

    /// Shelves the groups that have arrived, or restores those of its own tasks from the checkpoints.
    pub fn adopt(self: &Arc<Self>, claimant: claims::Claimant, shared: &Arc<Shared>) -> Result<(), Error> {
        let arrived = std::mem::take(&mut self.transit.lock().arrived);
        for (_, bytes) in arrived.into_values() {
            let mut entries = Entries::new();
            log::apply(&bytes, &mut entries)
                .ok_or_else(|| self.lost(std::io::Error::other("some state has arrived damaged")))?;
            self.shelve(entries);
        }
        let groups = groups_of(&self.shelves.lock().own);
        let Some(path) = self.path.as_ref().filter(|_| groups.contains(&true)) else { return Ok(()) };
        let (log, entries) = claims::open_share(path, &groups, claimant).map_err(|error| self.lost(error))?;
        self.shelve(entries);
        self.progress.lock().unstarted = Some(log);
        self.start_writer(shared).map_err(|error| self.lost(error))
    }

    pub fn hand_over(&self, group: usize) -> Option<Departed> {
        self.transit.lock().departed.get(&group).cloned()
    }

    pub fn take_over(&self, group: usize, copy: Departed) {
        let arrived = &mut self.transit.lock().arrived;
        if arrived.get(&group).is_none_or(|known| known.0 < copy.0) {
            arrived.insert(group, copy);
        }
    }

    pub fn forget_departed(&self) {
        self.transit.lock().departed.clear();
    }
}
