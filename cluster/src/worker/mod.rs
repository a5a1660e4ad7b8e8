//! The process that runs one node's share of a topology.

mod codec;
mod links;
mod service;

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use gale_engine::remote::{Site, WorkerId};
use gale_engine::{Error, Knob, Registry, Run, Topology};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use self::links::{Links, Sender};
pub(crate) use self::service::Greeting;
use self::service::Service;
use crate::bundle::{Manifest, RESOURCES};
use crate::protocol::{Deployment, Order, Pulse, Signals};
use crate::security::Credentials;
use crate::supervisor::heartbeat;
use crate::transport::{MESSAGE_BYTES_MAX, Transport};
use crate::wire::Groups;
use crate::wire::worker_server::WorkerServer;
use crate::{Line, Settings, daemon};

/// How soon the end of the spouts, or a failure, is noticed.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);
/// As that, while the leader waits for the worker to come to rest.
const PROBE_INTERVAL: Duration = Duration::from_millis(1);

/// The first thing that a supervisor tells a worker.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub settings: Settings,
    /// Where it is unpacked.
    pub bundle: PathBuf,
}

/// Is called on a thread of its own with each line that a client opens.
pub type Attendant = Arc<dyn Fn(Line) + Send + Sync>;

/// What a worker runs.
pub struct Program {
    /// The manifest's, with any changes that this node needs.
    pub topology: Topology,
    /// The code of its components.
    pub registry: Registry,
    /// If they work with a client.
    pub attendant: Option<Attendant>,
}

/// Runs until its supervisor says no more. `load` is given the manifest, the bundle's resources, and the node's name.
pub fn run(load: impl FnOnce(Manifest, &Path, &str) -> Result<Program, Error> + Send + 'static) -> anyhow::Result<()> {
    let listener = std::net::TcpListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let line = std::os::unix::net::UnixStream::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    listener.local_addr().ok().context("only a supervisor starts workers; see `gale dev-cluster`")?;
    // Whatever a component prints belongs in the log.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?).and(rustix::stdio::dup2_stdout(std::io::stderr()))?;
    listener.set_nonblocking(true).and(line.set_nonblocking(true))?;
    let runtime = daemon::runtime()?;
    let ended = runtime.block_on(async {
        let (reader, writer) = tokio::net::UnixStream::from_std(line)?.into_split();
        let mut lines = BufReader::new(reader).lines();
        let launch: Launch = serde_json::from_str(&lines.next_line().await?.unwrap_or_default())?;
        let Some(first) = lines.next_line().await? else { return Ok(()) };
        let (sender, orders) = watch::channel::<Order>(serde_json::from_str(&first)?);
        let listen = async {
            while let Some(line) = lines.next_line().await? {
                sender.send_replace(serde_json::from_str(&line)?);
            }
            Ok(())
        };
        let (links, (progress, steps)) = (
            Links::new(Transport::new(Credentials::load(&launch.settings)?, &launch.settings), orders.borrow().worker),
            watch::channel(Progress::default()),
        );
        let mut worker = Worker { links: links.clone(), orders, progress, run: None };
        let ended = tokio::select! {
            ended = listen => ended,
            failed = worker.work(launch, listener, load) => failed,
            failed = beat(&links, steps, writer) => failed,
        };
        // Components get to tidy up: children are stopped, and checkpoints closed.
        spawn_blocking(move || worker.run.map(Run::stop)).await?;
        ended
    });
    runtime.shutdown_background();
    ended
}

/// How far a worker has followed its orders.
#[derive(Clone, Default, PartialEq)]
struct Progress {
    version: u64,
    probe: u64,
    is_leaving: bool,
    failure: Option<Error>,
}

struct Worker {
    links: Arc<Links>,
    orders: watch::Receiver<Order>,
    progress: watch::Sender<Progress>,
    run: Option<Run>,
}

impl Worker {
    async fn work(
        &mut self,
        launch: Launch,
        listener: std::net::TcpListener,
        load: impl FnOnce(Manifest, &Path, &str) -> Result<Program, Error> + Send + 'static,
    ) -> anyhow::Result<()> {
        let (order, links, manifest) =
            (self.orders.borrow().clone(), self.links.clone(), Manifest::read(&launch.bundle)?);
        let join = move || {
            let Program { topology, registry, attendant } =
                load(manifest, &launch.bundle.join(RESOURCES), &order.member().node)?;
            let (run, site) = Site::join(
                topology,
                &registry,
                &order.deployment.layout,
                order.worker.1,
                Box::new(Sender(links.clone())),
            )?;
            links.site.get_or_init(|| site);
            Ok((run, attendant))
        };
        let failure = match spawn_blocking(join).await? {
            Ok((run, attendant)) => {
                let (released, has_released) = watch::channel(0);
                let service =
                    WorkerServer::new(Service { links: self.links.clone(), released: has_released, attendant });
                let service = service.max_decoding_message_size(MESSAGE_BYTES_MAX);
                tokio::spawn(self.links.transport.clone().serve(tokio::net::TcpListener::from_std(listener)?, service));
                self.run = Some(run);
                self.follow_orders(&released).await?
            }
            Err(failure) => failure,
        };
        self.progress.send_modify(|progress| progress.failure = Some(failure));
        std::future::pending().await
    }

