//! The settings of daemons and clients, under Storm's keys where Storm has one.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use gale_scheduler::placement::Strategy;
use serde::{Deserialize, Serialize};

/// Where a cluster is, and what one of its nodes offers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Each a host, perhaps with a port.
    #[serde(rename = "storm.zookeeper.servers")]
    pub zookeepers: Vec<String>,
    /// For those that have none.
    #[serde(rename = "storm.zookeeper.port")]
    pub zookeeper_port: u16,
    /// Under which the cluster keeps its state.
    #[serde(rename = "storm.zookeeper.root")]
    pub root: String,
    /// The milliseconds of silence after which a process is taken for lost.
    #[serde(rename = "storm.zookeeper.session.timeout")]
    pub timeout_millis: u32,
    /// Where clients look for the leader. Each is a host, perhaps with a port.
    #[serde(rename = "nimbus.seeds")]
    pub nimbuses: Vec<String>,
    /// Where nimbus listens. With 0 it takes any.
    #[serde(rename = "gale.nimbus.port")]
    pub nimbus_port: u16,
    /// The address that daemons and workers listen on.
    #[serde(rename = "gale.bind.address")]
    pub bind: IpAddr,
    /// What others reach them as, if not that address or the machine's name.
    #[serde(rename = "storm.local.hostname")]
    pub host: Option<String>,
    /// For bundles and logs. The default is `~/.gale`.
    #[serde(rename = "storm.local.dir")]
    pub folder: Option<PathBuf>,
    /// The default is `token` beside the certificates, or else in `~/.gale`.
    #[serde(rename = "gale.token.file")]
    pub token_file: Option<PathBuf>,
    /// The folder that `gale certificates` has made.
    #[serde(rename = "gale.tls.dir")]
    pub tls_folder: Option<PathBuf>,
    /// The default is the machine's.
    #[serde(rename = "gale.node.name")]
    pub node_name: Option<String>,
    /// One for each worker that the node can run. With 0 it takes any.
    #[serde(rename = "supervisor.slots.ports")]
    pub ports: Vec<u16>,
    /// In percent of a thread. The default is all that the process may use.
    #[serde(rename = "supervisor.cpu.capacity")]
    pub cpu_percent: Option<f64>,
    /// The default leaves a fifth of the machine's to the system.
    #[serde(rename = "supervisor.memory.capacity.mb")]
    pub memory_mb: Option<f64>,
    /// In place of the measured one.
    #[serde(rename = "gale.node.speed")]
    pub speed: Option<f64>,
    /// What the node takes when it is busy, if placement is to know.
    #[serde(rename = "gale.node.watts")]
    pub watts: Option<f64>,
    /// It gives those.
    #[serde(rename = "gale.node.profile")]
    pub profile: Option<gale_hw::Profile>,
    /// A command that runs each worker, such as `numactl` with its options.
    #[serde(rename = "gale.worker.launcher")]
    pub launcher: Vec<String>,
    /// The most I/O, grouping and compute slots.
    #[serde(rename = "gale.node.slots")]
    pub slots: Option<[usize; 3]>,
    /// For nimbus, the default. For a client, the one for its topology.
    #[serde(rename = "storm.scheduler")]
    pub strategy: Option<Strategy>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            zookeepers: vec![Ipv4Addr::LOCALHOST.to_string()],
            zookeeper_port: 2181,
            root: "/gale".to_owned(),
            timeout_millis: 10_000,
            nimbuses: vec![Ipv4Addr::LOCALHOST.to_string()],
            nimbus_port: 6628,
            bind: Ipv4Addr::LOCALHOST.into(),
            host: None,
            folder: None,
            token_file: None,
            tls_folder: None,
            node_name: None,
            ports: vec![0; 8],
            cpu_percent: None,
            memory_mb: None,
            speed: None,
            watts: None,
            profile: None,
            launcher: Vec::new(),
            slots: None,
            strategy: None,
        }
    }
}

pub(crate) fn address(host: &str, port: u16) -> String {
    match host.parse::<IpAddr>() {
        Ok(ip) => std::net::SocketAddr::new(ip, port).to_string(),
        Err(_) if host.contains(':') => host.to_owned(),
        Err(_) => format!("{host}:{port}"),
    }
}

/// Whoever runs this process.
pub fn user_name() -> String {
    uzers::get_effective_username()
        .map_or_else(|| uzers::get_effective_uid().to_string(), |name| name.to_string_lossy().into_owned())
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(".gale")
}

impl Settings {
    /// Whether `key` says where a cluster is or what a node has, and so is not for a topology to set.
    pub fn is_of_installation(key: &str) -> bool {
        key != "storm.scheduler" && serde_json::json!(Self::default()).get(key).is_some()
    }

    pub(crate) fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_millis.max(100).into())
    }

    pub(crate) fn local_folder(&self) -> PathBuf {
        self.folder.clone().unwrap_or_else(home)
    }

    pub(crate) fn token_path(&self) -> PathBuf {
        self.token_file.clone().unwrap_or_else(|| self.tls_folder.clone().unwrap_or_else(home).join("token"))
    }

    pub(crate) fn advertised_host(&self) -> String {
        let own = || self.bind.is_unspecified().then(gale_hw::host_name).flatten();
        self.host.clone().or_else(own).unwrap_or_else(|| self.bind.to_string())
    }
}
