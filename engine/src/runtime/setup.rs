//! Builds the tasks of a run.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::time::Duration;

use super::Shared;
use super::bolt::BoltExecutor;
use super::crew::Crew;
use super::instance::Instance;
use super::pool::Pool;
use super::spout::SpoutExecutor;
use super::supervisor::Bell;
use super::task::{Executor, Nudge, Task};
use crate::data::Origin;
use crate::knobs::Knobs;
use crate::output::Emitter;
use crate::remote::{HERE, Hosts, Layout, Remote};
use crate::route::{Chooser, Route, Sender};
use crate::state::Home;
use crate::topology::Graph;
use crate::transport::Transport;
use crate::{Clock, Component, Context, Error, Kind, Output, Registry, SpoutOutput, TaskId, Topology};

/// Everything that a run needs, with nothing running yet.
pub(super) fn build(
    topology: Topology,
    registry: &Registry,
    clock: Arc<dyn Clock>,
    remote: Option<(Remote, &Layout)>,
) -> Result<Arc<Shared>, Error> {
    let graph = Graph::new(&topology)?;
    registry.check(&topology)?;
    let all_here = || {
        let hosts = |it: &Component| Hosts { workers: vec![HERE; it.task_count()], executors: it.parallelism };
        let ids = Vec::from_iter(topology.components.iter().map(|component| &component.id[..]));
        Layout::default().next(&ids, topology.components.iter().map(hosts).collect())
    };
    let (remote, layout) = remote.map_or_else(|| (None, all_here()), |(remote, layout)| (Some(remote), layout.clone()));
    let crew = |(component, hosts)| crew(&topology, &graph, registry, component, hosts, remote.is_none());
    let (crews, supervisor) =
        (layout.components.iter().enumerate().map(crew).collect::<Result<Vec<_>, _>>()?, Arc::default());
    let bell: Arc<Bell> = Arc::clone(&supervisor);
    let pool = Pool::new(topology.config.thread_count(), move || bell.ring_unless_alert());
    let (knobs, started, registry, (tasks, signals)) =
        (Knobs::new(&topology.config), clock.now(), registry.clone(), Default::default());
    let shared = Arc::new(Shared {
        topology,
        graph,
        registry,
        clock,
        knobs,
        pool,
        tasks,
        crews,
        remote,
        started,
        supervisor,
        signals,
    });
    layout.tasks.iter().for_each(|&component| _ = add_task(&shared, component));
    shared.all_tasks().filter(|task| !task.is_away()).try_for_each(|task| start_task(&shared, task))?;
    Ok(shared)
}

fn crew(
    topology: &Topology,
    graph: &Graph,
    registry: &Registry,
    index: usize,
    hosts: &Hosts,
    is_alone: bool,
) -> Result<Crew, Error> {
    let component = &topology.components[index];
    let origins = graph.inputs[index].iter().map(|(from, edge)| {
        let (subscription, schema) =
            (component.inputs[edge.input].clone(), topology.components[*from].streams[edge.stream].clone());
        Arc::new(Origin { input: edge.input, subscription, schema, key: edge.key.clone() })
    });
    let folder = topology.config.state_dir.as_ref().map(|folder| folder.join(&topology.name));
    let home = registry.is_keyed(component).then(|| Home::new(folder.as_deref(), &component.id));
    home.iter().filter(|_| is_alone).try_for_each(|home| home.open(hosts.workers.len()))?;
    Ok(Crew::new(hosts.workers.len(), hosts.executors, registry.is_elastic(component), home, origins.collect()))
}

/// Gives a component one more task, with the next free id. It is retired until it is started.
pub(crate) fn add_task(shared: &Arc<Shared>, component: usize) -> &Arc<Task> {
    let slots = &mut shared.crews[component].roster.lock().slots;
    // State that is looked up by key is larger than a batch, so the batch goes to the state's core.
    let is_keyed = shared.graph.inputs[component].iter().all(|(_, edge)| !edge.key.is_empty());
    let home = (is_keyed && shared.topology.components[component].kind == Kind::Bolt).then_some(slots.len());
    let task = Task::new(shared.tasks.count() as TaskId + 1, component, slots.len(), home, shared);
    slots.push(task.id);
    &shared.tasks[shared.tasks.push(Arc::new(task))]
}

/// Gives a task an executor, unless it has had one.
pub(super) fn equip(shared: &Arc<Shared>, task: &Arc<Task>) -> Result<(), Error> {
    if !task.is_equipped.swap(true, SeqCst) {
        task.install(executor(shared, task, task.index)?);
    }
    Ok(())
}

pub(crate) fn start_task(shared: &Arc<Shared>, task: &Arc<Task>) -> Result<(), Error> {
    equip(shared, task).map(|()| task.is_retired.store(false, SeqCst))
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
            shared.members(task.id, edge),
            place,
        ))
    });
    let (transport, edges, now) = (shared.clone(), fastrand::Rng::new(), Duration::ZERO);
    let sender = Sender { task: task.id, transport, edges, now, batch_size: 1, sent: false, may_block: true };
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
