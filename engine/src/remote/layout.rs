//! Which tasks a topology has, and which worker runs each.

use serde::{Deserialize, Serialize};

use super::WorkerId;

/// Where the tasks of one component run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hosts {
    /// For each task, by its index.
    pub workers: Vec<WorkerId>,
    /// How many of them may run at once in one worker.
    pub executors: usize,
}

/// Which tasks a topology has, and which worker runs each.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// Higher for each change, and for each later run that has the same checkpoints.
    pub version: u64,
    /// For each component.
    pub components: Vec<Hosts>,
    /// The component of every task that there has been, in the order of their ids.
    pub(crate) tasks: Vec<usize>,
}

impl Layout {
    /// The layout after this one. New tasks are numbered through the components, sorted by their `ids`.
    pub fn next(&self, version: u64, ids: &[&str], components: Vec<Hosts>) -> Self {
        let (mut tasks, mut had, mut by_name) = (self.tasks.clone(), vec![0; ids.len()], Vec::from_iter(0..ids.len()));
        tasks.iter().for_each(|&component| had[component] += 1);
        by_name.sort_by_key(|&component| ids[component]);
        for component in by_name {
            tasks.extend((had[component]..components[component].workers.len()).map(|_| component));
        }
        Self { version, components, tasks }
    }
}
