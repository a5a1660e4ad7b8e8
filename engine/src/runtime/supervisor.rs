//! The thread beside the pool: fires timers, frees stalled cores, and ends the run when its streams have ended.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::thread::Thread;
use std::time::Duration;

use super::stalls::{SAMPLE_INTERVAL, StallWatch};
use super::{Drain, Shared, Supply};
use crate::{Error, Snapshot};

/// Wakes the supervisor, unless it will look soon enough anyway. A run that waits for children goes quiet thousands of
/// times a second.
#[derive(Default)]
pub(super) struct Bell {
    thread: OnceLock<Thread>,
    /// When it next looks, in nanoseconds, if it is alert, and else zero.
    alert_until: AtomicU64,
    has_stirred: AtomicBool,
}

impl Bell {
    pub fn ring(&self) {
        self.thread.get().map(Thread::unpark);
    }

    pub fn ring_unless_alert(&self) {
        self.has_stirred.store(true, SeqCst);
        self.ring_by(Duration::MAX);
    }

    pub fn ring_by(&self, time: Duration) {
        if !(1..=time.as_nanos()).contains(&self.alert_until.load(SeqCst).into()) {
            self.ring();
        }
    }
}

pub(crate) fn supervise(shared: &Shared) -> Result<Snapshot, Error> {
    let bell = &*shared.supervisor;
    bell.thread.get_or_init(std::thread::current);
    shared.all_tasks().for_each(|task| shared.pool.wake(task));
    let (mut drain, mut stalls, mut sample_at) =
        (Drain::default(), StallWatch::default(), shared.clock.now() + SAMPLE_INTERVAL);
    loop {
        bell.alert_until.store(0, SeqCst);
        if shared.signals.aborted.get().is_some() || (shared.remote.is_none() && drain.go_on(shared)) {
            break;
        }
        let (now, was_busy) = (shared.clock.now(), !shared.pool.is_quiet());
        if now >= sample_at {
            was_busy.then(|| stalls.sample(shared));
            sample_at = now + SAMPLE_INTERVAL;
        }
        let is_lively = bell.has_stirred.swap(false, SeqCst) || was_busy;
        let next_timer = shared.fire_timers(now).unwrap_or(Duration::MAX);
        let deadline = if is_lively { next_timer.min(sample_at) } else { next_timer };
        // Once the spouts are done, each moment of quiet may be the one that the drain waits for.
        if is_lively && (shared.remote.is_some() || shared.spout_tasks().any(|task| task.supply() == Supply::Open)) {
            bell.alert_until.store(deadline.as_nanos() as u64, SeqCst);
        }
        shared.clock.park_until(deadline);
    }
    shared.pool.stop();
    let snapshot = shared.snapshot();
    shared.all_tasks().for_each(|task| task.close());
    shared.crews.iter().flat_map(|crew| &crew.home).for_each(|home| home.close());
    shared.signals.aborted.get().cloned().flatten().map_or(Ok(snapshot), Err)
}
