//! `gale tune`: the settings with which something performs best.

mod live;
mod options;
mod search;
mod subject;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use gale_control::tuning::{Command, METRICS, Replay, as_settings};
use gale_elpaco::Destination;
use gale_engine::Registry;
use gale_flux::Conf;
use gale_scheduler::Condition;
use gale_scheduler::tuner::{Config, Domain, Goal, Objective, Outcome, Space, Strategy};
use serde_json::Value;

use self::search::Search;
use super::InputArgs;
use crate::shipping::ProgramArgs;
use crate::topology::TopologyArgs;
use crate::{Usage, profile, terminal, text};

/// What stands for the subject when there is only a table.
const NO_SUBJECT: &str = ".";

#[derive(clap::Args)]
#[command(
    mut_arg("topology", |arg| arg.index(1).required(false).required_unless_present("replay").default_value(NO_SUBJECT).hide_default_value(true).value_name("SUBJECT").help("A Flux file or a built-in topology; with inputs, a selection; with --command, a program")),
    after_help = "Examples:
  gale tune wordcount --out tuned.yaml        and then: gale run wordcount --config tuned.yaml
  gale tune ds-phi-pi tracks/
  gale tune words.yaml --maximize throughput --limit 'latency_ms < 10'
  gale tune --knob jobs=1..16 --knob codec=lz4,zstd --minimize seconds --command -- ./job --jobs {jobs} --codec {codec}
  gale tune --replay runs.csv --maximize throughput --ignore latency"
)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: TopologyArgs,
    /// The inputs of a selection, or the arguments of a program
    #[arg(value_name = "INPUT", index = 2)]
    inputs: Vec<OsString>,
    /// Tune the program after --. It gets each knob for {NAME} and as $TUNE_NAME, and may print metrics as NAME=NUMBER
    #[arg(long, requires = "knobs", conflicts_with = "replay", help_heading = "Tuning")]
    command: bool,
    /// Look each trial up in a table, with a column for each setting and each metric
    #[arg(long, value_name = "TABLE.csv", help_heading = "Tuning")]
    replay: Option<PathBuf>,
    /// A column of the table that is no setting (repeatable)
    #[arg(long, value_name = "COLUMN", requires = "replay", value_delimiter = ',', help_heading = "Tuning")]
    ignore: Vec<String>,
    /// A setting with its values: 1..8, 0.1..0.9 or lz4,zstd. For a topology, it narrows one of its own (repeatable)
    #[arg(long = "knob", value_name = "NAME=VALUES", value_parser = options::knob, conflicts_with = "replay", help_heading = "Tuning")]
    knobs: Vec<(String, Domain)>,
    /// The value that a command's knob has today; give all or none (repeatable)
    #[arg(long, value_name = "NAME=VALUE", value_parser = options::first_value, requires = "command", help_heading = "Tuning")]
    start: Vec<(String, Value)>,
    /// What the settings must keep to, such as 'workers * threads <= 16' (repeatable)
    #[arg(long = "constraint", value_name = "COMPARISON", help_heading = "Tuning")]
    constraints: Vec<Condition>,
    /// A metric to have more of (repeatable) [default: throughput, or for a command the least seconds]
    #[arg(long, value_name = "METRIC", help_heading = "Tuning")]
    maximize: Vec<String>,
    /// A metric to have less of (repeatable)
    #[arg(long, value_name = "METRIC", help_heading = "Tuning")]
    minimize: Vec<String>,
    /// What the metrics must keep to, such as 'latency_ms < 10' (repeatable)
    #[arg(long = "limit", value_name = "COMPARISON", help_heading = "Tuning")]
    limits: Vec<Condition>,
    /// auto, baseline, genetic, forest, network or random
    #[arg(long, default_value = "auto", value_parser = options::strategy, help_heading = "Tuning")]
    strategy: Strategy,
    /// Forecaster's classifiers, which spare genetic its bad candidates, and learn from any search of a topology
    #[arg(long, value_name = "FILE.json", conflicts_with = "command", help_heading = "Tuning")]
    classifiers: Option<PathBuf>,
    /// Give this topology a classifier of its own there
    #[arg(long, requires = "classifiers", help_heading = "Tuning")]
    train: bool,
    /// Make the trials on the cluster of --config
    #[arg(long, conflicts_with_all = ["command", "replay"], help_heading = "Tuning")]
    pub cluster: bool,
    /// The most trials, with those of the history [default: 300; for auto 30, or here those that fit in 27 s]
    #[arg(long, value_name = "N", help_heading = "Tuning")]
    trials: Option<NonZeroUsize>,
    /// After which a command's trial has failed
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = humantime::parse_duration, help_heading = "Tuning")]
    timeout: Duration,
    /// Of the search's random numbers
    #[arg(long, default_value_t = 1, help_heading = "Tuning")]
    seed: u64,
    /// Keep each trial in this file, and go on from those that it has [default: for a command, tune-HASH.jsonl]
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    history: Option<PathBuf>,
    /// Write the best settings to this YAML file; for a topology, it is one for --config
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    out: Option<PathBuf>,
    /// Write a page with the course of the search, and which knobs mattered
    #[arg(long, value_name = "FILE.html", value_parser = super::page_name, help_heading = "Output")]
    report: Option<PathBuf>,
    /// Serve a dashboard with the trials of a topology or a selection
    #[arg(long, conflicts_with_all = ["command", "replay"], help_heading = "Output")]
    ui: bool,
    /// Replace outputs that exist
    #[arg(long, help_heading = "Output")]
    force: bool,
    /// Print the best settings and all trials as one JSON object
    #[arg(long, help_heading = "Output")]
    json: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    binaries: ProgramArgs,
}

