//! What is stored of a topology.

use std::collections::BTreeMap;
use std::sync::Arc;

use gale_engine::remote::{Layout, WorkerId};
use gale_engine::{Component, Config, Drain, Error, Kind, Registry, Subscription, Topology};
use gale_scheduler::model::Design;
use gale_scheduler::placement::{Demand, Strategy, Tasks};
use serde::{Deserialize, Serialize};

/// These keep a record within the megabyte that ZooKeeper stores in one node.
const TASKS_MAX: usize = 50_000;
const COMPONENTS_MAX: usize = 1000;
const SPEC_BYTES_MAX: usize = 400 << 10;
const NAME_BYTES_MAX: usize = 128;

/// Its client draws it at random, so that a submission can be repeated safely.
pub type TopologyId = u64;

/// What is shown of a topology. Arguments are left out, since they may have secrets.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Outline {
    /// With its knobs as they are now.
    pub config: Config,
    /// In the order in which they were declared.
    pub components: Vec<Shape>,
    /// Its costs, if its client knew them.
    pub design: Option<Box<Design>>,
}

/// What is shown of a component.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Its name.
    pub id: String,
    /// Spout or bolt.
    pub kind: Kind,
    /// The name of its code.
    pub class: String,
    /// Each with its `from`, its `stream`, and its `grouping` in words.
    pub inputs: Vec<BTreeMap<String, String>>,
    /// The most executors that it can be started with, if their number has no bearing on the results.
    pub executors_max: Option<usize>,
    /// Whether it can get more tasks while it runs.
    pub is_elastic: bool,
    /// Whether its author has said so, and it is not merely taken to have no state.
    pub is_declared_elastic: bool,
    /// Whether the engine keeps its state.
    pub is_keyed: bool,
}

impl Outline {
    /// That of `topology`.
    pub fn of(topology: &Topology, registry: &Registry) -> Self {
        let input = |Subscription { from, stream, grouping, .. }: &_| {
            [("from", from.clone()), ("stream", stream.clone()), ("grouping", grouping.to_string())]
                .map(|(key, text)| (key.to_owned(), text))
                .into()
        };
        let shape = |it @ Component { id, kind, class, inputs, .. }: &Component| Shape {
            id: id.clone(),
            kind: *kind,
            class: class.clone(),
            inputs: inputs.iter().map(input).collect(),
            executors_max: registry
                .is_sizable(it, topology)
                .then(|| it.tasks.or(it.parallelism_max).unwrap_or(usize::MAX).min(it.tasks_max())),
            is_elastic: registry.is_elastic(it),
            is_declared_elastic: it.elastic,
            is_keyed: registry.is_keyed(it),
        };
        Self {
            config: topology.config.clone(),
            components: topology.components.iter().map(shape).collect(),
            design: None,
        }
    }
}

/// All that nimbus needs to know of a topology. The rest, secrets included, is in its bundle.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    /// What it is called.
    pub name: String,
    /// The user who submitted it.
    pub owner: String,
    /// The name of its bundle.
    pub bundle: String,
    /// Those that it has a program of its own for. With none, it runs in Gale itself.
    pub architectures: Vec<String>,
    /// Its graph and its knobs.
    pub outline: Outline,
    /// A part for each component.
    pub demand: Demand,
    /// For each component whose number of tasks is fixed: its executors.
    pub executors: Vec<Option<usize>>,
    /// For each component: the most executors that it can have.
    pub executors_max: Vec<usize>,
    /// The fewest pending trees with which its windows fill.
    pub pending_min: u64,
    /// If not the cluster's.
    pub strategy: Option<Strategy>,
    /// How long a kill or a rebalance waits for its tuples, unless it says otherwise.
    pub patience_secs: f64,
    /// Whether any of its bolts may have something to do at the end of its streams.
    pub must_drain: bool,
    /// Whether a client waits for it. It is removed when that goes away.
    pub is_attached: bool,
}

impl Spec {
    pub(super) fn check(&self) -> Result<(), String> {
        let parts = &self.demand.parts;
        let tasks: usize = parts.iter().map(|part| if let Tasks::Fixed(count) = part.tasks { count } else { 0 }).sum();
        if tasks > TASKS_MAX || parts.len() > COMPONENTS_MAX {
            let limits = format!("a cluster's limits are {TASKS_MAX} and {COMPONENTS_MAX}");
            return Err(format!("it has {tasks} tasks and {} components; {limits}", parts.len()));
        }
        if serde_json::to_vec(self).is_ok_and(|json| json.len() > SPEC_BYTES_MAX) {
            return Err(format!("its graph takes over {} KiB to describe; split it", SPEC_BYTES_MAX >> 10));
        }
        if parts.iter().map(|part| &part.id).chain([&self.name]).any(|name| name.len() > NAME_BYTES_MAX) {
            return Err(format!("a name in it is over the limit of {NAME_BYTES_MAX} bytes; shorten it"));
        }
        Ok(())
    }

