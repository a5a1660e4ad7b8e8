//! From a scheduler's plan to workers on ports.

use std::collections::{BTreeMap, BTreeSet};

use gale_engine::remote::{Hosts, WorkerId};
use gale_scheduler::placement::{Node, Request, Scheduler, Seat, Strategy, WORKER_MEMORY_MB};

use super::{Deployment, Member, NodeInfo, Record, Spec};

/// More would not fit in a record.
const WORKERS_MAX: usize = 1200;

/// The nodes that one topology may use.
pub(super) struct Ground<'a> {
    pub nodes: Vec<&'a NodeInfo>,
    /// The workers of other topologies.
    pub others: Vec<&'a Member>,
    /// One of its own that is to get no tasks.
    pub replaced: Option<&'a Member>,
    pub strategy: Strategy,
}

/// A new deployment for `record` with this `spec`, in which the workers that are not `alive` have no part. Without
/// tasks to move, it keeps the layout's version.
pub(super) fn deploy(
    record: &Record,
    spec: &Spec,
    ground: &Ground,
    alive: &dyn Fn(&Member) -> bool,
    evens_out: bool,
) -> Result<Deployment, String> {
    let old = &*record.deployment;
    let positions =
        BTreeMap::from_iter(ground.nodes.iter().map(|info| (&info.resources.name, info.incarnation)).zip(0..));
    let position = |member: &Member| positions.get(&(&member.node, member.incarnation)).copied();
    let mut nodes = Vec::from_iter(ground.nodes.iter().map(|info| info.resources.clone()));
    // A worker's number on its node is the place of its port here. Its own ports come first.
    let mut ports = Vec::from_iter(ground.nodes.iter().map(|info| info.ports.clone()));
    let survivors = Vec::from_iter(old.members.iter().filter(|member| alive(member)));
    for (member, at) in ground.others.iter().filter_map(|member| Some((member, position(member)?))) {
        let Node { memory_mb, cpu_percent, .. } = &mut nodes[at];
        (*memory_mb, *cpu_percent) = (*memory_mb - member.memory_mb, *cpu_percent + member.cpu_percent);
        ports[at].retain(|&port| port != member.port);
    }
    if let Some((member, at)) = ground.replaced.and_then(|member| Some((member, position(member)?))) {
        ports[at].retain(|&port| port != member.port);
    }
    let own =
        BTreeMap::from_iter(survivors.iter().filter_map(|member| Some(((position(member)?, member.port), *member))));
    for (at, (node, ports)) in nodes.iter_mut().zip(&mut ports).enumerate() {
        ports.sort_by_key(|&port| !own.contains_key(&(at, port)));
        node.workers = ports.len();
    }
    let seat = |&id: &WorkerId| {
        let member = old.member(id).filter(|member| alive(member))?;
        let node: usize = position(member)?;
        Some(Seat { node, worker: ports[node].iter().position(|&port| port == member.port)? })
    };
    let previous = Vec::from_iter(old.layout.components.iter().map(|hosts| hosts.workers.iter().map(seat).collect()));
    if nodes.is_empty() {
        let kind = if spec.architectures.is_empty() {
            String::new()
        } else {
            format!(" for {}", spec.architectures.join(" or "))
        };
        return Err(format!("no supervisor{kind} is running, or all are drained"));
    }
    let request = Request { demand: &spec.demand, nodes: &nodes, previous: &previous, evens_out };
    let plan = spec.strategy.unwrap_or(ground.strategy).place(&request)?;
    if plan.workers.len() > WORKERS_MAX {
        return Err(format!("it would have over {WORKERS_MAX} workers; set topology.workers"));
    }

    let usage = plan.usage(&spec.demand, nodes.len());
    let (mut last_id, mut seated) = (record.last_worker, BTreeMap::new());
    for &(seat, threads) in &plan.workers {
        let (info, port) = (ground.nodes[seat.node], ports[seat.node][seat.worker]);
        let id = own.get(&(seat.node, port)).map(|member| member.id);
        last_id += WorkerId::from(id.is_none());
        let member = Member {
            id: id.unwrap_or(last_id),
            node: info.resources.name.clone(),
            incarnation: info.incarnation,
            host: info.host.clone(),
            port,
            threads,
            memory_mb: WORKER_MEMORY_MB,
            cpu_percent: 0.0,
            slots: usage[seat.node].slots,
            is_leaving: false,
        };
        seated.insert(seat, member);
    }
    let mut components = Vec::new();
    for ((part, seats), executors) in spec.demand.parts.iter().zip(&plan.seats).zip(&spec.executors) {
        let mut host = |seat| {
            let member = seated.get_mut(seat).expect("it has a worker");
            (member.memory_mb, member.cpu_percent) =
                (member.memory_mb + part.memory_mb, member.cpu_percent + part.cpu_percent);
            member.id
        };
        components.push(Hosts {
            workers: seats.iter().map(&mut host).collect(),
            executors: executors.unwrap_or(seats.len()),
        });
    }
    // The speed that it has been promised is not there for other topologies.
    let speed_of =
        |&(seat, threads): &(Seat, usize)| nodes[seat.node].speed * threads as f64 / nodes[seat.node].threads as f64;
    if let Some(share) = spec.demand.speed.map(|needed| needed / plan.workers.iter().map(speed_of).sum::<f64>()) {
        seated.values_mut().for_each(|member| member.cpu_percent = 100.0 * member.threads as f64 * share.min(1.0));
    }
    let mut members = BTreeMap::from_iter(
        survivors.iter().map(|member| (member.id, Member { is_leaving: true, ..(*member).clone() })),
    );
    members.extend(seated.into_values().map(|member| (member.id, member)));
    if components == old.layout.components {
        return Ok(Deployment { members: members.into_values().collect(), ..old.clone() });
    }
    let donors = (0..components.len()).map(|component| {
        let hosts = old.layout.components.get(component).into_iter().flat_map(|hosts| &hosts.workers);
        let all = hosts.chain(old.donors.get(component).into_iter().flatten()).copied();
        BTreeSet::from_iter(all.filter(|id| members.contains_key(id))).into_iter().collect()
    });
    let (donors, ids) = (donors.collect(), Vec::from_iter(spec.demand.parts.iter().map(|part| &part.id[..])));
    let layout = old.layout.next(&ids, components);
    Ok(Deployment { layout, members: members.into_values().collect(), donors })
}
