//! The verbs that start a cluster, or talk to one.

mod dev_cluster;
mod get_errors;
mod list;
mod monitor;
mod nimbus;
mod plan;
mod steer;
mod submit;
mod ui;
mod watch;

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use gale_cluster::Client;
use gale_engine::Registry;
use gale_flux::Conf;
use rustix::thread;

use crate::settings::Settings;
use crate::{shipping, terminal};

#[derive(clap::Subcommand)]
pub(crate) enum Verb {
    /// Start a Flux file or a built-in topology on the cluster, and leave it running
    Submit(submit::Args),
    /// Show the cluster's topologies and nodes
    List(list::Args),
    /// End a topology's streams, let them drain, and remove it
    Kill(steer::KillArgs),
    /// Have a topology's spouts asked for tuples again
    Activate(steer::Name),
    /// Stop asking a topology's spouts for tuples
    Deactivate(steer::Name),
    /// Even out a topology's load, or change its workers or executors, while it runs
    Rebalance(steer::RebalanceArgs),
    /// Move everything off a node, and keep it empty
    Drain(steer::DrainArgs),
    /// Show a topology's rates as it runs
    Monitor(monitor::Args),
    /// Keep a topology tuned, or forecast its failures, from this machine
    Watch(watch::Args),
    /// Show a topology's last warnings and errors
    GetErrors(get_errors::Args),
    /// Show where a topology's tasks would go, and why, without running it
    Plan(plan::Args),
    /// Run a whole cluster on this machine, until Ctrl-C
    DevCluster(dev_cluster::Args),
    /// Run the daemon that decides what runs where, or a standby for it
    Nimbus,
    /// Run the daemon that keeps this node's workers
    Supervisor,
    /// Serve the cluster's dashboard, Storm's REST API and Prometheus's endpoint
    Ui,
    /// Make the certificates and the token for a new cluster
    Certificates {
        /// The folder to make, which every machine of the cluster needs a copy of
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Its arguments only tell workers apart in `ps`
    #[command(hide = true)]
    Worker { labels: Vec<String> },
}

/// They would add half to a supervisor's memory. The allocator has taken some already, so the process starts again.
fn shed_huge_pages() {
    if thread::transparent_huge_pages_are_disabled() == Ok(false)
        && thread::disable_transparent_huge_pages(true).is_ok()
    {
        let mut arguments = std::env::args_os();
        _ = std::env::current_exe()
            .map(|own| Command::new(own).arg0(arguments.next().unwrap_or_default()).args(arguments).exec());
    }
}

impl Verb {
    pub fn is_daemon(&self) -> bool {
        matches!(self, Self::Nimbus | Self::Supervisor | Self::Ui)
    }

    pub fn run(self, conf: Conf, own: Registry) -> anyhow::Result<()> {
        let settings = || anyhow::Ok(Settings::new(&conf, None, true)?.cluster);
        let client = || Client::new(&settings()?);
        if matches!(self, Self::Supervisor) {
            shed_huge_pages();
        }
        match self {
            Self::Submit(args) => submit::run(args, conf, own),
            Self::List(args) => list::run(&args, &client()?),
            Self::Kill(args) => steer::kill(&args, &client()?),
            Self::Activate(name) => steer::set_active(&name, true, &client()?),
            Self::Deactivate(name) => steer::set_active(&name, false, &client()?),
            Self::Rebalance(args) => steer::rebalance(args, &client()?),
            Self::Drain(args) => steer::drain(&args, &client()?),
            Self::Monitor(args) => monitor::run(&args, &client()?),
            Self::Watch(args) => watch::run(&args, &Settings::new(&conf, None, true)?),
            Self::GetErrors(args) => get_errors::run(&args, &client()?),
            Self::Plan(args) => plan::run(args, conf, own),
            Self::DevCluster(args) => settings().and_then(|_| dev_cluster::run(&args, conf)),
            Self::Nimbus => nimbus::run(conf),
            Self::Ui => ui::run(&Settings::new(&conf, None, true)?),
            Self::Supervisor => {
                Settings::new(&conf, None, true).and_then(|all| gale_cluster::supervisor::run(all.cluster, all.machine))
            }
            Self::Certificates { folder } => {
                gale_cluster::write_certificates(&folder)?;
                let advice = format!(
                    "Copy {} to every machine, keeping its permissions, and set gale.tls.dir and gale.bind.address there.",
                    folder.display()
                );
                terminal::say(&advice)
            }
            Self::Worker { .. } => {
                gale_cluster::worker::run(|manifest, resources, node| shipping::unpack(manifest, resources, node, own))
            }
        }
    }
}
