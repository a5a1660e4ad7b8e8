//! What tasks count, and the one snapshot that every report is made from.

mod costs;
mod latencies;
mod user;

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use self::costs::{ChildTimes, Costs, InputCosts};
pub use self::latencies::Latencies;
pub(crate) use self::user::UserMetrics;
pub use self::user::{Counter, Distribution, Gauge, Metric, Quantiles};
use crate::{Component, Kind, Subscription, TaskId};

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

impl Counts {
    /// What has been counted since `earlier`, unless the counting has begun again.
    pub fn since(&self, earlier: &Self) -> Option<Self> {
        let seconds = |now: f64, earlier: f64| {
            Some(now - earlier).filter(|&seconds| seconds >= -1e-6).map(|seconds| seconds.max(0.0))
        };
        Some(Self {
            emitted: self.emitted.checked_sub(earlier.emitted)?,
            transferred: self.transferred.checked_sub(earlier.transferred)?,
            executed: self.executed.checked_sub(earlier.executed)?,
            acked: self.acked.checked_sub(earlier.acked)?,
            failed: self.failed.checked_sub(earlier.failed)?,
            wire_bytes: self.wire_bytes.checked_sub(earlier.wire_bytes)?,
            restarts: self.restarts.checked_sub(earlier.restarts)?,
            busy_seconds: seconds(self.busy_seconds, earlier.busy_seconds)?,
            wait_seconds: seconds(self.wait_seconds, earlier.wait_seconds)?,
            latency_seconds: seconds(self.latency_seconds, earlier.latency_seconds)?,
        })
    }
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

/// What a bolt has taken from one of its inputs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InputCounts {
    /// The component that emits it.
    pub from: String,
    /// Which of that component's streams.
    pub stream: String,
    /// See [`Counts::executed`].
    pub executed: u64,
    /// The time in the steps that took from it.
    pub busy_seconds: f64,
}

/// What a component has emitted to one of its streams.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutputCounts {
    /// The stream.
    pub stream: String,
    /// See [`Counts::emitted`].
    pub emitted: u64,
    /// See [`Counts::transferred`].
    pub transferred: u64,
}

/// One task's share of those, by position.
#[derive(Debug, Default)]
pub(crate) struct Flows {
    pub inputs: Vec<(u64, Duration)>,
    pub outputs: Vec<(u64, u64)>,
}

impl Flows {
    pub fn sum<'a>(
        component: &Component,
        tasks: impl Iterator<Item = &'a Mutex<Self>>,
    ) -> (Vec<InputCounts>, Vec<OutputCounts>) {
        let input = |input: &Subscription| InputCounts {
            from: input.from.clone(),
            stream: input.stream.clone(),
            executed: 0,
            busy_seconds: 0.0,
        };
        let mut inputs = Vec::from_iter(component.inputs.iter().map(input));
        let mut outputs = Vec::from_iter(component.streams.iter().map(|stream| OutputCounts {
            stream: stream.name.clone(),
            emitted: 0,
            transferred: 0,
        }));
        for task in tasks.map(Mutex::lock) {
            for (sum, (executed, time)) in inputs.iter_mut().zip(&task.inputs) {
                (sum.executed, sum.busy_seconds) = (sum.executed + executed, sum.busy_seconds + time.as_secs_f64());
            }
            for (sum, (emitted, transferred)) in outputs.iter_mut().zip(&task.outputs) {
                (sum.emitted, sum.transferred) = (sum.emitted + emitted, sum.transferred + transferred);
            }
        }
        (inputs, outputs)
    }
}

/// What the processes that work for a task take.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct ChildUsage {
    /// Since they started.
    pub cpu_seconds: f64,
    /// What they hold.
    pub memory_mb: f64,
    /// What a limit of their own leaves them.
    pub room_mb: Option<f64>,
}

/// One task at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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
    /// For how long it has been in one call, or has awaited its child.
    pub stalled_seconds: f64,
    /// If it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child: Option<ChildUsage>,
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
    /// The same, on average since the start.
    pub mean_parallelism: f64,
    /// The totals of all its tasks.
    #[serde(flatten)]
    pub counts: Counts,
    /// Whether it has lately been seen asleep in its own code.
    pub blocks: bool,
    /// For a spout.
    #[serde(default, skip_serializing_if = "Latencies::is_empty")]
    pub latencies: Latencies,
    /// The metrics that it keeps itself, by name.
    pub metrics: BTreeMap<String, Metric>,
    /// In the order in which it has subscribed.
    pub inputs: Vec<InputCounts>,
    /// In the order in which they were declared.
    pub outputs: Vec<OutputCounts>,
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
            ours.blocks |= theirs.blocks;
            ours.latencies.add(&theirs.latencies, &Latencies::default());
            for (sum, more) in ours.inputs.iter_mut().zip(theirs.inputs) {
                (sum.executed, sum.busy_seconds) = (sum.executed + more.executed, sum.busy_seconds + more.busy_seconds);
            }
            for (sum, more) in ours.outputs.iter_mut().zip(theirs.outputs) {
                (sum.emitted, sum.transferred) = (sum.emitted + more.emitted, sum.transferred + more.transferred);
            }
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
