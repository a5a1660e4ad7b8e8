//! Tells for how long a task has been at work without getting anything done.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A moment, or none.
#[derive(Default)]
pub(crate) struct Since(AtomicU64);

impl Since {
    pub fn set(&self, time: Option<Duration>) {
        self.0.store(time.map_or(0, |time| time.as_nanos() as u64 + 1), Relaxed);
    }

    fn until(&self, now: Duration) -> Duration {
        self.0
            .load(Relaxed)
            .checked_sub(1)
            .map_or(Duration::ZERO, |nanos| now.saturating_sub(Duration::from_nanos(nanos)))
    }
}

/// A wait for room downstream is part of neither.
#[derive(Default)]
pub(crate) struct Progress {
    /// Of the step that it is in.
    pub step: Since,
    /// Of the last sign of life from work that goes on elsewhere.
    pub answer: Since,
}

impl Progress {
    pub fn stalled(&self, now: Duration) -> Duration {
        self.step.until(now).max(self.answer.until(now))
    }
}
