//! `gale monitor`: a topology's rates, as it runs.

use std::collections::BTreeSet;
use std::time::Instant;

use gale_cluster::Client;
use gale_engine::{ComponentMetrics, Snapshot, suggestion};

use super::steer::Name;
use crate::{Usage, terminal, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: Name,
    /// The seconds between two reports
    #[arg(long, short, value_name = "SECS", default_value_t = 4, value_parser = clap::value_parser!(u64).range(1..))]
    interval: u64,
    /// Show only this one
    #[arg(long, short = 'm')]
    component: Option<String>,
    /// Count as emitted and executed only the tuples of this stream
    #[arg(long, short)]
    stream: Option<String>,
    /// Print its state and its totals once, as one JSON object
    #[arg(long)]
    json: bool,
}

/// Keeps the components that emit or take the `wanted` stream, with its counts in place of their totals.
fn narrow(Snapshot { components, .. }: &mut Snapshot, wanted: &str) -> Result<(), Usage> {
    let streams = components.iter().flat_map(|it| {
        it.inputs.iter().map(|input| &input.stream).chain(it.outputs.iter().map(|output| &output.stream))
    });
    let hint = suggestion(wanted, BTreeSet::from_iter(streams));
    components.retain_mut(|ComponentMetrics { inputs, outputs, counts, .. }| {
        inputs.retain(|input| input.stream == wanted);
        outputs.retain(|output| output.stream == wanted);
        counts.executed = inputs.iter().map(|input| input.executed).sum();
        (counts.emitted, counts.transferred) = outputs.first().map_or((0, 0), |it| (it.emitted, it.transferred));
        inputs.len() + outputs.len() > 0
    });
    components.first().map(drop).ok_or_else(|| Usage(format!("no stream {wanted:?}; {hint}")))
}

pub(crate) fn run(args: &Args, client: &Client) -> anyhow::Result<()> {
    let (id, mut last) = (client.find(&args.topology.name)?, None::<Snapshot>);
    let is_interrupted = terminal::interruption()?;
    while !is_interrupted() {
        let mut view = client.topology(id)?;
        if let Some((wanted, metrics)) = args.component.as_ref().zip(view.metrics.as_mut()) {
            let hint = suggestion(wanted, metrics.components.iter().map(|component| &component.id));
            metrics.components.retain(|component| component.id == *wanted);
            metrics.components.first().ok_or_else(|| Usage(format!("no component {wanted:?}; {hint}")))?;
        }
        if let Some((wanted, metrics)) = args.stream.as_ref().zip(view.metrics.as_mut()) {
            narrow(metrics, wanted)?;
        }
        terminal::print(&view, args.json, |view| {
            let rates = view.metrics.as_ref().map(|now| text::metrics::rates(now, last.as_ref()));
            format!("{}\n{}", text::cluster::one_line(view), rates.unwrap_or_default())
        })?;
        if args.json || view.status.is_over() {
            return Ok(());
        }
        last = view.metrics;
        let since = Instant::now();
        terminal::wait_until(|| is_interrupted() || since.elapsed().as_secs() >= args.interval);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use gale_engine::{Counts, InputCounts, Kind, OutputCounts};

    use super::*;

    #[test]
    fn a_stream_has_only_its_own_components_and_counts() {
        let output = |(stream, emitted): (&str, u64)| OutputCounts { stream: stream.into(), emitted, transferred: 0 };
        let component = |outputs, input: Option<(&str, u64)>| ComponentMetrics {
            id: String::new(),
            kind: Kind::Bolt,
            parallelism: 1,
            mean_parallelism: 1.0,
            counts: Counts { emitted: 8, executed: 6, ..Counts::default() },
            blocks: false,
            latencies: Default::default(),
            metrics: Default::default(),
            inputs: Vec::from_iter(input.map(|(stream, executed)| InputCounts {
                from: String::new(),
                stream: stream.into(),
                executed,
                busy_seconds: 0.0,
            })),
            outputs,
            tasks: Vec::new(),
        };
        let mut components = vec![component([("odd", 3), ("even", 5)].map(output).into(), None)];
        components.extend([("odd", 2), ("even", 4)].map(|input| component(Vec::new(), Some(input))));
        let mut all = Snapshot { seconds: 1.0, components };
        narrow(&mut all, "even").map_err(|usage| usage.0).unwrap();
        assert_eq!(
            Vec::from_iter(all.components.iter().map(|it| (it.counts.emitted, it.counts.executed))),
            [(5, 0), (0, 4)]
        );
    }
}
