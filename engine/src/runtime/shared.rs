//! What all tasks of a run share, and the transport between them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use super::crew::Crew;
use super::mailbox::Capacity;
use super::pool::{Job, Pool};
use super::supervisor::Bell;
use super::task::Task;
use crate::acking::{Report, Root};
use crate::knobs::Knobs;
use crate::metrics::{Flows, UserMetrics};
use crate::remote::{HERE, Remote};
use crate::topology::{Edge, Graph};
use crate::transport::{Fill, Members, Message, Transport};
use crate::{
    Clock, ComponentMetrics, Counts, Error, Grouping, Kind, Latencies, Registry, Snapshot, TaskId, TaskMetrics,
    Topology,
};

pub(crate) struct Shared {
    pub topology: Topology,
    pub graph: Graph,
    pub registry: Registry,
    pub clock: Arc<dyn Clock>,
    pub knobs: Knobs,
    pub pool: Arc<Pool>,
    /// In the order of their ids.
    pub tasks: boxcar::Vec<Arc<Task>>,
    /// One for each component.
    pub crews: Vec<Crew>,
    /// Set if it is one of several workers.
    pub remote: Option<Remote>,
    pub(super) started: Duration,
    pub(super) supervisor: Arc<Bell>,
    pub signals: Signals,
}

#[derive(Default)]
pub(crate) struct Signals {
    timers: Mutex<BinaryHeap<Reverse<(Duration, TaskId)>>>,
    /// When a bolt last completed some work, or reported on long work, in milliseconds.
    progress: AtomicU64,
    /// Counts the changes to the spouts' supply.
    pub supply_changes: AtomicUsize,
    /// The spout tasks that are at their pending cap.
    starved: AtomicIsize,
    pub is_deactivated: AtomicBool,
    pub is_finishing: AtomicBool,
    /// Held while a knob changes, and while the end of the streams moves on.
    pub changing: Mutex<()>,
    /// The first reason to stop early. `None` inside means that the run was cancelled.
    pub aborted: OnceLock<Option<Error>>,
}

/// Where a tuple of an overdue tree is.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub task: TaskId,
    pub is_queued: bool,
}

impl Shared {
    pub fn task(&self, id: TaskId) -> &Arc<Task> {
        &self.tasks[id as usize - 1]
    }

    pub fn all_tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.tasks.iter().map(|(_, task)| task)
    }

    /// Those of this process.
    pub fn spout_tasks(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.all_tasks().filter(|task| self.topology.components[task.component].kind == Kind::Spout && !task.is_away())
    }

    pub fn wake(&self, task: TaskId) {
        self.pool.wake(self.task(task));
    }

    pub(super) fn wake_supervisor(&self) {
        self.supervisor.ring();
    }

    pub fn wake_at(&self, time: Duration, task: TaskId) {
        let mut timers = self.signals.timers.lock();
        let earliest = timers.peek().is_none_or(|Reverse((first, _))| time < *first);
        timers.push(Reverse((time, task)));
        drop(timers);
        if earliest {
            self.supervisor.ring_by(time);
        }
    }

    /// Wakes the tasks whose time has come, and returns when the next one's does.
    pub fn fire_timers(&self, now: Duration) -> Option<Duration> {
        loop {
            let mut timers = self.signals.timers.lock();
            let Reverse((time, task)) = *timers.peek()?;
            if time > now {
                return Some(time);
            }
            timers.pop();
            drop(timers);
            self.wake(task);
        }
    }

    pub fn capacity(&self, task: &Task) -> Capacity {
        self.crews[task.component].capacity(self.knobs.queue_bytes(), task.is_away())
    }

    pub fn note_progress(&self, now: Duration) {
        // Reading first keeps the cache line shared between the cores.
        let millis = now.as_millis() as u64;
        if self.signals.progress.load(Relaxed) < millis {
            self.signals.progress.fetch_max(millis, Relaxed);
        }
    }

    pub fn last_progress(&self) -> Duration {
        Duration::from_millis(self.signals.progress.load(Relaxed))
    }

    pub fn supply_changed(&self) {
        self.signals.supply_changes.fetch_add(1, SeqCst);
        self.wake_supervisor();
    }

    /// A spout at its cap may be waiting for acks that wait for a checkpoint.
    pub fn set_starved(&self, is_starved: bool) {
        if self.topology.config.state_dir.is_some() {
            self.signals.starved.fetch_add(if is_starved { 1 } else { -1 }, SeqCst);
            let keyed = self.all_tasks().filter(|task| is_starved && self.crews[task.component].home.is_some());
            keyed.for_each(|task| self.pool.wake(task));
        }
    }

    /// Those in other workers cannot say, so they are taken to be.
    pub fn has_starved_spouts(&self) -> bool {
        self.remote.is_some() || self.signals.starved.load(SeqCst) > 0
    }

    /// Whether spouts are asked for tuples.
    pub fn is_active(&self) -> bool {
        !self.signals.is_deactivated.load(SeqCst) && !self.is_finishing()
    }

    pub fn is_finishing(&self) -> bool {
        self.signals.is_finishing.load(SeqCst)
    }

    pub fn abort(&self, error: impl Into<Option<Error>>) {
        let _ = self.signals.aborted.set(error.into());
        self.pool.stop();
        self.wake_supervisor();
    }

    /// Finds a tuple of each of `roots`, preferring one that a bolt has in hand.
    pub fn locate(&self, roots: &[Root]) -> Vec<Option<Place>> {
        let mut places: Vec<Option<Place>> = vec![None; roots.len()];
        let wanted: HashMap<Root, usize> = roots.iter().copied().zip(0..).collect();
        for task in self.all_tasks().filter(|_| !wanted.is_empty()) {
            task.mailbox.visit_roots(|root, is_queued| {
                if let Some(&index) = wanted.get(&root)
                    && places[index].is_none_or(|place| place.is_queued)
                {
                    places[index] = Some(Place { task: task.id, is_queued });
                }
            });
        }
        places
    }

    pub fn stalled(&self, task: &Task, now: Duration) -> f64 {
        let awaits_input =
            self.topology.components[task.component].kind == Kind::Spout && self.crews[task.component].is_blocking();
        if awaits_input { 0.0 } else { task.progress.stalled(now).as_secs_f64() }
    }

    pub fn snapshot(&self) -> Snapshot {
        let now = self.clock.now();
        let components = self.topology.components.iter().zip(&self.crews).map(|(component, crew)| {
            // Retired tasks count in the totals, but are not listed.
            let (slots, mut counts) =
                (Vec::from_iter(crew.slots().into_iter().map(|id| self.task(id))), Counts::default());
            let describe = |task: &&Arc<Task>| {
                let (queue_bytes, capacity) = (task.mailbox.bytes(), self.capacity(task).bytes);
                TaskMetrics {
                    id: task.id,
                    counts: task.counts(),
                    queue_bytes,
                    queue_fill: queue_bytes as f64 / capacity as f64,
                    stalled_seconds: self.stalled(task, now),
                    child: task.child.lock().as_ref().and_then(|usage| usage()),
                }
            };
            let mut tasks = Vec::from_iter(slots.iter().map(describe));
            tasks.iter().for_each(|task| counts += task.counts);
            tasks.truncate(crew.size());
            tasks.retain(|task| !self.task(task.id).is_away());
            let metrics = UserMetrics::merge(slots.iter().map(|task| &task.user_metrics));
            let (inputs, outputs) = Flows::sum(component, slots.iter().map(|task| &task.flows));
            let mut latencies = Latencies::default();
            slots.iter().for_each(|task| latencies.add(&task.latencies.lock(), &Latencies::default()));
            ComponentMetrics {
                mean_parallelism: crew.mean_executors(self.started, now),
                blocks: crew.is_blocking(),
                latencies,
                inputs,
                outputs,
                id: component.id.clone(),
                kind: component.kind,
                parallelism: crew.executors(),
                counts,
                metrics,
                tasks,
            }
        });
        Snapshot { components: components.collect(), seconds: (self.clock.now() - self.started).as_secs_f64() }
    }
}

