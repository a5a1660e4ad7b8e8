//! `gale run`: a topology in this process.

use std::time::{Duration, Instant};

use gale_engine::{Kind, Registry, Run};

use super::EngineArgs;
use crate::settings::Settings;
use crate::terminal::{self, Progress};
use crate::text;

/// How often the run is looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = format!("Built-in topologies:\n  {}", gale_reference::NAMES.join(", ")))]
pub(crate) struct Args {
    /// The name of a built-in topology
    topology: String,
    /// Stop the spouts after this long, such as 10s or 2min, and drain [default: at Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Print the metrics as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

pub(crate) fn run(args: Args, settings: Settings) -> anyhow::Result<()> {
    // Small batches gain nothing from huge pages, which would add half to a long run's memory. If refused, they stay.
    _ = rustix::thread::disable_transparent_huge_pages(true);
    let mut registry = Registry::default();
    gale_reference::register(&mut registry);
    let config = gale_engine::Config { threads: args.engine.threads.or(settings.engine.threads), ..settings.engine };
    let mut topology = gale_reference::topology(&args.topology, config, &settings.reference)?;
    for (component, executors) in &args.engine.parallelism {
        topology.component_mut(component)?.parallelism(*executors);
    }
    let mut progress = Progress::new("tuples")?;
    let mut run = Run::start(topology, &registry)?;
    let started = Instant::now();
    let snapshot = loop {
        let left = args.duration.map(|duration| duration.saturating_sub(started.elapsed()));
        let spouts = || run.snapshot().components.into_iter().filter(|component| component.kind == Kind::Spout);
        if progress.count(|| spouts().map(|spout| spout.counts.emitted).sum()).is_break()
            || left == Some(Duration::ZERO)
        {
            run.finish();
            break run.wait()?;
        }
        if let Some(end) = run.wait_for(left.unwrap_or(WATCH_INTERVAL).min(WATCH_INTERVAL)) {
            break end?;
        }
    };
    drop(progress);
    terminal::print(&snapshot, args.json, |snapshot| text::metrics::describe(&args.topology, snapshot))
}
