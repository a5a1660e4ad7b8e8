//! A Gale topology with its costs, before it has nodes. A recorded profile is one, as JSON.

mod annotate;

use serde::{Deserialize, Serialize};

pub use self::annotate::{Annotations, Value};
use super::{Cost, Host, Input, Model, Network, Routing, Stage};
use crate::placement::Node;

/// The engine's queues hold no more work than this, and its steps take no longer than that.
const QUEUE_SECS: f64 = 0.1;
const STEP_SECS: f64 = 0.0005;
/// The speed of one thread of the machine that the engine's own costs below are for.
const OWN_SPEED: f64 = 130.0;
/// What a bolt takes for a batch, as measured on a word count with batches of eight.
const BATCH_SECS: f64 = 1.7e-6;
/// What sorting a tuple by its key takes for each task that may get it, up to so many, as measured on a word count.
const SORTING_SECS: f64 = 1.7e-9;
const SORTING_TASKS_MAX: usize = 8;
/// What it is assumed to take to send or receive a byte.
const BYTE_SECS: f64 = 1e-9;

/// The costs of a topology.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Design {
    /// See [`Design::FORMAT`].
    pub format: u32,
    /// The topology's.
    pub name: String,
    /// The cores of the machine that it runs on unless it is given nodes.
    pub cores: usize,
    /// The speed of one of those, as nodes measure it. Without it, the costs hold on any node.
    pub speed: Option<f64>,
    /// The engine's threads on each node. The default is its cores.
    pub threads: Option<usize>,
    /// What may wait in front of one bolt.
    pub queue_bytes: f64,
    /// The most tuples in a batch.
    pub batch_size: f64,
    /// After which a batch leaves although it is not full.
    pub flush_ms: f64,
    /// Its spouts and bolts.
    pub components: Vec<Role>,
}

/// One component. The manual explains the fields, whose times are those of one firing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Role {
    pub id: String,
    /// Without it, it has a task for each thread.
    pub parallelism: Option<usize>,
    pub rate: Option<f64>,
    pub pending: Option<usize>,
    pub join: bool,
    pub child: bool,
    pub cpu_ms: Option<f64>,
    pub wait_ms: Option<f64>,
    pub beside_ms: f64,
    pub variation: Option<f64>,
    pub read_bytes: f64,
    pub batch: Option<f64>,
    /// Whether it gets batches that were made whole, which the batch size does not cut.
    pub whole_batches: bool,
    pub queue: Option<f64>,
    pub inputs: Vec<Feed>,
    pub measured: Option<Measured>,
}

/// One input. See [`Input`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(missing_docs)]
pub struct Feed {
    pub from: String,
    pub routing: Routing,
    pub emits: f64,
    pub weight: u64,
    pub bytes: f64,
}

/// How a component fared while it was recorded. See [`Figures`](super::Figures).
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Measured {
    pub throughput: f64,
    pub utilisation: f64,
}

impl Design {
    /// The version of its JSON.
    pub const FORMAT: u32 = 1;

    /// What the engine takes for a batch, which is no part of [`Role::cpu_ms`].
    pub fn batch_secs(&self) -> f64 {
        self.speed.map_or(0.0, |speed| BATCH_SECS * OWN_SPEED / speed)
    }

    /// The same for sorting by key what a firing of each component emits, if the components have so many `tasks`.
    pub fn sorting_secs(&self, tasks: &[usize]) -> Vec<f64> {
        let (each, mut all) =
            (self.speed.map_or(0.0, |speed| SORTING_SECS * OWN_SPEED / speed), vec![0.0; tasks.len()]);
        for (role, &count) in self.components.iter().zip(tasks).filter(|(role, _)| !role.whole_batches) {
            for feed in role.inputs.iter().filter(|feed| matches!(feed.routing, Routing::Keys(_))) {
                let secs = each * feed.emits * count.min(SORTING_TASKS_MAX) as f64;
                self.position(&feed.from).into_iter().for_each(|sender| all[sender] += secs);
            }
        }
        all
    }

    /// The machine that it runs on unless it is given nodes.
    pub fn own_node(&self) -> Node {
        Node { speed: self.speed.unwrap_or(1.0) * self.cores as f64, ..Node::new("local", self.cores, f64::MAX) }
    }

