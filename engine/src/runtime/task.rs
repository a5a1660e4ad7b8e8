//! One task as other threads see it, and the step that all executors share.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock, Weak};
use std::task::Wake;
use std::time::Duration;

use parking_lot::Mutex;

use super::Shared;
use super::mailbox::Mailbox;
use super::pool::{Job, JobState, Step};
use super::progress::Progress;
use crate::acking::Report;
use crate::metrics::{Flows, UserMetrics};
use crate::output::SpoutLock;
use crate::remote::{HERE, NOWHERE, Window, forward};
use crate::{ChildTimes, ChildUsage, ComponentError, Costs, Counts, Latencies, Renewal, Result, TaskId};

/// The part of a task that only its current thread touches: a spout's or a bolt's loop.
pub(crate) trait Executor: Send {
    /// Does a little work. An error stops the run.
    fn step(&mut self, task: &Task, shared: &Shared, now: Duration) -> Result<Outcome>;

    /// All but the times, which the task keeps.
    fn counts(&self, flows: &mut Flows) -> Counts;

    /// The time before the last step in which its component was at work elsewhere.
    fn busy_elsewhere(&self) -> Duration {
        Duration::ZERO
    }

    /// The component's tasks are about to change: sends what is buffered, and gives back any keyed state.
    fn let_go(&mut self, _: &Task, _: &Shared) {}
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
    /// It will emit no more, but some of its trees are pending.
    Exhausted,
    Settled,
}

#[derive(Default)]
pub(crate) struct Task {
    pub id: TaskId,
    pub component: usize,
    /// Its position among its component's tasks.
    pub index: usize,
    /// The worker that runs it.
    pub host: AtomicU32,
    /// If that is another: what is on its way there.
    pub window: Window,
    /// What its tuples have taken on their way to other workers.
    pub wire_bytes: AtomicU64,
    home: Option<usize>,
    shared: Weak<Shared>,
    state: JobState,
    pub mailbox: Mailbox,
    /// Its component has shrunk to fewer tasks, or it is not to run here.
    pub is_retired: AtomicBool,
    pub(super) is_equipped: AtomicBool,
    /// For a spout: news of its trees.
    pub report: Mutex<Report>,
    /// For a spout: its waker was woken.
    pub nudged: AtomicBool,
    supply: AtomicU8,
    pub has_pending: AtomicBool,
    /// For a spout: it has more to emit than it gets rid of.
    pub is_eager: AtomicBool,
    pub(super) spout: OnceLock<Weak<SpoutLock>>,
    /// For a bolt: it is to call `finish` once its mailbox is empty.
    pub must_finish: AtomicBool,
    /// Its component has work under way elsewhere.
    pub is_busy: AtomicBool,
    counts: Mutex<Counts>,
    pub flows: Mutex<Flows>,
    pub user_metrics: UserMetrics,
    pub costs: Mutex<Costs>,
    /// For each child process that it has had, if costs are recorded.
    pub children: Mutex<Vec<Box<dyn Fn() -> ChildTimes + Send>>>,
    pub child: Mutex<Option<ChildWatch>>,
    pub latencies: Mutex<Latencies>,
    pub progress: Progress,
    /// Set until its component has been dropped.
    pub(super) renewal: Mutex<Option<Renewal>>,
    pub(super) body: Mutex<Option<Body>>,
}

type ChildWatch = Box<dyn Fn() -> Option<ChildUsage> + Send>;

pub(crate) struct Body {
    pub executor: Box<dyn Executor>,
    held_up_since: Option<Duration>,
}

/// The timer of one task. It asks for a wake-up only if none is due sooner.
#[derive(Default)]
pub(super) struct Alarm(Option<Duration>);

impl Alarm {
    pub fn set(&mut self, time: Option<Duration>, now: Duration, task: &Task, shared: &Shared) {
        self.0.take_if(|set| *set <= now);
        if let Some(time) = time.filter(|&time| self.0.is_none_or(|set| time < set)) {
            shared.wake_at(*self.0.insert(time), task.id);
        }
    }
}

