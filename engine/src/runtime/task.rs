//! One task as other threads see it, and the step that all executors share.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, Weak};
use std::task::Wake;
use std::time::Duration;

use parking_lot::Mutex;

use super::mailbox::Mailbox;
use super::pool::{Job, JobState, Step};
use super::shared::Shared;
use crate::acking::Report;
use crate::{ComponentError, Counts, Result, TaskId, TaskMetrics};

/// The part of a task that only its current thread touches: a spout's or a bolt's loop.
pub(crate) trait Executor: Send {
    /// Does a little work. An error stops the run.
    fn step(&mut self, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome>;
    fn counts(&mut self) -> &mut Counts;
}

/// Why a step ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Progressed,
    /// It is woken by input, a report, a timer or its waker.
    Idle,
    /// It is woken when a subscriber has room again.
    NeedsRoom,
}

/// How far a spout is from its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Supply {
    Open,
    /// It said that it is done, but some of its trees are pending.
    Exhausted,
    Settled,
}

pub(crate) struct Task {
    pub id: TaskId,
    pub component: usize,
    shared: Weak<Shared>,
    state: JobState,
    pub mailbox: Mailbox,
    /// For a spout: news of its trees.
    pub report: Mutex<Report>,
    /// For a spout: its waker was woken.
    pub nudged: AtomicBool,
    supply: AtomicU8,
    /// For a bolt: it is to call `finish` once its mailbox is empty.
    pub must_finish: AtomicBool,
    counts: Mutex<Counts>,
    body: Mutex<Option<Body>>,
}

struct Body {
    executor: Box<dyn Executor>,
    held_up_since: Option<Duration>,
}

impl Task {
    pub fn new(id: TaskId, component: usize, queue_bytes: usize, shared: Weak<Shared>) -> Self {
        let (state, report, nudged, supply, must_finish, counts, body) = Default::default();
        let mailbox = Mailbox::new(queue_bytes);
        Self { id, component, shared, state, mailbox, report, nudged, supply, must_finish, counts, body }
    }

    pub fn install(&self, executor: Box<dyn Executor>) {
        *self.body.lock() = Some(Body { executor, held_up_since: None });
    }

    /// Drops the component, unless it is in a step: then the step does.
    pub fn close(&self) {
        self.mailbox.close();
        let body = self.body.try_lock().and_then(|mut body| body.take());
        // A panic in the component's destructor must not keep the others from closing.
        let _ = super::instance::catch(|| drop(body));
    }

    pub fn supply(&self) -> Supply {
        [Supply::Open, Supply::Exhausted, Supply::Settled][usize::from(self.supply.load(SeqCst))]
    }

    pub fn set_supply(&self, supply: Supply, shared: &Shared) {
        if self.supply.swap(supply as u8, SeqCst) != supply as u8 {
            shared.supply_changed();
        }
    }

    pub fn metrics(&self) -> TaskMetrics {
        let (queue_bytes, queue_fill) = (self.mailbox.bytes(), self.mailbox.fill());
        TaskMetrics { id: self.id, counts: *self.counts.lock(), queue_bytes, queue_fill }
    }

    fn run(&self, body: &mut Body, shared: &Shared) -> Step {
        let start = shared.clock.now();
        let outcome = body.executor.step(self, shared, start);
        let end = shared.clock.now();
        let counts = body.executor.counts();
        counts.busy_seconds += (end - start).as_secs_f64();
        counts.wait_seconds += body.held_up_since.take().map_or(0.0, |since| (start - since).as_secs_f64());
        *self.counts.lock() = *counts;
        let outcome = outcome.unwrap_or_else(|error: ComponentError| {
            shared.abort(error.stops(&shared.topology.components[self.component].id));
            Outcome::Idle
        });
        body.held_up_since = (outcome == Outcome::NeedsRoom).then_some(end);
        Step { again: outcome == Outcome::Progressed, took: end - start }
    }
}

impl Job for Task {
    fn state(&self) -> &JobState {
        &self.state
    }

    fn step(&self) -> Step {
        let idle = Step { again: false, took: Duration::ZERO };
        let Some(shared) = self.shared.upgrade() else { return idle };
        let step = self.body.lock().as_mut().map_or(idle, |body| self.run(body, &shared));
        if shared.pool.is_stopped() {
            self.close();
        }
        step
    }
}

/// The waker that a task leaves at a full queue.
impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if let Some(shared) = self.shared.upgrade() {
            shared.pool.wake(&self);
        }
    }
}

/// The waker that a spout's own code holds.
pub(crate) struct Nudge(pub Weak<Task>);

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        if let Some(task) = self.0.upgrade() {
            task.nudged.store(true, SeqCst);
            task.wake();
        }
    }
}
