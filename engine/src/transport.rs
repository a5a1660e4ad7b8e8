//! The one way in which a task reaches another.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::acking::{Anchor, Lineage, Report};
use crate::topology::Edge;
use crate::{Batch, TaskId};

/// A batch on its way to one task.
#[derive(Debug)]
pub(crate) struct Message {
    pub source_task: TaskId,
    /// Which of the receiver's inputs it arrives on.
    pub input: usize,
    pub batch: Batch,
    pub lineage: Arc<Lineage>,
    /// If the sender has sorted the batch by key: the rows that are this message's tuples.
    pub keyed: Option<Box<KeyedRows>>,
    /// A bolt may take a message in several steps. This many of its tuples are done.
    pub rows_done: usize,
}

#[derive(Debug)]
pub(crate) struct KeyedRows {
    pub rows: Vec<u32>,
    /// The hash of each one's key, which keyed state needs too.
    pub hashes: Vec<u64>,
}

impl Message {
    pub fn new(source_task: TaskId, input: usize, batch: Batch, lineage: Lineage) -> Self {
        Self { source_task, input, batch, lineage: Arc::new(lineage), keyed: None, rows_done: 0 }
    }

    pub fn bytes(&self) -> usize {
        /// About what the allocations of a small batch take.
        const OVERHEAD: usize = 400;
        let keyed = self
            .keyed
            .as_ref()
            .map_or(0, |keyed| keyed.rows.capacity() * size_of::<u32>() + size_of_val(&keyed.hashes[..]));
        OVERHEAD + self.batch.pinned_bytes() + self.lineage.bytes() + keyed
    }

    /// Its number of tuples.
    pub fn len(&self) -> usize {
        self.keyed.as_ref().map_or_else(|| self.batch.len(), |keyed| keyed.rows.len())
    }

    pub fn rows_left(&self) -> usize {
        self.len() - self.rows_done
    }

    /// The anchors of the spans that are done.
    pub fn anchors_done(&self) -> usize {
        self.lineage.anchors_before(self.rows_done, self.len())
    }

    pub fn anchors_left(&self) -> &[Anchor] {
        &self.lineage.anchors[self.anchors_done()..]
    }

    /// Makes tuple number `i` row `i` of the batch.
    pub fn compact(&mut self) {
        match self.keyed.take() {
            Some(keyed) if keyed.rows.len() < self.batch.len() => self.batch = self.batch.gather(&keyed.rows),
            _ if !self.batch.is_compact() => self.batch = self.batch.compact(),
            _ => {}
        }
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

/// A component's tasks. The epoch changes whenever they do.
#[derive(Debug, Clone, Default)]
pub(crate) struct Members {
    pub epoch: u64,
    pub tasks: Vec<TaskId>,
    /// The indexes of those that a shuffle chooses among. Others are in workers that feed them by themselves.
    pub near: Vec<usize>,
}

pub(crate) trait Transport: Send + Sync {
    /// Waits for a change of the members to end, if one is under way.
    fn members(&self, sender: TaskId, edge: &Edge) -> Members;

    /// A task's position among its component's.
    fn index_of(&self, task: TaskId) -> usize;

    /// Never blocks and never drops. Heeding the answer is what bounds memory. A message that was routed in an earlier
    /// `epoch` comes back, to be routed again.
    fn send(&self, to: TaskId, epoch: u64, message: Message) -> Result<Fill, Message>;

    /// Whether `to` has room on one of its inputs. If not, `waker` is woken when it has.
    fn poll_room(&self, to: TaskId, input: usize, waker: &Waker) -> bool;

    /// Zero for an idle task, and more the more work it has.
    fn load(&self, to: TaskId) -> usize;

    /// Whether a shuffle whose near targets are full may turn to the others.
    fn may_go_far(&self, component: usize) -> bool;

    /// What one tuple has lately cost a component.
    fn cost(&self, component: usize) -> Duration;

    /// Empties `report` into a spout's task. Reports pass all queued data.
    fn report(&self, spout: TaskId, report: &mut Report);

    /// Blocks the calling thread until `ready` holds or the run stops, and lends its core out meanwhile.
    fn block_until(&self, sender: TaskId, ready: &mut dyn FnMut(&Waker) -> bool);
}
