//! The thread beside the pool: fires timers, frees stalled cores, and ends the run when its streams have ended.

use std::time::Duration;

use super::stalls::{SAMPLE_INTERVAL, StallWatch};
use super::{Drain, Shared};
use crate::{Error, Snapshot};

pub(crate) fn supervise(shared: &Shared) -> Result<Snapshot, Error> {
    shared.supervisor.get_or_init(std::thread::current);
    shared.all_tasks().for_each(|task| shared.pool.wake(task));
    let (mut drain, mut stalls, mut sample_at) =
        (Drain::default(), StallWatch::default(), shared.clock.now() + SAMPLE_INTERVAL);
    while shared.signals.aborted.get().is_none() && (shared.remote.is_some() || !drain.go_on(shared)) {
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
