//! Talks to whichever nimbus leads.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{anyhow, bail};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::runtime::Runtime;
use tokio::time::{Instant, sleep};
use tonic::Code;
use tonic::transport::Channel;

use crate::Settings;
use crate::bundle::{self, Bundle};
use crate::protocol::{Answer, ClusterView, Request, Spec, TopologyId, TopologyView};
use crate::security::Credentials;
use crate::settings::address;
use crate::transport::{MESSAGE_BYTES_MAX, Transport};
use crate::wire::Chunk;
use crate::wire::nimbus_client::NimbusClient;

pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(50);
/// A standby takes over within one session timeout, so this many are enough to wait for a leader.
const TIMEOUTS_FOR_A_LEADER: u32 = 3;
/// Once one nimbus has a bundle, the others get this long more.
const REPLICATION_PATIENCE: Duration = Duration::from_secs(2);
const REACH_PATIENCE: Duration = Duration::from_secs(3);

/// A connection to a cluster. Its methods block, and wait for a leader if there is none for a moment.
pub struct Client {
    pub(crate) runtime: Runtime,
    pub(crate) transport: Transport,
    nimbuses: Vec<String>,
    /// How long it waits for a leader.
    patience: Duration,
    leader: parking_lot::Mutex<Option<Channel>>,
}

/// The leader has answered, and will not do it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

/// Why a call to one nimbus has failed.
enum Miss {
    /// Nothing listens there.
    Absent(String),
    Passing(String),
    Lasting(String),
}

impl Miss {
    fn of_connection(address: &str, error: &io::Error) -> Self {
        let cause = format!("{address}: {error}");
        match error.kind() {
            io::ErrorKind::ConnectionRefused => Self::Absent(cause),
            io::ErrorKind::PermissionDenied => Self::Lasting(cause),
            _ => Self::Passing(cause),
        }
    }

    fn of_call(address: &str, status: &tonic::Status) -> Self {
        let is_lasting = matches!(status.code(), Code::InvalidArgument | Code::ResourceExhausted);
        (if is_lasting { Self::Lasting } else { Self::Passing })(format!("{address}: {}", status.message()))
    }
}

