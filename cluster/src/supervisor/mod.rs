//! The daemon on each node, which keeps the workers that it is ordered to.

mod contact;
mod desk;
mod log;
mod process;

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use gale_hw::Monitor;
use gale_scheduler::placement::Node;
use tokio::sync::{mpsc, watch};

use self::contact::Contact;
use self::desk::Desk;
use crate::Settings;
use crate::daemon::{self, Clock};
use crate::protocol::{Action, Keeper, NodeInfo, NodeReport, Order};
use crate::security::Credentials;
use crate::store::Store;
use crate::transport::Transport;

/// The share of a machine's memory that is offered by default.
const MEMORY_SHARE: f64 = 0.8;
const HEARTBEAT_MAX: Duration = Duration::from_secs(1);

/// What all of a supervisor's tasks share.
struct Site {
    settings: Settings,
    machine: gale_hw::Settings,
    monitor: Monitor,
    transport: Transport,
    folder: PathBuf,
    name: String,
    /// It holds the ports, so that a worker which is started again is where the others expect it.
    listeners: BTreeMap<u16, TcpListener>,
    /// Their addresses, the leader's first.
    nimbuses: watch::Sender<Vec<String>>,
}

impl Site {
    fn log_path(&self, order: &Order) -> PathBuf {
        self.folder.join("logs").join(format!("{}-{}.log", plain_name(order), order.member().port))
    }
}

/// Any topology's name as that of a file.
fn plain_name(order: &Order) -> String {
    order.name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-")
}

/// How often a process says that it is alive.
pub(crate) fn heartbeat(timeout: Duration) -> Duration {
    HEARTBEAT_MAX.min(timeout / 5)
}

fn describe_node(settings: &Settings) -> anyhow::Result<Node> {
    let name = settings
        .node_name
        .clone()
        .or_else(gale_hw::host_name)
        .context("this machine has no name; set gale.node.name")?;
    let cores = gale_hw::cores_available();
    let threads = settings.cpu_percent.map_or(cores, |percent| ((percent / 100.0) as usize).max(1));
    let node =
        Node::new(name, threads, settings.memory_mb.unwrap_or_else(|| (MEMORY_SHARE * gale_hw::memory_mb()).floor()));
    let speed = settings.speed.unwrap_or_else(|| gale_hw::speed(threads.min(cores)).ceil());
    ensure!(speed > 0.0, "gale.node.speed is {speed}; give a number above 0");
    let watts = settings.watts.or(settings.profile.and_then(|profile| profile.describe().watts));
    ensure!(watts.is_none_or(|watts| watts > 0.0), "gale.node.watts must be above 0");
    Ok(Node { speed, watts, slots: settings.slots.unwrap_or(node.slots), workers: settings.ports.len(), ..node })
}

/// Runs until the process is told to stop. Its workers end with it.
pub fn run(settings: Settings, machine: gale_hw::Settings) -> anyhow::Result<()> {
    let transport = Transport::new(Credentials::for_daemon(&settings)?, &settings);
    let (folder, _lock) = daemon::claim_folder(settings.local_folder().join("supervisor"))?;
    let bind = |&port: &u16| {
        let listener = TcpListener::bind((settings.bind, port))
            .with_context(|| format!("port {port} (supervisor.slots.ports sets others)"))?;
        anyhow::Ok((listener.local_addr()?.port(), listener))
    };
    let (listeners, resources) =
        (settings.ports.iter().map(bind).collect::<anyhow::Result<_>>()?, describe_node(&settings)?);
    let (name, nimbuses) = (resources.name.clone(), watch::Sender::default());
    let site = Arc::new(Site {
        settings,
        monitor: Monitor::new(&machine),
        machine,
        transport,
        folder,
        name,
        listeners,
        nimbuses,
    });
    daemon::runtime()?.block_on(async {
        let mut stop = std::pin::pin!(daemon::stop_signal()?);
        let (store, incarnation) = tokio::select! {
            joined = contact::join(&site) => joined?,
            () = &mut stop => return Ok(()),
        };
        let (host, architecture) = (site.settings.advertised_host(), std::env::consts::ARCH.to_owned());
        let Node { name, threads, memory_mb, speed, .. } = &resources;
        tracing::info!("{name} offers {threads} threads, {memory_mb} MB and a speed of {speed}");
        let info = NodeInfo {
            resources,
            incarnation,
            host,
            ports: site.listeners.keys().copied().collect(),
            architecture,
            started_millis: Clock::start().now().as_millis() as u64,
        };
        let (mut store, contact) = (
            Some(store),
            Contact::start(
                &site,
                NodeReport {
                    info,
                    workers: Vec::new(),
                    is_stopping: false,
                    vitals: site.monitor.vitals(false),
                    replies: BTreeMap::new(),
                },
            ),
        );
        let ended = tokio::select! {
            ended = keep(&site, contact, stop) => ended,
            failed = contact::stay_registered(&site, &mut store) => failed.map(drop),
        };
        futures_util::future::OptionFuture::from(store.map(Store::close)).await;
        ended
    })
}

async fn keep(
    site: &Arc<Site>,
    mut contact: Contact,
    mut stop: impl Future<Output = ()> + Unpin,
) -> anyhow::Result<()> {
    let (mut clock, timeout, (events, mut happened)) = (Clock::start(), site.settings.timeout(), mpsc::channel(256));
    let (mut keeper, mut controls) = (Keeper::new(site.name.clone(), timeout, clock.now()), BTreeMap::new());
    let (mut is_stopping, mut is_replaced, mut bundles) = (false, false, None);
    let mut desk = Desk::open(site, contact.report.clone());
    loop {
        for (port, action) in keeper.advance() {
            if let Action::Start(order) = action {
                controls.insert(port, process::start(site.clone(), order, events.clone()));
            } else {
                _ = controls[&port].send(action);
            }
        }
        contact.report(keeper.reports(|order| log::tail(&site.log_path(order))), is_stopping);
        let wanted = BTreeSet::from_iter(keeper.workers().map(|(_, bundle)| bundle.to_owned()));
        if bundles.as_ref() != Some(&wanted) {
            process::remove_bundles_but(site, bundles.insert(wanted));
        }
        if is_stopping && keeper.workers().next().is_none() {
            contact.flush().await;
            ensure!(!is_replaced, "a newer supervisor is called {:?} too; give each its own gale.node.name", site.name);
            return Ok(());
        }
        let pause = keeper
            .next_alarm()
            .map_or(Duration::MAX, |alarm| alarm.saturating_sub(clock.now()))
            .min(heartbeat(timeout));
        let (mut orders, mut event) = (None, None);
        tokio::select! {
            biased;
            () = &mut stop, if !is_stopping => is_stopping = true,
            new = contact.orders.recv(), if !is_stopping => orders = new,
            new = happened.recv() => event = new,
            () = tokio::time::sleep(pause) => {}
        }
        keeper.set_time(clock.now());
        event.into_iter().for_each(|(port, event)| keeper.hear(port, event));
        orders.iter().for_each(|orders| desk.follow(orders));
        is_replaced |= orders.is_some_and(|orders| [orders.is_replaced, keeper.obey(orders)] == [true; 2]);
        is_stopping |= is_replaced;
        if is_stopping {
            keeper.dismiss_all();
        }
    }
}
