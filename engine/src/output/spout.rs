//! What a spout emits through.

use std::sync::Arc;

use super::{Address, Emitter, Stream};
use crate::acking::{Anchor, Pending};
use crate::route::Parents;
use crate::{Batch, MessageId, TaskId, Values};

/// Each emit takes this, and it is contended only when the spout has stalled. Unlike a lock that can sleep, it is
/// released without a second atomic instruction.
pub(crate) type SpoutLock = spin::mutex::SpinMutex<SpoutState, spin::Yield>;

/// A spout's buffers and trees. They are behind a lock so that, when a spout blocks for want of input, another thread
/// can send the tuples that it emitted before.
pub(crate) struct SpoutState {
    pub emitter: Emitter,
    pub pending: Pending,
    pub acking: bool,
    /// Messages that had nowhere to go or were not tracked, with their tuple counts. They are acked at once.
    pub complete: Vec<(MessageId, u32)>,
}

impl SpoutState {
    /// Lets `send` emit `tuples` as one tree, if there is an `id` and acking is on.
    #[inline(always)]
    fn track(&mut self, id: Option<MessageId>, tuples: usize, send: impl FnOnce(&mut Emitter, Parents, &mut u64)) {
        let (root, mut xor) = ([self.pending.next_root()], 0);
        let parents = if self.acking && id.is_some() {
            Parents { roots: &root, token: root[0].sequence() + 1 }
        } else {
            Parents::NONE
        };
        send(&mut self.emitter, parents, &mut xor);
        match id {
            Some(id) if xor != 0 => self.pending.open(id, tuples as u32, xor),
            Some(id) => self.complete.push((id, tuples as u32)),
            None => {}
        }
    }
}

/// What a spout emits through. An emit may wait for room, without holding up other tasks.
///
/// An emit panics if it does not fit its stream's fields or grouping.
#[repr(align(128))]
pub struct SpoutOutput {
    pub(crate) state: Arc<SpoutLock>,
    default: Address,
    /// How many more trees may be opened, and whether the executor has to look at the state before the next call.
    pub(crate) allowance: usize,
    pub(crate) needs_attention: bool,
}

/// An emit that is being addressed. It is sent by [`SpoutEmit::emit`] or [`SpoutEmit::emit_batch`].
#[must_use = "nothing is sent without emit"]
pub struct SpoutEmit<'a> {
    out: &'a mut SpoutOutput,
    to: Address,
    id: Option<MessageId>,
}

impl SpoutEmit<'_> {
    /// Tracks it, so that the spout gets one ack or fail with this `id`.
    #[inline(always)]
    pub fn id(self, id: MessageId) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Sends it to this task, which takes the stream by a direct grouping. For any other task it is dropped.
    pub fn task(mut self, task: TaskId) -> Self {
        self.to.direct = Some(task);
        self
    }

    #[inline(always)]
    fn send(self, tuples: usize, send: impl FnOnce(&mut Emitter, Parents, &mut u64)) {
        let mut state = self.out.state.lock();
        state.track(self.id, tuples, send);
        self.out.needs_attention |= state.emitter.sender.sent | (state.pending.len() >= self.out.allowance);
    }

    /// Emits one tuple.
    #[inline(always)]
    pub fn emit(self, values: impl Values) {
        let to = self.to;
        self.send(
            1,
            #[inline(always)]
            |emitter, parents, xor| {
                values.with(
                    #[inline(always)]
                    |values| emitter.emit(to, values, parents, |anchor: Anchor| *xor ^= anchor.edge),
                )
            },
        );
    }

    /// As [`SpoutEmit::emit`], and returns the tasks that get it. It is not for a direct grouping.
    pub fn emit_and_tell(self, values: impl Values) -> Vec<TaskId> {
        let (to, mut tasks) = (self.to, Vec::new());
        self.send(1, |emitter, parents, xor| {
            tasks = values.with(|values| emitter.emit_and_tell(to, values, parents, |anchor| *xor ^= anchor.edge))
        });
        tasks
    }

    /// Emits a batch, with one column for each field. With an id, the whole batch is one tree.
    pub fn emit_batch(self, batch: &Batch) {
        let to = self.to;
        self.send(batch.len(), |emitter, parents, xor| {
            emitter.emit_batch(to, batch, parents, |anchor| *xor ^= anchor.edge)
        });
    }
}

impl SpoutOutput {
    pub(crate) fn new(emitter: Emitter) -> Self {
        let (default, pending) = (emitter.default_address(), Pending::new(emitter.sender.task));
        let state = Arc::new(SpoutLock::new(SpoutState { emitter, pending, acking: true, complete: Vec::new() }));
        Self { state, default, allowance: usize::MAX, needs_attention: false }
    }

    /// How many more tracked emits the cap on pending trees allows.
    pub fn room(&self) -> usize {
        self.allowance.saturating_sub(self.state.lock().pending.len())
    }

    /// Emits a tuple to the default stream, without tracking it.
    #[inline(always)]
    pub fn emit(&mut self, values: impl Values) {
        self.to(self.default.stream).emit(values);
    }

    /// Begins an emit to `stream`.
    #[inline(always)]
    pub fn to(&mut self, stream: Stream) -> SpoutEmit<'_> {
        SpoutEmit { out: self, to: Address { stream, direct: None }, id: None }
    }

    /// Begins an emit to the default stream. See [`SpoutEmit::id`].
    #[inline(always)]
    pub fn id(&mut self, id: MessageId) -> SpoutEmit<'_> {
        self.to(self.default.stream).id(id)
    }

    /// Begins an emit to the default stream. See [`SpoutEmit::task`].
    pub fn task(&mut self, task: TaskId) -> SpoutEmit<'_> {
        self.to(self.default.stream).task(task)
    }
}
