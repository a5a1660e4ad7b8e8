//! The pages about the whole cluster. A slot is a port for a worker, as in Storm.

use gale_cluster::protocol::{ClusterView, NimbusView, NodeView, TopologyView};
use serde_json::{Value, json};

use super::uptime;
use crate::{STORM_VERSION, storm_id};

fn cpu(node: &NodeView) -> f64 {
    100.0 * node.info.resources.threads as f64
}

pub(super) fn summary(ClusterView { topologies, nodes, nimbuses }: &ClusterView) -> Value {
    let (sum, count) = (
        |of: fn(&NodeView) -> f64| nodes.iter().map(of).sum::<f64>() + 0.0,
        |of: fn(&NodeView) -> usize| nodes.iter().map(of).sum::<usize>(),
    );
    let (slots, used) = (count(|node| node.info.resources.workers), count(|node| node.workers_used));
    let (memory, memory_used) = (sum(|node| node.info.resources.memory_mb), sum(|node| node.memory_used_mb));
    let percent = |used: f64, all: f64| format!("{:.3}", 100.0 * used / all.max(1.0));
    json!({
        "stormVersion": STORM_VERSION, "galeVersion": env!("CARGO_PKG_VERSION"),
        "nimbusUptime": uptime(nimbuses.first().map_or(0.0, |leader| leader.uptime_secs)),
        "supervisors": nodes.len(), "topologies": topologies.len(),
        "slotsTotal": slots, "slotsUsed": used, "slotsFree": slots.saturating_sub(used),
        "executorsTotal": topologies.iter().map(|topology| topology.executors).sum::<usize>(),
        "tasksTotal": topologies.iter().map(|topology| topology.tasks).sum::<usize>(),
        "totalMem": memory, "availMem": memory - memory_used, "memAssignedPercentUtil": percent(memory_used, memory),
        "totalCpu": sum(cpu), "availCpu": sum(cpu) - sum(|node| node.cpu_used_percent),
        "cpuAssignedPercentUtil": percent(sum(|node| node.cpu_used_percent), sum(cpu)),
        "schedulerDisplayResource": true,
    })
}

pub(super) fn nimbuses(cluster: &ClusterView) -> Value {
    let each = cluster.nimbuses.iter().map(|NimbusView { host, port, is_leader, uptime_secs }| {
        json!({
            "host": host, "port": port, "status": if *is_leader { "Leader" } else { "Not a Leader" }, "version": STORM_VERSION,
            "nimbusUpTime": uptime(*uptime_secs), "nimbusUpTimeSeconds": *uptime_secs as u64,
        })
    });
    json!({"nimbuses": Vec::from_iter(each)})
}

pub(super) fn supervisors(cluster: &ClusterView) -> Value {
    let each = cluster.nodes.iter().map(|node @ NodeView { info, workers_used, memory_used_mb, cpu_used_percent, .. }| {
        json!({
            "id": info.resources.name, "host": info.host, "version": STORM_VERSION, "blacklisted": node.is_drained,
            "uptime": uptime(node.uptime_secs), "uptimeSeconds": node.uptime_secs as u64,
            "slotsTotal": info.resources.workers, "slotsUsed": workers_used, "slotsFree": info.resources.workers.saturating_sub(*workers_used),
            "totalMem": info.resources.memory_mb, "usedMem": memory_used_mb, "availMem": info.resources.memory_mb - memory_used_mb,
            "totalCpu": cpu(node), "usedCpu": cpu_used_percent, "availCpu": cpu(node) - cpu_used_percent,
        })
    });
    json!({"supervisors": Vec::from_iter(each), "schedulerDisplayResource": true})
}

pub(super) fn topology(view: &TopologyView, nimbuses: usize) -> Value {
    let (memory, cpu) = view.assigned();
    json!({
        "id": storm_id(view), "encodedId": super::topology::encoded(&storm_id(view)), "name": view.name, "owner": view.owner, "status": view.status,
        "schedulerInfo": view.reason, "stormVersion": STORM_VERSION, "replicationCount": nimbuses,
        "uptime": uptime(view.uptime_secs), "uptimeSeconds": view.uptime_secs as u64,
        "tasksTotal": view.tasks, "workersTotal": view.workers.len(), "executorsTotal": view.executors,
        "requestedMemOnHeap": memory, "requestedMemOffHeap": 0.0, "requestedTotalMem": memory, "requestedCpu": cpu,
        "assignedMemOnHeap": memory, "assignedMemOffHeap": 0.0, "assignedTotalMem": memory, "assignedCpu": cpu,
    })
}

pub(super) fn topologies(cluster: &ClusterView) -> Value {
    let each = cluster.topologies.iter().map(|view| topology(view, cluster.nimbuses.len()));
    json!({"topologies": Vec::from_iter(each), "schedulerDisplayResource": true})
}
