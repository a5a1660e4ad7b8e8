//! `gale forecast`: the failure forecaster, over recorded metrics.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use gale_scheduler::Condition;

use crate::{terminal, text};

#[derive(clap::Args)]
#[command(after_help = "Example:
  gale forecast --replay metrics.csv --failure 'memory_mb > 900'

For a topology that runs, use gale run --forecast or gale watch --forecast.")]
pub(crate) struct Args {
    /// A table with a column time in seconds, a column for each metric, and perhaps one called subject
    #[arg(long, value_name = "METRICS.csv")]
    replay: PathBuf,
    /// What counts as a failure, such as 'memory_mb > 900' (repeatable)
    #[arg(long = "failure", value_name = "COMPARISON", required = true)]
    failures: Vec<Condition>,
    /// How long before a failure it may be announced [default: 80s, or 40 rows if those take longer]
    #[arg(long, value_name = "TIME", value_parser = horizon)]
    horizon: Option<Duration>,
    /// Print the alerts, the failures and the rates as one JSON object
    #[arg(long)]
    json: bool,
}

fn horizon(text: &str) -> anyhow::Result<Duration> {
    Some(humantime::parse_duration(text)?).filter(|time| !time.is_zero()).context("give a time above 0")
}

pub(crate) fn run(args: &Args) -> anyhow::Result<()> {
    let replay = |text| gale_control::care::replay(text, &args.failures, args.horizon.map(|time| time.as_secs_f64()));
    let forecast = gale_flux::open_text(&args.replay).map_err(Into::into).and_then(replay);
    terminal::print(&forecast.with_context(|| args.replay.display().to_string())?, args.json, text::care::forecast)
}
