//! What ties the performance model to real topologies.

mod live;
mod recording;

use gale_cluster::Placement;
use gale_engine::{Component, Grouping, Registry, Subscription, Topology};
use gale_scheduler::model::{Design, Feed, Role, Routing};
use gale_scheduler::placement::{Node, Part, Request, Scheduler, Tasks};

pub(crate) use self::live::predict;
pub use self::recording::Recording;

/// What a tuple is taken to have until that is known.
const TUPLE_BYTES: f64 = 100.0;

fn feed(Subscription { from, grouping, weight, .. }: &Subscription) -> Feed {
    let routing = match grouping {
        Grouping::Shuffle => Routing::Shuffle,
        Grouping::LocalOrShuffle | Grouping::Origin => Routing::Local,
        Grouping::All => Routing::All,
        Grouping::Fields(fields) if fields.is_empty() => Routing::Global,
        Grouping::Global => Routing::Global,
        Grouping::PartialKey(_) => Routing::PartialKeys(Vec::new()),
        Grouping::Fields(_) | Grouping::None | Grouping::Direct | Grouping::Custom { .. } => Routing::Keys(Vec::new()),
    };
    Feed { from: from.clone(), routing, emits: 1.0, weight: *weight as u64, bytes: TUPLE_BYTES }
}

/// The graph of `topology` on this machine, without any costs. Those that are `per_thread` have a task for each thread, if they do now.
pub fn design(topology: &Topology, registry: &Registry, per_thread: &[String]) -> Design {
    let config = &topology.config;
    let role = |component: &Component| Role {
        id: component.id.clone(),
        parallelism: Some(component.parallelism).filter(|&count| {
            count != config.thread_count() || component.tasks.is_some() || !per_thread.contains(&component.id)
        }),
        join: registry.is_join(component),
        pending: component
            .max_pending
            .or(config.max_spout_pending)
            .filter(|_| component.inputs.is_empty() && config.ackers != Some(0))
            .map(usize::from),
        inputs: component.inputs.iter().map(feed).collect(),
        ..Role::default()
    };
    Design {
        format: Design::FORMAT,
        name: topology.name.clone(),
        cores: gale_hw::cores_available(),
        speed: None,
        threads: config.threads.map(usize::from),
        queue_bytes: config.queue_bytes.get() as f64,
        batch_size: config.batch_size.get() as f64,
        flush_ms: config.flush_millis,
        components: topology.components.iter().map(role).collect(),
    }
}

/// For each component of `design`: the node of each task, as a cluster with that `scheduler` would place them.
pub fn place(
    design: &Design,
    placement: &Placement,
    nodes: &[Node],
    scheduler: &dyn Scheduler,
) -> Result<Vec<Vec<usize>>, String> {
    let part = |role: &Role| {
        let is_keyed = role.inputs.iter().any(|feed| matches!(feed.routing, Routing::Keys(_)));
        let count = role.parallelism.or(design.threads).unwrap_or(design.cores);
        let mut part = placement.usual_part(&role.id, count, role.inputs.is_empty(), is_keyed);
        if role.parallelism.or(part.weight).is_none() {
            part.tasks = Tasks::PerThread;
        }
        let inputs = role.inputs.iter().map(|feed| Ok((design.position(&feed.from)?, feed.routing == Routing::Local)));
        Ok(Part { inputs: inputs.collect::<Result<_, String>>()?, ..part })
    };
    let demand =
        &placement.demand(design.components.iter().map(part).collect::<Result<_, String>>()?, design.threads)?;
    let plan = scheduler.place(&Request { demand, nodes, previous: &[], evens_out: false })?;
    Ok(plan.seats.iter().map(|seats| seats.iter().map(|seat| seat.node).collect()).collect())
}
