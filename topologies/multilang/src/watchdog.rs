//! Tells a child that is busy from one that hangs.

use std::time::{Duration, Instant};

use crate::Options;

/// A child that has used this share of a core is computing.
const BUSY_SHARE: f64 = 0.02;
const TIMEOUTS_WHILE_BUSY: u32 = 10;

pub(crate) struct Watchdog {
    timeout: Duration,
    busy_max: Duration,
    /// Since when it has owed an answer and said nothing.
    silent_since: Option<Instant>,
    /// The last look at its processor time in this silence.
    sample: Option<(Instant, Duration)>,
}

impl Watchdog {
    pub fn new(options: &Options) -> Self {
        let time = |secs: f64| Duration::from_secs_f64(secs.clamp(0.01, 1e8));
        let timeout = time(options.timeout_secs.unwrap_or(options.worker_timeout_secs));
        let busy_max = options.busy_secs.map_or(timeout * TIMEOUTS_WHILE_BUSY, time);
        Self { timeout, busy_max, silent_since: None, sample: None }
    }

    pub fn heard(&mut self) {
        (self.silent_since, self.sample) = (None, None);
    }

    pub fn silence(&self, now: Instant) -> Option<Duration> {
        self.silent_since.map(|since| now - since)
    }

    /// For a child that owes an answer: when to look again, or why it is given up.
    pub fn check(&mut self, now: Instant, processor_time: impl FnOnce() -> Duration) -> Result<Duration, String> {
        let (since, half) = (*self.silent_since.get_or_insert(now), self.timeout / 2);
        let due = self.sample.map_or(since, |(taken, _)| taken) + half;
        if now < due {
            return Ok(due - now);
        }
        let (used, secs) = (processor_time(), (now - since).as_secs_f64());
        match self.sample.replace((now, used)) {
            Some((_, before)) if used.saturating_sub(before) < half.mul_f64(BUSY_SHARE) => Err(format!(
                "hangs: it has been silent and idle for {secs:.1} s; flush its output, or raise topology.subprocess.timeout.secs"
            )),
            Some(_) if now - since >= self.busy_max => Err(format!(
                "has computed for {secs:.1} s without a word; if that is no endless loop, raise gale.subprocess.busy.secs"
            )),
            _ => Ok(half),
        }
    }
}
