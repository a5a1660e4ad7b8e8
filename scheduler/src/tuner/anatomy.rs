//! What Forecaster knows of a topology: its rules of thumb, and the one shape to which it maps all topologies.

use super::{Config, Load};

/// The knob for the threads of each worker.
pub const THREADS: &str = "threads";
/// The one for the most tuples in a batch.
pub const BATCH_SIZE: &str = "batch_size";
/// After the name of a component, the one for its executors.
pub const PARALLELISM: &str = ".parallelism";

/// A component that uses less of a core is bound by nothing.
const CPU_BOUND_MIN: f64 = 0.02;

/// Where a component is in its topology.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Place {
    Spout,
    Processor,
    Sink,
}

/// A topology, as its first trial has shown it.
#[derive(Debug, Clone)]
pub struct Anatomy {
    /// What it is called.
    pub name: String,
    /// Those of all its machines.
    pub cores: usize,
    /// What its children may take.
    pub memory_mb: f64,
    /// Each with its name.
    pub components: Vec<(String, Place, Load)>,
}

fn number(config: &Config, knob: &str) -> Option<f64> {
    config.get(knob)?.as_f64()
}

fn is_cpu_bound(load: &Load) -> bool {
    !load.waits && load.cpu >= CPU_BOUND_MIN
}

impl Anatomy {
    fn executors<'a>(&'a self, config: &'a Config) -> impl Iterator<Item = (f64, Place, &'a Load)> {
        self.components.iter().map(|(id, place, load)| {
            (number(config, &format!("{id}{PARALLELISM}")).unwrap_or(load.executors as f64), *place, load)
        })
    }

    /// The rules of thumb: a thread for each core, the cores shared out among the components that compute, and all of
    /// them for each of the others.
    pub(super) fn baseline(&self, mut config: Config) -> Config {
        let computing = self.components.iter().filter(|it| is_cpu_bound(&it.2)).count();
        let sizes = self.components.iter().map(|(id, _, load)| {
            (
                format!("{id}{PARALLELISM}"),
                if is_cpu_bound(load) { (self.cores / computing).max(1) } else { self.cores },
            )
        });
        for (knob, size) in sizes.chain([(THREADS.to_owned(), self.cores)]) {
            config.get_mut(&knob).into_iter().for_each(|value| *value = size.into());
        }
        config
    }

    /// Executors share the threads here, so the paper's limit on all that compute holds for each of them.
    pub(super) fn allows(&self, config: &Config) -> bool {
        let memory_mb =
            self.executors(config).map(|(count, _, load)| count * load.memory_mb / load.executors.max(1) as f64);
        let computing = self
            .components
            .iter()
            .filter(|it| is_cpu_bound(&it.2))
            .filter_map(|it| number(config, &format!("{}{PARALLELISM}", it.0)));
        memory_mb.sum::<f64>() <= self.memory_mb
            && computing.chain(number(config, THREADS)).all(|count| count <= self.cores as f64)
    }

    /// The mean executors of its spouts, its processors and its sinks, and its threads, each over the cores and on a scale of
    /// ratios. The batch size stands for the ackers, which Gale does not have. Squares let a plane enclose a best value.
    pub(super) fn mapped(&self, config: &Config) -> Vec<f64> {
        let mean = |place: Place| {
            let counts = Vec::from_iter(self.executors(config).filter(|it| it.1 == place).map(|it| it.0));
            (!counts.is_empty()).then(|| counts.iter().sum::<f64>() / counts.len() as f64)
        };
        let sizes =
            [Place::Spout, Place::Processor, Place::Sink].map(mean).into_iter().chain([number(config, THREADS)]);
        let batch = number(config, BATCH_SIZE).map(|rows| (rows / 256.0).log(16.0));
        let ratios = sizes.map(|size| size.map(|size| (size / self.cores as f64).log2())).chain([batch]);
        ratios.map(|ratio| ratio.unwrap_or(0.0)).flat_map(|ratio| [ratio, ratio * ratio / 2.0]).chain([1.0]).collect()
    }
}
