//! What components emit through.

mod bolt;
mod spout;

use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

pub use self::bolt::{Emit, Output};
pub use self::spout::{SpoutEmit, SpoutOutput};
pub(crate) use self::spout::{SpoutLock, SpoutState};
use crate::acking::Anchor;
use crate::knobs::Knobs;
use crate::route::{Parents, Route, Sender};
use crate::{Batch, Component, Counts, DEFAULT_STREAM, Grouping, StreamSchema, TaskId, ValueRef};

/// One of a component's declared streams. [`Context::stream`](crate::Context::stream) finds it by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stream(pub(crate) usize);

/// Where an emit goes.
#[derive(Clone, Copy)]
struct Address {
    stream: Stream,
    direct: Option<TaskId>,
}

#[repr(align(128))]
struct Outlet {
    schema: StreamSchema,
    routes: Range<usize>,
    emitted: u64,
    /// Whether its subscribers take it directly. `None` if it has none.
    is_direct: Option<bool>,
}

/// The part of emitting that spouts and bolts share.
#[repr(align(128))]
pub(crate) struct Emitter {
    pub sender: Sender,
    outlets: Vec<Outlet>,
    /// Past the outlets if there is no default stream.
    default: Stream,
    routes: Vec<Route>,
    /// Without what [`Emitter::flows`] has.
    pub counts: Counts,
    /// When the first step began that may have left tuples in a buffer.
    waiting_since: Option<Duration>,
}

impl Emitter {
    pub fn new(sender: Sender, component: &Component, mut routes: Vec<Route>) -> Self {
        routes.sort_by_key(|route| route.edge.stream);
        let outlets = component.streams.iter().enumerate().map(|(stream, schema)| {
            let first = |stream| routes.partition_point(|route| route.edge.stream < stream);
            let own = first(stream)..first(stream + 1);
            let is_direct = routes[own.clone()].first().map(|route| route.edge.grouping == Grouping::Direct);
            Outlet { schema: schema.clone(), routes: own, emitted: 0, is_direct }
        });
        let default = Stream(component.stream_position(DEFAULT_STREAM).unwrap_or(usize::MAX));
        Self { sender, outlets: outlets.collect(), default, routes, counts: Counts::default(), waiting_since: None }
    }

    fn default_address(&self) -> Address {
        Address { stream: self.default, direct: None }
    }

    /// Whether a stream has subscribers.
    #[inline(always)]
    fn is_heard(&self, to: Address) -> bool {
        self.outlets.get(to.stream.0).is_some_and(|outlet| outlet.is_direct.is_some())
    }

    /// The routes of a stream, once the emit is seen to fit it.
    #[inline(always)]
    fn routes_for(&self, to: Address, values: usize) -> Range<usize> {
        match self.outlets.get(to.stream.0) {
            Some(outlet) if outlet.schema.fields.len() == values && outlet.is_direct != Some(to.direct.is_none()) => {
                outlet.routes.clone()
            }
            outlet => misfit(outlet, values),
        }
    }

    #[inline(always)]
    fn count(&mut self, to: Address, tuples: u64) {
        self.outlets[to.stream.0].emitted += tuples;
    }

    /// Buffers a tuple as a member of the trees of its `parents`, and tells `made` of each new edge.
    #[inline(always)]
    fn emit(&mut self, to: Address, values: &[ValueRef], parents: Parents, mut made: impl FnMut(Anchor)) {
        let routes = self.routes_for(to, values.len());
        self.count(to, 1);
        for route in &mut self.routes[routes] {
            route.push(values, to.direct, parents, &mut self.sender, &mut made);
        }
    }

    /// As [`Emitter::emit`], and returns the tasks that get it.
    fn emit_and_tell(
        &mut self,
        to: Address,
        values: &[ValueRef],
        parents: Parents,
        mut made: impl FnMut(Anchor),
    ) -> Vec<TaskId> {
        let (routes, mut tasks) = (self.routes_for(to, values.len()), Vec::new());
        self.count(to, 1);
        for route in &mut self.routes[routes] {
            route.push_and_tell(values, parents, &mut self.sender, &mut made, &mut tasks);
        }
        tasks
    }

    fn emit_batch(&mut self, to: Address, batch: &Batch, parents: Parents, mut made: impl FnMut(Anchor)) {
        let routes = self.routes_for(to, batch.columns().len());
        self.count(to, batch.len() as u64);
        for route in self.routes[routes].iter_mut().filter(|_| !batch.is_empty()) {
            route.send_batch(batch, to.direct, parents, &mut self.sender, &mut made);
        }
    }

    pub fn begin_step(&mut self, now: Duration, knobs: &Knobs) {
        (self.sender.now, self.sender.sent, self.sender.batch_size) = (now, false, knobs.batch_size());
    }

    /// Sends the buffered tuples if the task will not go on at once, or if they have waited long enough.
    pub fn end_step(&mut self, goes_on: bool, now: Duration, knobs: &Knobs) {
        if !goes_on || now.saturating_sub(*self.waiting_since.get_or_insert(self.sender.now)) >= knobs.flush_deadline()
        {
            self.flush_without_waiting();
        }
    }

    pub fn flush(&mut self) {
        self.waiting_since = None;
        self.routes.iter_mut().for_each(|route| route.flush(&mut self.sender));
    }

    /// As [`Emitter::flush`], for a thread that must not wait.
    pub fn flush_without_waiting(&mut self) {
        self.sender.may_block = false;
        self.flush();
        self.sender.may_block = true;
    }

    /// Whether every subscriber has room. If not, `waker` is woken when that may have changed.
    pub fn poll_room(&mut self, waker: &Waker) -> bool {
        self.routes.iter_mut().all(|route| route.poll_room(&*self.sender.transport, waker))
    }

    pub fn counts(&self) -> Counts {
        let (emitted, transferred) = self.flows().fold((0, 0), |sum, more| (sum.0 + more.0, sum.1 + more.1));
        Counts { emitted, transferred, ..self.counts }
    }

    /// What it has emitted and transferred on each stream.
    pub fn flows(&self) -> impl Iterator<Item = (u64, u64)> {
        self.outlets.iter().map(|outlet| {
            (outlet.emitted, self.routes[outlet.routes.clone()].iter().map(|route| route.transferred).sum())
        })
    }
}

#[cold]
fn misfit(outlet: Option<&Outlet>, values: usize) -> ! {
    let Some(Outlet { schema: StreamSchema { name, fields }, is_direct, .. }) = outlet else {
        panic!("it emits to the default stream, but declares none; add its fields to the topology")
    };
    match is_direct {
        _ if fields.len() != values => {
            panic!("stream {name:?} has the fields {fields:?}, but {values} values were emitted")
        }
        Some(true) => panic!("stream {name:?} has a direct grouping, so an emit must name its task"),
        _ => panic!("an emit names a task, but stream {name:?} has no direct grouping"),
    }
}
