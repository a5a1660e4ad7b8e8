//! One thread of the pool, as the other threads see it.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use super::pool::Job;
use super::sync::Mutex;
use super::sync::atomic::Ordering::SeqCst;
use super::sync::atomic::{AtomicBool, AtomicU64};

#[derive(Default)]
pub(super) struct Queue {
    /// Just woken, with warm input: newest first.
    pub warm: Vec<Arc<dyn Job>>,
    /// Waiting their turn.
    pub ready: VecDeque<Arc<dyn Job>>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.warm.is_empty() && self.ready.is_empty()
    }

    /// The job that its owner would run last.
    pub fn coldest(&mut self) -> Option<Arc<dyn Job>> {
        self.ready.pop_back().or_else(|| (!self.warm.is_empty()).then(|| self.warm.remove(0)))
    }

    /// Sends the jobs that have had the thread to the back.
    pub fn end_turn(&mut self) {
        let current = self.ready.pop_front();
        self.ready.extend(self.warm.drain(..).rev().chain(current));
    }
}

/// A worker's job in 32 bits, a count of its steps in 30, and in the lowest two whether it is in a step and whether it
/// has lent its core.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Phase(u64);

const IN_STEP: u64 = 1;
const CORE_LENT: u64 = 2;

impl Phase {
    pub fn has_core(self) -> bool {
        self.0 & CORE_LENT == 0
    }

    /// The job, if it is in a step.
    pub fn job(self) -> Option<u32> {
        (self.0 & IN_STEP != 0).then_some((self.0 >> 32) as u32)
    }

    pub fn is_same_step(self, other: Self) -> bool {
        self.0 | CORE_LENT == other.0 | CORE_LENT
    }
}

#[derive(Default)]
pub(super) struct Worker {
    pub queue: Mutex<Queue>,
    phase: AtomicU64,
    pub is_parked: AtomicBool,
    /// Whether it last lent its core to wait for room.
    pub is_held_up: AtomicBool,
    pub favoured_injected: AtomicBool,
    /// Where Linux says what the thread is doing.
    stat: Option<PathBuf>,
}

impl Worker {
    pub fn of_current_thread() -> Self {
        Self {
            stat: std::fs::read_link("/proc/thread-self")
                .ok()
                .map(|thread| ["/proc".into(), thread, "stat".into()].iter().collect()),
            ..Self::default()
        }
    }

    pub fn phase(&self) -> Phase {
        Phase(self.phase.load(SeqCst))
    }

    pub fn begin_step(&self, job: u32) {
        let count = (self.phase.load(SeqCst) as u32).wrapping_add(4);
        self.phase.store(u64::from(job) << 32 | u64::from(count) | IN_STEP, SeqCst);
    }

    /// Returns the phase that the step ended in.
    pub fn end_step(&self) -> Phase {
        Phase(self.phase.fetch_and(!(IN_STEP | CORE_LENT), SeqCst))
    }

    /// Whether it held a core, and was still in the step of `phase`.
    pub fn give_up_core(&self, phase: Phase) -> bool {
        phase.job().is_some()
            && phase.has_core()
            && self.phase.compare_exchange(phase.0, phase.0 | CORE_LENT, SeqCst, SeqCst).is_ok()
    }

    /// Whether the thread is waiting for something other than a core. `None` if the system does not say.
    pub fn is_asleep(&self) -> Option<bool> {
        let stat = std::fs::read_to_string(self.stat.as_ref()?).ok()?;
        Some(stat.rsplit_once(") ")?.1.starts_with(['S', 'D']))
    }
}
