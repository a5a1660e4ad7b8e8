//! What components emit through.

use std::fmt::Display;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crate::acking::{Anchor, Pending, Reports, Root};
use crate::route::Route;
use crate::transport::{Message, Transport};
use crate::{Batch, Clock, Component, Counts, Failure, Held, MessageId, StreamSchema, TaskId};

/// One of a component's declared streams. [`Context::stream`](crate::Context::stream) finds it by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub(crate) usize);

/// The part of emitting that spouts and bolts share.
pub(crate) struct Emitter {
    task: TaskId,
    pub transport: Arc<dyn Transport>,
    streams: Vec<StreamSchema>,
    routes: Vec<Route>,
    edges: fastrand::Rng,
    shares: Vec<(TaskId, Batch)>,
    pub counts: Counts,
    /// When the current step began.
    pub now: Duration,
}

impl Emitter {
    pub fn new(task: TaskId, component: &Component, routes: Vec<Route>, transport: Arc<dyn Transport>) -> Self {
        let (streams, edges) = (component.streams.clone(), fastrand::Rng::new());
        Self {
            task,
            transport,
            streams,
            routes,
            edges,
            shares: Vec::new(),
            counts: Counts::default(),
            now: Duration::ZERO,
        }
    }

    /// Sends `batch` to every subscriber as a member of the trees `roots`, and tells `made` of each new edge.
    fn emit(&mut self, stream: Stream, batch: &Batch, roots: &[Root], mut made: impl FnMut(Anchor)) {
        let StreamSchema { name, fields } = &self.streams[stream.0];
        let columns = batch.columns().len();
        assert!(columns == fields.len(), "stream {name:?} has the fields {fields:?}, but {columns} were emitted");
        if batch.is_empty() {
            return;
        }
        self.counts.emitted += batch.len() as u64;
        for route in self.routes.iter_mut().filter(|route| route.edge.stream == stream.0) {
            route.share(batch, &*self.transport, self.now, &mut self.shares);
            let mut must_wait = false;
            for (target, batch) in self.shares.drain(..) {
                let anchors: Vec<_> = roots.iter().map(|&root| Anchor { root, edge: self.edges.u64(1..) }).collect();
                anchors.iter().copied().for_each(&mut made);
                self.counts.transferred += batch.len() as u64;
                let message = Message { source_task: self.task, input: route.edge.input, batch, anchors };
                must_wait |= route.sent(target, self.transport.send(target, message));
            }
            if must_wait {
                self.transport.block_until(&mut |waker| route.poll_room(&*self.transport, waker));
            }
        }
    }

    /// Whether every subscriber has room. If not, `waker` is woken when that may have changed.
    pub fn poll_room(&mut self, waker: &Waker) -> bool {
        self.routes.iter_mut().all(|route| route.poll_room(&*self.transport, waker))
    }
}

/// What a spout emits through.
pub struct SpoutOutput {
    pub(crate) emitter: Emitter,
    pub(crate) pending: Pending,
    acking: bool,
    clock: Arc<dyn Clock>,
    /// Messages that had nowhere to go or were not tracked, with their tuple counts. They are acked at once.
    pub(crate) complete: Vec<(MessageId, u32)>,
}

impl SpoutOutput {
    pub(crate) fn new(emitter: Emitter, acking: bool, clock: Arc<dyn Clock>) -> Self {
        Self { pending: Pending::new(emitter.task), emitter, acking, clock, complete: Vec::new() }
    }

    /// Emits a batch. With an `id`, it is one tree, and the spout gets one ack or fail for it.
    ///
    /// # Panics
    /// If the batch does not have one column for each field of the stream.
    pub fn emit_batch(&mut self, stream: Stream, batch: &Batch, id: Option<MessageId>) {
        let root = (self.acking && id.is_some()).then(|| self.pending.next_root());
        let mut xor = 0;
        self.emitter.emit(stream, batch, root.as_slice(), |anchor| xor ^= anchor.edge);
        match id {
            Some(id) if xor != 0 => self.pending.open(id, batch.len() as u32, self.clock.now().as_nanos() as u64, xor),
            Some(id) => self.complete.push((id, batch.len() as u32)),
            None => {}
        }
    }
}

/// What a bolt emits and settles its input through.
pub struct Output {
    pub(crate) emitter: Emitter,
    component: Arc<str>,
    reports: Reports,
    /// The input being executed, unless the bolt has taken it over.
    input: Held,
    /// The trees that emitted batches join.
    roots: Vec<Root>,
}

impl Output {
    pub(crate) fn new(emitter: Emitter, component: &str) -> Self {
        let (reports, input, roots) = Default::default();
        Self { emitter, component: component.into(), reports, input, roots }
    }

    /// Emits a batch, anchored to the input being executed. It may wait for room, without holding up other tasks.
    ///
    /// # Panics
    /// If the batch does not have one column for each field of the stream.
    pub fn emit_batch(&mut self, stream: Stream, batch: &Batch) {
        self.emitter.emit(stream, batch, &self.roots, |anchor| self.reports.about(anchor.root).xor(anchor));
    }

    /// Takes over the input being executed, so that returning does not settle it.
    pub fn hold(&mut self) -> Held {
        std::mem::take(&mut self.input)
    }

    /// Reports held input as processed.
    pub fn ack(&mut self, input: Held) {
        self.emitter.counts.acked += input.tuples;
        for anchor in input.anchors {
            self.reports.about(anchor.root).xor(anchor);
        }
    }

    /// Fails every tree that held input belongs to.
    pub fn fail(&mut self, input: Held, reason: impl Display) {
        self.emitter.counts.failed += input.tuples;
        let failure = Failure::Failed { component: self.component.clone(), reason: reason.to_string().into() };
        for Anchor { root, .. } in input.anchors {
            self.reports.about(root).failures.push((root, failure.clone()));
        }
    }

    /// Starts the timeout of the input being executed anew. Call it now and then during long work.
    pub fn reset_timeout(&mut self) {
        for &root in &self.roots {
            self.reports.about(root).resets.push(root);
        }
        self.send_reports();
    }

    pub(crate) fn begin(&mut self, input: Held) {
        self.emitter.counts.executed += input.tuples;
        self.roots.extend(input.anchors.iter().map(|anchor| anchor.root));
        self.input = input;
    }

    /// Returns the input if the bolt did not take it over.
    pub(crate) fn end(&mut self) -> Held {
        self.roots.clear();
        self.hold()
    }

    pub(crate) fn send_reports(&mut self) {
        for (spout, report) in self.reports.unsent() {
            self.emitter.transport.report(*spout, report);
        }
    }
}
