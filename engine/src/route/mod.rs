//! One task's end of one subscription: buffers, the choice of targets, and back-pressure.

mod buffer;
mod choose;
mod reroute;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use self::buffer::Buffer;
pub(crate) use self::buffer::Parents;
pub(crate) use self::choose::Chooser;
pub(crate) use self::reroute::{reroute, rest_of};
use crate::acking::{Anchor, Lineage};
use crate::data::hash;
use crate::topology::Edge;
use crate::transport::{Fill, Members, Message, Transport};
use crate::{Batch, Grouping, TaskId, ValueRef};

/// A shuffle of whole batches stays with an idle target this long. Moving on with every batch would drag each task's
/// state from core to core.
const TURN: Duration = Duration::from_millis(10);
/// A batch of tuples is cut to about this much work, so that slow tuples are shared among the tasks.
const BATCH_WORK: Duration = Duration::from_micros(500);

const BATCHES_PER_BUFFER_MAX: usize = 8;

/// What all routes of one task share.
pub(crate) struct Sender {
    pub task: TaskId,
    pub transport: Arc<dyn Transport>,
    pub edges: fastrand::Rng,
    /// The latest reading of the clock.
    pub now: Duration,
    pub batch_size: usize,
    /// Whether a batch has left in this step. Its consumer should then run, while it is in cache.
    pub sent: bool,
    /// Whether a send may wait for room. A thread that is not the task's own must not.
    pub may_block: bool,
}

#[repr(align(128))]
pub(crate) struct Route {
    pub edge: Edge,
    /// The tuples that have been handed to other tasks.
    pub transferred: u64,
    chooser: Chooser,
    members: Members,
    /// A single one, or one for each target.
    buffers: Vec<Buffer>,
    fields: usize,
    row_limit: usize,
    /// The near target that a shuffle prefers, and since when.
    turn: usize,
    turn_began: Option<Duration>,
    /// The targets that were last seen full.
    full: Vec<TaskId>,
    chosen: Vec<usize>,
    /// The target that an emitter has been told a shuffle's buffer goes to.
    promised: Option<usize>,
}

impl Route {
    /// `place` is the sender's among its component's tasks, from 0 to 1. So senders start at different targets.
    pub fn new(edge: Edge, chooser: Chooser, fields: usize, members: Members, place: f64) -> Self {
        let (buffers, full, chosen) = Default::default();
        let turn = (place * members.near.len() as f64) as usize;
        let mut route = Self {
            edge,
            transferred: 0,
            chooser,
            members,
            buffers,
            fields,
            row_limit: 1,
            turn,
            turn_began: None,
            full,
            chosen,
            promised: None,
        };
        route.fit_to_members();
        route
    }

    fn fit_to_members(&mut self) {
        let (count, fields) = (if self.chooser.fills_one_buffer() { 1 } else { self.members.tasks.len() }, self.fields);
        self.buffers.resize_with(count, || Buffer::new(fields));
        (self.turn, self.promised) = (self.turn % self.members.near.len(), None);
        self.full.clear();
    }

    /// Buffers a tuple for its targets, and sends any buffer that this fills.
    #[inline(always)]
    pub fn push(
        &mut self,
        values: &[ValueRef],
        direct: Option<TaskId>,
        parents: Parents,
        sender: &mut Sender,
        made: &mut impl FnMut(Anchor),
    ) {
        if !self.chooser.fills_one_buffer() {
            return self.push_to_chosen(values, direct, parents, sender, made);
        }
        let buffer = &mut self.buffers[0];
        if buffer.push(values, parents, &mut sender.edges, made) | (buffer.rows >= self.row_limit) {
            self.flush_some(0..1, sender);
        }
    }

    /// As [`Route::push`], and adds the tuple's targets to `tasks`.
    pub fn push_and_tell(
        &mut self,
        values: &[ValueRef],
        parents: Parents,
        sender: &mut Sender,
        made: &mut impl FnMut(Anchor),
        tasks: &mut Vec<TaskId>,
    ) {
        let only = match self.chooser {
            Chooser::LeastLoaded => {
                self.promised = self.promised.or_else(|| Some(self.least_loaded(sender, Duration::ZERO)));
                self.promised
            }
            Chooser::Key => {
                Some(hash::owner(hash::of(self.edge.key.iter().map(|&field| values[field])), self.members.tasks.len()))
            }
            Chooser::First => Some(0),
            _ => None,
        };
        tasks.extend(only.map(|index| self.members.tasks[index]));
        self.push(values, None, parents, sender, made);
        if only.is_none() {
            tasks.extend(self.chosen.iter().filter_map(|&index| self.members.tasks.get(index)));
        }
    }

