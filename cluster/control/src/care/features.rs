//! Turns a worker's counts into samples: one for each of its components, and one for itself and its machine.

use std::collections::VecDeque;

use gale_engine::{Counts, Kind, TaskId, TaskMetrics};
use gale_hw::{Footprint, Vitals};

/// What the worker is called as a subject. No component can be.
pub(super) const WORKER: &str = "(worker)";

/// Rates are over at least so many seconds. A slowdown or a latency is the least in twice as many, so that one hiccup is no failure.
const RATE_SECS: f64 = 1.0;
/// The usual time of a call is the mean of so many samples, and then fades over so many horizons.
const FIRST_SAMPLES: f64 = 10.0;
const USUAL_HORIZONS: f64 = 20.0;
/// A call has stalled after this long, and so many times its usual time.
const STALL_SECS: f64 = 1.5;
const STALL_TIMES: f64 = 10.0;
const COMPUTING_CORES: f64 = 0.3;
/// What a hand-over may add to a call in the engine, and to one in a child.
const HAND_OVER_MS: [f64; 2] = [0.25, 2.0];

macro_rules! features {
    ($($name:ident),*) => {
        /// The manual explains them. Of two that foretell a failure equally well, the earlier is taken.
        #[derive(Debug, Clone, Copy, Default)]
        pub(super) struct Sample { $(pub $name: Option<f64>),* }

        pub(super) const NAMES: &[&str] = &[$(stringify!($name)),*];

        impl Sample {
            pub fn numbers(&self) -> Vec<f64> {
                vec![$(self.$name.unwrap_or(f64::NAN)),*]
            }
        }
    };
}

features!(
    memory_mb,
    process_ms,
    slowdown,
    latency_ms,
    queue_mb,
    queue_fill,
    stall_secs,
    restarts,
    failed_rate,
    input_rate,
    output_rate,
    cpu,
    free_mb,
    paging,
    host_cpu,
    celsius,
    memory_limit_mb,
    stall_limit_secs,
    latency_limit_ms
);

/// Totals, with the worker's clock at each.
#[derive(Default)]
struct Recent<T>(VecDeque<(f64, T)>);

impl<T: Copy> Recent<T> {
    /// Returns the seconds since the one that rates are to start from, and that.
    fn push(&mut self, clock: f64, totals: T) -> Option<(f64, T)> {
        self.0.push_back((clock, totals));
        while self.0.get(1).is_some_and(|second| clock - second.0 >= RATE_SECS) {
            self.0.pop_front();
        }
        self.0.front().map(|&(start, totals)| (clock - start, totals)).filter(|it| it.0 >= RATE_SECS / 2.0)
    }
}

#[derive(Default)]
struct Floor(VecDeque<(f64, f64)>);

impl Floor {
    fn push(&mut self, clock: f64, value: Option<f64>) -> Option<f64> {
        self.0.retain(|(time, _)| clock - time <= 2.0 * RATE_SECS);
        self.0.push_back((clock, value.unwrap_or(0.0)));
        value.and(self.0.iter().map(|it| it.1).reduce(f64::min))
    }
}

/// How a bolt's calls compare with its usual ones.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    times: f64,
    /// The same, with a hand-over's time added to both.
    times_at_least: f64,
    utilisation: f64,
}

impl Pace {
    /// At a low rate, small batches make quick calls dear. That counts only as far as it uses up the executors' time.
    fn slowdown(self) -> f64 {
        self.times.min(1.0 + 10.0 * (self.utilisation - 0.5).max(0.0)).max(self.times_at_least)
    }
}

/// Of one worker's process.
#[derive(Default)]
pub(super) struct HostGauge {
    recent: Recent<Footprint>,
    slowdown: Floor,
}

impl HostGauge {
    /// That of the worker, without its slowdown.
    pub fn sample(&mut self, clock: f64, now: Footprint, vitals: Option<&Vitals>) -> Sample {
        let before = self.recent.push(clock, now);
        Sample {
            memory_mb: Some(now.memory_mb),
            memory_limit_mb: Some(now.memory_mb + now.free_mb),
            cpu: before.map(|(seconds, before)| (now.cpu_seconds - before.cpu_seconds) / seconds),
            free_mb: Some(now.free_mb),
            paging: before.map(|(seconds, before)| (now.pages - before.pages) / seconds),
            host_cpu: vitals.and_then(|vitals| vitals.utilisation),
            celsius: vitals.and_then(|vitals| vitals.celsius),
            ..Sample::default()
        }
    }

    /// The machine is slow only if all of several bolts on it are. Each has its [`Gauge::pace`].
    pub fn slowdown(&mut self, clock: f64, paces: &[Pace]) -> Option<f64> {
        let shared = paces.iter().copied().reduce(|a, b| Pace {
            times: a.times.min(b.times),
            times_at_least: a.times_at_least.min(b.times_at_least),
            utilisation: a.utilisation.max(b.utilisation),
        });
        self.slowdown.push(clock, shared.filter(|_| paces.len() > 1).map(Pace::slowdown))
    }
}

/// The tasks of one component in one worker.
pub(super) struct Crew<'a> {
    pub kind: Kind,
    pub tasks: Vec<&'a TaskMetrics>,
    /// How many of them may run at once.
    pub executors: f64,
}

