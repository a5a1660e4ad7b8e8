//! Finds the components that block, so that they do not hold up the others.

use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::Shared;
use super::worker::Phase;

/// How often the workers are looked at while any is busy.
pub(super) const SAMPLE_INTERVAL: Duration = Duration::from_millis(5);
/// A step that computes for this many samples gives up its core too, and the system shares the cores out.
const LONG_STEP_SAMPLES: u32 = 10;
/// Asking the system about a thread takes microseconds, so only so many short steps are asked about at a time.
const SHORT_STEPS_PER_SAMPLE: usize = 2;

#[derive(Default)]
pub(super) struct StallWatch {
    /// For each worker: its phase at the last sample, and how many samples that step has lasted.
    seen: Vec<(Phase, u32)>,
    samples: usize,
}

impl StallWatch {
    pub fn sample(&mut self, shared: &Shared) {
        let count = shared.pool.workers.count();
        self.samples += SHORT_STEPS_PER_SAMPLE;
        for (index, worker) in shared.pool.workers.iter() {
            self.seen.resize(self.seen.len().max(index + 1), Default::default());
            let (phase, (last, lasted)) = (worker.phase(), &mut self.seen[index]);
            *lasted = if phase.is_same_step(std::mem::replace(last, phase)) { lasted.saturating_add(1) } else { 0 };
            let is_its_turn = (index + self.samples) % count.max(1) < SHORT_STEPS_PER_SAMPLE;
            let Some(task) = phase.job().filter(|_| *lasted > 0 || is_its_turn).map(|task| shared.task(task)) else {
                continue;
            };
            if *lasted > 0 {
                task.flush_spout();
            }
            if !phase.has_core() && (worker.is_held_up.load(SeqCst) || *lasted > LONG_STEP_SAMPLES) {
                continue;
            }
            let is_asleep = worker.is_asleep().unwrap_or(*lasted > 0);
            if worker.phase().is_same_step(phase) {
                shared.crews[task.component].was_seen(is_asleep);
            }
            if (is_asleep && *lasted > 0) || *lasted >= LONG_STEP_SAMPLES {
                shared.pool.lend(worker, phase);
            }
        }
    }
}
