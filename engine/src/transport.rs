//! The one way in which a task reaches another.

use std::task::Waker;

use crate::acking::{Anchor, Report};
use crate::{Batch, TaskId};

/// A batch on its way to one task.
#[derive(Debug)]
pub(crate) struct Message {
    pub source_task: TaskId,
    /// Which of the receiver's inputs it arrives on.
    pub input: usize,
    pub batch: Batch,
    pub anchors: Vec<Anchor>,
}

impl Message {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.batch.pinned_bytes() + self.anchors.capacity() * size_of::<Anchor>()
    }
}

/// The state of a queue just after a send.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fill {
    Room,
    /// The sender may finish what it is doing, but takes on nothing new.
    Full,
    /// The sender must wait now.
    Overfull,
}

pub(crate) trait Transport: Send + Sync {
    /// Never blocks and never drops. Heeding the answer is what bounds memory.
    fn send(&self, to: TaskId, message: Message) -> Fill;

    /// Whether `to` has room. If not, `waker` is woken when it has.
    fn poll_room(&self, to: TaskId, waker: &Waker) -> bool;

    /// Zero for an idle task, and more the more work it has.
    fn load(&self, to: TaskId) -> usize;

    /// Empties `report` into a spout's task. Reports pass all queued data.
    fn report(&self, spout: TaskId, report: &mut Report);

    /// Blocks the calling thread until `ready` holds or the run stops, and lends its core out meanwhile.
    fn block_until(&self, ready: &mut dyn FnMut(&Waker) -> bool);
}
