//! `gale watch`: keeps a submitted topology tuned, or forecasts its failures.

use gale_cluster::Client;

use super::steer::Name;
use crate::oversight::{CareArgs, Oversight};
use crate::results::render;
use crate::settings::Settings;
use crate::terminal;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("duty").args(["autotune", "forecast"]).required(true).multiple(true))]
pub(crate) struct Args {
    #[command(flatten)]
    topology: Name,
    #[command(flatten)]
    care: CareArgs,
    /// At the end, print what it has done as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, settings: &Settings) -> anyhow::Result<()> {
    let (client, is_interrupted) = (Client::new(&settings.cluster)?, terminal::interruption()?);
    let view = client.topology(client.find(&args.topology.name)?)?;
    let duties = args.care.duties(settings, &view.name, || view.outline.clone().unwrap_or_default())?;
    let mut oversight = Oversight::open(false, duties, settings, true, None, &[])?;
    oversight.follow(view.id);
    eprintln!("Watching {} until it ends, or Ctrl-C.", view.name);
    terminal::wait_until(|| is_interrupted() || oversight.is_done());
    terminal::say(&render(&serde_json::json!({}), oversight.annexes(), args.json, |_| String::new())?)
}
