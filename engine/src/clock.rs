//! The engine's only source of time.

use std::time::{Duration, Instant};

/// Monotonic time, and a way to wait for it.
pub trait Clock: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Parks the calling thread until `deadline` at the latest. [`std::thread::Thread::unpark`] ends the wait early.
    fn park_until(&self, deadline: Duration);
}

/// The operating system's monotonic clock.
#[derive(Debug)]
pub struct SystemClock(Instant);

impl Default for SystemClock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    fn park_until(&self, deadline: Duration) {
        std::thread::park_timeout(deadline.saturating_sub(self.now()));
    }
}
