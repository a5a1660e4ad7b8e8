//! The settings that can change while a topology runs.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Config;

/// A change to a running topology. None loses or repeats a tuple, or reorders those of one key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Knob {
    /// A component's executors. Its tasks change with them if it is [elastic](crate::Component::elastic).
    Parallelism(String, usize),
    /// See [`Config::threads`].
    Threads(NonZeroUsize),
    /// See [`Config::ackers`]. Trees that have begun are tracked to their end.
    Ackers(u32),
    /// See [`Config::batch_size`].
    BatchSize(NonZeroUsize),
    /// See [`Config::flush_millis`].
    FlushDeadline(Duration),
    /// See [`Config::queue_bytes`].
    QueueBytes(NonZeroUsize),
    /// See [`Config::max_spout_pending`].
    MaxPending(Option<NonZeroUsize>),
}

impl Config {
    /// Its values of the knobs that tasks read at each step. It must be valid.
    pub fn knobs(&self) -> [Knob; 5] {
        [
            Knob::Ackers(self.ackers.unwrap_or(1)),
            Knob::BatchSize(self.batch_size),
            Knob::FlushDeadline(Duration::from_secs_f64(self.flush_millis / 1e3)),
            Knob::QueueBytes(self.queue_bytes),
            Knob::MaxPending(self.max_spout_pending),
        ]
    }

    /// Takes the value of `knob`, unless that is a component's.
    pub fn apply(&mut self, knob: &Knob) {
        match *knob {
            Knob::Parallelism(..) => {}
            Knob::Threads(threads) => self.threads = Some(threads),
            Knob::Ackers(ackers) => self.ackers = Some(ackers),
            Knob::BatchSize(rows) => self.batch_size = rows,
            Knob::FlushDeadline(delay) => self.flush_millis = delay.as_nanos() as f64 / 1e6,
            Knob::QueueBytes(bytes) => self.queue_bytes = bytes,
            Knob::MaxPending(trees) => self.max_spout_pending = trees,
        }
    }
}

/// The current values of the knobs that tasks read at each step.
#[derive(Debug, Default)]
pub(crate) struct Knobs {
    acking: AtomicBool,
    batch_size: AtomicUsize,
    flush_nanos: AtomicU64,
    queue_bytes: AtomicUsize,
    max_pending: AtomicUsize,
}

impl Knobs {
    pub fn new(config: &Config) -> Self {
        let knobs = Self::default();
        config.knobs().iter().for_each(|knob| knobs.store(knob));
        knobs
    }

    pub fn store(&self, knob: &Knob) {
        match *knob {
            Knob::Ackers(ackers) => self.acking.store(ackers > 0, Relaxed),
            Knob::BatchSize(rows) => self.batch_size.store(rows.get(), Relaxed),
            Knob::FlushDeadline(delay) => {
                self.flush_nanos.store(delay.as_nanos().try_into().unwrap_or(u64::MAX), Relaxed)
            }
            Knob::QueueBytes(bytes) => self.queue_bytes.store(bytes.get(), Relaxed),
            Knob::MaxPending(trees) => self.max_pending.store(trees.map_or(usize::MAX, NonZeroUsize::get), Relaxed),
            // The pool and the crews hold these.
            Knob::Parallelism(..) | Knob::Threads(_) => {}
        }
    }

    pub fn acking(&self) -> bool {
        self.acking.load(Relaxed)
    }

    pub fn batch_size(&self) -> usize {
        self.batch_size.load(Relaxed)
    }

    pub fn flush_deadline(&self) -> Duration {
        Duration::from_nanos(self.flush_nanos.load(Relaxed))
    }

    pub fn queue_bytes(&self) -> usize {
        self.queue_bytes.load(Relaxed)
    }

    pub fn max_pending(&self) -> usize {
        self.max_pending.load(Relaxed)
    }
}
