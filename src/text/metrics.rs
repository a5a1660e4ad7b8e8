//! A run's metrics as a table.

use gale_engine::{ComponentMetrics, Kind, Metric, Quantiles, Snapshot};

use super::{count, table};

pub(crate) fn describe(name: &str, Snapshot { seconds, components }: &Snapshot) -> String {
    let header = ["component", "executors", "emitted", "executed", "acked", "failed", "tuples/s", "busy", "latency"];
    let row = |ComponentMetrics { id, kind, parallelism, counts, .. }: &_| {
        let tuples = if *kind == Kind::Spout { counts.emitted } else { counts.executed };
        let totals = [
            *parallelism as u64,
            counts.emitted,
            counts.executed,
            counts.acked,
            counts.failed,
            (tuples as f64 / seconds) as u64,
        ];
        let busy = format!("{:.0}%", 100.0 * counts.busy_seconds / seconds / *parallelism as f64);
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
