//! Runs many jobs in short steps on one thread per core.
//!
//! A job that another job wakes runs next on the same thread, while its input is still in cache. A thread that blocks
//! gives its core to a spare thread, and threads without work park.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::time::Duration;

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex, RwLock};

/// How long a job may keep its thread, with the jobs that it feeds, while others wait.
const SLICE: Duration = Duration::from_millis(2);

/// Something that runs in steps, on one thread at a time.
pub(crate) trait Job: Send + Sync {
    fn state(&self) -> &JobState;
    fn step(&self) -> Step;
}

pub(crate) struct Step {
    /// Whether it can go on without being woken.
    pub again: bool,
    pub took: Duration,
}

/// Keeps a job in at most one queue, and remembers a wake-up that arrives while it runs.
#[derive(Debug, Default)]
pub(crate) struct JobState(AtomicU8);

const IDLE: u8 = 0;
const CLAIMED: u8 = 1;
const WOKEN: u8 = 2;

impl JobState {
    pub fn is_idle(&self) -> bool {
        self.0.load(Relaxed) == IDLE
    }
}

/// The low bits of [`Worker::phase`]. The rest counts steps.
const BETWEEN_STEPS: u64 = 0;
const IN_STEP: u64 = 1;
const CORE_LENT: u64 = 2;
const PHASES: u64 = 4;

#[derive(Default)]
struct Queue {
    /// Just woken, with warm input: newest first.
    warm: Vec<Arc<dyn Job>>,
    /// Waiting their turn.
    ready: VecDeque<Arc<dyn Job>>,
}

impl Queue {
    fn is_empty(&self) -> bool {
        self.warm.is_empty() && self.ready.is_empty()
    }

    /// The job that its owner would run last.
    fn coldest(&mut self) -> Option<Arc<dyn Job>> {
        self.ready.pop_back().or_else(|| (!self.warm.is_empty()).then(|| self.warm.remove(0)))
    }
}

#[derive(Default)]
struct Worker {
    queue: Mutex<Queue>,
    phase: AtomicU64,
    /// The phase at the last [`Pool::lend_stalled_cores`].
    sampled: AtomicU64,
    /// Changes only under [`Pool::parked`].
    is_parked: AtomicBool,
    unparked: Condvar,
}

type WorkerRef = Arc<CachePadded<Worker>>;

thread_local! {
    static CURRENT: RefCell<Option<(Arc<Pool>, WorkerRef)>> = const { RefCell::new(None) };
}

pub(crate) struct Pool {
    cores: usize,
    /// Workers that hold a core. It exceeds `cores` briefly when one returns from blocking.
    active: AtomicUsize,
    workers: RwLock<Vec<WorkerRef>>,
    parked: Mutex<Vec<WorkerRef>>,
    /// Jobs woken from outside the pool.
    injected: Mutex<VecDeque<Arc<dyn Job>>>,
    any_injected: AtomicBool,
    stopped: AtomicBool,
    /// Called when the last worker parks, and when the first one stops being parked.
    on_quiet_change: Box<dyn Fn() + Send + Sync>,
}

impl Pool {
    pub fn new(cores: usize, on_quiet_change: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        let (active, workers, parked, injected, any_injected, stopped) = Default::default();
        let on_quiet_change = Box::new(on_quiet_change);
        Arc::new(Self { cores, active, workers, parked, injected, any_injected, stopped, on_quiet_change })
    }

