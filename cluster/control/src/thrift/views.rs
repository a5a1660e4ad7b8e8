//! A cluster and its topologies as Storm's Thrift structs.

use gale_cluster::protocol::{ClusterView, Logged, NimbusView, NodeView, TopologyView};
use gale_engine::{ComponentMetrics, Counts, DEFAULT_STREAM, Kind};
use thrift::protocol::TType;

use super::value::{Value, by_name, fields, int, structs, text};
use crate::{STORM_VERSION, mean_millis, storm_id};

fn seconds(seconds: f64) -> Value {
    int(seconds as u64)
}

pub(super) fn nimbus(nimbus: &NimbusView, port: u16) -> Value {
    fields([
        (1, text(&nimbus.host)),
        (2, int(port)),
        (3, seconds(nimbus.uptime_secs)),
        (4, Value::Bool(nimbus.is_leader)),
        (5, text(STORM_VERSION)),
    ])
}

fn supervisor(NodeView { info, uptime_secs, workers_used, memory_used_mb, cpu_used_percent, .. }: &NodeView) -> Value {
    let totals = [
        ("supervisor.memory.capacity.mb", info.resources.memory_mb),
        ("supervisor.cpu.capacity", 100.0 * info.resources.threads as f64),
    ];
    fields([
        (1, text(&info.host)),
        (2, seconds(*uptime_secs)),
        (3, int(info.resources.workers)),
        (4, int(*workers_used)),
        (5, text(&info.resources.name)),
        (6, text(STORM_VERSION)),
        (7, by_name(TType::Double, totals.map(|(name, total)| (name, Value::Double(total))))),
        (8, Value::Double(*memory_used_mb)),
        (9, Value::Double(*cpu_used_percent)),
    ])
}

/// With the fields that `TopologySummary` and `TopologyInfo` share.
fn described<const N: usize>(view: &TopologyView, own: [(i16, Value); N]) -> Value {
    let ((memory, cpu), reason) = (view.assigned(), view.reason.as_deref().map(text).unwrap_or_default());
    let shared = [(1, text(&storm_id(view))), (2, text(&view.name)), (513, reason), (514, text(&view.owner))];
    Value::Struct(
        own.into_iter()
            .chain(shared)
            .chain((521..).zip([memory, 0.0, cpu, memory, 0.0, cpu].map(Value::Double)))
            .collect(),
    )
}

pub(super) fn summary(view: &TopologyView) -> Value {
    described(
        view,
        [
            (3, int(view.tasks)),
            (4, int(view.executors)),
            (5, int(view.workers.len())),
            (6, seconds(view.uptime_secs)),
            (7, text(&view.status.to_string())),
        ],
    )
}

pub(super) fn cluster(ClusterView { topologies, nodes, nimbuses }: &ClusterView, port: u16) -> Value {
    let uptime = seconds(nimbuses.first().map_or(0.0, |leader| leader.uptime_secs));
    let nimbuses = structs(nimbuses.iter().map(|view| nimbus(view, port)));
    fields([
        (1, structs(nodes.iter().map(supervisor))),
        (2, uptime),
        (3, structs(topologies.iter().map(summary))),
        (4, nimbuses),
    ])
}

/// A task's counts are not kept by stream or by window, so they all stand under its first stream, for all time.
fn stats(component: &ComponentMetrics, counts: &Counts) -> Value {
    let output = text(component.outputs.first().map_or(DEFAULT_STREAM, |output| &output.stream));
    let input = component.inputs.first().map(|input| fields([(1, text(&input.from)), (2, text(&input.stream))]));
    let under = |key: &Value, value: Value| {
        by_name(TType::Map, [(":all-time", Value::Map([key.kind(), value.kind()], vec![(key.clone(), value)]))])
    };
    let count = |key: &Value, count: u64| under(key, Value::I64(count as i64));
    let own = match input.filter(|_| component.kind == Kind::Bolt) {
        Some(input) => {
            let latency = under(&input, Value::Double(mean_millis(counts.busy_seconds, counts.executed)));
            (
                1,
                fields([
                    (1, count(&input, counts.acked)),
                    (2, count(&input, counts.failed)),
                    (3, latency.clone()),
                    (4, count(&input, counts.executed)),
                    (5, latency),
                ]),
            )
        }
        None => {
            let latency = under(&output, Value::Double(mean_millis(counts.latency_seconds, counts.acked)));
            (2, fields([(1, count(&output, counts.acked)), (2, count(&output, counts.failed)), (3, latency)]))
        }
    };
    fields([
        (1, count(&output, counts.emitted)),
        (2, count(&output, counts.transferred)),
        (3, fields([own])),
        (4, Value::Double(1.0)),
    ])
}

pub(super) fn info(view: &TopologyView) -> Value {
    let components = || view.metrics.iter().flat_map(|metrics| &metrics.components);
    let executors = components().flat_map(|component| {
        view.executors_of(component).map(|(task, worker)| {
            let (tasks, member) = (fields([(1, int(task.id)), (2, int(task.id))]), &worker.member);
            fields([
                (1, tasks),
                (2, text(&component.id)),
                (3, text(&member.host)),
                (4, int(member.port)),
                (5, seconds(worker.uptime_secs)),
                (7, stats(component, &task.counts)),
            ])
        })
    });
    let error =
        |error: &Logged| fields([(1, text(&error.message)), (2, int(error.millis / 1000)), (3, text(&error.node))]);
    let errors = components().map(|component| {
        (&component.id[..], structs(view.errors.iter().filter(|error| error.is_about(&component.id)).map(error)))
    });
    described(
        view,
        [
            (3, seconds(view.uptime_secs)),
            (4, structs(executors)),
            (5, text(&view.status.to_string())),
            (6, by_name(TType::List, errors)),
        ],
    )
}
