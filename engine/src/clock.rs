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

/// Ends a step after half a millisecond. It reads the clock less often the quicker the work turns out to be.
pub(crate) struct Pacer<'a> {
    clock: &'a dyn Clock,
    end: Duration,
    last_look: Duration,
    stride: u32,
    calls_left: u32,
}

impl<'a> Pacer<'a> {
    const STEP: Duration = Duration::from_micros(500);
    const STRIDE_MAX: u32 = 64;

    pub fn new(clock: &'a dyn Clock, now: Duration) -> Self {
        Self { clock, end: now + Self::STEP, last_look: now, stride: 1, calls_left: 1 }
    }

    #[inline(always)]
    pub fn has_time(&mut self) -> bool {
        self.calls_left -= 1;
        self.calls_left > 0 || self.look()
    }

    fn look(&mut self) -> bool {
        let now = self.clock.now();
        self.stride = if now - self.last_look < Self::STEP / 16 { (2 * self.stride).min(Self::STRIDE_MAX) } else { 1 };
        (self.last_look, self.calls_left) = (now, self.stride);
        now < self.end
    }
}