impl Transport for Shared {
    fn members(&self, sender: TaskId, edge: &Edge) -> Members {
        let mut members = self.crews[edge.to].members();
        let is_load_aware = edge.grouping == Grouping::Shuffle && !self.topology.config.disable_load_aware;
        if self.remote.is_some() && (is_load_aware || edge.grouping == Grouping::LocalOrShuffle) {
            let host = |&task: &TaskId| self.task(task).host.load(SeqCst);
            let fed = HashSet::<_>::from_iter(self.crews[self.task(sender).component].members().tasks.iter().map(host));
            let hosts = Vec::from_iter(members.tasks.iter().map(host));
            // A task in a worker without a sender gets nothing unless others count it as near.
            let is_near = |&index: &usize| hosts[index] == HERE || (is_load_aware && !fed.contains(&hosts[index]));
            if hosts.contains(&HERE) {
                members.near.retain(is_near);
            }
        }
        members
    }

    fn index_of(&self, task: TaskId) -> usize {
        self.task(task).index
    }

    fn send(&self, to: TaskId, epoch: u64, message: Message) -> Result<Fill, Message> {
        if self.pool.is_stopped() {
            return Ok(Fill::Room);
        }
        let task = self.task(to);
        task.mailbox.push(message, epoch, self.capacity(task)).inspect(|_| self.pool.wake(task))
    }

    fn poll_room(&self, to: TaskId, input: usize, waker: &Waker) -> bool {
        let task = self.task(to);
        task.mailbox.poll_room(input, waker, self.capacity(task))
    }

    fn load(&self, to: TaskId) -> usize {
        let task = self.task(to);
        task.mailbox.bytes() + task.window.bytes() + usize::from(!task.state().is_idle())
    }

    fn may_go_far(&self, component: usize) -> bool {
        self.clock.now().as_millis() >= self.crews[component].keeps_near_until.load(Relaxed).into()
    }

    fn cost(&self, component: usize) -> Duration {
        self.crews[component].cost()
    }

    fn report(&self, spout: TaskId, report: &mut Report) {
        if !report.resets.is_empty() {
            self.note_progress(self.clock.now());
        }
        let task = self.task(spout);
        match (&self.remote, task.host.load(SeqCst)) {
            (None, _) | (_, HERE) => {
                task.report.lock().absorb(report);
                self.pool.wake(task);
            }
            (Some(remote), host) => remote.report(host, spout, std::mem::take(report)),
        }
    }

    fn block_until(&self, sender: TaskId, ready: &mut dyn FnMut(&Waker) -> bool) {
        let is_moving = || self.remote.as_ref().is_some_and(|remote| remote.is_moving.load(SeqCst));
        let step = &self.task(sender).progress.step;
        step.set(None);
        self.pool.block_until(&mut |waker| ready(waker) || is_moving());
        step.set(Some(self.clock.now()));
    }
}
