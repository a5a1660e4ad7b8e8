//! `gale kill`, `activate`, `deactivate`, `rebalance` and `drain`. Each returns when its change is in force.

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::bail;
use gale_cluster::Client;
use gale_cluster::protocol::{Phase, Request, TopologyId, TopologyView};

use crate::attached::Follower;
use crate::{terminal, text};

#[derive(clap::Args)]
pub(crate) struct Name {
    /// The topology's
    pub name: String,
}

#[derive(clap::Args)]
pub(crate) struct KillArgs {
    #[command(flatten)]
    topology: Name,
    /// The longest to wait for its tuples, in seconds [default: its message timeout]
    #[arg(long, short, value_name = "SECS")]
    wait: Option<u32>,
}

#[derive(clap::Args)]
pub(crate) struct RebalanceArgs {
    #[command(flatten)]
    patience: KillArgs,
    /// The most workers that it is to have
    #[arg(long, short, value_name = "N")]
    num_workers: Option<NonZeroUsize>,
    /// The executors of one component (repeatable)
    #[arg(long, short, value_name = "COMPONENT=N", value_parser = crate::verbs::tasks)]
    executor: Vec<(String, usize)>,
}

#[derive(clap::Args)]
pub(crate) struct DrainArgs {
    /// As `gale list` names it
    node: String,
    /// Let it be used again
    #[arg(long)]
    undo: bool,
}

fn say(line: String) -> anyhow::Result<()> {
    terminal::say(&text::printable(&line))
}

fn show_when_settled(client: &Client, id: TopologyId) -> anyhow::Result<()> {
    match Follower::new(client, id, false).until(|view| view.status != Phase::Rebalancing)? {
        Some(view) => say(text::cluster::one_line(&view)),
        None => bail!("it has been killed"),
    }
}

pub(crate) fn kill(KillArgs { topology: Name { name }, wait }: &KillArgs, client: &Client) -> anyhow::Result<()> {
    let id = client.find(name)?;
    client.order(&Request::Kill { id, wait_secs: wait.map(f64::from) })?;
    Follower::new(client, id, false).until(|_| false)?;
    say(format!("{name} is gone"))
}

pub(crate) fn set_active(Name { name }: &Name, is_active: bool, client: &Client) -> anyhow::Result<()> {
    let id = client.find(name)?;
    client.order(&Request::SetActive(id, is_active)).and_then(|()| show_when_settled(client, id))
}

pub(crate) fn rebalance(
    RebalanceArgs { patience, num_workers, executor: executors }: RebalanceArgs,
    client: &Client,
) -> anyhow::Result<()> {
    let (id, wait_secs, workers) =
        (client.find(&patience.topology.name)?, patience.wait.map(f64::from), num_workers.map(NonZeroUsize::get));
    client.order(&Request::Rebalance { id, wait_secs, workers, executors }).and_then(|()| show_when_settled(client, id))
}

pub(crate) fn drain(DrainArgs { node, undo }: &DrainArgs, client: &Client) -> anyhow::Result<()> {
    client.order(&Request::Drain { node: node.clone(), is_drained: !undo })?;
    if *undo {
        return say(format!("{node} may be used again; `gale rebalance` moves tasks to it"));
    }
    loop {
        let is_there = |topology: &TopologyView| topology.workers.iter().any(|worker| worker.member.node == *node);
        let remaining = Vec::from_iter(client.list()?.topologies.into_iter().filter(is_there));
        if let Some((name, reason)) =
            remaining.iter().find_map(|topology| Some((&topology.name, topology.reason.as_ref()?)))
        {
            bail!("{name} stays on {node} until it fits elsewhere: {reason}");
        } else if remaining.is_empty() {
            return say(format!("{node} is empty, and stays so until `gale drain {node} --undo`"));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
