//! `gale get-errors`: a topology's last warnings and errors.

use std::time::{Duration, SystemTime};

use gale_cluster::Client;
use gale_cluster::protocol::Logged;

use super::steer::Name;
use crate::{terminal, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    topology: Name,
    /// Print them, with its state and its metrics, as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, client: &Client) -> anyhow::Result<()> {
    let view = client.topology(client.find(&args.topology.name)?)?;
    terminal::print(&view, args.json, |view| {
        let time = |millis| {
            humantime::format_rfc3339_seconds(SystemTime::UNIX_EPOCH + Duration::from_millis(millis)).to_string()
        };
        let rows = view
            .errors
            .iter()
            .map(|Logged { millis, node, message }| vec![time(*millis), node.clone(), message.clone()]);
        let errors =
            if view.errors.is_empty() { "It has logged no warning or error.".to_owned() } else { text::table(rows, 3) };
        format!("{}\n\n{errors}", text::cluster::one_line(view))
    })
}
