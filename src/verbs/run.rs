//! `gale run`: a topology in this process, or on a cluster while this process waits.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use gale_cluster::protocol::Outline;
use gale_elpaco::PreparedJob;
use gale_engine::{Counts, Kind, Registry, Run, Snapshot, Topology};
use gale_flux::{Built, Conf};

use crate::attached;
use crate::energy::{EnergyArgs, Metering};
use crate::oversight::{CareArgs, Oversight};
use crate::profile::{RecordArgs, Recorder};
use crate::results::render;
use crate::shipping::{ProgramArgs, Shipment, Venue};
use crate::terminal::{self, Progress};
use crate::text;
use crate::topology::{Loaded, TopologyArgs};

/// How often the run is looked at.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Stop the spouts after this long, such as 10s or 2min, and drain [default: when they end, or at Ctrl-C]
    #[arg(long, value_parser = humantime::parse_duration)]
    duration: Option<Duration>,
    /// Check the topology and draw it, without running it
    #[arg(long, short)]
    dry_run: bool,
    /// Print the metrics, or with --dry-run the topology, as one JSON object
    #[arg(long)]
    json: bool,
    /// Run it on the cluster of --config, and wait for it
    #[arg(long)]
    pub cluster: bool,
    /// Serve a dashboard, Storm's REST API and Prometheus's endpoint
    #[arg(long)]
    ui: bool,
    #[command(flatten)]
    topology: TopologyArgs,
    #[command(flatten)]
    program: ProgramArgs,
    #[command(flatten)]
    care: CareArgs,
    #[command(flatten)]
    energy: EnergyArgs,
    #[command(flatten)]
    record: RecordArgs,
}

pub(crate) fn run(args: Args, conf: Conf, own: Registry) -> anyhow::Result<()> {
    let programs = args.program.programs(&own)?;
    let Loaded { mut built, settings, per_thread, secrets } = args.topology.load(conf, own, args.cluster)?;
    let (topology, registry) = built.parts();
    if args.dry_run {
        let hide = |text: String| gale_cluster::redact(&text, &secrets);
        let mut json = serde_json::to_value(&topology)?;
        gale_cluster::redact_values(&mut json, &secrets);
        return terminal::print(&json, args.json, |_| hide(text::graph::describe(topology)));
    }
    // A sink on standard output has that to itself.
    let is_piped =
        topology.components.iter().any(|it| it.kind == Kind::Bolt && gale_connectors::has_standard_stream(it));
    let name = topology.name.clone();
    let (loaded, design) = (Instant::now(), settings.costs.design(topology, registry)?);
    let mut metering = Metering::start(&args.energy, &settings, args.cluster, args.ui);
    let mut recorder = Recorder::begin(args.record, topology, registry, &per_thread)?;
    let duties = args.care.duties(&settings, &name, || Outline::of(topology, registry))?;
    let mut oversight = Oversight::open(args.ui, duties, &settings, args.cluster, metering.monitor.clone(), &secrets)?;
    oversight.design = design;
    let (idle_seconds, venue) =
        (loaded.elapsed().as_secs_f64(), args.cluster.then_some(Venue { settings, per_thread, secrets, programs }));
    let (results, summary) = match built {
        Built::Plain(plain) => {
            let (topology, registry) = *plain;
            let snapshot = match venue {
                Some(venue) => run_on_cluster(
                    Shipment { topology, registry: &registry, share: None, venue },
                    args.duration,
                    &mut oversight,
                    &mut metering,
                )?,
                None => run_plain(topology, &registry, args.duration, &mut oversight, &mut metering, &mut recorder)?,
            };
            let is_whole = !(metering.has_lost_counts() || snapshot.components.is_empty());
            let energy = metering
                .stop(is_whole.then(|| of_spouts(&snapshot, |counts| counts.emitted.saturating_sub(counts.failed))));
            (
                render(&snapshot, energy.into_iter().chain(oversight.annexes()).collect(), args.json, |snapshot| {
                    text::metrics::describe(&name, snapshot)
                })?,
                None,
            )
        }
        Built::Job(job) => {
            let mut summary = run_job(*job, venue, args.duration, &mut oversight, &mut metering, &mut recorder)?;
            // A job counts from when it was prepared.
            summary.seconds -= idle_seconds;
            let describe = |summary: &gale_elpaco::Summary| {
                let snapshot = Snapshot { seconds: summary.seconds, components: summary.components.clone() };
                format!(
                    "{}\n\n{}",
                    text::summary::describe(summary).trim_end(),
                    text::metrics::describe(&name, &snapshot)
                )
            };
            let annexes =
                metering.stop(crate::energy::tracks(&summary)).into_iter().chain(oversight.annexes()).collect();
            (render(&summary, annexes, args.json, describe)?, Some(summary))
        }
    };
    if is_piped {
        eprintln!("{}", results.trim_end());
    } else {
        terminal::say(&results)?;
    }
    recorder.finish()?;
    if args.duration.is_some() { Ok(()) } else { oversight.linger(summary.as_ref()) }
}