impl Task {
    pub fn new(id: TaskId, component: usize, index: usize, home: Option<usize>, shared: &Arc<Shared>) -> Self {
        let (host, shared) = (if shared.remote.is_some() { NOWHERE } else { HERE }.into(), Arc::downgrade(shared));
        Self { id, component, index, host, home, shared, is_retired: true.into(), ..Self::default() }
    }

    pub fn is_away(&self) -> bool {
        self.host.load(SeqCst) != HERE
    }

    pub fn install(&self, executor: Box<dyn Executor>) {
        *self.body.lock() = Some(Body { executor, held_up_since: None });
    }

    /// Drops the component, unless it is in a step: then the step does.
    pub fn close(&self) {
        self.mailbox.begin_epoch(u64::MAX);
        let body = self.body.try_lock().and_then(|mut body| body.take());
        // A panic in the component's destructor must not keep the others from closing.
        let _ = super::instance::catch(|| drop(body));
    }

    /// Sends what a spout emitted before it blocked.
    pub fn flush_spout(&self) {
        let state = self.spout.get().and_then(Weak::upgrade);
        state
            .as_ref()
            .and_then(|state| state.try_lock())
            .into_iter()
            .for_each(|mut state| state.emitter.flush_without_waiting());
    }

    pub fn supply(&self) -> Supply {
        [Supply::Open, Supply::Exhausted, Supply::Settled][usize::from(self.supply.load(SeqCst))]
    }

    pub fn set_supply(&self, supply: Supply, shared: &Shared) {
        if self.supply.swap(supply as u8, SeqCst) != supply as u8 {
            shared.supply_changed();
        }
    }

    pub fn counts(&self) -> Counts {
        Counts { wire_bytes: self.wire_bytes.load(SeqCst), ..*self.counts.lock() }
    }

    fn run(&self, body: &mut Body, shared: &Shared) -> Step {
        let start = shared.clock.now();
        self.progress.step.set(Some(start));
        let outcome = body.executor.step(self, shared, start);
        self.progress.step.set(None);
        let (end, new, mut counts) =
            (shared.clock.now(), body.executor.counts(&mut self.flows.lock()), self.counts.lock());
        let waited = body.held_up_since.take().map_or(0.0, |since| (start - since).as_secs_f64());
        let (busy_seconds, wait_seconds) = (
            counts.busy_seconds + (end - start + body.executor.busy_elsewhere()).as_secs_f64(),
            counts.wait_seconds + waited,
        );
        if shared.topology.config.records_costs {
            let tuples = if new.executed > 0 { new.executed - counts.executed } else { new.emitted - counts.emitted };
            self.costs.lock().note_step(end - start, tuples, shared.crews[self.component].is_blocking());
        }
        if !self.is_busy.load(SeqCst) || matches!(outcome, Ok(Outcome::NeedsRoom)) {
            self.progress.answer.set(None);
        }
        *counts = Counts { busy_seconds, wait_seconds, ..new };
        drop(counts);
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

    fn home(&self) -> Option<usize> {
        self.home
    }

    fn id(&self) -> u32 {
        self.id
    }

    fn step(&self) -> Step {
        let idle = Step { again: false, took: Duration::ZERO };
        let Some(shared) = self.shared.upgrade() else { return idle };
        let crew = &shared.crews[self.component];
        // It goes through the gate even if it is away, since it may have joined the queue there before it left.
        let is_gated = crew.is_gated();
        if is_gated && !crew.enter(self.id) {
            return idle;
        }
        if crew.is_blocking() && !self.is_away() {
            shared.pool.lend_core(false);
        }
        let mut body = self.body.lock();
        if self.is_away() {
            forward(shared.task(self.id), &shared);
        }
        let step =
            body.as_mut().filter(|_| !crew.is_suspended.load(SeqCst)).map_or(idle, |body| self.run(body, &shared));
        drop(body);
        if is_gated {
            crew.leave().into_iter().for_each(|next| shared.wake(next));
        }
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

/// The waker that a component's own code holds.
pub(crate) struct Nudge(pub Weak<Task>);

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        if let Some(task) = self.0.upgrade() {
            task.nudged.store(true, SeqCst);
            task.wake();
        }
    }
}
