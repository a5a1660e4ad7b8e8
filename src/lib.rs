//! Gale's command line, with one file for each verb. It parses and prints; the work is in the other crates.

mod attached;
mod energy;
mod nodes;
mod oversight;
mod profile;
mod results;
mod settings;
mod shipping;
mod terminal;
mod text;
mod topology;
mod verbs;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
/// What a program's own components are written with.
pub use gale_engine as engine;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// A stream engine that finds particle decays in LHCb tracks.
#[derive(Parser)]
#[command(name = "gale", version, after_help = "To see it work, run: gale demo")]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// A YAML file of settings, with the keys of -c
    #[arg(long, global = true, env = "GALE_CONFIG", value_name = "FILE", help_heading = "Settings")]
    config: Option<PathBuf>,
    /// One setting, such as topology.message.timeout.secs=60 (repeatable)
    #[arg(short = 'c', global = true, value_name = "KEY=VALUE", value_parser = settings::pair, help_heading = "Settings")]
    set: Vec<(String, String)>,
}

#[derive(Subcommand)]
enum Verb {
    /// Generate toy tracks, find Ds -> phi pi in them, and show the mass peaks
    Demo(verbs::demo::Args),
    /// Find decays in ROOT, Parquet, ORC, Arrow or CSV files
    Select(verbs::select::Args),
    /// List the ready selections, or print one to start your own from
    Selections(verbs::selections::Args),
    /// Show a file's columns, and how select would read it
    Inspect(verbs::inspect::Args),
    /// Join the outputs and the results of select --shard
    Merge(verbs::merge::Args),
    /// Overlay two outputs of select: distributions, ratios and cut efficiencies
    Compare(verbs::compare::Args),
    /// Write toy tracks in the ELPACO paper's schema
    Generate(verbs::generate::Args),
    /// Run a Flux file or a built-in topology in this process, or with --cluster there
    Run(verbs::run::Args),
    /// Predict utilisation, throughput and response time, from a profile, a topology or a UML model
    Predict(verbs::predict::Args),
    /// Find the best settings for a topology, a selection, any command or a table of measurements
    Tune(Box<verbs::tune::Args>),
    /// Forecast failures in recorded metrics
    Forecast(verbs::forecast::Args),
    /// Meter any command: its watts, its Joules and its tuples per Joule
    Energy(verbs::energy::Args),
    /// Run a job with more and more threads or nodes, and draw its time, its load and its energy
    Sweep(verbs::sweep::Args),
    /// Check this machine or a cluster: versions, mounts, clocks, certificates, heat and meters
    Doctor(verbs::doctor::Args),
    /// Be a multilang bolt in Apache Storm, which runs a selection on each file that it is sent
    Bolt(verbs::bolt::Args),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  gale completions bash > ~/.local/share/bash-completion/completions/gale")]
    Completions { shell: clap_complete::Shell },
    #[command(flatten)]
    Cluster(verbs::cluster::Verb),
}

impl Verb {
    /// Or tells how it would. A file of settings is often shared with machines that only send commands.
    fn runs_executors(&self) -> bool {
        match self {
            Self::Select(args) => !args.cluster,
            Self::Run(args) => !args.cluster,
            Self::Tune(args) => !args.cluster,
            Self::Sweep(args) => args.nodes.is_empty(),
            Self::Cluster(verb) => {
                matches!(verb, verbs::cluster::Verb::Supervisor | verbs::cluster::Verb::Worker { .. })
            }
            Self::Demo(_) | Self::Merge(_) | Self::Bolt(_) | Self::Doctor(_) | Self::Predict(_) => true,
            Self::Selections(_)
            | Self::Inspect(_)
            | Self::Compare(_)
            | Self::Generate(_)
            | Self::Energy(_)
            | Self::Forecast(_)
            | Self::Completions { .. } => false,
        }
    }
}

/// The command line was wrong, as opposed to the data or the machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Runs the command line of this process. Flux files may name the classes of `registry` too.
///
/// The exit status is 0 if it is done, 1 if it failed and 2 for wrong usage.
pub fn main(registry: engine::Registry) -> ExitCode {
    let cli = Cli::parse();
    // ZooKeeper's client logs each attempt to connect.
    let levels = Targets::new().with_default(Level::INFO).with_target("zookeeper_client", LevelFilter::OFF);
    let log =
        tracing_subscriber::fmt().with_writer(|| gale_control::Journal).with_target(false).log_internal_errors(false);
    _ = match &cli.verb {
        Verb::Cluster(verb) if verb.is_daemon() => log.finish().with(levels).try_init(),
        _ => log.without_time().finish().with(levels).try_init(),
    };
    let Err(error) = run(cli, registry) else { return ExitCode::SUCCESS };
    // Whoever closed the pipe has read all that they wanted.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    writeln!(std::io::stderr(), "gale: {}", text::printable(&format!("{error:#}"))).ok();
    let is_usage = error.is::<Usage>()
        || matches!(error.downcast_ref(), Some(gale_elpaco::Error::Usage(_)))
        || matches!(error.downcast_ref(), Some(gale_engine::Error::Invalid(_)));
    ExitCode::from(if is_usage { 2 } else { 1 })
}

fn run(cli: Cli, registry: engine::Registry) -> anyhow::Result<()> {
    let conf = settings::gather(cli.config.as_deref(), &cli.set)?;
    let settings = || settings::Settings::new(&conf, None, false);
    if cli.verb.runs_executors() {
        settings::take_cores(&conf)?;
    }
    match cli.verb {
        Verb::Demo(args) => verbs::demo::run(args, settings()?),
        Verb::Select(args) => verbs::select::run(args, &conf),
        Verb::Selections(args) => verbs::selections::run(args),
        Verb::Merge(args) => verbs::merge::run(args, settings()?),
        Verb::Compare(args) => verbs::compare::run(args),
        Verb::Inspect(args) => verbs::inspect::run(args),
        Verb::Run(args) => verbs::run::run(args, conf, registry),
        Verb::Predict(args) => verbs::predict::run(args, conf, registry),
        Verb::Tune(args) => verbs::tune::run(*args, conf, registry),
        Verb::Forecast(args) => verbs::forecast::run(&args),
        Verb::Energy(args) => verbs::energy::run(args, &settings()?),
        Verb::Sweep(args) => verbs::sweep::run(args, &conf, cli.config, &cli.set),
        Verb::Doctor(args) => verbs::doctor::run(&args, &settings::Settings::new(&conf, None, true)?),
        Verb::Bolt(args) => verbs::bolt::run(args, settings()?),
        Verb::Generate(args) => verbs::generate::run(args),
        Verb::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "gale", &mut script);
            terminal::say(&String::from_utf8(script)?)
        }
        Verb::Cluster(verb) => verb.run(conf, registry),
    }
}
