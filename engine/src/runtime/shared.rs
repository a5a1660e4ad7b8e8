//! What all tasks of a run share, and the transport between them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock, Weak};
use std::task::{Wake, Waker};
use std::thread::Thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::pool::{Job, Pool};
use super::task::Task;
use crate::acking::{Report, Root};
use crate::topology::Graph;
use crate::transport::{Fill, Message, Transport};
use crate::{Clock, ComponentMetrics, Counts, Error, Snapshot, TaskId, Topology};

pub(crate) struct Shared {
    pub topology: Arc<Topology>,
    pub graph: Graph,
    pub clock: Arc<dyn Clock>,
    started: Duration,
    pub pool: Arc<Pool>,
    /// In the order of their ids.
    pub tasks: Vec<Arc<Task>>,
    /// The tasks of each component.
    pub members: Vec<Vec<TaskId>>,
    timers: Mutex<BinaryHeap<Reverse<(Duration, TaskId)>>>,
    /// When a bolt last began a step that it completed, or reported on long work, in milliseconds.
    progress: AtomicU64,
    /// Counts the changes to the spouts' supply.
    pub supply_changes: AtomicUsize,
    /// The first reason to stop early. `None` inside means that the run was cancelled.
    pub aborted: OnceLock<Option<Error>>,
    pub supervisor: Arc<OnceLock<Thread>>,
}

/// Where a tuple of an overdue tree is.
#[derive(Clone)]
pub(crate) struct Place {
    pub component: Arc<str>,
    pub queued: bool,
}

fn unpark(thread: &OnceLock<Thread>) {
    thread.get().map(Thread::unpark);
}

impl Shared {
    pub fn new(topology: Topology, graph: Graph, clock: Arc<dyn Clock>, this: &Weak<Self>) -> Self {
        let mut by_name: Vec<_> = topology.components.iter().enumerate().collect();
        by_name.sort_by_key(|(_, component)| &component.id);
        let (mut tasks, mut members) = (Vec::new(), vec![Vec::new(); by_name.len()]);
        for (index, component) in by_name {
            for _ in 0..component.parallelism {
                let (id, queue_bytes) = (tasks.len() as TaskId + 1, topology.config.queue_bytes.get());
                tasks.push(Arc::new(Task::new(id, index, queue_bytes / component.parallelism, this.clone())));
                members[index].push(id);
            }
        }
        let supervisor = Arc::new(OnceLock::new());
        let thread = supervisor.clone();
        let pool = Pool::new(topology.config.thread_count(), move || unpark(&thread));
        let (timers, progress, supply_changes, aborted) = Default::default();
        let (topology, started) = (Arc::new(topology), clock.now());
        Self {
            topology,
            graph,
            clock,
            started,
            pool,
            tasks,
            members,
            timers,
            progress,
            supply_changes,
            aborted,
            supervisor,
        }
    }

    pub fn task(&self, id: TaskId) -> &Arc<Task> {
        &self.tasks[id as usize - 1]
    }

    pub fn wake_at(&self, time: Duration, task: TaskId) {
        let mut timers = self.timers.lock();
        let earliest = timers.peek().is_none_or(|Reverse((first, _))| time < *first);
        timers.push(Reverse((time, task)));
        drop(timers);
        if earliest {
            unpark(&self.supervisor);
        }
    }

    /// Wakes the tasks whose time has come, and returns when the next one's does.
    pub fn fire_timers(&self, now: Duration) -> Option<Duration> {
        loop {
            let mut timers = self.timers.lock();
            let Reverse((time, task)) = *timers.peek()?;
            if time > now {
                return Some(time);
            }
            timers.pop();
            drop(timers);
            self.pool.wake(self.task(task));
        }
    }

    pub fn note_progress(&self, now: Duration) {
        // Reading first keeps the cache line shared between the cores.
        let millis = now.as_millis() as u64;
        if self.progress.load(Relaxed) < millis {
            self.progress.fetch_max(millis, Relaxed);
        }
    }

    pub fn last_progress(&self) -> Duration {
        Duration::from_millis(self.progress.load(Relaxed))
    }

    pub fn supply_changed(&self) {
        self.supply_changes.fetch_add(1, SeqCst);
        unpark(&self.supervisor);
    }

    pub fn abort(&self, error: impl Into<Option<Error>>) {
        let _ = self.aborted.set(error.into());
        self.pool.stop();
        unpark(&self.supervisor);
    }

    /// Finds a tuple of each of `roots`, preferring one that a bolt has in hand.
    pub fn locate(&self, roots: &[Root]) -> Vec<Option<Place>> {
        let mut places: Vec<Option<Place>> = vec![None; roots.len()];
        let wanted: HashMap<Root, usize> = roots.iter().copied().zip(0..).collect();
        for task in self.tasks.iter().filter(|_| !wanted.is_empty()) {
            let component: Arc<str> = self.topology.components[task.component].id.as_str().into();
            task.mailbox.visit_roots(|root, queued| {
                if let Some(&index) = wanted.get(&root)
                    && places[index].as_ref().is_none_or(|place| place.queued)
                {
                    places[index] = Some(Place { component: component.clone(), queued });
                }
            });
        }
        places
    }

    pub fn snapshot(&self) -> Snapshot {
        let components = self.topology.components.iter().zip(&self.members).map(|(component, members)| {
            let tasks: Vec<_> = members.iter().map(|&id| self.task(id).metrics()).collect();
            let mut counts = Counts::default();
            tasks.iter().for_each(|task| counts += task.counts);
            ComponentMetrics { id: component.id.clone(), kind: component.kind, parallelism: tasks.len(), counts, tasks }
        });
        Snapshot { components: components.collect(), seconds: (self.clock.now() - self.started).as_secs_f64() }
    }
}

impl Transport for Shared {
    fn send(&self, to: TaskId, message: Message) -> Fill {
        let task = self.task(to);
        if self.pool.is_stopped() {
            return Fill::Room;
        }
        let fill = task.mailbox.push(message);
        self.pool.wake(task);
        fill
    }

    fn poll_room(&self, to: TaskId, waker: &Waker) -> bool {
        self.task(to).mailbox.poll_room(waker)
    }

    fn load(&self, to: TaskId) -> usize {
        let task = self.task(to);
        task.mailbox.bytes() + usize::from(!task.state().is_idle())
    }

    fn report(&self, spout: TaskId, report: &mut Report) {
        if !report.resets.is_empty() {
            self.note_progress(self.clock.now());
        }
        let task = self.task(spout);
        task.report.lock().absorb(report);
        self.pool.wake(task);
    }

    fn block_until(&self, ready: &mut dyn FnMut(&Waker) -> bool) {
        struct Unpark(Thread);
        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }
        let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
        while !ready(&waker) && !self.pool.is_stopped() {
            self.pool.lend_core();
            std::thread::park();
        }
    }
}
