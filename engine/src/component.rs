//! The traits that spouts and bolts implement. Each has one required method.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{
    Batch, Failure, MessageId, Output, Result, SpoutOutput, States, Subscription, TaskId, Tuple, ValueRef, Window,
};

/// A source of tuples. Its methods may block.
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

    /// Called before the first [`Spout::next`], and again after each [`Spout::deactivate`].
    fn activate(&mut self) -> Result {
        Ok(())
    }

    /// It will not be asked for new tuples for now. Acks and fails still arrive.
    fn deactivate(&mut self) -> Result {
        Ok(())
    }

    /// Called after each round of the other methods if there is room downstream, even while it is not asked for tuples.
    fn poll(&mut self, out: &mut SpoutOutput) -> Result<Outlook> {
        let _ = out;
        Ok(Outlook::default())
    }
}

/// What a component says of work that goes on elsewhere, such as in another process.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outlook {
    /// Whether some is under way. The end of the streams waits for it.
    pub is_busy: bool,
    /// How soon to poll again, unless its [`Context::waker`](crate::Context::waker) is woken before.
    pub again: Option<Duration>,
}

/// When a spout wants [`Spout::next`] to be called again. An ack or a fail always leads to another call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// As soon as there is room downstream.
    Ready,
    /// It found nothing. It is asked again after a millisecond, and ever less often, down to eight times a second.
    Idle,
    /// After this long.
    After(Duration),
    /// When its [`Context::waker`](crate::Context::waker) is woken.
    Wait,
    /// It has nothing more to emit. The run ends when every spout is done and every tree is settled.
    Done,
}

/// A bolt that works on one tuple at a time. Its methods may block.
pub trait Bolt: Send {
    /// Processes one tuple. What it emits is anchored to the tuple, which is acked on `Ok` and failed on `Err`, unless
    /// the bolt took it over with [`Output::hold`].
    fn execute(&mut self, tuple: &Tuple, out: &mut Output) -> Result;

    /// Called at the interval of [`Component::tick_every`](crate::Component::tick_every). An error restarts the bolt.
    fn tick(&mut self, out: &mut Output) -> Result {
        let _ = out;
        Ok(())
    }

    /// No more input is coming: emit or settle whatever is held back. It is called again if a replay brings more.
    /// An error or a panic stops the run.
    fn finish(&mut self, out: &mut Output) -> Result {
        let _ = out;
        Ok(())
    }
}

/// A bolt that [holds](Output::hold) its input while the work goes on elsewhere, and does not block for it.
pub trait AsyncBolt: Bolt {
    /// How many more tuples it can take now. The others wait in its queue.
    fn room(&self) -> usize;

    /// Emits and settles what is done. It is called around each round of input, and when its waker is woken. An error
    /// restarts the bolt, and fails all that it holds.
    fn poll(&mut self, out: &mut Output) -> Result<Outlook>;
}

/// A bolt that works on whole batches.
pub trait BatchBolt: Send {
    /// As [`Bolt::execute`], with one outcome for the whole batch.
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result;

    /// As [`Bolt::tick`].
    fn tick(&mut self, out: &mut Output) -> Result {
        let _ = out;
        Ok(())
    }

    /// As [`Bolt::finish`].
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

/// A bolt whose state the engine keeps, checkpoints and moves. The key is the fields that its inputs are grouped by.
pub trait KeyedBolt: Send {
    /// What is kept for one key.
    type State: Default + Serialize + DeserializeOwned + Send + 'static;

    /// As [`Bolt::execute`], with the state of the tuple's key.
    fn execute(&mut self, tuple: &Tuple, state: &mut Self::State, out: &mut Output) -> Result;

    /// Whether a state, as [`KeyedBolt::execute`] left it, is to be forgotten.
    fn is_spent(state: &Self::State) -> bool {
        let _ = state;
        false
    }

    /// As [`Bolt::tick`], with the states of this task's keys.
    fn tick(&mut self, states: &mut States<Self::State>, out: &mut Output) -> Result {
        let _ = (states, out);
        Ok(())
    }

    /// As [`Bolt::finish`], with the states of this task's keys.
    fn finish(&mut self, states: &mut States<Self::State>, out: &mut Output) -> Result {
        let _ = (states, out);
        Ok(())
    }
}

/// A bolt that works on the windows that [`Component::window`](crate::Component::window) describes.
pub trait WindowedBolt: Send {
    /// Processes one window. What it emits is anchored to all of the window's tuples, and `Err` fails them all.
    /// A tuple is acked when it leaves the window.
    fn execute(&mut self, window: &Window, out: &mut Output) -> Result;
}

/// A bolt that waits until each of its inputs has brought as many tuples as its [weight](crate::Component::weight).
pub trait JoinBolt: Send {
    /// Processes that many of the oldest tuples of each input, in the order of the inputs. What it emits is anchored
    /// to all of them, and they are acked on `Ok` and failed on `Err`.
    fn execute(&mut self, inputs: &[Vec<Tuple<'static>>], out: &mut Output) -> Result;
}

/// Chooses the tasks that get a tuple. Each sending task has its own.
pub trait CustomGrouping: Send {
    /// Adds any number of the subscriber's `tasks` to `chosen`.
    fn choose(&mut self, values: &[ValueRef], tasks: &[TaskId], chosen: &mut Vec<TaskId>);
}
