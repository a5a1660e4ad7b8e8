//! Builds the tasks of a run.

use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::thread::Thread;
use std::time::Duration;

use super::Shared;
use super::bolt::BoltExecutor;
use super::crew::Crew;
use super::instance::Instance;
use super::pool::Pool;
use super::spout::SpoutExecutor;
use super::task::{Executor, Nudge, Task};
use crate::data::Origin;
use crate::knobs::Knobs;
use crate::output::Emitter;
use crate::route::{Chooser, Route, Sender};
use crate::state::Home;
use crate::topology::Graph;
use crate::{Clock, Context, Error, Kind, Output, Registry, SpoutOutput, TaskId, Topology};

/// Everything that a run needs, with nothing running yet.
pub(super) fn build(topology: Topology, registry: &Registry, clock: Arc<dyn Clock>) -> Result<Arc<Shared>, Error> {
    let graph = Graph::new(&topology)?;
    registry.check(&topology)?;
    let mut by_name = Vec::from_iter(0..topology.components.len());
    by_name.sort_by_key(|&component| &topology.components[component].id);
    let owners = Vec::from_iter(
        by_name.into_iter().flat_map(|index| std::iter::repeat_n(index, topology.components[index].task_count())),
    );
    let mut slots = vec![Vec::new(); topology.components.len()];
    (1..).zip(&owners).for_each(|(id, &component)| slots[component].push(id));
    let crews =
        slots.into_iter().enumerate().map(|(component, slots)| crew(&topology, &graph, registry, component, slots));
    let (crews, supervisor) = (crews.collect::<Result<Vec<_>, _>>()?, Arc::new(OnceLock::new()));
    let thread = supervisor.clone();
    let pool = Pool::new(topology.config.thread_count(), move || thread.get().map_or((), Thread::unpark));
    let (knobs, started, registry, (tasks, signals)) =
        (Knobs::new(&topology.config), clock.now(), registry.clone(), Default::default());
    let shared =
        Arc::new(Shared { topology, graph, registry, clock, knobs, pool, tasks, crews, started, supervisor, signals });
    for same in owners.chunk_by(|a, b| a == b) {
        same.iter().enumerate().for_each(|(index, &component)| _ = add_task(&shared, component, index));
    }
    Ok(shared)
}

fn crew(
    topology: &Topology,
    graph: &Graph,
    registry: &Registry,
    index: usize,
    slots: Vec<TaskId>,
) -> Result<Crew, Error> {
    let component = &topology.components[index];
    let origins = graph.inputs[index].iter().map(|(from, edge)| {
        let (subscription, schema) =
            (component.inputs[edge.input].clone(), topology.components[*from].streams[edge.stream].clone());
        Arc::new(Origin { input: edge.input, subscription, schema, key: edge.key.clone() })
    });
    let folder = topology.config.state_dir.as_ref().map(|folder| folder.join(&topology.name));
    let home =
        registry.is_keyed(component).then(|| Home::open(folder.as_deref(), &component.id, slots.len())).transpose()?;
    Ok(Crew::new(slots, component.parallelism, registry.is_elastic(component), home, origins.collect()))
}

/// Adds task number `index` of a component, with the next free id.
pub(super) fn add_task(shared: &Arc<Shared>, component: usize, index: usize) -> TaskId {
    // State that is looked up by key is larger than a batch, so the batch goes to the state's core.
    let is_keyed = shared.graph.inputs[component].iter().all(|(_, edge)| !edge.key.is_empty());
    let home = (is_keyed && shared.topology.components[component].kind == Kind::Bolt).then_some(index);
    let task = Arc::new(Task::new(shared.tasks.count() as TaskId + 1, component, home, Arc::downgrade(shared)));
    shared.tasks.push(task.clone());
    task.install(executor(shared, &task, index).expect("the registry was checked"));
    task.id
}

fn executor(shared: &Arc<Shared>, task: &Arc<Task>, index: usize) -> Result<Box<dyn Executor>, Error> {
    let (Shared { topology, registry, .. }, crew) = (&**shared, &shared.crews[task.component]);
    let (component, place) = (&topology.components[task.component], index as f64 / crew.size().max(index + 1) as f64);
    let routes = shared.graph.edges[task.component].iter().map(|edge| {
        let custom = registry.custom_grouping(&topology.components[edge.to], &edge.grouping)?;
        let chooser = Chooser::new(&edge.grouping, !topology.config.disable_load_aware, custom);
        Ok(Route::new(
            edge.clone(),
            chooser,
            component.streams[edge.stream].fields.len(),
            shared.crews[edge.to].members(),
            place,
        ))
    });
    let (transport, edges, now) = (shared.clone(), fastrand::Rng::new(), Duration::ZERO);
    let sender =
        Sender { task: task.id, transport, edges, now, batch_size: 1, transferred: 0, sent: false, may_block: true };
    let emitter = Emitter::new(sender, component, routes.collect::<Result<_, Error>>()?);
    let (nudge, waker) = (Waker::from(Arc::new(Nudge(Arc::downgrade(task)))), Waker::from(task.clone()));
    let context = Context { shared: shared.clone(), component: task.component, task: task.id, index, waker: nudge };
    Ok(match component.kind {
        Kind::Spout => {
            let out = SpoutOutput::new(emitter);
            task.spout.get_or_init(|| Arc::downgrade(&out.state));
            Box::new(SpoutExecutor::new(Instance::new(registry.spout_factory(component)?, context), out, waker))
        }
        Kind::Bolt => {
            let out = Output::new(emitter, &component.id, crew.home.as_ref().is_some_and(|home| home.is_durable()));
            Box::new(BoltExecutor::new(Instance::new(registry.bolt_factory(component)?, context), out, waker))
        }
    })
}
