//! `gale list`: the cluster's topologies and nodes.

use gale_cluster::Client;

use crate::{terminal, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print them, and each worker, as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args, client: &Client) -> anyhow::Result<()> {
    terminal::print(&client.list()?, args.json, text::cluster::describe)
}
