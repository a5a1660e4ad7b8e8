//! `gale submit`: starts a topology on the cluster.

use std::path::PathBuf;

use anyhow::bail;
use gale_cluster::Client;
use gale_cluster::protocol::{Phase, TopologyId, TopologyView};
use gale_engine::Registry;
use gale_flux::{Built, Conf};

use crate::attached::Follower;
use crate::shipping::{ProgramArgs, Shipment, Venue};
use crate::topology::{Loaded, TopologyArgs};
use crate::{Usage, terminal, text};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// In place of its own
    #[arg(long)]
    name: Option<String>,
    /// Start it with its spouts deactivated
    #[arg(long, short)]
    inactive: bool,
    /// Print its state as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    topology: TopologyArgs,
    #[command(flatten)]
    program: ProgramArgs,
}

/// Puts a topology on the cluster, to stay.
pub(super) fn leave_running(
    loaded: Loaded,
    programs: Vec<PathBuf>,
    owner: String,
    is_active: bool,
) -> anyhow::Result<(Client, TopologyId)> {
    let Loaded { built: Built::Plain(plain), settings, per_thread, secrets } = loaded else {
        return Err(Usage(
            "it has a selection, whose results go to a client that waits; use gale run --cluster".into(),
        )
        .into());
    };
    let ((mut topology, registry), client) = (*plain, Client::new(&settings.cluster)?);
    // As in Storm, it outlasts whatever keeps one of its components failing.
    if !settings.has("gale.restarts.max") {
        topology.config.restarts_max = u32::MAX;
    }
    let shipment = Shipment {
        topology,
        registry: &registry,
        share: None,
        venue: Venue { settings, per_thread, secrets, programs },
    };
    shipment.submit(&client, Some(owner), is_active).map(|id| (client, id))
}

pub(crate) fn run(args: Args, conf: Conf, own: Registry) -> anyhow::Result<()> {
    let (programs, mut loaded) = (args.program.programs(&own)?, args.topology.load(conf, own, true)?);
    let topology = loaded.built.topology();
    topology.name = args.name.unwrap_or(topology.name.clone());
    topology.validate()?;
    let (client, id) = leave_running(loaded, programs, gale_cluster::user_name(), !args.inactive)?;
    let has_outcome =
        |view: &TopologyView| view.status != Phase::Starting || view.reason.is_some() || view.errors.len() > 8;
    match Follower::new(&client, id, false).until(has_outcome)? {
        None => bail!("it has been killed"),
        Some(TopologyView { failure: Some(failure), .. }) => bail!("{failure}"),
        Some(view) => terminal::print(&view, args.json, text::cluster::one_line),
    }
}
