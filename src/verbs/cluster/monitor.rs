//! `gale monitor`: a topology's rates, as it runs.

use std::time::Instant;

use gale_cluster::Client;
use gale_engine::{Snapshot, suggestion};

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
    /// Counts are of all of a component's streams together, so this has no effect
    #[arg(long, short, hide = true)]
    stream: Option<String>,
    /// Print its state and its totals once, as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, client: &Client) -> anyhow::Result<()> {
    let (id, mut last) = (client.find(&args.topology.name)?, None::<Snapshot>);
    args.stream
        .iter()
        .for_each(|_| tracing::warn!("--stream has no effect: counts are of all of a component's streams"));
    let is_interrupted = terminal::interruption()?;
    while !is_interrupted() {
        let mut view = client.topology(id)?;
        if let Some((wanted, metrics)) = args.component.as_ref().zip(view.metrics.as_mut()) {
            let hint = suggestion(wanted, metrics.components.iter().map(|component| &component.id));
            metrics.components.retain(|component| component.id == *wanted);
            metrics.components.first().ok_or_else(|| Usage(format!("no component {wanted:?}; {hint}")))?;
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
