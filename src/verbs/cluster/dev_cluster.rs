//! `gale dev-cluster`: ZooKeeper, a nimbus, a dashboard and some supervisors on loopback.

use std::path::PathBuf;

use gale_cluster::dev::Cluster;
use gale_flux::Conf;

use crate::terminal;
use crate::text::counted;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many nodes it has
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u16).range(1..=1000))]
    supervisors: u16,
    /// Where it keeps its logs and gale.yaml [default: a temporary folder]
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, conf: Conf) -> anyhow::Result<()> {
    let (is_interrupted, temporary) =
        (terminal::interruption()?, tempfile::Builder::new().prefix("gale-cluster-").tempdir()?);
    let folder = args.dir.as_deref().unwrap_or(temporary.path());
    let Some(cluster) = Cluster::start(folder, args.supervisors.into(), conf, &is_interrupted)? else { return Ok(()) };
    let (nodes, config) = (counted(args.supervisors.into(), "node"), cluster.config.display());
    let dashboard = &cluster.dashboard;
    let advice = format!(
        "A cluster of {nodes} is ready, until Ctrl-C. In another terminal:\n\n  export GALE_CONFIG={config}\n  gale submit wordcount\n\n{dashboard}"
    );
    terminal::say(&advice)?;
    terminal::wait_until(is_interrupted);
    Ok(())
}
