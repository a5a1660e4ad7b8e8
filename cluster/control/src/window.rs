//! What a running topology has done in some time.

use std::collections::BTreeMap;

use gale_cluster::protocol::{Outline, TopologyView};
use gale_engine::{ComponentMetrics, Counts, Grouping, Kind, Latencies, Snapshot, TaskId, TaskMetrics};
use gale_hw::Footprint;
use gale_scheduler::tuner::{Load, Metrics};

/// What a trial gives. The manual explains them.
pub const METRICS: [&str; 8] =
    ["throughput", "latency_ms", "p99_ms", "cpu", "memory_mb", "busy", "executors", "tuples_per_joule"];

/// A bolt whose executors are busier than this may have a backlog.
const BACKLOGGED: f64 = 0.8;
/// A child waits if it computes for less of its busy time, after allowing for its rivals for the cores.
const COMPUTING: f64 = 0.3;

/// A topology and its workers' processes at one moment.
#[derive(Clone)]
pub struct Look {
    /// It has no components before the start.
    pub metrics: Snapshot,
    /// Of all those together, if it is known.
    pub footprint: Option<Footprint>,
}

impl Look {
    /// Of a run in this process.
    pub fn own(metrics: Snapshot) -> Self {
        Self { metrics, footprint: Some(Footprint::own()) }
    }

    /// Of one that is about to start, in processes that have this `footprint`.
    pub fn start(footprint: Option<Footprint>) -> Self {
        Self { metrics: Snapshot { seconds: 0.0, components: Vec::new() }, footprint }
    }

    pub(crate) fn of(view: &TopologyView) -> Option<Self> {
        let sum = |a: Footprint, b: Footprint| Footprint {
            cpu_seconds: a.cpu_seconds + b.cpu_seconds,
            memory_mb: a.memory_mb + b.memory_mb,
            ..a
        };
        Some(Self {
            metrics: view.metrics.clone()?,
            footprint: view.workers.iter().filter_map(|worker| worker.footprint).reduce(sum),
        })
    }
}

/// One component's share of a window.
#[derive(Default)]
struct Part {
    executors: usize,
    busy_seconds: f64,
    /// The same for each task, if keys bind its tuples to tasks.
    tasks: BTreeMap<TaskId, f64>,
    blocks: bool,
    /// Their processor time and their megabytes.
    children: Option<(f64, f64)>,
}

/// Its sums.
#[derive(Default)]
pub struct Window {
    pub(crate) seconds: f64,
    /// The spout tuples that have got through.
    pub(crate) tuples: f64,
    /// Once it is, only acked tuples have got through.
    pub(crate) is_acked: bool,
    spouts: Counts,
    latencies: Latencies,
    /// The processor time and the most megabytes of the workers themselves.
    workers: Option<(f64, f64)>,
    parts: Vec<Part>,
}

/// For each component: the tuples that it gets, or as a spout emits, for each of all spouts' tuples.
fn reach(outline: &Outline, Snapshot { components, .. }: &Snapshot) -> Vec<f64> {
    let handled = |it: &ComponentMetrics| {
        if it.kind == Kind::Spout { it.counts.emitted } else { it.counts.executed }.max(1) as f64
    };
    let all = components.iter().filter(|it| it.kind == Kind::Spout).map(handled).sum::<f64>();
    let mut reach =
        Vec::from_iter(components.iter().map(|it| if it.kind == Kind::Spout { handled(it) / all } else { 0.0 }));
    let feeds = Vec::from_iter(outline.components.iter().zip(components).map(|(shape, own)| {
        let feed = |input: &BTreeMap<String, String>| {
            let (position, source) = components.iter().enumerate().find(|(_, source)| source.id == input["from"])?;
            let emitted = source.outputs.iter().find(|output| output.stream == input["stream"])?.emitted as f64;
            Some((
                position,
                emitted / handled(source)
                    * if input["grouping"] == Grouping::All.to_string() { own.tasks.len() as f64 } else { 1.0 },
            ))
        };
        Vec::from_iter(shape.inputs.iter().filter_map(feed))
    }));
    // They may have been declared in any order.
    for (position, feeds) in
        (0..feeds.len()).flat_map(|_| feeds.iter().enumerate()).filter(|(_, feeds)| !feeds.is_empty())
    {
        reach[position] = feeds.iter().map(|&(from, each)| reach[from] * each).sum();
    }
    reach
}

impl Part {
    fn add(&mut self, now: &ComponentMetrics, before: Option<&ComponentMetrics>, has_keys: bool) {
        let earlier = BTreeMap::from_iter(before.iter().flat_map(|before| &before.tasks).map(|task| (task.id, task)));
        let grown = |task: &TaskMetrics, of: fn(&TaskMetrics) -> f64| {
            earlier
                .get(&task.id)
                .map_or(if before.is_some() { 0.0 } else { of(task) }, |&earlier| (of(task) - of(earlier)).max(0.0))
        };
        (self.executors, self.blocks) = (now.parallelism, self.blocks || now.blocks);
        for task in now.tasks.iter().filter(|_| has_keys) {
            *self.tasks.entry(task.id).or_default() += grown(task, |task| task.counts.busy_seconds);
        }
        if let Some(memory_mb) = now.tasks.iter().filter_map(|task| Some(task.child?.memory_mb)).reduce(|a, b| a + b) {
            let cpu = now
                .tasks
                .iter()
                .map(|task| grown(task, |task| task.child.unwrap_or_default().cpu_seconds))
                .sum::<f64>();
            self.children = Some((self.children.unwrap_or_default().0 + cpu, memory_mb));
        }
    }
}

