//! What the tasks of one component share.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::time::Duration;

use parking_lot::Mutex;

use super::mailbox::Capacity;
use crate::TaskId;
use crate::data::Origin;
use crate::state::Home;
use crate::transport::Members;

/// A queue holds at most this much work, so that slow tuples do not time out in it.
const QUEUE_WORK: Duration = Duration::from_millis(100);
/// What a tuple is taken to cost until one has been timed. A high guess only makes the first batches small.
const FIRST_COST: Duration = Duration::from_millis(1);
/// A component is taken to block once it has been seen asleep this many times more than awake.
const BLOCKING_SCORE: u8 = 2;

pub(crate) struct Crew {
    /// Locked for as long as the tasks change.
    pub roster: Mutex<Roster>,
    /// The number of members, for readers that must not wait.
    size: AtomicUsize,
    /// How many of those run in this process.
    pub own_tasks: AtomicUsize,
    /// Its tasks take no steps while its state is on the move.
    pub is_suspended: AtomicBool,
    /// Until this many milliseconds, other workers are taken to have enough work of their own for its tasks.
    pub keeps_near_until: AtomicU64,
    /// How many tasks may be in a step at once.
    executors: AtomicUsize,
    /// The sums, over all changes of those, of the executors that were added, and of that times the clock's seconds.
    added: Mutex<(f64, f64)>,
    gate: Mutex<Gate>,
    cost_nanos: AtomicU64,
    blocking_score: AtomicU8,
    pub is_elastic: bool,
    pub home: Option<Arc<Home>>,
    pub origins: Vec<Arc<Origin>>,
}

#[derive(Default)]
pub(crate) struct Roster {
    pub epoch: u64,
    /// Every task that it has had, the members first. The others are used again when it grows.
    pub slots: Vec<TaskId>,
}

#[derive(Default)]
struct Gate {
    running: usize,
    waiting: VecDeque<TaskId>,
}

impl Crew {
    pub fn new(
        tasks: usize,
        executors: usize,
        is_elastic: bool,
        home: Option<Arc<Home>>,
        origins: Vec<Arc<Origin>>,
    ) -> Self {
        let (size, own_tasks, executors, cost_nanos) =
            (tasks.into(), tasks.into(), executors.into(), (FIRST_COST.as_nanos() as u64).into());
        let (roster, gate, blocking_score, is_suspended, keeps_near_until) = Default::default();
        Self {
            roster,
            size,
            own_tasks,
            is_suspended,
            keeps_near_until,
            executors,
            added: Mutex::default(),
            gate,
            cost_nanos,
            blocking_score,
            is_elastic,
            home,
            origins,
        }
    }

    pub fn members(&self) -> Members {
        let roster = self.roster.lock();
        Members { epoch: roster.epoch, tasks: roster.slots[..self.size()].to_vec(), near: (0..self.size()).collect() }
    }

    /// Member number `index` and the epoch, if there are still so many `tasks`, and else how many there are.
    pub fn member(&self, index: usize, tasks: usize) -> Result<(TaskId, u64), usize> {
        let roster = self.roster.lock();
        if tasks == self.size() { Ok((roster.slots[index], roster.epoch)) } else { Err(self.size()) }
    }

    pub fn slots(&self) -> Vec<TaskId> {
        self.roster.lock().slots.clone()
    }

    pub fn size(&self) -> usize {
        self.size.load(Relaxed)
    }

    pub fn executors(&self) -> usize {
        self.executors.load(Relaxed).min(self.size())
    }

    pub fn resize(&self, tasks: usize, executors: usize, now: Duration) {
        let (added, more) = (&mut *self.added.lock(), executors.min(tasks) as f64 - self.executors() as f64);
        *added = (added.0 + more, added.1 + more * now.as_secs_f64());
        self.executors.store(executors, Relaxed);
        self.size.store(tasks, Relaxed);
    }

    pub fn mean_executors(&self, start: Duration, now: Duration) -> f64 {
        let added = self.added.lock();
        self.executors() as f64 - (added.1 - added.0 * start.as_secs_f64()) / (now - start).as_secs_f64().max(1e-9)
    }

    /// Whether steps have to go through [`Crew::enter`].
    pub(super) fn is_gated(&self) -> bool {
        !self.is_elastic && self.executors() < self.size()
    }

    /// Whether `task` may take a step. If not, a later [`Crew::leave`] returns it.
    pub(super) fn enter(&self, task: TaskId) -> bool {
        let gate = &mut *self.gate.lock();
        // Whoever has waited longest goes first.
        let place = gate.waiting.iter().position(|&waiting| waiting == task);
        let may_enter = gate.running + place.unwrap_or(gate.waiting.len()) < self.executors();
        match (may_enter, place) {
            (true, place) => (gate.running, _) = (gate.running + 1, place.map(|place| gate.waiting.remove(place))),
            (false, None) => gate.waiting.push_back(task),
            (false, Some(_)) => {}
        }
        may_enter
    }

    /// Returns the tasks that may enter now.
    pub(super) fn leave(&self) -> Vec<TaskId> {
        let gate = &mut *self.gate.lock();
        gate.running -= 1;
        gate.waiting.iter().take(self.executors().saturating_sub(gate.running)).copied().collect()
    }

    pub fn open_gate(&self) {
        self.gate.lock().waiting.clear();
    }

    pub fn cost(&self) -> Duration {
        Duration::from_nanos(self.cost_nanos.load(Relaxed))
    }

    /// Small changes are not stored, which keeps the cache line shared between the cores.
    pub fn note_cost(&self, nanos: u64) {
        let known = self.cost_nanos.load(Relaxed);
        if nanos.abs_diff(known) > known / 3 + 10 {
            self.cost_nanos.store(nanos, Relaxed);
        }
    }

    /// Of each task's mailbox, given the `bytes` for all of them. The tasks of one process share those.
    pub fn capacity(&self, bytes: usize, is_away: bool) -> Capacity {
        let tasks = if is_away { self.size() } else { self.own_tasks.load(Relaxed).max(1) };
        let rows = QUEUE_WORK.as_nanos() as u64 / self.cost_nanos.load(Relaxed).max(1);
        Capacity { bytes: (bytes / tasks).max(1), rows: (rows as usize).max(2) }
    }

    pub(super) fn was_seen(&self, asleep: bool) {
        let score = self.blocking_score.load(Relaxed);
        let new = if asleep { (score + 1).min(4 * BLOCKING_SCORE) } else { score.saturating_sub(1) };
        if new != score {
            self.blocking_score.store(new, Relaxed);
        }
    }

    pub(super) fn is_blocking(&self) -> bool {
        self.blocking_score.load(Relaxed) >= BLOCKING_SCORE
    }
}
