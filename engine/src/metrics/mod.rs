//! What tasks count, and the one snapshot that every report is made from.

mod user;

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub(crate) use self::user::UserMetrics;
pub use self::user::{Counter, Distribution, Gauge, Metric, Quantiles};
use crate::{Kind, TaskId};

/// Totals since the start of the run. Counts are tuples, and exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// Tuples emitted.
    pub emitted: u64,
    /// Tuples handed to other tasks. A tuple counts once for each task that gets it.
    pub transferred: u64,
    /// Tuples that a bolt was given.
    pub executed: u64,
    /// Tuples that a bolt acked, or that a spout was told are complete.
    pub acked: u64,
    /// Tuples that a bolt failed, or that a spout was told have failed.
    pub failed: u64,
    /// The bytes that its tuples took on their way to other workers.
    pub wire_bytes: u64,
    /// Times that the component was constructed anew after a panic or an error.
    pub restarts: u64,
    /// Time spent running.
    pub busy_seconds: f64,
    /// Time held up by a full queue downstream.
    pub wait_seconds: f64,
    /// For a spout, the sum over acked tuples of the time from emit to ack.
    pub latency_seconds: f64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.emitted += other.emitted;
        self.transferred += other.transferred;
        self.executed += other.executed;
        self.acked += other.acked;
        self.failed += other.failed;
        self.wire_bytes += other.wire_bytes;
        self.restarts += other.restarts;
        self.busy_seconds += other.busy_seconds;
        self.wait_seconds += other.wait_seconds;
        self.latency_seconds += other.latency_seconds;
    }
}

/// One task at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskMetrics {
    /// The task.
    pub id: TaskId,
    /// Its totals.
    #[serde(flatten)]
    pub counts: Counts,
    /// The memory that its queue keeps alive.
    pub queue_bytes: usize,
    /// That, as a fraction of the queue's capacity.
    pub queue_fill: f64,
}

/// One component at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ComponentMetrics {
    /// The component.
    pub id: String,
    /// Spout or bolt.
    pub kind: Kind,
    /// Its number of executors.
    pub parallelism: usize,
    /// The totals of all its tasks.
    #[serde(flatten)]
    pub counts: Counts,
    /// The metrics that it keeps itself, by name.
    pub metrics: BTreeMap<String, Metric>,
    /// Each of its tasks.
    pub tasks: Vec<TaskMetrics>,
}

/// A whole topology at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The time since the run started.
    pub seconds: f64,
    /// In the order in which they were declared.
    pub components: Vec<ComponentMetrics>,
}

impl Snapshot {
    /// Those of two workers of one topology together.
    pub fn merge(mut self, other: Self) -> Self {
        for (ours, theirs) in self.components.iter_mut().zip(other.components) {
            ours.counts += theirs.counts;
            ours.tasks.extend(theirs.tasks);
            ours.tasks.sort_by_key(|task| task.id);
            for (name, metric) in theirs.metrics {
                ours.metrics.entry(name).and_modify(|known| *known = known.merge(metric)).or_insert(metric);
            }
        }
        Self { seconds: self.seconds.max(other.seconds), ..self }
    }

    /// The component called `id`.
    pub fn component(&self, id: &str) -> Option<&ComponentMetrics> {
        self.components.iter().find(|component| component.id == id)
    }
}