    /// That of a component.
    pub fn position(&self, id: &str) -> Result<usize, String> {
        let ids = || self.components.iter().map(|role| &role.id[..]);
        ids()
            .position(|known| known == id)
            .ok_or_else(|| format!("no component {id:?}; it has {}", Vec::from_iter(ids()).join(", ")))
    }

    fn stage(&self, role: &Role, tasks: Vec<usize>, sorting_secs: f64) -> Result<Stage, String> {
        let Role { ref id, rate, cpu_ms, wait_ms, .. } = *role;
        if cpu_ms.or(wait_ms).or(rate.filter(|_| role.inputs.is_empty())).is_none() {
            let what = if role.inputs.is_empty() { "rate or time" } else { "time" };
            return Err(format!("{id} has no {what}; give it one under gale.model, or record a profile with --record"));
        }
        let ([cpu_secs, wait_secs], threads) =
            ([cpu_ms, wait_ms].map(|millis| millis.unwrap_or(0.0) / 1e3), tasks.len() as f64);
        let input = |feed: &Feed| {
            Ok(Input {
                from: self.position(&feed.from)?,
                routing: feed.routing.clone(),
                emits: feed.emits,
                weight: feed.weight,
                bytes: feed.bytes,
            })
        };
        let (weight, bytes) = role.inputs.iter().fold((1.0, 0.0), |most: (f64, f64), feed| {
            (most.0.max(feed.weight as f64), most.1.max(feed.weight as f64 * feed.bytes))
        });
        let batch = role.batch.unwrap_or(STEP_SECS / (cpu_secs + wait_secs)).min(if role.whole_batches {
            f64::MAX
        } else {
            self.batch_size / weight
        });
        let queue = (self.queue_bytes / bytes)
            .min(threads * QUEUE_SECS / (cpu_secs + wait_secs))
            .clamp(0.0, 1e9)
            .max(2.0 * threads * batch.max(1.0));
        Ok(Stage {
            id: id.clone(),
            tasks,
            inputs: role.inputs.iter().map(input).collect::<Result<_, String>>()?,
            rate,
            pending: role
                .pending
                .map(|each| each as f64 * threads * if role.whole_batches { batch.max(1.0) } else { 1.0 })
                .filter(|_| role.inputs.is_empty()),
            joins: role.join,
            cost: Cost {
                cpu_secs: cpu_secs + if role.child { 0.0 } else { sorting_secs },
                batch_secs: self.batch_secs(),
                beside_secs: role.beside_ms / 1e3 + if role.child { sorting_secs } else { 0.0 },
                wait_secs,
                variation: role.variation.unwrap_or(1.0),
                is_child: role.child,
                read_bytes: role.read_bytes,
            },
            batch,
            queue: Some(role.queue.unwrap_or(queue)),
        })
    }

    /// `tasks` has the node of each task of each component.
    pub fn on(&self, nodes: &[Node], tasks: Vec<Vec<usize>>, network: Network) -> Result<Model, String> {
        let host = |node: &Node| Host {
            id: node.name.clone(),
            cores: node.threads,
            threads: self.threads.unwrap_or(node.threads),
            speed: self.speed.map_or(1.0, |own| node.speed / node.threads as f64 / own),
        };
        let sorting = self.sorting_secs(&Vec::from_iter(tasks.iter().map(Vec::len)));
        Ok(Model {
            stages: self
                .components
                .iter()
                .zip(tasks)
                .zip(sorting)
                .map(|((role, tasks), sorting)| self.stage(role, tasks, sorting))
                .collect::<Result<_, _>>()?,
            hosts: nodes.iter().map(host).collect(),
            network: Network { secs_per_byte: BYTE_SECS * OWN_SPEED / self.speed.unwrap_or(OWN_SPEED), ..network },
            flush_secs: Some(self.flush_ms / 1e3),
        })
    }

    /// In one process on its own machine.
    pub fn alone(&self, network: Network) -> Result<Model, String> {
        let tasks =
            |role: &Role| vec![0; role.parallelism.or(self.threads).unwrap_or(self.cores).min(super::THREADS_MAX + 1)];
        self.on(&[self.own_node()], self.components.iter().map(tasks).collect(), network)
    }
}