impl Window {
    /// Adds what has happened between two looks at one run.
    pub fn add(&mut self, outline: &Outline, before: &Look, Look { metrics: after, footprint }: &Look) {
        let (seconds, mut spouts) = (after.seconds - before.metrics.seconds, Counts::default());
        let (mut busiest, none) = ((0.0, None), Latencies::default());
        self.parts.resize_with(after.components.len(), Part::default);
        for (position, (now, shape)) in after.components.iter().zip(&outline.components).enumerate() {
            let before = before.metrics.components.get(position);
            // A worker that has been replaced counts from zero again.
            let counts = before.map_or(now.counts, |before| now.counts.since(&before.counts).unwrap_or_default());
            self.parts[position].add(
                now,
                before,
                shape.inputs.iter().any(|input| input["grouping"].starts_with("fields ")),
            );
            self.parts[position].busy_seconds += counts.busy_seconds;
            self.latencies.add(&now.latencies, before.map_or(&none, |before| &before.latencies));
            self.is_acked |= now.counts.latency_seconds > 0.0;
            match (now.kind, counts.busy_seconds / seconds / now.parallelism as f64) {
                (Kind::Spout, _) => spouts += counts,
                (Kind::Bolt, share) if share > busiest.0 => busiest = (share, Some((position, counts.executed as f64))),
                _ => {}
            }
        }
        // What a spout has emitted may only wait in a queue. Without acks, the work of the bolt that holds it up says more.
        let is_held_up = busiest.0 > BACKLOGGED || spouts.wait_seconds > 0.0 || spouts.emitted == 0;
        let worked_off = busiest
            .1
            .filter(|_| is_held_up && !self.is_acked)
            .map(|(position, executed)| executed / reach(outline, after)[position]);
        self.tuples += worked_off.filter(|tuples| tuples.is_finite()).unwrap_or(if self.is_acked {
            spouts.acked
        } else {
            spouts.emitted
        } as f64);
        self.seconds += seconds;
        self.spouts += spouts;
        if let Some((before, now)) = before.footprint.zip(*footprint) {
            let (cpu, memory_mb) = self.workers.unwrap_or_default();
            self.workers = Some((cpu + (now.cpu_seconds - before.cpu_seconds).max(0.0), memory_mb.max(now.memory_mb)));
        }
    }

    /// Of each component, on so many `cores`. Those that block share the processor time that the others leave unexplained.
    pub(crate) fn loads(&self, cores: usize) -> Vec<Load> {
        let sum = |of: fn(&Part) -> f64| self.parts.iter().map(of).sum::<f64>();
        let computing = sum(|it| if it.blocks || it.children.is_some() { 0.0 } else { it.busy_seconds });
        let rest = (self.workers.unwrap_or_default().0 - computing).max(0.0)
            / sum(|it| f64::from(it.blocks) * it.busy_seconds);
        let used = computing + sum(|it| it.children.unwrap_or_default().0);
        let are_cores_full = used > BACKLOGGED * cores as f64 * self.seconds;
        let share = if are_cores_full { used / sum(|it| f64::from(!it.blocks) * it.busy_seconds) } else { 1.0 };
        let load = |part: &Part| {
            let busy = part.busy_seconds;
            let (cpu, memory_mb) =
                part.children.unwrap_or((if part.blocks { busy * rest.min(1.0) } else { busy }, 0.0));
            Load {
                executors: part.executors,
                busy: busy / self.seconds,
                peak: part.tasks.values().copied().fold(busy / part.executors.max(1) as f64, f64::max) / self.seconds,
                cpu: cpu / self.seconds,
                waits: if part.children.is_some() { cpu < COMPUTING * share * busy } else { part.blocks },
                memory_mb,
            }
        };
        self.parts.iter().map(load).collect()
    }

    pub(crate) fn metrics(&self, watts: Option<f64>) -> Metrics {
        let (Counts { latency_seconds, acked, .. }, rate) = (self.spouts, self.tuples / self.seconds);
        let children = self.parts.iter().filter_map(|part| part.children);
        let all = self.workers.map(|own| children.fold(own, |sum, more| (sum.0 + more.0, sum.1 + more.1)));
        let figures = [
            Some(rate),
            (latency_seconds > 0.0).then(|| crate::mean_millis(latency_seconds, acked)),
            self.latencies.quantile(0.99).map(|seconds| 1e3 * seconds),
            all.map(|all| all.0 / self.seconds),
            all.map(|all| all.1),
            Some(self.parts.iter().map(|part| part.busy_seconds).sum::<f64>() / self.seconds),
            Some(self.parts.iter().map(|part| part.executors as f64).sum()),
            watts.map(|watts| rate / watts),
        ];
        METRICS.iter().zip(figures).filter_map(|(name, figure)| Some((name.to_string(), figure?))).collect()
    }
}