/// Of one [`Crew`].
#[derive(Default)]
pub(super) struct Gauge {
    /// Each task, with the processor time of its child.
    tasks: Vec<(TaskId, Option<f64>)>,
    restarts: Option<u64>,
    recent: Recent<(Counts, f64)>,
    /// Only from when it has begun a call, so that a long one counts in full.
    calls: Recent<Counts>,
    /// With the samples that it is of, and the clock at the last.
    usual_ms: (f64, f64, f64),
    floors: [Floor; 2],
    /// That of its last calls.
    process_ms: Option<f64>,
    pub pace: Option<Pace>,
}

impl Gauge {
    fn note_call(&mut self, clock: f64, millis: f64, horizon: f64) {
        let (usual, samples, last) = &mut self.usual_ms;
        *samples += 1.0;
        let weight = if *samples <= FIRST_SAMPLES {
            samples.recip()
        } else {
            ((clock - *last) / (USUAL_HORIZONS * horizon)).clamp(0.0, 1.0)
        };
        (*usual, *last) = (*usual + weight * (millis - *usual), clock);
    }

    /// Also says whether its tasks or their children are others than before, for another cause than a crash. There is none
    /// between one child and the next.
    pub fn sample(
        &mut self,
        clock: f64,
        Crew { kind, tasks, executors }: &Crew,
        host: &Sample,
        horizon: f64,
    ) -> Option<(Sample, bool)> {
        let (mut counts, children) = (Counts::default(), || tasks.iter().filter_map(|task| task.child));
        tasks.iter().for_each(|task| counts += task.counts);
        let now = Vec::from_iter(
            tasks.iter().map(|task| (task.id, task.child.filter(|it| it.memory_mb > 0.0).map(|it| it.cpu_seconds))),
        );
        let restarts = counts.restarts.saturating_sub(self.restarts.replace(counts.restarts).unwrap_or(u64::MAX));
        let has_same_tasks = now.iter().map(|it| it.0).eq(self.tasks.iter().map(|it| it.0));
        let pairs = || now.iter().zip(&self.tasks).map(|(now, before)| (now.1, before.1));
        if has_same_tasks && restarts == 0 && pairs().any(|(now, before)| now.is_none() && before.is_some()) {
            return None;
        }
        let is_new = !has_same_tasks || pairs().any(|(now, before)| now < before);
        self.tasks = now;
        if is_new {
            (self.recent, self.calls) = Default::default();
        }
        let has_called = self.calls.0.back().is_none_or(|(_, last)| last.executed != counts.executed);
        let calls =
            has_called.then(|| self.calls.push(clock, counts)).flatten().and_then(|(_, before)| counts.since(&before));
        let child_cpu = children().map(|child| child.cpu_seconds).reduce(|a, b| a + b);
        let before = self.recent.push(clock, (counts, child_cpu.unwrap_or(0.0)));
        let grown = before.and_then(|(seconds, (before, _))| Some((seconds, counts.since(&before)?)));
        let rate = |of: fn(&Counts) -> f64| grown.map(|(seconds, grown)| of(&grown) / seconds);
        let each =
            |seconds: f64, tuples: u64| (tuples > 0 && seconds > 0.0).then(|| crate::mean_millis(seconds, tuples));
        let (busy, process_ms) = (rate(|it| it.busy_seconds), calls.and_then(|it| each(it.busy_seconds, it.executed)));
        let cpu = child_cpu.map_or(busy, |now| before.map(|(seconds, (_, before))| (now - before) / seconds));
        process_ms.into_iter().for_each(|millis| self.note_call(clock, millis, horizon));
        // A sample may come between two calls.
        self.process_ms = process_ms.or(self.process_ms.filter(|_| !has_called));
        let (usual_ms, slack) = (self.usual_ms.0, HAND_OVER_MS[usize::from(child_cpu.is_some())]);
        self.pace = self.process_ms.zip(busy).map(|(millis, busy)| Pace {
            times: millis / usual_ms,
            times_at_least: (millis + slack) / (usual_ms + slack),
            utilisation: busy / executors,
        });
        let most = |of: fn(&TaskMetrics) -> f64| tasks.iter().copied().map(of).reduce(f64::max);
        let queue_mb = tasks.iter().map(|task| task.queue_bytes as f64).sum::<f64>() / f64::from(1 << 20);
        let memory_mb = queue_mb + children().map(|child| child.memory_mb).sum::<f64>();
        let room_mb = children().filter_map(|child| child.room_mb).chain(host.free_mb).reduce(f64::min);
        // Its first call may have much to prepare, and a spout's child that does not compute waits for input.
        let is_at_work = match kind {
            Kind::Spout => counts.emitted > 0 && (child_cpu.is_none() || cpu > Some(COMPUTING_CORES)),
            Kind::Bolt => counts.executed > 0,
        };
        let sample = Sample {
            memory_mb: Some(memory_mb),
            memory_limit_mb: room_mb.filter(|_| child_cpu.is_some()).map(|room| memory_mb + room),
            process_ms,
            slowdown: self.floors[0].push(clock, self.pace.map(Pace::slowdown)),
            latency_ms: self.floors[1].push(clock, grown.and_then(|(_, it)| each(it.latency_seconds, it.acked))),
            queue_mb: Some(queue_mb),
            queue_fill: most(|task| task.queue_fill),
            stall_secs: most(|task| task.stalled_seconds).filter(|_| is_at_work),
            stall_limit_secs: Some(STALL_SECS + STALL_TIMES * usual_ms / 1e3),
            restarts: Some(restarts as f64),
            failed_rate: rate(|it| it.failed as f64),
            input_rate: rate(|it| it.executed as f64),
            output_rate: rate(|it| it.emitted as f64),
            cpu,
            ..*host
        };
        Some((sample, is_new && restarts == 0))
    }
}