    #[inline(never)]
    fn push_to_chosen(
        &mut self,
        values: &[ValueRef],
        direct: Option<TaskId>,
        parents: Parents,
        sender: &mut Sender,
        mut made: &mut dyn FnMut(Anchor),
    ) {
        self.chosen.clear();
        let is_homeward = matches!(self.chooser, Chooser::Origin);
        let direct = if is_homeward { Some(self.members.tasks[self.origin(parents, sender)]) } else { direct };
        self.chooser.choose(values, &self.edge, &self.members, direct, &mut self.chosen);
        let (mut first_full, mut last_full) = (usize::MAX, 0);
        for &index in &self.chosen {
            let buffer = &mut self.buffers[index];
            if buffer.push(values, parents, &mut sender.edges, &mut made) || buffer.rows >= self.row_limit {
                (first_full, last_full) = (first_full.min(index), last_full.max(index));
            }
        }
        if first_full <= last_full {
            self.flush_some(first_full..last_full + 1, sender);
        }
    }

    pub fn flush(&mut self, sender: &mut Sender) {
        if self.buffers.iter().any(|buffer| buffer.rows > 0) {
            self.flush_some(0..self.buffers.len(), sender);
        }
    }

    #[inline(never)]
    fn flush_some(&mut self, buffers: std::ops::Range<usize>, sender: &mut Sender) {
        let messages = self.take_buffers(buffers, sender);
        self.deliver(messages, sender);
        let affordable = BATCH_WORK.as_nanos() as u64 / (sender.transport.cost(self.edge.to).as_nanos() as u64).max(1);
        // A buffer that is sorted by key becomes several batches.
        let batches = if let Chooser::Key = self.chooser { self.members.tasks.len() } else { 1 };
        self.row_limit = sender.batch_size.min(affordable as usize).saturating_mul(batches);
        self.buffers[0].byte_limit = buffer::BATCH_BYTES_MAX * batches.min(BATCHES_PER_BUFFER_MAX);
    }

    fn take_buffers(&mut self, buffers: std::ops::Range<usize>, sender: &mut Sender) -> VecDeque<(usize, Message)> {
        let mut messages = VecDeque::new();
        for index in buffers {
            if self.buffers[index].rows > 0 {
                let (batch, lineage) = self.buffers[index].take();
                self.transferred += batch.len() as u64;
                let message = Message::new(sender.task, self.edge.input, batch, lineage);
                match self.chooser {
                    Chooser::LeastLoaded => {
                        let target = self.promised.take().unwrap_or_else(|| self.least_loaded(sender, Duration::ZERO));
                        messages.push_back((target, message));
                    }
                    Chooser::Key => messages.extend(reroute::by_key(
                        message,
                        &self.edge.key,
                        self.members.tasks.len(),
                        &mut sender.edges,
                    )),
                    _ => messages.push_back((index, message)),
                }
            }
        }
        messages
    }

    /// Sends each target its share of `batch`, after any tuples that were emitted before it. No row is copied.
    pub fn send_batch(
        &mut self,
        batch: &Batch,
        direct: Option<TaskId>,
        parents: Parents,
        sender: &mut Sender,
        mut made: &mut dyn FnMut(Anchor),
    ) {
        self.flush(sender);
        let shares = match self.chooser {
            Chooser::LeastLoaded => vec![(self.least_loaded(sender, TURN), batch.clone())],
            Chooser::First => vec![(0, batch.clone())],
            Chooser::Origin => vec![(self.origin(parents, sender), batch.clone())],
            Chooser::Key if self.members.tasks.len() == 1 => vec![(0, batch.clone())],
            _ => {
                let shares = self.chooser.share(batch, &self.edge, &self.members, direct).into_iter().enumerate();
                shares.filter(|(_, rows)| !rows.is_empty()).map(|(target, rows)| (target, batch.view(rows))).collect()
            }
        };
        let messages = shares.into_iter().map(|(target, batch)| {
            let mut lineage = Lineage::default();
            parents.adopt(&mut lineage, 0, &mut sender.edges, &mut made);
            self.transferred += batch.len() as u64;
            (target, Message::new(sender.task, self.edge.input, batch, lineage))
        });
        let messages = messages.collect();
        self.deliver(messages, sender);
    }

