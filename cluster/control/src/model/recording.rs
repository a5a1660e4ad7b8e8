//! Turns what a run has cost into a profile.

use anyhow::{anyhow, ensure};
use gale_engine::{ComponentMetrics, Costs, Counts, Grouping, Handle, Kind, Subscription};
use gale_scheduler::model::{Design, Measured, Network, Role, Routing};

/// Children start, and caches and queues fill. A run of more than twice this is recorded from then on.
const WARM_UP_SECS: f64 = 0.7;
/// A spout that rests or is held up for less than this share of its time is not.
const SELDOM: f64 = 0.1;
/// One that gives this share of what it could runs flat out. The engine cannot tell a child's work from a rest.
const FLAT_OUT: f64 = 0.95;
const CHILD_FLAT_OUT: f64 = 0.7;

/// Totals at one moment, or between two.
#[derive(Clone)]
struct Reading {
    seconds: f64,
    cpu_seconds: f64,
    read_bytes: f64,
    metrics: Vec<ComponentMetrics>,
    costs: Vec<Costs>,
}

/// The processor time of this process, and the bytes that it has read.
fn of_process() -> (f64, f64) {
    let table = std::fs::read_to_string("/proc/self/io").unwrap_or_default();
    let read = table.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok());
    (gale_hw::cpu_seconds(), read.unwrap_or(0.0))
}

impl Reading {
    fn of(run: &Handle) -> Self {
        let (snapshot, (cpu_seconds, read_bytes)) = (run.snapshot(), of_process());
        Self { seconds: snapshot.seconds, cpu_seconds, read_bytes, metrics: snapshot.components, costs: run.costs() }
    }

    fn since(mut self, earlier: &Self) -> Self {
        for (now, earlier) in self.metrics.iter_mut().zip(&earlier.metrics) {
            now.counts = now.counts.since(&earlier.counts).unwrap_or(now.counts);
            now.inputs.iter_mut().zip(&earlier.inputs).for_each(|(now, earlier)| now.executed -= earlier.executed);
            now.outputs.iter_mut().zip(&earlier.outputs).for_each(|(now, earlier)| now.emitted -= earlier.emitted);
        }
        self.costs.iter_mut().zip(&earlier.costs).for_each(|(now, earlier)| now.add(earlier, -1.0));
        Self {
            seconds: self.seconds - earlier.seconds,
            cpu_seconds: self.cpu_seconds - earlier.cpu_seconds,
            read_bytes: self.read_bytes - earlier.read_bytes,
            ..self
        }
    }
}

/// The tuples that a component has had, and the firings that those make.
fn work(role: &Role, ComponentMetrics { kind, counts, .. }: &ComponentMetrics) -> (f64, f64) {
    let tuples = if *kind == Kind::Spout { counts.emitted } else { counts.executed } as f64;
    (tuples, tuples / if role.join { role.inputs.iter().map(|feed| feed.weight as f64).sum() } else { 1.0 })
}