    /// Returns what no new worker would cure, and fails for what one might.
    async fn follow_orders(&mut self, released: &watch::Sender<u64>) -> anyhow::Result<Error> {
        let (run, mut last) = (self.run.as_mut().expect("it has joined"), None::<Signals>);
        loop {
            let order = self.orders.borrow_and_update().clone();
            let (Order { deployment, signals, .. }, member) = (&order, order.member());
            self.links.deployment.send_if_modified(|known| std::mem::replace(known, deployment.clone()) != *known);
            if let Some(threads) = std::num::NonZeroUsize::new(member.threads) {
                run.set(Knob::Threads(threads))?;
            }
            if !signals.is_active {
                run.deactivate();
            }
            if *released.borrow() != deployment.layout.version {
                rearrange(&self.links, deployment, released).await?;
            }
            if signals.is_active {
                run.activate();
            }
            if signals.is_finishing {
                run.finish();
            }
            // A new worker waits for the next round, since the spouts that it has will start the drain over.
            if last.replace(*signals).is_some_and(|last| last.told != signals.told) && signals.told > 0 {
                self.links.site().finish_component(signals.told - 1);
            }
            let progress = Progress {
                version: deployment.layout.version,
                probe: signals.probe,
                is_leaving: member.is_leaving,
                failure: None,
            };
            self.progress.send_if_modified(|known| std::mem::replace(known, progress) != *known);
            while tokio::time::timeout(LOOK_INTERVAL, self.orders.changed()).await.is_err() {
                match run.wait_for(Duration::ZERO) {
                    Some(Err(error @ Error::Checkpoint(_))) => return Err(error.into()),
                    Some(Err(error)) => return Ok(error),
                    _ => {}
                }
            }
        }
    }
}

/// Lets go of the tasks that leave, fetches the state of those that come, and starts them.
async fn rearrange(
    links: &Arc<Links>,
    deployment: &Arc<Deployment>,
    released: &watch::Sender<u64>,
) -> anyhow::Result<()> {
    let (site, new) = (links.site().clone(), deployment.clone());
    let wanted = spawn_blocking(move || site.release(&new.layout)).await??;
    released.send_replace(deployment.layout.version);
    for (component, groups) in wanted {
        let groups =
            Groups { component: component as u32, groups: groups.into_iter().map(|group| group as u32).collect() };
        let donors = deployment.donors.get(component).into_iter().flatten().filter(|&&donor| donor != links.worker.1);
        futures_util::future::join_all(donors.map(|&donor| fetch_state(links, deployment, donor, &groups))).await;
    }
    let site = links.site().clone();
    Ok(spawn_blocking(move || site.adopt()).await??)
}

/// A donor answers once it has let go. With checkpoints that is all that it does, since they hold the state.
async fn fetch_state(links: &Links, deployment: &Deployment, donor: WorkerId, groups: &Groups) {
    let Some(member) = deployment.member(donor) else { return };
    let fetch = async {
        let mut chunks =
            links.connect(member).await?.hand_over(links.greeting(donor, false).on(groups.clone())).await?.into_inner();
        while let Some(chunk) = chunks.message().await? {
            links.site().take_over(groups.component as usize, &chunk.data).context("it is damaged")?;
        }
        anyhow::Ok(())
    };
    if let Err(error) = fetch.await {
        tracing::warn!(
            "keyed state that is in no checkpoint is lost, since {} did not hand it over: {error}",
            member.node
        );
    }
}

/// Tells the supervisor of each change, and now and then that there is none.
async fn beat(links: &Links, mut progress: watch::Receiver<Progress>, mut line: OwnedWriteHalf) -> anyhow::Result<()> {
    let (mut last, mut due) = (Pulse::default(), Instant::now());
    loop {
        let (now, site) = (progress.borrow_and_update().clone(), links.site.get());
        let is_asked = now.probe != 0 && last.rested.0 != now.probe;
        let rest = site.filter(|_| is_asked || now.is_leaving).and_then(Site::rest).filter(|_| links.is_idle());
        let pulse = Pulse {
            version: now.version,
            standing: site.map(Site::standing).unwrap_or_default(),
            rested: rest.filter(|_| is_asked).map_or(last.rested, |activity| (now.probe, activity)),
            is_idle: rest.is_some() && now.is_leaving,
            unreachable: links.unreachable(),
            metrics: None,
            failure: now.failure,
        };
        let gist = |pulse: &Pulse| {
            (
                pulse.version,
                pulse.standing.is_open,
                pulse.rested,
                pulse.is_idle,
                pulse.unreachable.len(),
                pulse.failure.is_some(),
            )
        };
        if gist(&pulse) != gist(&last) || Instant::now() >= due {
            (last, due) = (
                Pulse { metrics: site.map(|site| Arc::new(site.metrics())), ..pulse },
                Instant::now() + heartbeat(links.transport.timeout),
            );
            line.write_all((serde_json::to_string(&last)? + "\n").as_bytes()).await?;
        }
        let is_awaited = rest.is_none() && (is_asked || now.is_leaving);
        _ = tokio::time::timeout_at(
            due.min(Instant::now() + if is_awaited { PROBE_INTERVAL } else { LOOK_INTERVAL }),
            progress.changed(),
        )
        .await;
    }
}