    /// A tuple that is in no tree has no origin, and stays near.
    fn origin(&self, parents: Parents, sender: &Sender) -> usize {
        let index = parents.roots.first().map(|root| sender.transport.index_of(root.task()));
        index.map_or(self.members.near[self.turn], |index| index % self.members.tasks.len())
    }

    fn may_go_far(&self, transport: &dyn Transport) -> bool {
        let Members { near, tasks, .. } = &self.members;
        near.len() < tasks.len() && self.edge.grouping == Grouping::Shuffle && transport.may_go_far(self.edge.to)
    }

    fn least_loaded(&mut self, sender: &Sender, turn: Duration) -> usize {
        let (Members { tasks, near, .. }, transport) = (&self.members, &*sender.transport);
        if sender.now.saturating_sub(*self.turn_began.get_or_insert(sender.now)) >= turn {
            (self.turn, self.turn_began) = ((self.turn + 1) % near.len(), Some(sender.now));
        }
        let (start, mut least) = (self.turn, usize::MAX);
        for position in (start..near.len()).chain(0..start) {
            let load = transport.load(tasks[near[position]]);
            if load < least {
                (self.turn, least) = (position, load);
            }
            if load == 0 {
                break;
            }
        }
        let has_room = |&index: &usize| transport.poll_room(tasks[index], self.edge.input, Waker::noop());
        if least == 0 || !self.may_go_far(transport) || has_room(&near[self.turn]) {
            return near[self.turn];
        }
        let first = fastrand::usize(..tasks.len());
        near.iter().copied().chain(first..tasks.len()).chain(0..first).find(has_room).unwrap_or(near[self.turn])
    }

    fn deliver(&mut self, mut messages: VecDeque<(usize, Message)>, sender: &mut Sender) {
        let mut must_wait = false;
        while let Some((index, message)) = messages.pop_front() {
            let target = self.members.tasks[index];
            match sender.transport.send(target, self.members.epoch, message) {
                Ok(fill) if fill == Fill::Room || self.edge.backward => {}
                Ok(fill) => {
                    self.full.extend((!self.full.contains(&target)).then_some(target));
                    must_wait |= fill == Fill::Overfull;
                }
                Err(message) => {
                    // Everything that was routed the old way goes again before anything new, which keeps each key's order.
                    messages.push_front((index, message));
                    messages.extend(self.take_buffers(0..self.buffers.len(), sender));
                    self.members = sender.transport.members(sender.task, &self.edge);
                    self.fit_to_members();
                    let (edge, tasks) = (&self.edge, self.members.tasks.len());
                    let again = |(index, message)| reroute(message, edge, index, tasks, &*sender.transport);
                    messages = messages.into_iter().flat_map(again).collect();
                }
            }
            sender.sent = true;
        }
        if must_wait && sender.may_block {
            sender.transport.block_until(sender.task, &mut |waker| self.poll_room(&*sender.transport, waker));
        }
    }

    /// Whether the sender may go on. If not, `waker` is woken when that may have changed.
    pub fn poll_room(&mut self, transport: &dyn Transport, waker: &Waker) -> bool {
        let has_room = |target: &TaskId| transport.poll_room(*target, self.edge.input, waker);
        if matches!(self.chooser, Chooser::LeastLoaded) {
            // One target with room is enough, so a stalled task does not hold up its siblings.
            let Members { tasks, near, .. } = &self.members;
            let any_near = || near.iter().any(|&index| has_room(&tasks[index]));
            if !self.full.is_empty() && (any_near() || (self.may_go_far(transport) && tasks.iter().any(has_room))) {
                self.full.clear();
            }
        } else {
            while self.full.pop_if(|target| has_room(target)).is_some() {}
        }
        self.full.is_empty()
    }
}