    /// It is not, if a rebalance has found no room when its time had come.
    pub(super) fn is_met_by(&self, layout: &Layout) -> bool {
        self.demand.parts.iter().zip(&self.executors).zip(&layout.components).all(|((part, executors), hosts)| {
            executors.is_none_or(|executors| executors == hosts.executors)
                && !matches!(part.tasks, Tasks::Fixed(count) if count != hosts.workers.len())
        })
    }

    /// Sets the executors of the component called `id`, and its tasks too if they can change.
    pub(super) fn resize(&mut self, id: &str, executors: usize) -> Result<(), String> {
        let ids = || self.demand.parts.iter().map(|part| &part.id);
        let position = ids().position(|known| known == id);
        let position =
            position.ok_or_else(|| format!("no component {id:?}; {}", gale_engine::suggestion(id, ids())))?;
        let (most, is_fixed) = (self.executors_max[position], self.executors[position].is_some());
        match self.demand.parts[position].tasks {
            Tasks::Beside(leader) => {
                return Err(format!("{id} has a task beside each of {}; change that", self.demand.parts[leader].id));
            }
            _ if !(1..=most).contains(&executors) => {
                let cause = if is_fixed { "; its number of tasks was fixed when it was submitted" } else { "" };
                return Err(format!("{id} can have from 1 to {most} executors{cause}"));
            }
            _ if is_fixed => self.executors[position] = Some(executors),
            _ => self.demand.parts[position].tasks = Tasks::Fixed(executors),
        }
        self.check()
    }
}

/// How far a topology has got.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Its spouts are asked for tuples.
    Active,
    /// They are not.
    Inactive,
    /// Its streams have been ended, and are draining.
    Finishing,
    /// As [`Status::Finishing`], and it is removed when they have or after so many seconds.
    Killed(f64),
    /// They have drained, and it has no workers.
    Finished,
    /// A component has stopped it.
    Failed(Error),
}

impl Status {
    /// Whether it will never run again.
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Finished | Self::Failed(_))
    }
}

/// One worker of a topology.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Never used again within its topology, so that one which has been replaced is a stranger to the others.
    pub id: WorkerId,
    /// The name of its node.
    pub node: String,
    /// See [`NodeInfo::incarnation`](super::NodeInfo::incarnation).
    pub incarnation: u64,
    /// Where it listens.
    pub host: String,
    /// And on which port.
    pub port: u16,
    /// The threads that run its tasks.
    pub threads: usize,
    /// What has been set aside for it, in megabytes.
    pub memory_mb: f64,
    /// And in percent of a thread.
    pub cpu_percent: f64,
    /// Those of each type that its topology takes on its node.
    pub slots: [usize; 3],
    /// It has no tasks any more, and goes when it has handed everything over.
    pub is_leaving: bool,
}

/// Who runs what.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    /// The tasks.
    pub layout: Layout,
    /// By ascending id.
    pub members: Vec<Member>,
    /// For each component, the workers that may still have its keyed state. It is empty once all have the layout.
    pub donors: Vec<Vec<WorkerId>>,
}

impl Deployment {
    /// The worker with this id, if it still is one.
    pub fn member(&self, id: WorkerId) -> Option<&Member> {
        self.members.binary_search_by_key(&id, |member| member.id).ok().map(|position| &self.members[position])
    }

    /// Whether every worker has been seen to have the layout.
    pub fn is_settled(&self) -> bool {
        self.donors.is_empty()
    }
}

/// A topology as ZooKeeper holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// What was asked for.
    pub spec: Spec,
    /// When, in milliseconds since 1970.
    pub submitted_millis: u64,
    /// How far it has got.
    pub status: Status,
    /// It has no members until it fits.
    pub deployment: Arc<Deployment>,
    /// The mark in the folder for checkpoints that its first workers have seen. Later ones must see it too.
    pub state_folder: Option<String>,
    /// The highest id that a worker has had.
    pub last_worker: WorkerId,
    /// Its spouts wait until all its first workers are up.
    pub has_started: bool,
    /// Whether some of its tasks have no worker. Its spouts then wait.
    pub is_stranded: bool,
    /// Tasks are to move once its tuples have come to rest, or after so many seconds.
    pub moves_within: Option<f64>,
    /// Whether they may move only to even out the load.
    pub evens_out: bool,
    /// How far the end of its streams has got.
    pub drain: Drain,
}
