//! Validation: turns a topology's names into indexes, or says which name is wrong.

use std::collections::HashSet;

use super::{Component, Grouping, Kind, Subscription, Topology};
use crate::config::check_time;
use crate::data::hash::KEY_GROUPS;
use crate::{Config, Error};

const PARALLELISM_MAX: usize = 1 << 14;
/// A root id has 20 bits for its task.
const TASKS_MAX: usize = 1 << 18;

/// A valid topology's wiring, by index.
#[derive(Debug)]
pub(crate) struct Graph {
    /// The subscriptions to each component.
    pub edges: Vec<Vec<Edge>>,
    /// The inputs of each component: where each comes from, and its edge.
    pub inputs: Vec<Vec<(usize, Edge)>>,
    /// Every component, each after those that feed it, except around a cycle.
    pub order: Vec<usize>,
}

/// One subscription, seen from the component that emits.
#[derive(Debug, Clone)]
pub(crate) struct Edge {
    pub stream: usize,
    pub to: usize,
    /// Which of the subscriber's inputs this is.
    pub input: usize,
    pub grouping: Grouping,
    /// The positions of the grouping's fields in the stream.
    pub key: Vec<usize>,
    /// Closes a cycle. Such an edge never waits for room, or the cycle could deadlock.
    pub backward: bool,
}

impl Graph {
    pub fn new(topology: &Topology) -> Result<Self, Error> {
        topology.config.validate()?;
        check_whole(topology).map_err(Error::Invalid)?;
        let (mut edges, mut inputs) =
            (vec![Vec::<Edge>::new(); topology.components.len()], vec![Vec::new(); topology.components.len()]);
        for (to, component) in topology.components.iter().enumerate() {
            let invalid = |problem| Error::Invalid(format!("component {:?}: {problem}", component.id));
            check_component(component, &topology.config).map_err(invalid)?;
            for (input, subscription) in component.inputs.iter().enumerate() {
                let (from, edge) = resolve(topology, subscription, to, input).map_err(invalid)?;
                let is_direct = |edge: &Edge| edge.grouping == Grouping::Direct;
                if edges[from].iter().any(|other| other.stream == edge.stream && is_direct(other) != is_direct(&edge)) {
                    let Subscription { from, stream, .. } = subscription;
                    return Err(invalid(format!(
                        "stream {stream:?} of {from:?} has both direct and other groupings; split it in two"
                    )));
                }
                inputs[to].push((from, edge.clone()));
                edges[from].push(edge);
            }
        }
        let order = sort(topology, &mut edges);
        Ok(Self { edges, inputs, order })
    }
}

fn repeated<T: std::hash::Hash + Eq + Copy>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    items.into_iter().find(|&item| !seen.insert(item))
}

fn check_whole(topology: &Topology) -> Result<(), String> {
    let Topology { name, components, .. } = topology;
    if name.is_empty() || name.contains(['/', '.', ':', '\\']) {
        return Err(format!("the topology's name is {name:?}; give one without / . : or \\"));
    }
    if let Some(id) = repeated(components.iter().map(|component| &component.id)) {
        return Err(format!("two components are called {id:?}; rename one"));
    }
    if components.iter().all(|component| component.kind != Kind::Spout) {
        return Err(format!("topology {name:?} has no spout, so nothing would flow; add one"));
    }
    match components.iter().map(|component| component.task_count().min(PARALLELISM_MAX)).sum() {
        0..=TASKS_MAX => Ok(()),
        tasks => Err(format!("topology {name:?} has {tasks} tasks; the limit is {TASKS_MAX}")),
    }
}

impl Component {
    /// The most tasks that it can have.
    pub fn tasks_max(&self) -> usize {
        // A task without a key group would never get a tuple.
        let is_keyed =
            self.inputs.iter().any(|input| matches!(input.grouping, Grouping::Fields(_) | Grouping::PartialKey(_)));
        if is_keyed { KEY_GROUPS } else { PARALLELISM_MAX }
    }

