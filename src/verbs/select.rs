//! `gale select`: the main job.

use std::path::PathBuf;

use clap::ValueEnum;
use gale_cluster::protocol::Outline;
use gale_elpaco::{Job, Selections, Shard, Wiring};

use super::{EngineArgs, InputArgs, OutputArgs};
use crate::energy::{EnergyArgs, Metering};
use crate::oversight::{CareArgs, Oversight};
use crate::profile::{RecordArgs, Recorder};
use crate::results::Presentation;
use crate::settings::Settings;
use crate::shipping::Venue;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  gale select ds-phi-pi tracks/ --report ds.html --out ds.root
  gale select z-mu-mu nano.root --collection Muon --units GeV
  gale select '[D0 -> K- pi+]CC' tracks/ --cut 'K-: PROBNN_K > 0.3' --cut 'D0: in_range(1.8 GeV, M, 1.93 GeV)'")]
pub(crate) struct Args {
    /// A selection file, the names of ready selections with commas between them, or a decay descriptor in quotes
    selection: String,
    /// Files, folders or globs; @FILE for a list of those; - for an Arrow stream on standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A cut on one particle or on the event, such as 'K+: PT > 250 MeV'; it adds to those of a file (repeatable)
    #[arg(long, value_name = "PARTICLE: CUT", value_parser = cut)]
    cut: Vec<(String, String)>,
    /// Go on reading the files that appear in the folders, until Ctrl-C
    #[arg(long)]
    watch: bool,
    /// Read share I of N of the input, counted from 0 or from 1; gale merge joins the outputs
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Keep the work so far in this file, and resume from it [default: a hidden file beside the output]
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    engine: EngineArgs,
    /// How tracks reach group-events; the results are the same
    #[arg(long, default_value = "local")]
    wiring: WiringArg,
    /// Read the files on the cluster of --config. The results are the same, and this process writes them
    #[arg(long)]
    pub cluster: bool,
    /// Serve a dashboard with the growing spectrum, Storm's REST API and Prometheus's endpoint
    #[arg(long)]
    ui: bool,
    #[command(flatten)]
    care: CareArgs,
    #[command(flatten)]
    energy: EnergyArgs,
    #[command(flatten)]
    record: RecordArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum WiringArg {
    /// Whole events stay together; only fragments are hashed
    Local,
    /// Every track is hashed by run and event, as in the ELPACO paper
    Paper,
}

fn cut(text: &str) -> Result<(String, String), String> {
    let (particle, cut) = text.split_once(':').ok_or("name the particle first, as in 'K+: PT > 250 MeV'")?;
    Ok((particle.trim().to_owned(), cut.trim().to_owned()))
}

pub(crate) fn run(args: Args, conf: &gale_flux::Conf) -> anyhow::Result<()> {
    let settings = Settings::new(conf, None, args.cluster)?;
    let Args { inputs, watch: watches, shard, checkpoint, .. } = args;
    let (mut selections, (job, presentation)) = (Selections::find(&args.selection)?, args.output.into_job());
    args.cut.iter().for_each(|(particle, cut)| selections.add_cut(particle, cut));
    args.input.apply(&mut selections.input);
    let wiring = match args.wiring {
        WiringArg::Local => Wiring::Local,
        WiringArg::Paper => Wiring::Paper,
    };
    let job = Job { selections, inputs, watches, shard, checkpoint, wiring, ..job };
    let metering = Metering::start(&args.energy, &settings, args.cluster, args.ui);
    let mut job = args.engine.configure(job, settings.clone()).prepare()?;
    let per_thread = job.per_thread();
    let recorder = Recorder::begin(args.record, &mut job.topology, &job.registry, &per_thread)?;
    let duties = args.care.duties(&settings, &job.topology.name, || Outline::of(&job.topology, &job.registry))?;
    let mut oversight = Oversight::open(args.ui, duties, &settings, args.cluster, metering.monitor.clone(), &[])?;
    oversight.design = settings.costs.design(&job.topology, &job.registry)?;
    let venue = args.cluster.then(|| Venue { settings, per_thread, secrets: Vec::new(), programs: Vec::new() });
    Presentation { venue, oversight, metering, recorder, ..presentation }.run(job)
}
