//! Those knobs of a topology that leave its results as they are, as a space to search.

use std::num::NonZeroUsize;

use gale_cluster::protocol::{ClusterView, Outline};
use gale_engine::{Knob, Registry, Topology};
use gale_scheduler::tuner::{BATCH_SIZE, Config, Domain, Load, PARALLELISM, THREADS, sized};
use serde_json::{Value, json};

const WORKERS: &str = "workers";

/// The machines that a topology is tuned on.
#[derive(Clone, Copy)]
pub struct Ground {
    /// Of all together.
    pub(super) cores: usize,
    pub(super) memory_mb: f64,
    /// Of the largest.
    threads: usize,
    /// If they are a cluster.
    nodes: Option<usize>,
}

impl Ground {
    /// This one.
    pub fn own() -> Self {
        let cores = gale_hw::cores_available();
        Self { cores, memory_mb: gale_hw::memory_mb(), threads: cores, nodes: None }
    }

    /// Those of a cluster that are not drained.
    pub fn of(cluster: &ClusterView) -> anyhow::Result<Self> {
        let nodes = || cluster.nodes.iter().filter(|node| !node.is_drained).map(|node| &node.info.resources);
        let threads = nodes()
            .map(|node| node.threads)
            .max()
            .ok_or(anyhow::anyhow!("no supervisor is running, or all are drained"))?;
        let (cores, memory_mb) = (nodes().map(|node| node.threads).sum(), nodes().map(|node| node.memory_mb).sum());
        Ok(Self { cores, memory_mb, threads, nodes: Some(nodes().count()) })
    }
}

/// They have the names that `gale predict --set` has.
pub struct Knobs {
    /// Each with its values.
    pub domains: Vec<(String, Domain)>,
    /// As the topology has them.
    pub first: Config,
    /// The topology's.
    pub name: String,
    pub(super) outline: Outline,
    pub(super) ground: Ground,
}

fn count(value: &Value) -> Option<NonZeroUsize> {
    NonZeroUsize::new(value.as_u64()? as usize)
}

impl Knobs {
    /// Those of `topology`, but for the components that are `fixed`.
    pub fn of(topology: &Topology, registry: &Registry, fixed: &[String], ground: Ground) -> Self {
        let (outline, config) = (Outline::of(topology, registry), &topology.config);
        let up_to = |most: usize, now: usize| (Domain::Integers(1, most.max(now) as i64), now);
        let batches = Domain::listing([16, 64, 256, 1024, 4096, 16_384, config.batch_size.get()].map(Value::from));
        let sizes =
            topology.components.iter().zip(&outline.components).filter(|it| !fixed.contains(&it.0.id)).filter_map(
                |(it, shape)| {
                    Some((
                        format!("{}{PARALLELISM}", it.id),
                        up_to(crate::executors_max(shape, ground.cores).filter(|&most| most > 1)?, it.parallelism),
                    ))
                },
            );
        let own = [
            (THREADS.to_owned(), up_to(ground.threads, config.threads.map_or(ground.threads, usize::from))),
            (BATCH_SIZE.to_owned(), (batches, config.batch_size.get())),
        ];
        let all =
            own.into_iter().chain(ground.nodes.map(|nodes| (WORKERS.to_owned(), up_to(nodes, nodes)))).chain(sizes);
        let (domains, first) = all.map(|(name, (domain, now))| ((name.clone(), domain), (name, now.into()))).unzip();
        Self { domains, first, name: topology.name.clone(), outline, ground }
    }

    /// Puts `domain` in the place of a knob's own.
    pub fn narrow(&mut self, name: &str, domain: Domain) -> Result<(), String> {
        let hint = gale_engine::suggestion(name, self.first.keys());
        let own = self
            .domains
            .iter_mut()
            .find(|own| own.0 == name)
            .ok_or(format!("{name} is no knob that leaves the results as they are; {hint}"))?;
        let is_whole = match &domain {
            Domain::Listed(values) => values.iter().all(|value| count(value).is_some()),
            range => matches!(range, Domain::Integers(1.., _)),
        };
        is_whole.then(|| own.1 = domain).ok_or(format!("{name}: give whole numbers from 1 on"))
    }

    /// What the knobs would better be, after a trial in which the components have had these `loads`.
    pub(super) fn advice(&self, loads: &[Load]) -> Config {
        let (Ground { cores, threads, .. }, mut next) = (self.ground, self.first.clone());
        let sizes =
            self.outline.components.iter().map(|shape| format!("{}{PARALLELISM}", shape.id)).zip(sized(loads, cores));
        let own = [(THREADS, threads), (BATCH_SIZE, gale_engine::Config::default().batch_size.get())];
        for (name, size) in sizes.chain(own.map(|(name, size)| (name.to_owned(), size))) {
            next.get_mut(&name).into_iter().for_each(|value| *value = size.into());
        }
        next
    }
}

/// Those that `config` gives a topology on a cluster.
pub fn workers(config: &Config) -> Option<NonZeroUsize> {
    count(config.get(WORKERS)?)
}

/// The changes that put the rest of `config` in force.
pub fn changes(config: &Config) -> Vec<Knob> {
    let change = |(name, value): (&String, &Value)| match &name[..] {
        THREADS => count(value).map(Knob::Threads),
        BATCH_SIZE => count(value).map(Knob::BatchSize),
        _ => Some(Knob::Parallelism(name.strip_suffix(PARALLELISM)?.to_owned(), count(value)?.get())),
    };
    config.iter().filter_map(change).collect()
}

/// `config` with the keys of a file of settings.
pub fn as_settings(config: &Config) -> Config {
    let sizes =
        config.iter().filter_map(|(name, value)| Some((name.strip_suffix(PARALLELISM)?.to_owned(), value.clone())));
    let settings = [
        ("gale.threads", config[THREADS].clone()),
        ("topology.producer.batch.size", config[BATCH_SIZE].clone()),
        ("gale.parallelism", json!(Config::from_iter(sizes))),
    ];
    settings
        .into_iter()
        .chain(workers(config).map(|count| ("topology.workers", count.get().into())))
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}