/// Gives `role` its times, of which the engine's for each batch are no part.
fn time(role: &mut Role, metrics: &ComponentMetrics, costs: &Costs, seconds: f64, batch_secs: f64) {
    let ((tuples, firings), Counts { busy_seconds, .. }) = (work(role, metrics), metrics.counts);
    let own = (costs.cpu_seconds - costs.steps * batch_secs).max(costs.cpu_seconds / 4.0);
    let (cpu, wait, beside, working) = match costs.children {
        None => (own, costs.blocked_seconds, 0.0, costs.cpu_seconds + costs.blocked_seconds),
        // Its answers are read late while it has a backlog, so only one that sleeps about as often as it gets a tuple is taken to wait.
        Some(child) => {
            let is_waiting = metrics.kind == Kind::Bolt && child.sleeps >= tuples / 2.0;
            let wait = if is_waiting {
                (busy_seconds - child.cpu_seconds - child.ready_seconds - costs.cpu_seconds).max(0.0)
            } else {
                0.0
            };
            (child.cpu_seconds, wait, own, child.cpu_seconds + wait)
        }
    };
    let [cpu_ms, wait_ms, beside_ms] =
        [cpu, wait, beside].map(|seconds| if firings > 0.0 { 1e3 * seconds / firings } else { 0.0 });
    (role.cpu_ms, role.wait_ms, role.beside_ms, role.child) =
        (Some(cpu_ms), Some(wait_ms), beside_ms, costs.children.is_some());
    role.measured =
        Some(Measured { throughput: firings / seconds, utilisation: working / seconds / metrics.parallelism as f64 });
    if costs.steps > 0.0 && working > 0.0 {
        let ([squares, products, tuple_squares], each) = (costs.squares, working / tuples);
        let spread = ((squares - 2.0 * each * products + each * each * tuple_squares).max(0.0) / costs.steps).sqrt();
        role.variation = (!role.child).then(|| (spread * costs.steps / working).min(2.0));
        role.batch = Some((firings / costs.steps).max(1.0));
    }
}

/// Whether the spout at `position` has emitted at a pace of its own, and so keeps its rate in other configurations.
fn is_paced(design: &Design, position: usize, metrics: &ComponentMetrics, costs: &Costs, seconds: f64) -> bool {
    let (spout, seldom) = (&design.components[position], SELDOM * seconds * metrics.parallelism as f64);
    let rate = spout.rate.unwrap_or(0.0);
    // All are set free, since a join would hold it to its partner's pace.
    let mut freed = design.clone();
    freed.components.iter_mut().for_each(|role| _ = role.rate.take_if(|rate| *rate > 0.0));
    let is_near_most = || {
        let most = freed.alone(Network::default()).and_then(|model| model.flow());
        most.is_ok_and(|most| {
            rate >= if spout.child { CHILD_FLAT_OUT } else { FLAT_OUT } * most.components[position].throughput
        })
    };
    rate == 0.0 || (costs.rested_seconds > seldom && metrics.counts.wait_seconds < seldom && !is_near_most())
}

/// A run whose costs are being [recorded](gale_engine::Config::records_costs).
pub struct Recording {
    design: Design,
    /// Of this process, before the run.
    before: (f64, f64),
    warm: Option<Reading>,
    last: Option<(Reading, Handle)>,
}

impl Recording {
    /// `design` is that of a topology which is about to start. This takes a moment, to measure the machine's speed.
    pub fn begin(design: Design) -> Self {
        let speed = Some(gale_hw::speed(design.cores) / design.cores as f64);
        Self { design: Design { speed, ..design }, before: of_process(), warm: None, last: None }
    }

    /// Call it now and then while the spouts emit, and with `is_last` when they stop.
    pub fn observe(&mut self, run: &Handle, is_last: bool) {
        if is_last {
            self.last.get_or_insert_with(|| (Reading::of(run), run.clone()));
        } else if self.warm.is_none() && run.snapshot().seconds >= WARM_UP_SECS {
            self.warm = Some(Reading::of(run));
        }
    }

