//! A cluster's state in ZooKeeper. Only those who have its token can read or change any of it.
//!
//! Under the root are `nimbuses/` and `nodes/`, with an ephemeral node for each daemon, and `state/`, with `drained`
//! and a node for each topology. Those hold JSON, as `{"format": 1, "content": ...}`.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zookeeper_client::{Acls, Client, CreateMode, Error, OneshotWatcher, SessionState, Stat};

use crate::daemon::Complaint;
use crate::protocol::{Change, Stored};
use crate::security::Token;
use crate::settings::{Settings, address};

const FORMAT: u32 = 1;
const DRAINED: &str = "drained";
pub(crate) const RETRY_PAUSE: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    content: T,
}

/// One nimbus. The one with the lowest epoch leads.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate {
    pub epoch: u64,
    pub address: String,
    /// When its session began, in milliseconds since 1970.
    pub since: u64,
    path: String,
}

impl Candidate {
    fn new(path: String, address: &[u8], stat: Stat) -> Self {
        Self {
            epoch: stat.czxid as u64,
            address: String::from_utf8_lossy(address).into_owned(),
            since: stat.ctime as u64,
            path,
        }
    }
}

/// One session.
pub(crate) struct Store {
    client: Client,
    root: String,
}

/// Whether trying again may help.
pub(crate) fn is_passing(error: &anyhow::Error) -> bool {
    !matches!(error.downcast_ref(), None | Some(Error::NoAuth | Error::AuthFailed | Error::BadArguments(_)))
}

impl Store {
    /// Waits for as long as ZooKeeper cannot be reached.
    pub async fn connect(settings: &Settings, token: &Token) -> anyhow::Result<Self> {
        let servers =
            Vec::from_iter(settings.zookeepers.iter().map(|host| address(host, settings.zookeeper_port))).join(",");
        let mut complaint = Complaint::default();
        loop {
            let connector = Client::connector().with_session_timeout(settings.timeout()).with_fail_eagerly();
            let connector = connector.with_auth("digest", format!("gale:{}", token.derive("zookeeper")).as_bytes());
            let open = async {
                Self { client: connector.connect(&servers).await?, root: settings.root.clone() }.prepare().await
            };
            match open.await {
                Err(error) if is_passing(&error) => {
                    complaint.make(format!("waiting for ZooKeeper at {servers}: {error}"))
                }
                opened => return opened.with_context(|| format!("ZooKeeper at {servers}")),
            }
            tokio::time::sleep(RETRY_PAUSE).await;
        }
    }

    async fn prepare(self) -> anyhow::Result<Self> {
        for folder in ["", "/nimbuses", "/nodes", "/state"] {
            let (path, options) =
                (format!("{}{folder}", self.root), CreateMode::Persistent.with_acls(Acls::creator_all()));
            let acl = async {
                self.client.mkdir(&path, &options).await?;
                self.client.get_data(&path).await?;
                self.client.get_acl(&path).await
            };
            match acl.await {
                Ok((acl, _)) if acl.len() == 1 && acl[0].scheme() == "digest" => {}
                Ok(_) => bail!("others may change {path}; remove it, or choose another storm.zookeeper.root"),
                Err(Error::NoAuth) => bail!(
                    "{path} belongs to a cluster with another token; use that, or choose another storm.zookeeper.root"
                ),
                Err(error) => return Err(error.into()),
            }
        }
        Ok(self)
    }

    pub fn has_ended(&self) -> bool {
        self.client.state().is_terminated()
    }

    /// Ends when this process can no longer be sure of its session.
    pub async fn doubt(&self) {
        let mut watcher = self.client.state_watcher();
        if watcher.state() == SessionState::SyncConnected {
            watcher.changed().await;
        }
    }

    /// Ends the session, so that its nodes go at once.
    pub async fn close(self) {
        let mut watcher = self.client.state_watcher();
        drop(self);
        _ = tokio::time::timeout(RETRY_PAUSE, async {
            while !watcher.state().is_terminated() && !watcher.changed().await.is_terminated() {}
        })
        .await;
    }

    /// Makes sure that this session has a node in `folder`. Its `czxid` is higher than any earlier one's.
    async fn enrol(&self, folder: &str, data: &str) -> Result<(String, Stat), Error> {
        let path = format!("{}/{folder}/{}", self.root, self.client.session_id());
        let stat = match self
            .client
            .create(&path, data.as_bytes(), &CreateMode::Ephemeral.with_acls(Acls::creator_all()))
            .await
        {
            Err(Error::NodeExists) => self.client.get_data(&path).await?.1,
            created => created?.0,
        };
        Ok((path, stat))
    }

