//! `/metrics`, in Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header;
use axum::routing::get;
use gale_cluster::protocol::{Topic, TopologyView};
use gale_engine::{ComponentMetrics, Counts, Metric};
use gale_hw::Vitals;

use super::{App, blocking};
use crate::care::Forecast;

pub(super) fn routes() -> Router<Arc<App>> {
    let kind = [(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")];
    Router::new().route("/metrics", get(async move |State(app)| blocking(app, page).await.map(|page| (kind, page))))
}

/// The lines of each family, which must stand together, after its help.
#[derive(Default)]
struct Page(BTreeMap<&'static str, String>);

impl Page {
    fn add(&mut self, name: &'static str, help: &str, labels: &[(&str, &str)], value: f64) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let lines =
            self.0.entry(name).or_insert_with(|| format!("# HELP gale_{name} {help}\n# TYPE gale_{name} {kind}\n"));
        let label = |(key, text): &(&str, &str)| {
            format!("{key}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        _ = writeln!(
            lines,
            "gale_{name}{{{}}} {}",
            Vec::from_iter(labels.iter().map(label)).join(","),
            value.to_string().replace("inf", "Inf")
        );
    }

    fn component(&mut self, topology: &str, component: &ComponentMetrics, counts: &Counts) {
        let own = [("topology", topology), ("component", &component.id[..])];
        for (name, help, value) in [
            ("tuples_emitted_total", "Tuples emitted.", counts.emitted as f64),
            ("tuples_transferred_total", "Tuples handed to other tasks.", counts.transferred as f64),
            ("tuples_executed_total", "Tuples that a bolt was given.", counts.executed as f64),
            ("tuples_acked_total", "Tuples acked by a bolt, or to a spout.", counts.acked as f64),
            ("tuples_failed_total", "Tuples failed by a bolt, or to a spout.", counts.failed as f64),
            ("sent_bytes_total", "Bytes sent to other workers.", counts.wire_bytes as f64),
            ("restarts_total", "Restarts after an error.", counts.restarts as f64),
            ("busy_seconds_total", "Time spent running.", counts.busy_seconds),
            ("held_up_seconds_total", "Time held up by a full queue.", counts.wait_seconds),
            (
                "complete_latency_seconds_total",
                "Time from emit to ack, summed over a spout's acked tuples.",
                counts.latency_seconds,
            ),
            ("executors", "Tasks that may run at once.", component.parallelism as f64),
            ("queue_bytes", "Memory in the queues.", component.tasks.iter().map(|task| task.queue_bytes as f64).sum()),
        ] {
            self.add(name, help, &own, value);
        }
        for (name, metric) in &component.metrics {
            let named = [own[0], own[1], ("name", name)];
            match *metric {
                Metric::Count(count) => {
                    self.add("user_count_total", "A component's own counter.", &named, count as f64)
                }
                Metric::Level(level) => self.add("user_level", "A component's own gauge.", &named, level),
                Metric::Quantiles(all) => [("0.5", all.p50), ("0.99", all.p99), ("0.999", all.p999), ("1", all.max)]
                    .into_iter()
                    .for_each(|(share, value)| {
                        self.add(
                            "user_distribution",
                            "A component's own distribution.",
                            &[&named[..], &[("share", share)]].concat(),
                            value as f64,
                        )
                    }),
            }
        }
    }

    /// What is not known is left out, and never zero.
    fn vitals(&mut self, node: &str, Vitals { utilisation, celsius, throttled_by, tallies, .. }: &Vitals) {
        for (name, help, value) in [
            ("node_utilisation_ratio", "The share of the time that its cores are busy.", *utilisation),
            ("node_temperature_celsius", "Of its processor.", *celsius),
            ("node_throttled", "1 if its processor is held back.", Some(f64::from(!throttled_by.is_empty()))),
        ] {
            value.into_iter().for_each(|value| self.add(name, help, &[("node", node)], value));
        }
        for (meter, tally) in tallies {
            if let (Some(scope), Some(watts)) = (&tally.scope, tally.recent_watts) {
                self.add(
                    "power_watts",
                    "The mean of a meter's last ten updates.",
                    &[("node", node), ("meter", meter), ("scope", scope)],
                    watts,
                );
            }
        }
    }

    fn topology(&mut self, view: &TopologyView, totals: &[Counts]) {
        let own = ("topology", &view.name[..]);
        self.add("topology_status", "1 for the status that it has.", &[own, ("status", &view.status.to_string())], 1.0);
        self.add("topology_uptime_seconds", "Time since it was submitted.", &[own], view.uptime_secs);
        self.add(
            "topology_workers",
            "Its workers that run.",
            &[own],
            view.workers.iter().filter(|worker| worker.pid.is_some()).count() as f64,
        );
        view.metrics
            .iter()
            .flat_map(|metrics| &metrics.components)
            .zip(totals)
            .for_each(|(component, counts)| self.component(&view.name, component, counts));
        let forecast = view.published.get(&Topic::Forecast).and_then(|it| serde_json::from_value(it.clone()).ok());
        forecast.into_iter().for_each(|forecast| self.forecast(&view.name, &forecast));
    }

    fn forecast(&mut self, topology: &str, Forecast { standing, totals, .. }: &Forecast) {
        let own = ("topology", topology);
        self.add("forecast_alerts_total", "Failures that have been announced.", &[own], totals.alerts as f64);
        self.add("forecast_failures_total", "Failures that have come.", &[own], totals.failures as f64);
        self.add("forecast_actions_total", "Restarts and moves against them.", &[own], totals.actions as f64);
        for alert in standing {
            let labels = [own, ("subject", &alert.subject), ("rule", &alert.rule)];
            self.add("forecast_seconds_left", "The expected time until a failure.", &labels, alert.seconds_left);
        }
    }
}

fn page(app: &App) -> crate::Result<String> {
    let (cluster, mut page) = (app.control.list()?, Page::default());
    page.add("nodes", "Nodes that are alive.", &[], cluster.nodes.len() as f64);
    for node in &cluster.nodes {
        let own = [("node", &node.info.resources.name[..])];
        page.add("node_workers", "Workers that a node has.", &own, node.workers_used as f64);
        page.add(
            "node_memory_offered_bytes",
            "Memory that a node offers.",
            &own,
            node.info.resources.memory_mb * f64::from(1 << 20),
        );
        page.add(
            "node_memory_assigned_bytes",
            "Memory set aside for its workers.",
            &own,
            node.memory_used_mb * f64::from(1 << 20),
        );
    }
    cluster.nodes.iter().for_each(|node| page.vitals(&node.info.resources.name, &node.vitals));
    for view in cluster.topologies.iter().flat_map(|brief| app.control.describe(brief.id, false)) {
        page.topology(&view, &app.history.lock().track(view.id).window(&view, f64::INFINITY).0);
    }
    Ok(page.0.into_values().collect())
}