    /// The profile.
    pub fn finish(self) -> anyhow::Result<Design> {
        let (mut design, (last, run)) = (self.design, self.last.ok_or_else(|| anyhow!("the run has not ended"))?);
        let Reading { seconds, cpu_seconds, read_bytes, metrics, costs } =
            match self.warm.filter(|warm| last.seconds > 2.0 * warm.seconds) {
                Some(warm) => last.since(&warm),
                None => Reading {
                    cpu_seconds: last.cpu_seconds - self.before.0,
                    read_bytes: last.read_bytes - self.before.1,
                    ..last
                },
            };
        let (firings, batch_secs) = (
            Vec::from_iter(design.components.iter().zip(&metrics).map(|(role, metrics)| work(role, metrics).1)),
            design.batch_secs(),
        );
        for (position, role) in design.components.iter_mut().enumerate() {
            time(role, &metrics[position], &costs[position], seconds, batch_secs);
            role.whole_batches = role.batch > Some(1.05 * design.batch_size);
            // A batch that the batch size has cut short would be larger with another.
            role.batch = role.batch.filter(|&batch| role.whole_batches || batch < 0.8 * design.batch_size);
            for (number, feed) in role.inputs.iter_mut().enumerate() {
                let Subscription { stream, grouping, .. } = &run.topology().components[position].inputs[number];
                let source =
                    metrics.iter().position(|source| source.id == feed.from).expect("the topology was checked");
                let (executed, seen) = (
                    metrics[position].inputs[number].executed as f64,
                    costs[position].inputs.get(number).cloned().unwrap_or_default(),
                );
                let emitted = metrics[source]
                    .outputs
                    .iter()
                    .find(|output| output.stream == *stream)
                    .map_or(0.0, |output| output.emitted as f64);
                let tuples =
                    if matches!(grouping, Grouping::Direct | Grouping::Custom { .. }) { executed } else { emitted };
                // The tuples on their way at either end of the run would set the inputs of a join apart.
                let emits = tuples / firings[source].max(1.0);
                (feed.emits, feed.bytes) = (
                    if (emits / emits.round() - 1.0).abs() < 0.005 { emits.round() } else { emits },
                    (seen.bytes / executed.max(1.0)).round(),
                );
                if let Routing::Keys(keys) | Routing::PartialKeys(keys) = &mut feed.routing
                    && seen.key_groups.iter().any(|&tuples| tuples >= 0.5)
                {
                    *keys = seen.key_groups.iter().map(|tuples| tuples.round()).collect();
                }
            }
        }
        let sorting = design.sorting_secs(&Vec::from_iter(metrics.iter().map(|it| it.tasks.len())));
        for (role, secs) in design.components.iter_mut().zip(sorting) {
            let own = if role.child { &mut role.beside_ms } else { role.cpu_ms.get_or_insert_default() };
            *own = (*own - 1e3 * secs).max(*own / 4.0);
        }
        let is_spout = |role: &&mut Role| role.inputs.is_empty();
        let emitted =
            metrics.iter().filter(|it| it.kind == Kind::Spout).map(|spout| spout.counts.emitted as f64).sum::<f64>();
        ensure!(emitted > 0.0, "its spouts have emitted nothing; run it for longer, or give it input");
        // What no component has taken, such as the writing of a selection's results, goes with the rate.
        let rest = (cpu_seconds - costs.iter().map(|costs| costs.cpu_seconds).sum::<f64>()).max(0.0);
        // Children's pipes count as reads too.
        let read_bytes = if costs.iter().any(|costs| costs.children.is_some()) { 0.0 } else { read_bytes };
        for spout in design.components.iter_mut().filter(is_spout) {
            (spout.beside_ms, spout.read_bytes) = (spout.beside_ms + 1e3 * rest / emitted, read_bytes / emitted);
            spout.rate = spout.measured.map(|measured| measured.throughput);
        }
        let spouts = (0..metrics.len()).filter(|&position| metrics[position].kind == Kind::Spout);
        let paces = Vec::from_iter(spouts.map(|at| (at, is_paced(&design, at, &metrics[at], &costs[at], seconds))));
        for (position, is_paced) in paces {
            let spout = &mut design.components[position];
            spout.rate = spout.rate.filter(|_| is_paced);
            let pace = spout.rate.map_or("as fast as it can".to_owned(), |rate| format!("{rate:.1} tuples a second"));
            tracing::info!("in the profile, {} emits {pace}", spout.id);
            if metrics[position].counts.acked == 0 {
                spout.pending = None;
            }
        }
        for (role, _) in design.components.iter().zip(firings).filter(|(_, firings)| *firings == 0.0) {
            tracing::warn!(
                "{} has had no tuples, so the profile does not know its costs; record a longer run",
                role.id
            );
        }
        Ok(design)
    }
}
