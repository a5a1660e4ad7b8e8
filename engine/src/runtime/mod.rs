//! Starting, watching and ending a run.

mod bolt;
mod instance;
mod mailbox;
mod pool;
mod shared;
mod spout;
mod supervisor;
mod task;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::task::Waker;
use std::time::Duration;

use self::bolt::BoltExecutor;
use self::instance::Instance;
use self::shared::Shared;
use self::spout::SpoutExecutor;
use self::task::{Executor, Nudge, Task};
use crate::output::Emitter;
use crate::route::Route;
use crate::topology::Graph;
use crate::{Clock, Context, Error, Kind, Output, Registry, Snapshot, SpoutOutput, SystemClock, Topology};

/// A running topology. Dropping it stops the run without draining.
pub struct Run {
    shared: Arc<Shared>,
    result: Receiver<Result<Snapshot, Error>>,
}

impl Run {
    /// Validates `topology` and starts it.
    pub fn start(topology: Topology, registry: &Registry) -> Result<Self, Error> {
        Self::start_with_clock(topology, registry, Arc::new(SystemClock::default()))
    }

    /// As [`Run::start`], with timeouts, back-off and metrics following `clock`.
    pub fn start_with_clock(topology: Topology, registry: &Registry, clock: Arc<dyn Clock>) -> Result<Self, Error> {
        let graph = Graph::new(&topology)?;
        let shared = Arc::new_cyclic(|this| Shared::new(topology, graph, clock, this));
        let executors = shared.tasks.iter().map(|task| executor(&shared, task, registry));
        for (task, executor) in shared.tasks.iter().zip(executors.collect::<Result<Vec<_>, _>>()?) {
            task.install(executor);
        }
        let (sender, result) = channel();
        let supervised = shared.clone();
        std::thread::Builder::new()
            .name("gale-supervisor".into())
            .spawn(move || sender.send(supervisor::supervise(&supervised)).is_ok())
            .map_err(|error| Error::Invalid(format!("cannot start a thread: {error}")))?;
        Ok(Self { shared, result })
    }

    /// The metrics as they are now.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.snapshot()
    }

    /// Waits until the streams have ended and drained, and returns the final metrics.
    pub fn wait(self) -> Result<Snapshot, Error> {
        self.result.recv().expect("the run's result is taken once")
    }

    /// As [`Run::wait`], but returns `None` if the run is still going after `patience`.
    pub fn wait_for(&mut self, patience: Duration) -> Option<Result<Snapshot, Error>> {
        match self.result.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => None,
            result => Some(result.expect("the run's result is taken once")),
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.shared.abort(None);
    }
}

fn executor(shared: &Arc<Shared>, task: &Arc<Task>, registry: &Registry) -> Result<Box<dyn Executor>, Error> {
    let component = &shared.topology.components[task.component];
    let index = (task.id - shared.members[task.component][0]) as usize;
    let routes = shared.graph.edges[task.component]
        .iter()
        .map(|edge| Route::new(edge.clone(), shared.members[edge.to].clone(), index, component.parallelism));
    let emitter = Emitter::new(task.id, component, routes.collect(), shared.clone());
    let context = Context {
        topology: shared.topology.clone(),
        component: task.component,
        task: task.id,
        index,
        waker: Waker::from(Arc::new(Nudge(Arc::downgrade(task)))),
    };
    let waker = Waker::from(task.clone());
    Ok(match component.kind {
        Kind::Spout => {
            let out = SpoutOutput::new(emitter, shared.topology.config.acking(), shared.clock.clone());
            Box::new(SpoutExecutor::new(Instance::new(registry.spout_factory(component)?, context), out, waker))
        }
        Kind::Bolt => {
            let instance = Instance::new(registry.bolt_factory(component)?, context);
            Box::new(BoltExecutor { instance, out: Output::new(emitter, &component.id), waker })
        }
    })
}