    /// Makes sure that `job` takes a step that begins after this call.
    pub fn wake<J: Job + 'static>(self: &Arc<Self>, job: &Arc<J>) {
        if job.state().0.fetch_or(CLAIMED | WOKEN, SeqCst) != IDLE {
            return;
        }
        // The waking worker comes back to its queue when its step ends, so no other thread needs to hear of this.
        if self.on_current_worker(|worker| worker.queue.lock().warm.push(job.clone())).is_none() {
            self.inject([job.clone() as Arc<dyn Job>]);
        }
    }

    fn inject(self: &Arc<Self>, jobs: impl IntoIterator<Item = Arc<dyn Job>>) {
        let mut injected = self.injected.lock();
        if !self.is_stopped() {
            injected.extend(jobs);
            self.any_injected.store(!injected.is_empty(), SeqCst);
        }
        drop(injected);
        self.recruit();
    }

    fn on_current_worker<T>(self: &Arc<Self>, call: impl FnOnce(&WorkerRef) -> T) -> Option<T> {
        CURRENT.with_borrow(|current| current.as_ref().filter(|(pool, _)| Arc::ptr_eq(pool, self)).map(|c| call(&c.1)))
    }

    /// Lets another thread use the calling worker's core until its step ends.
    pub fn lend_core(self: &Arc<Self>) {
        if let Some(worker) = self.on_current_worker(Arc::clone) {
            self.lend(&worker, worker.phase.load(SeqCst));
        }
    }

    /// Lends out the core of each worker that is in the same step as at the last call.
    pub fn lend_stalled_cores(self: &Arc<Self>) {
        let workers = self.workers.read().clone();
        for worker in workers {
            let phase = worker.phase.load(SeqCst);
            if worker.sampled.swap(phase, Relaxed) == phase {
                self.lend(&worker, phase);
            }
        }
    }

    fn lend(self: &Arc<Self>, worker: &Worker, phase: u64) {
        let lent = phase - phase % PHASES + CORE_LENT;
        if phase % PHASES == IN_STEP && worker.phase.compare_exchange(phase, lent, SeqCst, SeqCst).is_ok() {
            self.active.fetch_sub(1, SeqCst);
        }
        // Also when the core is lent already: the worker may have woken jobs since then.
        if self.has_work() {
            self.recruit();
        }
    }

    /// Whether no job is running or queued.
    pub fn is_quiet(&self) -> bool {
        self.parked.lock().len() == self.workers.read().len() && !self.any_injected.load(SeqCst)
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.load(SeqCst)
    }

    /// Drops the queued jobs, and ends each thread as soon as it is between steps.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        let dropped = std::mem::take(&mut *self.injected.lock());
        drop(dropped);
        for worker in self.parked.lock().iter() {
            worker.unparked.notify_one();
        }
    }

    fn has_work(&self) -> bool {
        self.any_injected.load(SeqCst) || self.workers.read().iter().any(|worker| !worker.queue.lock().is_empty())
    }

    /// Puts one more thread to work if a core is free.
    fn recruit(self: &Arc<Self>) {
        if self.active.load(SeqCst) >= self.cores {
            return;
        }
        let mut parked = self.parked.lock();
        if self.active.load(SeqCst) >= self.cores || self.is_stopped() {
            return;
        }
        self.active.fetch_add(1, SeqCst);
        let was_quiet = parked.len() == self.workers.read().len();
        if let Some(worker) = parked.pop() {
            worker.is_parked.store(false, Relaxed);
            worker.unparked.notify_one();
        } else {
            self.spawn();
        }
        drop(parked);
        if was_quiet {
            (self.on_quiet_change)();
        }
    }

    fn spawn(self: &Arc<Self>) {
        let (pool, worker) = (self.clone(), WorkerRef::default());
        self.workers.write().push(worker.clone());
        let spawned = std::thread::Builder::new().name("gale-executor".into()).spawn(move || {
            CURRENT.set(Some((pool.clone(), worker.clone())));
            pool.work(&worker);
            CURRENT.set(None);
            let dropped = std::mem::take(&mut *worker.queue.lock());
            drop(dropped);
        });
        if let Err(error) = spawned {
            // The threads that exist will get to the work.
            tracing::warn!("cannot start another thread: {error}");
            self.workers.write().pop();
            self.active.fetch_sub(1, SeqCst);
        }
    }

    fn work(self: &Arc<Self>, worker: &WorkerRef) {
        let mut slice_used = Duration::ZERO;
        while !self.is_stopped() {
            let Some(job) = self.next_job(worker, &mut slice_used) else {
                self.park(worker);
                continue;
            };
            job.state().0.swap(CLAIMED, SeqCst);
            let between = worker.phase.fetch_add(PHASES + IN_STEP, SeqCst) + PHASES;
            let step = job.step();
            if worker.phase.swap(between + BETWEEN_STEPS, SeqCst) % PHASES == CORE_LENT {
                self.active.fetch_add(1, SeqCst);
            }
            slice_used += step.took;
            if step.again || job.state().0.compare_exchange(CLAIMED, IDLE, SeqCst, SeqCst).is_err() {
                worker.queue.lock().ready.push_front(job);
            }
            if self.active.load(SeqCst) > self.cores {
                let Queue { warm, ready } = std::mem::take(&mut *worker.queue.lock());
                self.inject(warm.into_iter().rev().chain(ready));
                self.park(worker);
            }
        }
    }

    fn next_job(self: &Arc<Self>, worker: &WorkerRef, slice_used: &mut Duration) -> Option<Arc<dyn Job>> {
        let mut queue = worker.queue.lock();
        // Warm jobs run out by themselves, except around a cycle.
        let turn_is_over = *slice_used >= if queue.warm.is_empty() { SLICE } else { 16 * SLICE };
        if turn_is_over {
            *slice_used = Duration::ZERO;
            let Queue { warm, ready } = &mut *queue;
            ready.extend(warm.drain(..).rev());
            if !ready.is_empty() {
                ready.rotate_left(1);
            }
        }
        let mut job = queue.warm.pop();
        if job.is_none() && self.any_injected.load(SeqCst) && (turn_is_over || queue.ready.is_empty()) {
            let mut injected = self.injected.lock();
            let share = injected.len().div_ceil(self.cores);
            queue.ready.extend(injected.drain(..share));
            queue.ready.rotate_right(share);
            self.any_injected.store(!injected.is_empty(), SeqCst);
        }
        job = job.or_else(|| queue.ready.pop_front());
        let mut more = !queue.is_empty() || self.any_injected.load(SeqCst);
        drop(queue);
        if job.is_none() {
            job = self.workers.read().iter().find_map(|victim| victim.queue.lock().coldest());
            more = job.is_some() && self.has_work();
        }
        if more {
            self.recruit();
        }
        job
    }

    fn park(&self, worker: &WorkerRef) {
        let mut parked = self.parked.lock();
        // Whoever queues a job reads `active` afterwards, so either they see this or the check below sees their job.
        if self.active.fetch_sub(1, SeqCst) <= self.cores && self.has_work() {
            self.active.fetch_add(1, SeqCst);
            return;
        }
        worker.is_parked.store(true, Relaxed);
        parked.push(worker.clone());
        if parked.len() == self.workers.read().len() {
            (self.on_quiet_change)();
        }
        while worker.is_parked.load(Relaxed) && !self.is_stopped() {
            worker.unparked.wait(&mut parked);
        }
    }
}