impl Client {
    /// It connects when it is first used.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        Ok(Self {
            transport: Transport::new(Credentials::load(settings)?, settings),
            runtime: tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?,
            nimbuses: settings.nimbuses.iter().map(|host| address(host, settings.nimbus_port)).collect(),
            patience: TIMEOUTS_FOR_A_LEADER * settings.timeout(),
            leader: Default::default(),
        })
    }

    /// As [`Client::new`], in a daemon, which may be the one that makes the token.
    pub fn for_daemon(settings: &Settings) -> anyhow::Result<Self> {
        Credentials::for_daemon(settings).and_then(|_| Self::new(settings))
    }

    /// One that says at once that there is no leader.
    pub fn impatient(self) -> Self {
        Self { patience: RETRY_PAUSE, ..self }
    }

    /// Makes a `call` to every nimbus at once, until one succeeds. The others then get so much `patience`.
    async fn any<T>(
        &self,
        patience: Duration,
        call: impl AsyncFn(Channel) -> Result<T, tonic::Status>,
    ) -> anyhow::Result<T> {
        let deadline = Instant::now() + self.patience;
        let attempt = async |address: &String| {
            let channel =
                self.transport.connect(address).await.map_err(|error| Miss::of_connection(address, &error))?;
            call(channel).await.map_err(|status| Miss::of_call(address, &status))
        };
        let later = |pause, position: usize| {
            sleep(pause).then(move |()| attempt(&self.nimbuses[position])).map(move |result| (position, result))
        };
        let mut calls =
            FuturesUnordered::from_iter((0..self.nimbuses.len()).map(|position| later(Duration::ZERO, position)));
        let mut misses = BTreeMap::new();
        while let Some((position, result)) = calls.next().await {
            match result {
                Ok(value) => {
                    _ = tokio::time::timeout(patience, calls.count()).await;
                    return Ok(value);
                }
                Err(miss) => misses.insert(position, miss),
            };
            if Instant::now() >= deadline
                || (misses.len() == self.nimbuses.len()
                    && !misses.values().any(|miss| matches!(miss, Miss::Passing(_))))
            {
                break;
            }
            calls.push(later(RETRY_PAUSE, position));
        }
        let is_absent = misses.values().all(|miss| matches!(miss, Miss::Absent(_)));
        let causes = Vec::from_iter(
            misses.into_values().map(|(Miss::Absent(cause) | Miss::Passing(cause) | Miss::Lasting(cause))| cause),
        );
        let way_out = if is_absent { "; start `gale dev-cluster` or `gale nimbus`, and pass its --config" } else { "" };
        bail!("no nimbus takes the call ({}){way_out}", causes.join("; "))
    }

    pub(crate) fn ask(&self, request: &Request) -> anyhow::Result<Answer> {
        let ask = async |channel: Channel| {
            let answer = NimbusClient::new(channel.clone())
                .max_decoding_message_size(MESSAGE_BYTES_MAX)
                .ask(Chunk::of(request))
                .await?;
            *self.leader.lock() = Some(channel);
            answer.into_inner().parse()
        };
        let known = self.leader.lock().clone();
        let answer = match known
            .and_then(|channel| self.runtime.block_on(ask(channel)).inspect_err(|_| *self.leader.lock() = None).ok())
        {
            Some(answer) => answer,
            None => self.runtime.block_on(self.any(Duration::ZERO, ask))?,
        };
        if let Answer::Refused(cause) = answer { Err(Refusal(cause).into()) } else { Ok(answer) }
    }

    /// Whether each of these ports takes a connection from here.
    pub(crate) fn reaches(&self, addresses: &[String]) -> Vec<io::Result<()>> {
        let reach = async |address: &String| {
            tokio::time::timeout(REACH_PATIENCE, tokio::net::TcpStream::connect(address)).await?.map(drop)
        };
        self.runtime.block_on(futures_util::stream::iter(addresses).map(reach).buffered(256).collect())
    }

    /// Returns once the leader has stored the request.
    pub fn order(&self, request: &Request) -> anyhow::Result<()> {
        self.ask(request).map(drop)
    }

    /// Its nodes and topologies.
    pub fn list(&self) -> anyhow::Result<ClusterView> {
        if let Answer::Cluster(view) = self.ask(&Request::List)? { Ok(view) } else { bail!("nimbus has given no list") }
    }

    /// The answer to a request that describes a topology. `None` if that is gone.
    pub fn view(&self, request: &Request) -> anyhow::Result<Option<TopologyView>> {
        Ok(if let Answer::Topology(Some(view)) = self.ask(request)? { Some(*view) } else { None })
    }

    /// A topology that is still there.
    pub fn topology(&self, id: TopologyId) -> anyhow::Result<TopologyView> {
        self.view(&Request::Describe(id))?.ok_or_else(|| anyhow!("it has been killed"))
    }

    /// The topology called `name`.
    pub fn find(&self, name: &str) -> anyhow::Result<TopologyId> {
        let all = self.list()?.topologies;
        let hint = || gale_engine::suggestion(name, all.iter().map(|topology| &topology.name));
        all.iter()
            .find(|topology| topology.name == name)
            .map(|topology| topology.id)
            .ok_or_else(|| anyhow!("no topology {name:?}; {}", hint()))
    }

    /// Returns once it is stored, which is before it runs.
    pub fn submit(
        &self,
        spec: Spec,
        Bundle { file, architectures }: Bundle,
        is_active: bool,
    ) -> anyhow::Result<TopologyId> {
        let upload = async |channel| {
            let (failure, chunks) = (Arc::new(std::sync::OnceLock::new()), bundle::chunks(file.try_clone()?));
            let failed = failure.clone();
            let chunks = tokio_stream::StreamExt::map_while(chunks, move |chunk| {
                chunk.map_err(|error| failed.set(error.to_string())).ok()
            });
            let name = NimbusClient::new(channel).upload(chunks).await?.into_inner().parse();
            failure.get().map_or(name, |error| Err(tonic::Status::resource_exhausted(error)))
        };
        let (id, bundle) = (fastrand::u64(..), self.runtime.block_on(self.any(REPLICATION_PATIENCE, upload))?);
        self.order(&Request::Submit { id, spec: Box::new(Spec { bundle, architectures, ..spec }), is_active })
            .map(|()| id)
    }
}
