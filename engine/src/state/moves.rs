//! How key groups go from one worker to another: through the checkpoints if there are any, and else as bytes.

use std::sync::Arc;

use super::log::{self, Entries};
use super::{Home, Shelf, Write, claims};
use crate::data::hash::{self, KEY_GROUPS};
use crate::runtime::Shared;
use crate::{Error, Result};

fn groups_of(tasks: &[bool]) -> Vec<bool> {
    let mut groups = vec![false; KEY_GROUPS];
    tasks.iter().enumerate().for_each(|(index, &is_own)| groups[hash::groups_of(index, tasks.len())].fill(is_own));
    groups
}

impl Home {
    /// All groups are home, and the tasks that are `own` will run here. Returns the groups that this worker gains.
    pub fn release(&self, own: Vec<bool>, shared: &Shared) -> Result<Vec<usize>, Error> {
        let (now, mut shelves, mut changes) = (groups_of(&own), self.shelves.lock(), Vec::new());
        let before = groups_of(&std::mem::replace(&mut shelves.own, own));
        for shelf in shelves.groups.iter_mut().filter(|_| self.is_durable()) {
            if let Shelf::Live(mut group) = std::mem::take(shelf) {
                group.put_changes(&mut changes).map_err(|error| error.stops(&self.component))?;
            }
        }
        drop(shelves);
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

    /// Restores the groups of its own tasks from the checkpoints, if there are any.
    pub fn adopt(self: &Arc<Self>, version: u64, worker: u32, shared: &Arc<Shared>) -> Result<(), Error> {
        let groups = groups_of(&self.shelves.lock().own);
        let Some(path) = self.path.as_ref().filter(|_| groups.contains(&true)) else { return Ok(()) };
        let (log, entries) = claims::open_share(path, &groups, version, worker).map_err(|error| self.lost(error))?;
        self.shelve(entries);
        self.progress.lock().unstarted = Some(log);
        self.start_writer(shared).map_err(|error| self.lost(error))
    }

    pub fn hand_over(&self, group: usize) -> Result<Vec<u8>> {
        let (shelves, mut bytes) = (&mut *self.shelves.lock(), Vec::new());
        let is_own = shelves.own.get(group * shelves.own.len() / KEY_GROUPS) == Some(&true);
        match shelves.groups.get_mut(group).filter(|_| !is_own).map(std::mem::take).unwrap_or_default() {
            Shelf::Empty => {}
            Shelf::Stored(entries) => {
                entries.iter().for_each(|(key, state)| log::put_change(&mut bytes, &key.0, state))
            }
            Shelf::Live(group) => group.put_all(&mut bytes)?,
        }
        Ok(bytes)
    }

    pub fn take_over(&self, bytes: &[u8]) -> Option<()> {
        let mut entries = Entries::new();
        log::apply(bytes, &mut entries).map(|()| self.shelve(entries))
    }
}
