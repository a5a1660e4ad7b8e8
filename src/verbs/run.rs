//! `gale run`: a topology in this process.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gale_elpaco::PreparedJob;
use gale_engine::{Kind, Registry, Run, Snapshot, Topology};
use gale_flux::{Built, Conf, Flux, Substitutions, Surroundings};

use super::EngineArgs;
use crate::settings::Settings;
use crate::terminal::{self, Progress};
use crate::text;

/// How often the run is looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = format!("Built-in topologies:\n  {}", gale_reference::NAMES.join(", ")))]
pub(crate) struct Args {
    /// A Flux file, or the name of a built-in topology
    topology: PathBuf,
    /// Stop the spouts after this long, such as 10s or 2min, and drain [default: when they end, or at Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Check the topology and draw it, without running it
    #[arg(long, short)]
    dry_run: bool,
    /// Print the metrics, or with --dry-run the topology, as one JSON object
    #[arg(long)]
    json: bool,
    /// A Java properties file with the values of ${key}
    #[arg(long, short, value_name = "FILE", help_heading = "Flux")]
    filter: Option<PathBuf>,
    /// Take the value of ${ENV-NAME} from the environment
    #[arg(long, short, help_heading = "Flux")]
    env_filter: bool,
    /// Where child processes run [default: resources/ beside the file, or else the file's folder]
    #[arg(long, value_name = "DIR", help_heading = "Flux")]
    resources: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineArgs,
}

fn is_built_in(name: &Path) -> bool {
    name.extension().is_none() && !name.is_file() && name.components().count() == 1
}

fn build(args: &Args, mut conf: Conf, own: Registry) -> anyhow::Result<Built> {
    let mut registry = Registry::default();
    gale_reference::register(&mut registry);
    registry.extend(own);
    conf.extend(args.engine.threads.map(|threads| ("gale.threads".to_owned(), threads.get().into())));
    if is_built_in(&args.topology) {
        let Settings { engine, reference, .. } = Settings::new(&conf, None)?;
        let topology = gale_reference::topology(&args.topology.to_string_lossy(), engine, &reference)?;
        return Ok(Built::Plain(Box::new((topology, registry))));
    }
    let flux = Flux::read(&args.topology, &Substitutions::new(args.filter.as_deref(), args.env_filter)?)?;
    let conf = flux.conf().into_iter().chain(conf).collect();
    let Settings { engine, select: limits, .. } = Settings::new(&conf, Some(&flux))?;
    Ok(flux.build(Surroundings { conf, engine, limits, resources: args.resources.clone(), registry })?)
}

pub(crate) fn run(args: Args, conf: Conf, registry: Registry) -> anyhow::Result<()> {
    let mut built = build(&args, conf, registry)?;
    let topology = built.topology();
    for (component, executors) in &args.engine.parallelism {
        topology.component_mut(component)?.parallelism(*executors);
    }
    if args.dry_run {
        topology.validate()?;
        return terminal::print(topology, args.json, text::graph::describe);
    }
    // A sink on standard output has that to itself.
    let is_piped =
        topology.components.iter().any(|it| it.kind == Kind::Bolt && (it.args == "-" || it.args["path"] == "-"));
    let name = topology.name.clone();
    let (json, text) = match built {
        Built::Plain(plain) => {
            let snapshot = run_plain(plain.0, &plain.1, args.duration)?;
            (serde_json::to_value(&snapshot)?, text::metrics::describe(&name, &snapshot))
        }
        Built::Job(job) => {
            let summary = run_job(*job, args.duration)?;
            let snapshot = Snapshot { seconds: summary.seconds, components: summary.components.clone() };
            (
                serde_json::to_value(&summary)?,
                format!(
                    "{}\n\n{}",
                    text::summary::describe(&summary).trim_end(),
                    text::metrics::describe(&name, &snapshot)
                ),
            )
        }
    };
    if is_piped {
        eprintln!("{}", if args.json { json.to_string() } else { text.trim_end().to_owned() });
        return Ok(());
    }
    terminal::print(&json, args.json, |_| text)
}

fn run_plain(topology: Topology, registry: &Registry, duration: Option<Duration>) -> anyhow::Result<Snapshot> {
    // Small batches gain nothing from huge pages, which would add half to a long run's memory. If refused, they stay.
    _ = rustix::thread::disable_transparent_huge_pages(true);
    let mut progress = Progress::new("tuples")?;
    let (mut run, started) = (Run::start(topology, registry)?, Instant::now());
    loop {
        let left = duration.map(|duration| duration.saturating_sub(started.elapsed()));
        let spouts = || run.snapshot().components.into_iter().filter(|component| component.kind == Kind::Spout);
        if progress.count(|| spouts().map(|spout| spout.counts.emitted).sum()).is_break()
            || left == Some(Duration::ZERO)
        {
            run.finish();
            return Ok(run.wait()?);
        }
        if let Some(end) = run.wait_for(left.unwrap_or(WATCH_INTERVAL).min(WATCH_INTERVAL)) {
            return Ok(end?);
        }
    }
}

fn run_job(job: PreparedJob, duration: Option<Duration>) -> anyhow::Result<gale_elpaco::Summary> {
    let (mut progress, started) = (Progress::new("rows")?, Instant::now());
    let is_over = || duration.is_some_and(|duration| started.elapsed() >= duration);
    Ok(job.run(|now| if is_over() { ControlFlow::Break(()) } else { progress.count(|| now.done) })?)
}
