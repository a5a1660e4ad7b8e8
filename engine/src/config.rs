//! A topology's settings, under Storm's keys where Storm has one.

use std::num::NonZeroUsize;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;

/// More threads than the largest machines have cores.
const THREADS_MAX: usize = 4096;
const TIMEOUT_SECS_MAX: f64 = 1e9;

/// Settings of a whole topology. It reads from, and writes to, a flat Storm-style map.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    /// Threads that run executors. The default is one for each core that the process may use.
    #[serde(rename = "gale.threads")]
    pub threads: Option<NonZeroUsize>,
    /// Zero turns acking off. Any other number turns it on: each spout task tracks its own trees.
    #[serde(rename = "topology.acker.executors")]
    pub ackers: Option<u32>,
    /// Seconds after which a tree that is not complete fails.
    #[serde(rename = "topology.message.timeout.secs")]
    pub message_timeout_secs: f64,
    /// Whether trees time out at all.
    #[serde(rename = "topology.enable.message.timeouts")]
    pub message_timeouts: bool,
    /// Spares a tree that is merely queued behind other work, as long as the topology makes progress.
    #[serde(rename = "gale.timeout.only.stalled")]
    pub timeout_only_stalled: bool,
    /// Incomplete trees at which a spout task is no longer asked for more.
    #[serde(rename = "topology.max.spout.pending")]
    pub max_spout_pending: Option<NonZeroUsize>,
    /// Bytes that may wait in front of one bolt, shared among its tasks.
    #[serde(rename = "gale.queue.bytes")]
    pub queue_bytes: NonZeroUsize,
    /// Restarts in a row, with no success between them, after which a task stops the run.
    #[serde(rename = "gale.restarts.max")]
    pub restarts_max: u32,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            threads: None,
            ackers: None,
            message_timeout_secs: 30.0,
            message_timeouts: true,
            timeout_only_stalled: false,
            max_spout_pending: None,
            queue_bytes: const { NonZeroUsize::new(4 << 20).unwrap() },
            restarts_max: 8,
        }
    }
}

impl Config {
    /// The number of threads that a run with these settings uses.
    pub fn thread_count(&self) -> usize {
        self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub(crate) fn acking(&self) -> bool {
        self.ackers != Some(0)
    }

    pub(crate) fn message_timeout(&self) -> Option<Duration> {
        self.message_timeouts.then(|| Duration::from_secs_f64(self.message_timeout_secs))
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        let timeout = self.message_timeout_secs;
        if !(timeout > 0.0 && timeout <= TIMEOUT_SECS_MAX) {
            return Err(Error::Invalid(format!(
                "topology.message.timeout.secs is {timeout}; give a number above 0 and up to {TIMEOUT_SECS_MAX}"
            )));
        }
        match self.thread_count() {
            threads if threads > THREADS_MAX => {
                Err(Error::Invalid(format!("{threads} threads were asked for; the limit is {THREADS_MAX}")))
            }
            _ => Ok(()),
        }
    }
}
