//! The traits that spouts and bolts implement, and what the engine tells them.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{
    Batch, Component, ComponentError, Failure, MessageId, Output, Result, SpoutOutput, Stream, Subscription, Topology,
};

/// Identifies a task within a run. Ids count from 1 through the components sorted by name, as in Storm.
pub type TaskId = u32;

/// A source of tuples.
pub trait Spout: Send {
    /// Emits some tuples, or none, and says when to ask again. An error that is not fatal restarts the spout.
    fn next(&mut self, out: &mut SpoutOutput) -> Result<Next>;

    /// Every tuple that descends from message `id` has been processed.
    fn ack(&mut self, id: MessageId) -> Result {
        let _ = id;
        Ok(())
    }

    /// A tuple that descends from message `id` failed or timed out. Replaying it is up to the spout.
    fn fail(&mut self, id: MessageId, cause: &Failure) -> Result {
        let _ = (id, cause);
        Ok(())
    }
}

/// When a spout wants [`Spout::next`] to be called again. An ack or a fail always leads to another call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// As soon as there is room downstream.
    Ready,
    /// After this long.
    After(Duration),
    /// When its [`Context::waker`] is woken.
    Wait,
    /// It has nothing more to emit. The run ends when every spout is done and every tree is settled.
    Done,
}

/// A bolt that works on whole batches.
pub trait BatchBolt: Send {
    /// Processes one batch. What it emits is anchored to the batch, which is acked on `Ok` and failed on `Err`, unless
    /// the bolt took it over with [`Output::hold`].
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result;

    /// The spouts are done and all of their tuples have arrived: emit or settle whatever is held back. It is called
    /// again if a replay brings more input.
    fn finish(&mut self, out: &mut Output) -> Result {
        let _ = out;
        Ok(())
    }
}

/// A batch as a bolt receives it.
#[derive(Debug, Clone, Copy)]
pub struct Input<'a> {
    /// The tuples.
    pub batch: &'a Batch,
    /// The component and stream that they came from.
    pub source: &'a Subscription,
    /// The task that emitted them.
    pub source_task: TaskId,
}

/// A task's place in its topology. Its component is constructed from this.
#[derive(Debug, Clone)]
pub struct Context {
    pub(crate) topology: Arc<Topology>,
    pub(crate) component: usize,
    pub(crate) task: TaskId,
    pub(crate) index: usize,
    pub(crate) waker: Waker,
}

impl Context {
    /// The whole topology.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// The component that this is a task of.
    pub fn component(&self) -> &Component {
        &self.topology.components[self.component]
    }

    /// This task's id.
    pub fn task_id(&self) -> TaskId {
        self.task
    }

    /// This task's position among its component's tasks, from 0.
    pub fn task_index(&self) -> usize {
        self.index
    }

    /// The component's [`args`](Component::args).
    pub fn args<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.component().args).map_err(|error| ComponentError::fatal(format!("arguments: {error}")))
    }

    /// The handle for emitting to one of the component's declared streams.
    pub fn stream(&self, name: &str) -> Result<Stream> {
        self.component().stream_position(name).map(Stream).map_err(ComponentError::fatal)
    }

    /// Ends a spout's [`Next::Wait`], from any thread.
    pub fn waker(&self) -> Waker {
        self.waker.clone()
    }
}
