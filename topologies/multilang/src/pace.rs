//! How fast a child works off what it is sent. That sizes its backlog, and says how long it can be left alone.

use std::time::{Duration, Instant};

/// Longer pauses would save little, and add to the latency.
const PAUSE_MAX: Duration = Duration::from_millis(16);
/// A timer cannot keep shorter ones.
const PAUSE_MIN: Duration = Duration::from_micros(100);

#[derive(Default)]
pub(crate) struct Pace {
    /// Since when it has had work without finishing any.
    since: Option<Instant>,
    /// Recent seconds and the items done in them, with older ones weighing less.
    seconds: f64,
    items: f64,
}

impl Pace {
    /// Notes that it has `done` some items since the last call, and has a `backlog` of others.
    pub fn note(&mut self, done: u64, backlog: u64, now: Instant) {
        if let Some(since) = self.since.take_if(|_| done > 0) {
            self.seconds = 0.8 * self.seconds + (now - since).as_secs_f64();
            self.items = 0.8 * self.items + done as f64;
        }
        self.since = (backlog > 0).then(|| self.since.unwrap_or(now));
    }

    /// The items that take about `time`. It grows only as fast as items are seen to be done.
    pub fn items_in(&self, time: Duration) -> u64 {
        (time.as_secs_f64() * self.items / self.seconds.max(1e-9)).min(4.0 * self.items) as u64
    }

    /// A time in which it does not run out of work. Reading each message as it comes would cost as much as the child
    /// spends on it.
    pub fn pause(&self, backlog: u64) -> Option<Duration> {
        let half = 0.5 * backlog.saturating_sub(1) as f64 * self.seconds / self.items.max(1.0);
        Some(Duration::from_secs_f64(half).min(PAUSE_MAX)).filter(|&pause| pause >= PAUSE_MIN)
    }
}
