//! Which tasks a topology has, and which worker runs each.

use serde::{Deserialize, Serialize};

use super::WorkerId;
use crate::TaskId;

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
    /// Tells this run from others that have had the same checkpoints.
    pub run: u64,
    /// It counts the changes, from 1.
    pub version: u64,
    /// For each component.
    pub components: Vec<Hosts>,
    /// The component of every task that there has been, in the order of their ids.
    pub(crate) tasks: Vec<usize>,
}

impl Layout {
    /// The one before the first, without tasks.
    pub fn of_run(run: u64) -> Self {
        Self { run, ..Self::default() }
    }

    /// Each task that it has now, with its component and its worker.
    pub fn placed(&self) -> impl Iterator<Item = (TaskId, usize, WorkerId)> {
        let mut hosts = Vec::from_iter(self.components.iter().map(|hosts| hosts.workers.iter()));
        (1..).zip(&self.tasks).filter_map(move |(task, &component)| Some((task, component, *hosts[component].next()?)))
    }

    /// The layout after this one. New tasks are numbered through the components, sorted by their `ids`.
    pub fn next(&self, ids: &[&str], components: Vec<Hosts>) -> Self {
        let (mut tasks, mut had, mut by_name) = (self.tasks.clone(), vec![0; ids.len()], Vec::from_iter(0..ids.len()));
        tasks.iter().for_each(|&component| had[component] += 1);
        by_name.sort_by_key(|&component| ids[component]);
        for component in by_name {
            tasks.extend((had[component]..components[component].workers.len()).map(|_| component));
        }
        Self { run: self.run, version: self.version + 1, components, tasks }
    }
}
