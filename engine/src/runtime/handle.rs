//! Watching and changing a run, from any thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{Shared, rescale};
use crate::{Costs, Error, Knob, Registry, Snapshot, TaskId, Topology};

/// How a task's component is replaced by a new one. Keyed state stays, and any other is lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Renewal {
    /// Once it has settled its tuples. Its input waits meanwhile.
    Drained,
    /// As soon as it is between two calls. The tuples that it holds fail.
    AtOnce,
}

/// Watches and changes a [`Run`](crate::Run), which has all these methods too. A clone can go to another thread.
#[derive(Clone)]
pub struct Handle {
    pub(crate) shared: Arc<Shared>,
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.topology().name)
    }
}

impl Handle {
    /// What it was started with.
    pub fn topology(&self) -> &Topology {
        &self.shared.topology
    }

    /// The code of its components.
    pub fn registry(&self) -> &Registry {
        &self.shared.registry
    }

    /// The metrics as they are now.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshot()
    }

    /// Those of each component, if they [are recorded](crate::Config::records_costs). Asking about children takes milliseconds.
    pub fn costs(&self) -> Vec<Costs> {
        let mut sums = vec![Costs::default(); self.topology().components.len()];
        for task in self.shared.all_tasks() {
            sums[task.component].add(&task.costs.lock(), 1.0);
            task.children.lock().iter().for_each(|child| {
                sums[task.component].add(&Costs { children: Some(child()), ..Costs::default() }, 1.0)
            });
        }
        sums
    }

    /// Changes a knob, and returns once the change is in force.
    #[allow(clippy::unit_arg, reason = "each arm is one call")]
    pub fn set(&self, knob: Knob) -> Result<(), Error> {
        let shared = &self.shared;
        let changing = shared.signals.changing.lock();
        let mut changed = shared.topology.clone();
        changed.config.apply(&knob);
        let result = changed.validate().and_then(|()| match knob {
            Knob::Parallelism(component, executors) => rescale::set_parallelism(shared, &component, executors),
            Knob::Threads(threads) => Ok(shared.pool.set_cores(threads.get())),
            _ => Ok(shared.knobs.store(&knob)),
        });
        drop(changing);
        self.wake_spouts();
        result
    }

    /// Has the component of a task constructed anew, if that runs here. It does not wait for that.
    pub fn renew(&self, task: TaskId, how: Renewal) {
        if let Some(task) = self.shared.all_tasks().find(|it| it.id == task && !it.is_away()) {
            *task.renewal.lock() = Some(how);
            self.shared.pool.wake(task);
        }
    }

    /// Asks the spouts for tuples again.
    pub fn activate(&self) {
        self.shared.signals.is_deactivated.store(false, SeqCst);
        self.wake_spouts();
    }

    /// Stops asking the spouts for tuples. Those on their way are still processed.
    pub fn deactivate(&self) {
        self.shared.signals.is_deactivated.store(true, SeqCst);
        self.wake_spouts();
    }

    /// Ends the streams as if every spout were done. [`Run::wait`](crate::Run::wait) returns when they have drained.
    pub fn finish(&self) {
        self.shared.signals.is_finishing.store(true, SeqCst);
        self.wake_spouts();
    }

    fn wake_spouts(&self) {
        self.shared.spout_tasks().for_each(|task| self.shared.pool.wake(task));
        self.shared.wake_supervisor();
    }
}
