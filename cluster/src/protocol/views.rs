//! What a leader shows of its cluster.

use std::collections::BTreeMap;

use gale_engine::{ComponentMetrics, Error, Snapshot, TaskId, TaskMetrics};
use gale_hw::{Footprint, Vitals};
use serde::{Deserialize, Serialize};

use super::{Logged, Member, NodeInfo, Outline, TopologyId};

/// The whole cluster at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ClusterView {
    /// Without their metrics, errors, outlines and what is published.
    pub topologies: Vec<TopologyView>,
    /// Those that are alive.
    pub nodes: Vec<NodeView>,
    /// The leader first.
    pub nimbuses: Vec<NimbusView>,
}

/// One nimbus at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NimbusView {
    /// Where it listens.
    pub host: String,
    /// And on which port.
    pub port: u16,
    /// Otherwise it stands by.
    pub is_leader: bool,
    /// Since its session began.
    pub uptime_secs: f64,
}

/// One node at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeView {
    /// What it has.
    #[serde(flatten)]
    pub info: NodeInfo,
    /// Whether it is to be kept empty.
    pub is_drained: bool,
    /// The workers that it has now.
    pub workers_used: usize,
    /// What is set aside for them.
    pub memory_used_mb: f64,
    /// And in percent of a thread.
    pub cpu_used_percent: f64,
    /// The most slots of each type that one topology has.
    pub slots_used: [usize; 3],
    /// Since its supervisor started.
    pub uptime_secs: f64,
    /// Its load, its heat and its meters.
    pub vitals: Vitals,
}

/// A topology's status as users see it. The first four are Storm's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Phase {
    /// Its spouts are asked for tuples.
    #[default]
    Active,
    /// They are not.
    Inactive,
    /// Its tasks are on the move.
    Rebalancing,
    /// It is removed once it has drained.
    Killed,
    /// The cluster has no room for it.
    Waiting,
    /// Its workers are not all up yet.
    Starting,
    /// Its streams have been ended, and are draining.
    Finishing,
    /// They have drained.
    Finished,
    /// A component has stopped it.
    Failed,
}

impl Phase {
    /// Whether it will never run again.
    pub fn is_over(self) -> bool {
        matches!(self, Self::Finished | Self::Failed)
    }
}

impl std::fmt::Display for Phase {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One topology at one moment.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TopologyView {
    /// What it is called.
    pub name: String,
    /// It differs for each submission.
    #[serde(with = "hexadecimal")]
    pub id: TopologyId,
    /// What it is doing.
    pub status: Phase,
    /// Why it waits, or has failed.
    pub reason: Option<String>,
    /// Set if it has failed.
    pub failure: Option<Error>,
    /// Who submitted it.
    pub owner: String,
    /// Since it was submitted.
    pub uptime_secs: f64,
    /// How many it has.
    pub tasks: usize,
    /// How many of them may run at once.
    pub executors: usize,
    /// Each of its workers.
    pub workers: Vec<WorkerView>,
    /// Of the workers that run now or, once it is over, that ran last.
    pub metrics: Option<Snapshot>,
    /// The last few, oldest first.
    pub errors: Vec<Logged>,
    /// Its graph and its knobs.
    pub outline: Option<Outline>,
    /// What its clients have last said of it.
    pub published: BTreeMap<Topic, serde_json::Value>,
}

/// What a client may say something about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// What a selection has found.
    Results,
    /// The trials of a search.
    Tuning,
    /// The changes that have kept it tuned.
    Autotune,
    /// The failures that have been foreseen.
    Forecast,
}

impl TopologyView {
    /// Those that it has a worker on.
    pub fn nodes(&self) -> impl Iterator<Item = String> {
        self.workers.iter().map(|worker| worker.member.node.clone())
    }

    /// The megabytes, and the percent of a thread, that are set aside for it.
    pub fn assigned(&self) -> (f64, f64) {
        self.workers.iter().fold((0.0, 0.0), |(memory, cpu), worker| {
            (memory + worker.member.memory_mb, cpu + worker.member.cpu_percent)
        })
    }

    /// The engine's settings that have a value, as a flat map.
    pub fn configuration(&self) -> serde_json::Value {
        let mut all = self.outline.as_ref().map_or(serde_json::json!({}), |outline| serde_json::json!(outline.config));
        (all["topology.name"], all["topology.workers"]) = (self.name.clone().into(), self.workers.len().into());
        all.as_object_mut().into_iter().for_each(|all| all.retain(|_, value| !value.is_null()));
        all
    }

    /// Each task of one of its components, with its worker.
    pub fn executors_of<'a>(
        &'a self,
        component: &'a ComponentMetrics,
    ) -> impl Iterator<Item = (&'a TaskMetrics, &'a WorkerView)> {
        component
            .tasks
            .iter()
            .filter_map(|task| Some((task, self.workers.iter().find(|worker| worker.task_ids.contains(&task.id))?)))
    }
}

/// One worker at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkerView {
    /// Where it is.
    #[serde(flatten)]
    pub member: Member,
    /// While it runs.
    pub pid: Option<u32>,
    /// How many it has of each component.
    pub tasks: BTreeMap<String, usize>,
    /// Which they are.
    pub task_ids: Vec<TaskId>,
    /// Since its process started.
    pub uptime_secs: f64,
    /// What that takes.
    pub footprint: Option<Footprint>,
    /// The end of it, once that has been asked for and has come.
    pub log: Option<String>,
}

/// Many readers of JSON would round a number of 64 bits.
mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(number: &u64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{number:016x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
        u64::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(serde::de::Error::custom)
    }
}
