//! The process that runs one node's share of a topology.

mod beat;
mod codec;
mod links;
mod service;
mod state;

use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use gale_engine::remote::Site;
use gale_engine::{Error, Knob, Registry, Run, Topology};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::watch;
use tokio::task::spawn_blocking;

use self::beat::{Progress, beat};
use self::links::{Links, Sender};
pub(crate) use self::service::Greeting;
use self::service::Service;
use crate::bundle::{Manifest, RESOURCES};
use crate::protocol::{Order, Signals};
use crate::security::Credentials;
use crate::transport::{MESSAGE_BYTES_MAX, Transport};
use crate::wire::worker_server::WorkerServer;
use crate::{Line, Settings, daemon};

/// How soon the end of the spouts, or a failure, is noticed.
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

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
            _ = std::env::set_current_dir(&manifest.folder);
            let Program { topology, registry, attendant } =
                load(manifest, &launch.bundle.join(RESOURCES), &order.member().node)?;
            let (state_folder, network) =
                (state::check_folder(&topology, &registry, &order)?, Box::new(Sender(links.clone())));
            let (run, site) = Site::join(topology, &registry, &order.deployment.layout, order.worker.1, network)?;
            links.site.get_or_init(|| site);
            Ok((run, attendant, state_folder))
        };
        let failure = match spawn_blocking(join).await? {
            Ok((run, attendant, state_folder)) => {
                let (released, has_released) = watch::channel(0);
                let service =
                    WorkerServer::new(Service { links: self.links.clone(), released: has_released, attendant });
                let service = service.max_decoding_message_size(MESSAGE_BYTES_MAX);
                tokio::spawn(self.links.transport.clone().serve(tokio::net::TcpListener::from_std(listener)?, service));
                self.run = Some(run);
                self.progress.send_modify(|progress| progress.state_folder = state_folder);
                self.follow_orders(&released).await?
            }
            Err(failure) => failure,
        };
        self.progress.send_modify(|progress| progress.failure = Some(failure.clone()));
        // The leader decides what comes of it. If that is to try again here, the cause may have gone by then.
        if self.run.is_some() {
            std::future::pending().await
        } else {
            tokio::time::sleep(self.links.transport.timeout).await
        }
        Err(failure.into())
    }

    /// Returns what no new worker would cure, and fails for what one might.
    async fn follow_orders(&mut self, released: &watch::Sender<u64>) -> anyhow::Result<Error> {
        let (run, mut last, mut knobs) =
            (self.run.as_mut().expect("it has joined"), None::<Signals>, Vec::<Knob>::new());
        let mut renewals = self.orders.borrow().renewals.clone();
        loop {
            let order = self.orders.borrow_and_update().clone();
            let (Order { deployment, signals, .. }, member) = (&order, order.member());
            self.links.deployment.send_if_modified(|known| std::mem::replace(known, deployment.clone()) != *known);
            let wanted =
                Vec::from_iter(order.knobs.iter().cloned().chain(NonZeroUsize::new(member.threads).map(Knob::Threads)));
            for knob in wanted.iter().filter(|knob| !knobs.contains(knob)) {
                run.set(knob.clone()).unwrap_or_else(|error| tracing::warn!("{error}"));
            }
            knobs = wanted;
            for (&task, &(millis, how)) in &order.renewals {
                if renewals.insert(task, (millis, how)) != Some((millis, how)) {
                    run.renew(task, how);
                }
            }
            if !signals.is_active {
                run.deactivate();
            }
            if *released.borrow() != deployment.layout.version {
                state::rearrange(&self.links, deployment, &self.orders, released).await?;
            }
            if signals.is_active {
                run.activate();
            }
            if signals.is_finishing {
                run.finish();
            }
            // A new worker waits for the next round, since its coming starts the drain over.
            if last.replace(*signals).is_some_and(|last| last.told != signals.told) && signals.told > 0 {
                self.links.site().finish_component(signals.told - 1);
            }
            if deployment.is_settled() {
                self.links.site().forget_departed();
            }
            self.progress.send_modify(|progress| {
                (progress.version, progress.probe, progress.is_leaving) =
                    (deployment.layout.version, signals.probe, member.is_leaving)
            });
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
