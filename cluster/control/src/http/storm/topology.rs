//! The pages about one topology. The figures of streams and of executors are totals, whatever the window.

use gale_cluster::protocol::{Logged, TopologyView, WorkerView};
use gale_engine::{ComponentMetrics, Counts, Kind, Snapshot, suggestion};
use serde_json::{Value, json};

use super::{App, joined, uptime};
use crate::history::of_spouts;
use crate::{Error, Result, WINDOWS, find, mean_millis, storm_id};

/// What each component has counted, and in how many seconds.
type Window = (Vec<Counts>, f64);

pub(super) struct Page {
    view: TopologyView,
    metrics: Snapshot,
    nimbuses: usize,
    /// The one that was asked for, with its seconds and its name.
    asked: (Window, f64, String),
    usual: [Window; 4],
}

pub(super) fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace('+', "%20")
}

fn decimals(number: f64) -> String {
    format!("{number:.3}")
}

fn pretty(seconds: f64) -> String {
    if seconds.is_finite() { uptime(seconds) } else { "All time".to_owned() }
}

/// A bolt acks within its call unless it holds a tuple, which is not timed. So its two latencies are one.
fn stats(kind: Kind, counts: &Counts) -> Value {
    let Counts { emitted, transferred, executed, acked, failed, .. } = *counts;
    let latency = decimals(mean_millis(counts.busy_seconds, executed));
    let own = match kind {
        Kind::Spout => json!({"completeLatency": decimals(mean_millis(counts.latency_seconds, acked))}),
        Kind::Bolt => json!({"executed": executed, "executeLatency": latency, "processLatency": latency}),
    };
    joined([json!({"emitted": emitted, "transferred": transferred, "acked": acked, "failed": failed}), own])
}

fn identity(component: &ComponentMetrics) -> Value {
    let (id, encoded) = (&component.id, encoded(&component.id));
    if component.kind == Kind::Spout {
        json!({"spoutId": id, "encodedSpoutId": encoded})
    } else {
        json!({"boltId": id, "encodedBoltId": encoded})
    }
}

impl Page {
    pub fn new(app: &App, id: &str, window: Option<&str>) -> Result<Self> {
        let (name, view) = (window.unwrap_or(":all-time"), app.control.describe(find(&*app.control, id)?, false)?);
        let seconds = if name == ":all-time" { Ok(f64::INFINITY) } else { name.parse::<u32>().map(f64::from) };
        let seconds =
            seconds.map_err(|_| Error::Refused(format!("the window is {name:?}; give seconds, or :all-time")))?;
        let (nimbuses, mut history) = (app.control.list()?.nimbuses.len(), app.history.lock());
        let (track, metrics) =
            (history.track(view.id), view.metrics.clone().unwrap_or(Snapshot { seconds: 0.0, components: Vec::new() }));
        let (asked, usual) = (
            (track.window(&view, seconds), seconds, name.to_owned()),
            WINDOWS.map(|(seconds, _)| track.window(&view, seconds)),
        );
        Ok(Self { view, metrics, nimbuses, asked, usual })
    }

    fn heading(&self) -> Value {
        json!({"window": self.asked.2, "windowHint": pretty(self.asked.1)})
    }

    fn each_window(&self, stats: impl Fn(&[Counts]) -> Value) -> Vec<Value> {
        let row = |((counts, _), (seconds, name)): (&Window, (f64, &str))| {
            joined([json!({"window": name, "windowPretty": pretty(seconds)}), stats(counts)])
        };
        self.usual.iter().zip(WINDOWS).map(row).collect()
    }

    fn errors(&self, component: &str) -> impl DoubleEndedIterator<Item = &Logged> {
        self.view.errors.iter().filter(move |error| error.is_about(component))
    }

    /// The busy share of the last ten minutes.
    fn capacity(&self, position: usize) -> String {
        let (counts, seconds) = &self.usual[0];
        decimals(
            counts[position].busy_seconds
                / seconds.max(1e-3)
                / self.metrics.components[position].parallelism.max(1) as f64,
        )
    }

    fn of_kind(&self, kind: Kind, row: impl Fn(usize, &ComponentMetrics) -> Value) -> Vec<Value> {
        let components = self.metrics.components.iter().enumerate().filter(|(_, component)| component.kind == kind);
        components.map(|(position, component)| joined([identity(component), row(position, component)])).collect()
    }

    pub fn topology(&self) -> Value {
        let row = |position: usize, component: &ComponentMetrics| {
            let error = self.errors(&component.id).next_back();
            let own = json!({
                "executors": component.parallelism, "tasks": component.tasks.len(), "lastError": error.map_or("", |error| &error.message),
                "errorHost": error.map_or("", |error| &error.node), "errorTime": error.map(|error| error.millis / 1000),
            });
            let capacity = (component.kind == Kind::Bolt).then(|| json!({"capacity": self.capacity(position)}));
            joined([own, stats(component.kind, &self.asked.0.0[position]), capacity.unwrap_or_default()])
        };
        // As in Storm, all components emit, and the spouts alone ack.
        let whole = |counts: &[Counts]| {
            let [emitted, transferred] =
                [|it: &Counts| it.emitted, |it: &Counts| it.transferred].map(|of| counts.iter().map(of).sum());
            stats(Kind::Spout, &Counts { emitted, transferred, ..of_spouts(&self.metrics, counts) })
        };
        let worker = |WorkerView { member, uptime_secs, tasks, task_ids, .. }: &_| {
            json!({
                "supervisorId": member.node, "host": member.host, "port": member.port, "topologyId": storm_id(&self.view), "topologyName": self.view.name,
                "executorsTotal": task_ids.len(), "componentNumTasks": tasks, "uptime": uptime(*uptime_secs), "uptimeSeconds": *uptime_secs as u64,
                "assignedMemOnHeap": member.memory_mb, "assignedMemOffHeap": 0.0, "assignedCpu": member.cpu_percent,
            })
        };
        let config = self.view.outline.as_ref().map(|outline| &outline.config);
        let own = json!({
            "msgTimeout": config.map(|config| config.message_timeout_secs.ceil() as u64), "configuration": self.view.configuration(),
            "topologyStats": self.each_window(whole), "workers": Vec::from_iter(self.view.workers.iter().map(worker)),
            "spouts": self.of_kind(Kind::Spout, row), "bolts": self.of_kind(Kind::Bolt, row), "debug": false, "samplingPct": 100.0,
        });
        joined([super::cluster::topology(&self.view, self.nimbuses), self.heading(), own])
    }

