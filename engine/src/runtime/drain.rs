//! Takes the end of the streams through the bolts, one after another.

use std::sync::atomic::Ordering::SeqCst;

use serde::{Deserialize, Serialize};

use super::Shared;
use super::task::Supply;
use crate::Kind;

/// How far the end of a topology's streams has got.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drain {
    /// How many components, each after those that feed it, have been told to finish.
    pub told: usize,
    /// The tuples that the spouts had emitted when that began. A replay starts it over.
    emitted: u64,
}

impl Drain {
    /// For when the spouts are done and no tuple is anywhere. Returns whether there was one more of the `components`
    /// to tell.
    pub fn advance(&mut self, emitted: u64, components: usize) -> bool {
        if emitted != self.emitted {
            *self = Self { told: 0, emitted };
        }
        let has_more = self.told < components;
        self.told += usize::from(has_more);
        has_more
    }

    /// Goes as far as it can in a run of one process, and returns whether that is over.
    pub(super) fn go_on(&mut self, shared: &Shared) -> bool {
        loop {
            let changes = shared.signals.supply_changes.load(SeqCst);
            if shared.spout_tasks().any(|task| task.supply() == Supply::Open) {
                return false;
            }
            let Some(_no_knob_changes) = shared.signals.changing.try_lock() else { return false };
            if !shared.is_at_rest() || shared.signals.supply_changes.load(SeqCst) != changes {
                return false;
            }
            if !self.advance(shared.spout_tasks().map(|task| task.counts().emitted).sum(), shared.graph.order.len()) {
                // A run that was asked to finish does not wait for lost tuples to time out: nothing would replay them.
                return shared.is_finishing() || shared.spout_tasks().all(|task| task.supply() == Supply::Settled);
            }
            shared.finish_component(self.told - 1);
        }
    }
}

impl Shared {
    /// A bolt that waits for its restart, or for a checkpoint, leaves the pool quiet with work undone.
    pub fn is_at_rest(&self) -> bool {
        self.pool.is_quiet()
            && self.all_tasks().all(|task| {
                task.mailbox.bytes() + task.window.bytes() == 0
                    && !task.must_finish.load(SeqCst)
                    && !task.is_busy.load(SeqCst)
            })
            && self.crews.iter().flat_map(|crew| &crew.home).all(|home| !home.is_writing())
            && self.pool.is_quiet()
    }

    /// `position` is in the graph's order.
    pub fn finish_component(&self, position: usize) {
        let component = self.graph.order[position];
        if self.topology.components[component].kind == Kind::Bolt {
            for task in
                self.crews[component].members().tasks.into_iter().map(|id| self.task(id)).filter(|task| !task.is_away())
            {
                task.must_finish.store(true, SeqCst);
                self.wake(task.id);
            }
        }
    }
}