    /// The path, the data and the facts of each of the `children` of `folder` that is still there.
    async fn read_all(&self, folder: &str, children: Vec<String>) -> Result<Vec<(String, Vec<u8>, Stat)>, Error> {
        let paths = children.into_iter().map(|child| format!("{}/{folder}/{child}", self.root));
        let mut all = Vec::new();
        // Requests are sent when they are made, so these share one round trip.
        for (read, path) in Vec::from_iter(paths.map(|path| (self.client.get_data(&path), path))) {
            match read.await {
                Err(Error::NoNode) => {}
                read => all.push(read.map(|(data, stat)| (path, data, stat))?),
            }
        }
        Ok(all)
    }

    async fn list(&self, folder: &str) -> Result<Vec<(String, Vec<u8>, Stat)>, Error> {
        self.read_all(folder, self.client.list_children(&format!("{}/{folder}", self.root)).await?).await
    }

    pub async fn stand_for_election(&self, address: &str) -> Result<Candidate, Error> {
        self.enrol("nimbuses", address).await.map(|(path, stat)| Candidate::new(path, address.as_bytes(), stat))
    }

    /// Returns an incarnation.
    pub async fn register_node(&self, name: &str) -> Result<u64, Error> {
        Ok(self.enrol("nodes", name).await?.1.czxid as u64)
    }

    /// The leader first, and what tells of a change.
    pub async fn nimbuses(&self) -> Result<(Vec<Candidate>, OneshotWatcher), Error> {
        let (children, watcher) = self.client.list_and_watch_children(&format!("{}/nimbuses", self.root)).await?;
        let all = self.read_all("nimbuses", children).await?.into_iter();
        let all = all.map(|(path, address, stat)| Candidate::new(path, &address, stat));
        Ok((BTreeSet::from_iter(all).into_iter().collect(), watcher))
    }

    /// When the root was made.
    pub async fn era(&self) -> Result<u64, Error> {
        Ok(self.client.get_data(&self.root).await?.1.ctime as u64)
    }

    pub async fn node_names(&self) -> Result<BTreeSet<String>, Error> {
        Ok(self
            .list("nodes")
            .await?
            .into_iter()
            .map(|(_, name, _)| String::from_utf8_lossy(&name).into_owned())
            .collect())
    }

    pub async fn load(&self) -> anyhow::Result<Stored> {
        fn parse<T: DeserializeOwned>(data: &[u8]) -> anyhow::Result<T> {
            let Envelope::<serde::de::IgnoredAny> { format, .. } = serde_json::from_slice(data)?;
            ensure!(
                format == FORMAT,
                "it has format version {format}, and this Gale reads version {FORMAT}; use a newer Gale"
            );
            Ok(serde_json::from_slice::<Envelope<T>>(data)?.content)
        }
        // This server may lag behind the one that the last leader wrote to.
        self.client.sync(&self.root).await?;
        let mut stored = Stored::default();
        for (path, data, _) in self.list("state").await? {
            let mut add = |name| match name {
                DRAINED => parse(&data).map(|drained| stored.drained = drained),
                id => anyhow::Ok(_ = stored.topologies.insert(u64::from_str_radix(id, 16)?, parse(&data)?)),
            };
            add(path.rsplit('/').next().unwrap_or_default()).with_context(|| format!("{path} in ZooKeeper"))?;
        }
        Ok(stored)
    }

    /// It has no effect once `leader` has lost its session.
    pub async fn write(&self, leader: &Candidate, change: &Change) -> Result<(), Error> {
        fn seal(content: impl Serialize) -> Vec<u8> {
            serde_json::to_vec(&Envelope { format: FORMAT, content }).expect("records have a JSON form")
        }
        let (name, data) = match change {
            Change::Topology(id, record) => (format!("{id:016x}"), record.as_ref().map(seal)),
            Change::Drained(names) => (DRAINED.to_owned(), Some(seal(names))),
            Change::Confirm => ("nothing".to_owned(), None),
        };
        let (path, mut writer) = (format!("{}/state/{name}", self.root), self.client.new_multi_writer());
        writer.add_check_version(&leader.path, -1)?;
        match (data, self.client.check_stat(&path).await?) {
            (Some(data), Some(_)) => writer.add_set_data(&path, &data, None)?,
            (Some(data), None) => {
                writer.add_create(&path, &data, &CreateMode::Persistent.with_acls(Acls::creator_all()))?
            }
            (None, Some(_)) => writer.add_delete(&path, None)?,
            (None, None) => {}
        }
        Ok(writer.commit().await.map(drop)?)
    }
}
