//! What the engine tells a component about its place.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::runtime::Shared;
use crate::{Component, ComponentError, Counter, Distribution, Gauge, Result, Stream, Topology};

/// Identifies a task within a run. Ids count from 1 through the components sorted by name, as in Storm. Tasks that are
/// added later get the next ones.
pub type TaskId = u32;

/// A task's place in its topology. Its component is constructed from this, and may keep a clone.
#[derive(Clone)]
pub struct Context {
    pub(crate) shared: Arc<Shared>,
    pub(crate) component: usize,
    pub(crate) task: TaskId,
    pub(crate) index: usize,
    pub(crate) waker: Waker,
}

impl Context {
    /// The whole topology, as it was started.
    pub fn topology(&self) -> &Topology {
        &self.shared.topology
    }

    /// The component that this is a task of.
    pub fn component(&self) -> &Component {
        &self.topology().components[self.component]
    }

    /// This task's id.
    pub fn task_id(&self) -> TaskId {
        self.task
    }

    /// This task's position among its component's tasks, from 0.
    pub fn task_index(&self) -> usize {
        self.index
    }

    /// The tasks that a component has now.
    pub fn tasks_of(&self, component: &str) -> Result<Vec<TaskId>> {
        let component = self.topology().position(component).map_err(ComponentError::fatal)?;
        Ok(self.shared.crews[component].members().tasks)
    }

    /// The component's [`args`](Component::args).
    pub fn args<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.component().args).map_err(|error| ComponentError::fatal(format!("arguments: {error}")))
    }

    /// The handle for emitting to one of the component's declared streams.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        self.component().stream_position(name).map(Stream).map_err(ComponentError::fatal)
    }

    /// Ends a spout's [`Next::Wait`](crate::Next::Wait), or has an [`AsyncBolt`](crate::AsyncBolt) polled, from any thread.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }

    /// Whether the run has been asked to [finish](crate::Handle::finish).
    pub fn is_finishing(&self) -> bool {
        self.shared.is_finishing()
    }

    /// Has the `times` of a process that works for this task counted in its [costs](crate::Handle::costs).
    pub fn count_child(&self, times: impl Fn() -> crate::ChildTimes + Send + 'static) {
        if self.topology().config.records_costs {
            self.shared.task(self.task).children.lock().push(Box::new(times));
        }
    }

    /// Has the `usage` of the process that now works for this task shown in its metrics.
    pub fn watch_child(&self, usage: impl Fn() -> Option<crate::ChildUsage> + Send + 'static) {
        *self.shared.task(self.task).child.lock() = Some(Box::new(usage));
    }

    /// Says for how long the work that goes on elsewhere has owed an answer and given none, if it has.
    pub fn note_silence(&self, time: Option<Duration>) {
        self.shared.task(self.task).progress.answer.set(time.map(|time| self.now().saturating_sub(time)));
    }

    /// The time on the run's [`Clock`](crate::Clock).
    pub fn now(&self) -> Duration {
        self.shared.clock.now()
    }

    /// A count of this task's own, which snapshots sum over the component's tasks. It outlives restarts.
    pub fn counter(&self, name: &str) -> Result<Counter> {
        self.shared.task(self.task).user_metrics.counter(name)
    }

    /// As [`Context::counter`], for a value that is set.
    pub fn gauge(&self, name: &str) -> Result<Gauge> {
        self.shared.task(self.task).user_metrics.gauge(name)
    }

    /// As [`Context::counter`], for values whose quantiles matter.
    pub fn distribution(&self, name: &str) -> Result<Distribution> {
        self.shared.task(self.task).user_metrics.distribution(name)
    }
}
