//! The thread beside the pool: fires timers, frees stalled cores, and ends the run when its streams have ended.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::Shared;
use super::stalls::{SAMPLE_INTERVAL, StallWatch};
use super::task::Supply;
use crate::{Error, Kind, Snapshot};

pub(crate) fn supervise(shared: &Shared) -> Result<Snapshot, Error> {
    shared.supervisor.get_or_init(std::thread::current);
    shared.all_tasks().for_each(|task| shared.pool.wake(task));
    let (mut drain, mut stalls, mut sample_at) =
        (Drain::default(), StallWatch::default(), shared.clock.now() + SAMPLE_INTERVAL);
    while shared.signals.aborted.get().is_none() && !drain.advance(shared) {
        let (now, was_busy) = (shared.clock.now(), !shared.pool.is_quiet());
        if was_busy && now >= sample_at {
            stalls.sample(shared);
            sample_at = now + SAMPLE_INTERVAL;
        }
        let next_timer = shared.fire_timers(now).unwrap_or(Duration::MAX);
        shared.clock.park_until(if was_busy { next_timer.min(sample_at) } else { next_timer });
    }
    shared.pool.stop();
    let snapshot = shared.snapshot();
    shared.all_tasks().for_each(|task| task.close());
    shared.crews.iter().flat_map(|crew| &crew.home).for_each(|home| home.close());
    shared.signals.aborted.get().cloned().flatten().map_or(Ok(snapshot), Err)
}

/// Takes the end of the streams through the bolts, one after another.
#[derive(Default)]
struct Drain {
    /// How many components, in the graph's order, have been told to finish.
    told: usize,
    /// The tuples that the spouts had emitted when that began. A replay starts it over.
    emitted: u64,
}

impl Drain {
    /// Returns whether the run is over.
    fn advance(&mut self, shared: &Shared) -> bool {
        loop {
            let changes = shared.signals.supply_changes.load(SeqCst);
            if shared.spout_tasks().any(|task| task.supply() == Supply::Open) {
                return false;
            }
            let Some(_no_knob_changes) = shared.signals.changing.try_lock() else { return false };
            // A bolt that waits for its restart, or for a checkpoint, leaves the pool quiet with work undone.
            let at_rest = shared.pool.is_quiet()
                && shared.all_tasks().all(|task| {
                    task.mailbox.bytes() == 0 && !task.must_finish.load(SeqCst) && !task.is_busy.load(SeqCst)
                })
                && shared.crews.iter().flat_map(|crew| &crew.home).all(|home| !home.is_writing())
                && shared.pool.is_quiet()
                && shared.signals.supply_changes.load(SeqCst) == changes;
            if !at_rest {
                return false;
            }
            let emitted = shared.spout_tasks().map(|task| task.counts().emitted).sum();
            if emitted != self.emitted {
                *self = Self { told: 0, emitted };
            }
            let Some(&component) = shared.graph.order.get(self.told) else {
                // A run that was asked to finish does not wait for lost tuples to time out: nothing would replay them.
                return shared.is_finishing() || shared.spout_tasks().all(|task| task.supply() == Supply::Settled);
            };
            self.told += 1;
            if shared.topology.components[component].kind == Kind::Bolt {
                for task in shared.crews[component].members().tasks {
                    shared.task(task).must_finish.store(true, SeqCst);
                    shared.wake(task);
                }
            }
        }
    }
}