impl Args {
    fn program(&self) -> Vec<String> {
        let words = [self.topology.topology.as_os_str()].into_iter().chain(self.inputs.iter().map(OsString::as_os_str));
        words.map(|word| word.to_string_lossy().into_owned()).collect()
    }

    fn search(&self) -> Search {
        let goals = self
            .maximize
            .iter()
            .map(|name| (&name[..], true))
            .chain(self.minimize.iter().map(|name| (&name[..], false)));
        let usual = (self.maximize.is_empty() && self.minimize.is_empty()).then_some(if self.command {
            ("seconds", false)
        } else {
            (METRICS[0], true)
        });
        let goals =
            goals.chain(usual).map(|(name, is_maximised)| Goal { metric: name.to_owned(), is_maximised }).collect();
        let hash = xxhash_rust::xxh3::xxh3_64(self.program().join("\0").as_bytes()) as u32;
        Search {
            objective: Objective { goals, limits: self.limits.clone() },
            strategy: self.strategy,
            budget: self.trials.map_or(self.strategy.usual_trials(), usize::from),
            seed: self.seed,
            history: self.history.clone().or_else(|| self.command.then(|| format!("tune-{hash:08x}.jsonl").into())),
            classifiers: self.classifiers.clone(),
            trainee: None,
            trials: Default::default(),
        }
    }

    fn outcome(self, search: &mut Search, conf: Conf, own: Registry) -> anyhow::Result<Outcome> {
        let is_topology = !self.command && self.topology.topology.as_os_str() != NO_SUBJECT;
        if !is_topology && (self.strategy == Strategy::Baseline || self.classifiers.is_some()) {
            return Err(Usage("the rules of thumb and the classifiers are for topologies; name one".to_owned()).into());
        }
        if let Some(path) = self.replay.clone() {
            let measured = Vec::from_iter(search.objective.names().chain(&self.ignore).map(String::as_str));
            let text = gale_flux::read_text(&path, profile::FILE_BYTES_MAX)?;
            let (mut table, space) =
                Replay::read(&text, &measured, self.constraints.clone()).with_context(|| path.display().to_string())?;
            table.topology = is_topology.then(|| live::dissect(self, search, conf, own)).transpose()?;
            return search.run(&space, &mut table);
        }
        if self.command {
            let words = self.program();
            let (space, first) =
                (Space::new(self.knobs, self.constraints).map_err(Usage)?, Config::from_iter(self.start));
            if !first.is_empty() && !space.contains(&first) {
                return Err(Usage(
                    "give --start a value for each knob, within its values and the constraints".to_owned(),
                )
                .into());
            }
            let is_interrupted = &terminal::interruption()?;
            return search
                .run(&space, &mut Command { words, timeout: self.timeout, first: Some(first), is_interrupted });
        }
        live::search(self, search, conf, own)
    }
}

pub(crate) fn run(args: Args, conf: Conf, own: Registry) -> anyhow::Result<()> {
    let (mut search, json, is_live) = (args.search(), args.json, !args.command && args.replay.is_none());
    let [out, report] =
        [&args.out, &args.report].map(|path| path.clone().map(|path| Destination::plain(path, args.force)));
    out.iter().chain(&report).try_for_each(Destination::check)?;
    let outcome = args.outcome(&mut search, conf, own)?;
    if let Some((out, best)) = out.zip(outcome.best.as_ref()) {
        let settings = if is_live { as_settings(&best.config) } else { best.config.clone() };
        let lines = settings.into_iter().map(|(name, value)| format!("{}: {value}\n", Value::from(name)));
        out.write(String::from_iter(lines).as_bytes())
            .inspect_err(|_| eprintln!("{}", text::tuning::describe(&outcome)))?;
    }
    terminal::print(&outcome, json, text::tuning::describe)?;
    report.map(|report| report.write(gale_report::tuning_page(&outcome, &search.objective).as_bytes())).transpose()?;
    match outcome.trials.iter().map(|trial| trial.failure.as_ref()).collect::<Option<Vec<_>>>().as_deref() {
        _ if outcome.best.is_some() => Ok(()),
        Some([]) => bail!("no trial was made; do the constraints leave any settings?"),
        Some([.., last]) => bail!("every trial has failed, the last since {last}"),
        None => bail!("no trial has kept the limits; loosen them, or allow more --trials"),
    }
}
