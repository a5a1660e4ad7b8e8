//! A run's metrics as a table.

use gale_engine::{ComponentMetrics, Counts, Kind, Metric, Quantiles, Snapshot};

use super::{count, table, words};

pub(crate) fn describe(name: &str, Snapshot { seconds, components }: &Snapshot) -> String {
    let header = ["component", "executors", "emitted", "executed", "acked", "failed", "tuples/s", "busy", "latency"];
    let row = |ComponentMetrics { id, kind, parallelism, mean_parallelism, counts, .. }: &_| {
        let tuples = if *kind == Kind::Spout { counts.emitted } else { counts.executed };
        let totals = [
            *parallelism as u64,
            counts.emitted,
            counts.executed,
            counts.acked,
            counts.failed,
            (tuples as f64 / seconds) as u64,
        ];
        let busy = format!("{:.0}%", 100.0 * counts.busy_seconds / seconds / mean_parallelism);
        let latency = (counts.latency_seconds > 0.0)
            .then(|| format!("{:.2} ms", 1e3 * counts.latency_seconds / counts.acked as f64));
        [id.clone()].into_iter().chain(totals.map(count)).chain([busy, latency.unwrap_or_default()]).collect()
    };
    let own = components.iter().flat_map(|component| {
        component.metrics.iter().map(|(name, metric)| {
            let value = match *metric {
                Metric::Count(total) => count(total),
                Metric::Level(level) => level.to_string(),
                Metric::Quantiles(Quantiles { mean, p50, p99, p999, max, .. }) => {
                    format!("mean {mean:.0}, median {p50}, 99% {p99}, 99.9% {p999}, most {max}")
                }
            };
            vec![component.id.clone(), name.clone(), value]
        })
    });
    let rows = [header.map(String::from).to_vec()].into_iter().chain(components.iter().map(row));
    format!("Ran {name} for {seconds:.2} s\n\n{}\n{}", table(rows, 1), table(own, 3))
}

/// What has happened in each second since the `last` snapshot, or else since the start.
pub(crate) fn rates(now: &Snapshot, last: Option<&Snapshot>) -> String {
    let last = last.filter(|last| last.seconds < now.seconds);
    let seconds = now.seconds - last.map_or(0.0, |last| last.seconds);
    let row = |ComponentMetrics { id, parallelism, counts, .. }: &_| {
        let before = last.and_then(|last| last.component(id)).map(|before| before.counts).unwrap_or_default();
        // A worker that has been replaced counts from zero again.
        let Counts { emitted, executed, acked, failed, wire_bytes, busy_seconds, .. } =
            counts.since(&before).unwrap_or_default();
        let rates = [emitted, executed, acked, failed, wire_bytes].map(|count| (count as f64 / seconds) as u64);
        let busy = 100.0 * busy_seconds / seconds / *parallelism as f64;
        [id.clone()]
            .into_iter()
            .chain([*parallelism as u64].into_iter().chain(rates).map(count))
            .chain([format!("{busy:.0}%")])
            .collect()
    };
    let header =
        words(["component", "executors", "emitted/s", "executed/s", "acked/s", "failed/s", "bytes sent/s", "busy"]);
    table([header].into_iter().chain(now.components.iter().map(row)), 1)
}
