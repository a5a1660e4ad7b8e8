//! The thread beside the pool: fires timers, frees stalled cores, and ends the run when its streams have ended.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::shared::Shared;
use super::task::Supply;
use crate::{Error, Kind, Snapshot};

/// A step that is seen twice, this far apart, is taken to be blocked.
const STALL_SAMPLE: Duration = Duration::from_millis(10);

pub(crate) fn supervise(shared: &Shared) -> Result<Snapshot, Error> {
    shared.supervisor.get_or_init(std::thread::current);
    for task in &shared.tasks {
        shared.pool.wake(task);
    }
    let (mut drain, mut sample_at) = (Drain::default(), Duration::ZERO);
    while shared.aborted.get().is_none() && !drain.advance(shared) {
        let now = shared.clock.now();
        let mut deadline = shared.fire_timers(now).unwrap_or(Duration::MAX);
        if !shared.pool.is_quiet() {
            if now >= sample_at {
                shared.pool.lend_stalled_cores();
                sample_at = now + STALL_SAMPLE;
            }
            deadline = deadline.min(sample_at);
        }
        shared.clock.park_until(deadline);
    }
    shared.pool.stop();
    let snapshot = shared.snapshot();
    shared.tasks.iter().for_each(|task| task.close());
    shared.aborted.get().cloned().flatten().map_or(Ok(snapshot), Err)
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
        let kind = |component: usize| shared.topology.components[component].kind;
        let spouts = || shared.tasks.iter().filter(|task| kind(task.component) == Kind::Spout);
        loop {
            let changes = shared.supply_changes.load(SeqCst);
            let supply = spouts().map(|task| task.supply()).min().unwrap_or(Supply::Settled);
            // A bolt that waits for its restart leaves the pool quiet with work undone.
            let at_rest = supply != Supply::Open
                && shared.pool.is_quiet()
                && shared.tasks.iter().all(|task| task.mailbox.bytes() == 0 && !task.must_finish.load(SeqCst))
                && shared.pool.is_quiet()
                && shared.supply_changes.load(SeqCst) == changes;
            if !at_rest {
                return false;
            }
            let emitted = spouts().map(|task| task.metrics().counts.emitted).sum();
            if emitted != self.emitted {
                *self = Self { told: 0, emitted };
            }
            let Some(&component) = shared.graph.order.get(self.told) else { return supply == Supply::Settled };
            self.told += 1;
            for &id in shared.members[component].iter().filter(|_| kind(component) == Kind::Bolt) {
                shared.task(id).must_finish.store(true, SeqCst);
                shared.pool.wake(shared.task(id));
            }
        }
    }
}
