//! What a topology asks of a cluster: its settings, and the demand that follows from them.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use gale_engine::{Component, Grouping, Kind, Registry, Topology, suggestion};
use gale_scheduler::placement::{Demand, Part, SlotType, Tasks};
use serde::{Deserialize, Serialize};

use crate::protocol::{Outline, Spec};
use crate::user_name;

/// How many tasks of a component share a slot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "paper, or a map from components to numbers")]
pub enum Weights {
    /// Those of a preset.
    Preset(Preset),
    /// By component.
    Each(BTreeMap<String, NonZeroUsize>),
}

/// Weights by slot type.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// Table I of the ELPACO paper.
    Paper,
}

/// What a topology asks of a cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    /// The most workers.
    #[serde(rename = "topology.workers")]
    pub workers: Option<NonZeroUsize>,
    /// Without any, a slot holds all that a node is given.
    #[serde(rename = "gale.slot.weights")]
    pub weights: Option<Weights>,
    /// By component. Spouts are of type I/O by default, bolts with a fields grouping of grouping, and others of compute.
    #[serde(rename = "gale.slot.types")]
    pub slot_types: BTreeMap<String, SlotType>,
    /// What an executor needs if its component does not say, in megabytes.
    #[serde(rename = "topology.component.resources.onheap.memory.mb")]
    pub memory_mb: Option<f64>,
    /// And in percent of a thread.
    #[serde(rename = "topology.component.cpu.pcore.percent")]
    pub cpu_percent: Option<f64>,
    /// The tuples a second that it must sustain, if it is to have only the most efficient nodes that do.
    #[serde(rename = "gale.placement.rate")]
    pub rate: Option<f64>,
    /// Those that it gets from each unit of a node's speed.
    #[serde(rename = "gale.placement.rate.per.speed")]
    pub rate_per_speed: Option<f64>,
}

/// The spout at the top of a component's first inputs.
fn first_spout(topology: &Topology, component: &Component) -> Option<usize> {
    let source = |of: &Component| {
        topology.components.iter().position(|known| Some(&known.id) == of.inputs.first().map(|input| &input.from))
    };
    let upstream = std::iter::successors(source(component), |&position| source(&topology.components[position]));
    upstream.take(topology.components.len()).find(|&position| topology.components[position].kind == Kind::Spout)
}

impl Placement {
    /// That of a component which asks for nothing itself, without its inputs.
    pub fn usual_part(&self, id: &str, tasks: usize, is_spout: bool, is_keyed: bool) -> Part {
        let slot_type = self.slot_types.get(id).copied().unwrap_or(match (is_spout, is_keyed) {
            (true, _) => SlotType::Io,
            (false, true) => SlotType::Grouping,
            (false, false) => SlotType::Compute,
        });
        let weight = self.weights.as_ref().and_then(|weights| match weights {
            Weights::Preset(Preset::Paper) => Some(slot_type.paper_weight()),
            Weights::Each(each) => each.get(id).map(|weight| weight.get()),
        });
        let part = Part::new(id, Tasks::Fixed(tasks), slot_type);
        let (memory_mb, cpu_percent) =
            (self.memory_mb.unwrap_or(part.memory_mb), self.cpu_percent.unwrap_or(part.cpu_percent));
        Part { weight, memory_mb: memory_mb.max(0.0), cpu_percent: cpu_percent.max(0.0), ..part }
    }

    fn part(&self, topology: &Topology, component: &Component, is_per_thread: bool) -> Part {
        let has = |wanted: fn(&Grouping) -> bool| component.inputs.iter().any(|input| wanted(&input.grouping));
        let count = component.tasks.unwrap_or(component.parallelism);
        let is_keyed = has(|grouping| matches!(grouping, Grouping::Fields(_)));
        let (part, own) =
            (self.usual_part(&component.id, count, component.kind == Kind::Spout, is_keyed), component.resources);
        let tasks = match first_spout(topology, component).filter(|_| has(|grouping| *grouping == Grouping::Origin)) {
            Some(spout) => Tasks::Beside(spout),
            None if is_per_thread && part.weight.is_none() => Tasks::PerThread,
            None => part.tasks,
        };
        let inputs = component.inputs.iter().filter_map(|input| {
            let from = topology.components.iter().position(|known| known.id == input.from)?;
            Some((from, input.grouping == Grouping::LocalOrShuffle))
        });
        let executors_per_task = (component.parallelism as f64 / count as f64).min(1.0);
        let share = |own: Option<f64>, usual: f64| own.unwrap_or(usual).max(0.0) * executors_per_task;
        Part {
            tasks,
            memory_mb: share(own.map(|own| own.memory_mb), part.memory_mb),
            cpu_percent: share(own.map(|own| own.cpu_percent), part.cpu_percent),
            inputs: inputs.collect(),
            ..part
        }
    }

    /// What a topology of these `parts` asks for, with so many `threads` in each worker.
    pub fn demand(&self, parts: Vec<Part>, threads: Option<usize>) -> Result<Demand, String> {
        let ids = || parts.iter().map(|part| &part.id);
        let weighted = if let Some(Weights::Each(each)) = &self.weights { each.keys().collect() } else { Vec::new() };
        if let Some(unknown) =
            weighted.into_iter().chain(self.slot_types.keys()).find(|&id| !ids().any(|known| known == id))
        {
            return Err(format!(
                "a slot's weight or type is for {unknown:?}, which is no component; {}",
                suggestion(unknown, ids())
            ));
        }
        let speed = match (self.rate, self.rate_per_speed) {
            (None, _) => None,
            (Some(rate), Some(each)) if rate > 0.0 && each > 0.0 && (rate / each).is_normal() => Some(rate / each),
            _ => return Err("give gale.placement.rate and gale.placement.rate.per.speed, both above 0; the second is a rate that you have measured, over the summed speed of its nodes in gale list".to_owned()),
        };
        Ok(Demand { parts, workers: self.workers.map(NonZeroUsize::get), threads, speed })
    }

    /// What nimbus is to know of `topology`, but for its bundle. The components that are `per_thread` get a task for
    /// each thread of the cluster, unless they have a weight.
    pub fn spec(
        &self,
        topology: &Topology,
        registry: &Registry,
        per_thread: &dyn Fn(&Component) -> bool,
    ) -> Result<Spec, String> {
        let components = &topology.components;
        let fixed = |component: &Component| {
            (!registry.is_elastic(component)).then(|| component.tasks.unwrap_or(component.parallelism))
        };
        let part = |component: &Component| Part {
            // The engine cannot see its state, and so cannot move it.
            is_pinned: fixed(component).is_some() && !registry.is_keyed(component),
            ..self.part(topology, component, per_thread(component) && fixed(component).is_none())
        };
        Ok(Spec {
            name: topology.name.clone(),
            owner: user_name(),
            outline: Outline::of(topology, registry),
            bundle: String::new(),
            architectures: Vec::new(),
            demand: self
                .demand(components.iter().map(part).collect(), topology.config.threads.map(NonZeroUsize::get))?,
            executors: components.iter().map(|component| fixed(component).map(|_| component.parallelism)).collect(),
            executors_max: components
                .iter()
                .map(|component| fixed(component).unwrap_or(component.tasks_max()))
                .collect(),
            pending_min: components
                .iter()
                .filter_map(|it| Some(it.window.as_ref()?.pending_min(&topology.config)))
                .max()
                .unwrap_or(0),
            strategy: None,
            patience_secs: topology.config.message_timeout_secs,
            must_drain: true,
            is_attached: false,
        })
    }
}