    pub(crate) fn check_parallelism(&self, tasks: usize) -> Result<(), String> {
        let most = self.tasks_max();
        if (1..=most).contains(&tasks) {
            Ok(())
        } else {
            Err(format!("parallelism is {tasks}; choose from 1 to {most}"))
        }
    }
}

fn check_component(component: &Component, config: &Config) -> Result<(), String> {
    let Component { id, kind, parallelism, streams, inputs, .. } = component;
    if id.is_empty() || id.starts_with("__") {
        return Err("an id must not be empty or start with __".to_owned());
    }
    component.check_parallelism(*parallelism).and(component.check_parallelism(component.task_count()))?;
    component.tick_secs.map_or(Ok(()), |secs| check_time("its tick interval", secs, 0.001))?;
    component.window.as_ref().map_or(Ok(()), |window| window.check(config))?;
    if inputs.iter().any(|input| input.weight == 0) {
        return Err("an input has a weight of 0; give at least 1".to_owned());
    }
    if component.elastic && inputs.iter().any(|input| input.grouping == Grouping::Direct) {
        return Err("its senders name its tasks, so it cannot be elastic; start it with more tasks instead".to_owned());
    }
    if *kind == Kind::Spout && !inputs.is_empty() {
        return Err("a spout has no inputs; make it a bolt".to_owned());
    }
    if let Some(name) = repeated(streams.iter().map(|stream| &stream.name)) {
        return Err(format!("stream {name:?} is declared twice"));
    }
    if let Some((from, stream)) = repeated(inputs.iter().map(|input| (&input.from, &input.stream))) {
        return Err(format!("it subscribes twice to stream {stream:?} of {from:?}"));
    }
    for stream in streams {
        if stream.name.starts_with("__") {
            return Err(format!("stream {:?} starts with __, which is reserved", stream.name));
        }
        if let Some(field) = repeated(&stream.fields) {
            return Err(format!("stream {:?} has two fields called {field:?}", stream.name));
        }
    }
    Ok(())
}

fn resolve(topology: &Topology, subscription: &Subscription, to: usize, input: usize) -> Result<(usize, Edge), String> {
    let from = topology.position(&subscription.from)?;
    let source = &topology.components[from];
    let stream = source.stream_position(&subscription.stream)?;
    let key = match &subscription.grouping {
        Grouping::Fields(names) | Grouping::PartialKey(names) => {
            names.iter().map(|name| source.streams[stream].field_position(name)).collect::<Result<_, _>>()?
        }
        _ => Vec::new(),
    };
    if let Some(events) = topology.components[to].window.as_ref().and_then(|window| window.event_time.as_ref()) {
        source.streams[stream].field_position(&events.field)?;
    }
    Ok((from, Edge { stream, to, input, grouping: subscription.grouping.clone(), key, backward: false }))
}

/// Orders the components by a depth-first search from the spouts, and marks the edges that close cycles.
fn sort(topology: &Topology, edges: &mut [Vec<Edge>]) -> Vec<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Closed,
    }
    let mut starts: Vec<usize> = (0..edges.len()).collect();
    starts.sort_by_key(|&component| topology.components[component].kind != Kind::Spout);
    let (mut visits, mut order) = (vec![Visit::New; edges.len()], Vec::new());
    for start in starts {
        let mut path = if visits[start] == Visit::New { vec![(start, 0)] } else { Vec::new() };
        while let Some((component, next)) = path.pop() {
            visits[component] = Visit::Open;
            let Some(edge) = edges[component].get_mut(next) else {
                visits[component] = Visit::Closed;
                order.push(component);
                continue;
            };
            path.push((component, next + 1));
            edge.backward = visits[edge.to] == Visit::Open;
            if visits[edge.to] == Visit::New {
                path.push((edge.to, 0));
            }
        }
    }
    order.reverse();
    order
}
