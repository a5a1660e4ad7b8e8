//! A cluster, and a plan for one, as tables.

use std::time::Duration;

use gale_cluster::protocol::{ClusterView, NodeView, TopologyView};
use gale_scheduler::placement::{Node, Usage};

use super::{count, counted, printable, table, words};

pub(crate) fn one_line(TopologyView { name, status, reason, tasks, workers, .. }: &TopologyView) -> String {
    let size = format!(", with {} in {}", counted(*tasks as u64, "task"), counted(workers.len() as u64, "worker"));
    let reason = reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    printable(&format!("{name} is {status}{}{reason}", if workers.is_empty() { "" } else { &size }))
}

pub(crate) fn describe(ClusterView { topologies, nodes, .. }: &ClusterView) -> String {
    let topology = |TopologyView { name, status, owner, id, tasks, workers, uptime_secs, .. }: &_| {
        let uptime = humantime::format_duration(Duration::from_secs(*uptime_secs as u64)).to_string();
        vec![
            name.clone(),
            status.to_string(),
            owner.clone(),
            format!("{id:016x}"),
            count(*tasks as u64),
            count(workers.len() as u64),
            uptime,
        ]
    };
    let node = |NodeView { info, is_drained, workers_used, memory_used_mb, .. }: &_| {
        let Node { name, threads, speed, memory_mb, workers, .. } = &info.resources;
        let name = if *is_drained { format!("{name} (drained)") } else { name.clone() };
        let used = [format!("{workers_used} of {workers}"), format!("{memory_used_mb:.0} of {memory_mb:.0}")];
        [name, info.host.clone(), info.architecture.clone(), threads.to_string(), speed.to_string()]
            .into_iter()
            .chain(used)
            .collect()
    };
    let header = words(["topology", "status", "owner", "id", "tasks", "workers", "uptime"]);
    let running = if topologies.is_empty() {
        "No topology is running.\n".to_owned()
    } else {
        table([header].into_iter().chain(topologies.iter().map(topology)), 4)
    };
    let reasons = topologies
        .iter()
        .filter(|topology| topology.reason.is_some())
        .map(|topology| format!("\n{}\n", one_line(topology)));
    let header = words(["node", "address", "architecture", "threads", "speed", "workers", "memory, MB"]);
    let nodes = if nodes.is_empty() {
        "No supervisor is running.".to_owned()
    } else {
        table([header].into_iter().chain(nodes.iter().map(node)), 3)
    };
    format!("{running}{}\n{nodes}", String::from_iter(reasons))
}

/// Neighbours that are alike, and are given the same, share a row.
pub(crate) fn plan(components: &[String], nodes: &[Node], usage: &[Usage], reasons: &[String]) -> String {
    let all = Vec::from_iter(nodes.iter().zip(usage));
    let rows =
        all.chunk_by(|a, b| a.1 == b.1 && (a.0.slots, a.0.memory_mb) == (b.0.slots, b.0.memory_mb)).map(|same| {
            let ((first, usage), (last, _)) = (same[0], same[same.len() - 1]);
            let name = if same.len() == 1 { first.name.clone() } else { format!("{} to {}", first.name, last.name) };
            let slots = usage.slots.iter().zip(first.slots).map(|(used, most)| format!("{used} of {most}"));
            let memory = format!("{:.0} of {:.0}", usage.memory_mb, first.memory_mb);
            [name].into_iter().chain(usage.tasks.iter().map(usize::to_string)).chain(slots).chain([memory]).collect()
        });
    let header = [&words(["each of"]), components, &words(["I/O slots", "grouping", "compute", "memory, MB"])].concat();
    format!(
        "{}\n{}",
        table([header].into_iter().chain(rows), 1),
        table(reasons.iter().map(|reason| vec![reason.clone()]), 1)
    )
}