fn emitted(snapshot: &Snapshot) -> u64 {
    of_spouts(snapshot, |counts| counts.emitted)
}

fn of_spouts(snapshot: &Snapshot, count: fn(&Counts) -> u64) -> u64 {
    snapshot.components.iter().filter(|component| component.kind == Kind::Spout).map(|spout| count(&spout.counts)).sum()
}

fn run_on_cluster(
    shipment: Shipment,
    duration: Option<Duration>,
    oversight: &mut Oversight,
    metering: &mut Metering,
) -> anyhow::Result<Snapshot> {
    let mut progress = Progress::new("tuples")?;
    attached::run_plain(shipment, oversight, |elapsed, view| {
        metering.follow(view);
        match duration {
            Some(duration) if elapsed >= duration => ControlFlow::Break(()),
            _ => progress.count(|| view.metrics.as_ref().map_or(0, emitted)),
        }
    })
}

fn run_plain(
    topology: Topology,
    registry: &Registry,
    duration: Option<Duration>,
    oversight: &mut Oversight,
    metering: &mut Metering,
    recorder: &mut Recorder,
) -> anyhow::Result<Snapshot> {
    // Small batches gain nothing from huge pages, which would add half to a long run's memory. If refused, they stay.
    _ = rustix::thread::disable_transparent_huge_pages(true);
    let mut progress = Progress::new("tuples")?;
    let (mut run, started) = (Run::start(topology, registry)?, Instant::now());
    metering.begin_processing();
    loop {
        let left = duration.map(|duration| duration.saturating_sub(started.elapsed()));
        if oversight.show(&run)
            || progress.count(|| emitted(&run.snapshot())).is_break()
            || left == Some(Duration::ZERO)
        {
            recorder.observe(&run, true);
            run.finish();
            return Ok(run.wait()?);
        }
        let end = run.wait_for(left.unwrap_or(WATCH_INTERVAL).min(WATCH_INTERVAL));
        recorder.observe(&run, end.is_some());
        if let Some(end) = end {
            return Ok(end?);
        }
    }
}

fn run_job(
    job: PreparedJob,
    venue: Option<Venue>,
    duration: Option<Duration>,
    oversight: &mut Oversight,
    metering: &mut Metering,
    recorder: &mut Recorder,
) -> anyhow::Result<gale_elpaco::Summary> {
    let (mut progress, started) = (Progress::new("rows")?, Instant::now());
    let is_over = || duration.is_some_and(|duration| started.elapsed() >= duration);
    attached::run_job(job, venue, oversight, metering, |now| {
        recorder.observe(now.run, now.has_ended);
        if is_over() { ControlFlow::Break(()) } else { progress.count(|| now.done) }
    })
}
