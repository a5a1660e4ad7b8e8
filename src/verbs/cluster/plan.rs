//! `gale plan`: where a topology's tasks would go, and why.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, ensure};
use gale_cluster::Client;
use gale_elpaco::{Job, Selections};
use gale_engine::Registry;
use gale_flux::{Built, Conf};
use gale_scheduler::placement::{Node, Request};
use serde::Deserialize;
use serde_json::json;

use crate::settings::{self, Settings};
use crate::shipping::Shipment;
use crate::topology::{Loaded, TopologyArgs};
use crate::{terminal, text};

const NODES_MAX: usize = 100_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A YAML list such as [{name: board, count: 40, threads: 4, memory_mb: 2048}] [default: the running cluster's, as if empty]
    #[arg(long, value_name = "FILE")]
    nodes: Option<PathBuf>,
    /// TOPOLOGY is a selection, as gale select takes it
    #[arg(long)]
    select: bool,
    /// Print the plan as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    topology: TopologyArgs,
}

/// Some nodes that are alike.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Kind {
    name: String,
    count: Option<usize>,
    threads: NonZeroUsize,
    memory_mb: f64,
    /// The default is its threads.
    speed: Option<f64>,
    slots: Option<[usize; 3]>,
}

fn described(path: &Path) -> anyhow::Result<Vec<Node>> {
    let mut nodes = Vec::new();
    for Kind { name, count, threads, memory_mb, speed, slots } in
        settings::read::<Vec<Kind>>(path, "write a list with a name, threads and memory_mb for each kind of node")?
    {
        let node = Node::new(&name, threads.get(), memory_mb);
        let node = Node { speed: speed.unwrap_or(node.speed), slots: slots.unwrap_or(node.slots), ..node };
        ensure!(
            node.speed > 0.0 && memory_mb > 0.0 && (node.speed + memory_mb).is_finite(),
            "{}: {name}: give a speed and a memory_mb above 0",
            path.display()
        );
        ensure!(
            count.unwrap_or(1) <= NODES_MAX - nodes.len() && node.threads <= 4096,
            "{}: the limits are {NODES_MAX} nodes, of 4096 threads each",
            path.display()
        );
        let named = |number| Node {
            name: if count.is_some() { format!("{name}{number}") } else { name.clone() },
            ..node.clone()
        };
        nodes.extend((1..=count.unwrap_or(1)).map(named));
    }
    Ok(nodes)
}

pub(crate) fn run(args: Args, conf: Conf, own: Registry) -> anyhow::Result<()> {
    let Loaded { built, settings, per_thread, secrets } = if args.select {
        let (settings, selections) =
            (Settings::new(&conf, None, true)?, Selections::find(&args.topology.topology.to_string_lossy())?);
        let job = args.topology.engine.configure(Job { selections, ..Job::default() }, settings.clone()).outline()?;
        Loaded { per_thread: job.per_thread(), built: Built::Job(Box::new(job)), settings, secrets: Vec::new() }
    } else {
        args.topology.load(conf, own, true)?
    };
    let (topology, registry) = match built {
        Built::Plain(plain) => *plain,
        Built::Job(mut job) => (job.spread().0, job.registry),
    };
    let spec = Shipment {
        topology,
        registry: &registry,
        settings: &settings,
        per_thread,
        secrets,
        share: None,
        programs: Vec::new(),
    }
    .spec()?;
    let running = || {
        let nodes = Client::new(&settings.cluster)
            .and_then(|client| client.list())
            .context("without --nodes, it asks the cluster")?
            .nodes;
        Ok(nodes.into_iter().filter(|node| !node.is_drained).map(|node| node.info.resources).collect())
    };
    let nodes = args.nodes.as_deref().map_or_else(running, described)?;
    let request = Request { demand: &spec.demand, nodes: &nodes, previous: &[], evens_out: false };
    let plan = spec
        .strategy
        .unwrap_or_default()
        .scheduler()
        .place(&request)
        .map_err(|cause| anyhow!("it would wait: {cause}"))?;
    let (usage, ids) =
        (plan.usage(&spec.demand, nodes.len()), Vec::from_iter(spec.demand.parts.iter().map(|part| part.id.clone())));
    let each = nodes.iter().zip(&usage).map(|(node, usage)| {
        let tasks = Conf::from_iter(ids.iter().cloned().zip(usage.tasks.iter().map(|&tasks| tasks.into())));
        json!({"name": node.name, "tasks": tasks, "slots": usage.slots, "memory_mb": usage.memory_mb})
    });
    let json = json!({"nodes": Vec::from_iter(each), "workers": plan.workers.len(), "reasons": plan.reasons});
    terminal::print(&json, args.json, |_| text::cluster::plan(&ids, &nodes, &usage, &plan.reasons))
}