    /// Acks are not counted by stream, so a stream has them only if it is the only one.
    fn streams(component: &ComponentMetrics) -> [Vec<Value>; 2] {
        let (kind, whole) = (component.kind, stats(component.kind, &component.counts));
        let alone = |count: usize, key: &str| if count == 1 { whole[key].clone() } else { Value::Null };
        let inputs = component.inputs.iter().map(|input| {
            let (latency, count) = (decimals(mean_millis(input.busy_seconds, input.executed)), component.inputs.len());
            json!({
                "component": input.from, "encodedComponentId": encoded(&input.from), "stream": input.stream, "executed": input.executed,
                "executeLatency": latency, "processLatency": latency, "acked": alone(count, "acked"), "failed": alone(count, "failed"),
            })
        });
        let outputs = component.outputs.iter().map(|output| {
            let acks = ["acked", "failed", "completeLatency"].map(|key| (key, alone(component.outputs.len(), key)));
            joined([json!(output), acks.into_iter().filter(|_| kind == Kind::Spout).collect()])
        });
        [inputs.collect(), outputs.collect()]
    }

    pub fn component(&self, id: &str) -> Result<Value> {
        let (all, unknown) = (&self.metrics.components, || {
            format!("no component {id:?}; {}", suggestion(id, self.metrics.components.iter().map(|it| &it.id)))
        });
        let position = all.iter().position(|component| component.id == id).ok_or_else(|| Error::Missing(unknown()))?;
        let (component, [inputs, outputs]) = (&all[position], Self::streams(&all[position]));
        let executors = self.view.executors_of(component).map(|(task, WorkerView { member, uptime_secs, .. })| {
            let own = json!({
                "id": format!("[{0}-{0}]", task.id), "encodedId": encoded(&format!("[{0}-{0}]", task.id)), "host": member.host, "port": member.port,
                "uptime": uptime(*uptime_secs), "uptimeSeconds": *uptime_secs as u64, "capacity": decimals(task.counts.busy_seconds / uptime_secs.max(1e-3)),
                "workerLogLink": format!("/#/topology/{}/logs", encoded(&storm_id(&self.view))),
            });
            joined([own, stats(component.kind, &task.counts)])
        });
        let error =
            |error: &Logged| json!({"errorTime": error.millis / 1000, "errorHost": error.node, "error": error.message});
        let windows = self.each_window(|counts| stats(component.kind, &counts[position]));
        let of_kind = if component.kind == Kind::Spout {
            json!({"spoutSummary": windows})
        } else {
            json!({"boltStats": windows, "inputStats": inputs})
        };
        let own = json!({
            "id": id, "encodedId": encoded(id), "name": self.view.name, "topologyId": storm_id(&self.view), "topologyStatus": self.view.status,
            "componentType": component.kind, "executors": component.parallelism, "tasks": component.tasks.len(), "outputStats": outputs,
            "executorStats": Vec::from_iter(executors), "componentErrors": Vec::from_iter(self.errors(id).rev().map(error)),
        });
        Ok(joined([own, self.heading(), of_kind]))
    }

    pub fn metrics(&self) -> Value {
        let row = |_, component: &ComponentMetrics| {
            let [inputs, outputs] = Self::streams(component);
            let list = |streams: &[Value], key: &str| {
                let entry = |stream: &Value| {
                    let source = stream.get("component").map(|from| json!({"component_id": from}));
                    joined([json!({"stream_id": stream["stream"], "value": stream[key]}), source.unwrap_or_default()])
                };
                Value::from_iter(streams.iter().filter(|stream| !stream[key].is_null()).map(entry))
            };
            let (acked_on, own) = match component.kind {
                Kind::Spout => (&outputs, json!({"complete_ms_avg": list(&outputs, "completeLatency")})),
                Kind::Bolt => (
                    &inputs,
                    json!({"executed": list(&inputs, "executed"), "executed_ms_avg": list(&inputs, "executeLatency"), "process_ms_avg": list(&inputs, "processLatency")}),
                ),
            };
            let counts = json!({"id": component.id, "emitted": list(&outputs, "emitted"), "transferred": list(&outputs, "transferred"), "acked": list(acked_on, "acked"), "failed": list(acked_on, "failed")});
            joined([counts, own])
        };
        json!({"window": ":all-time", "window-hint": "All time", "spouts": self.of_kind(Kind::Spout, row), "bolts": self.of_kind(Kind::Bolt, row)})
    }

    pub fn ports(&self) -> Value {
        json!({"hostPortList": Vec::from_iter(self.view.workers.iter().map(|worker| json!({"host": worker.member.host, "port": worker.member.port})))})
    }
}
