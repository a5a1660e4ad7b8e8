//! Where the APIs listen, and who may use them.

use std::net::{IpAddr, Ipv4Addr};

use serde::{Deserialize, Serialize};

/// The settings of the HTTP server and of the Thrift one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Loopback, or all addresses. The others serve only what is open to all.
    #[serde(rename = "ui.host")]
    pub host: IpAddr,
    /// With 0 it takes any.
    #[serde(rename = "ui.port")]
    pub port: u16,
    /// Whether Storm's read-only endpoints and Prometheus's need no token.
    #[serde(rename = "gale.ui.open.reads")]
    pub opens_reads: bool,
    /// The names that it may be reached by, apart from `localhost`, the machine's own, and addresses.
    #[serde(rename = "gale.ui.names")]
    pub names: Vec<String>,
    /// Without one, Thrift is off.
    #[serde(rename = "nimbus.thrift.port")]
    pub thrift_port: Option<u16>,
    /// Who may call it, apart from the user that runs nimbus.
    #[serde(rename = "nimbus.users")]
    pub users: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        let (opens_reads, names, thrift_port, users) = Default::default();
        Self { host: Ipv4Addr::LOCALHOST.into(), port: 8080, opens_reads, names, thrift_port, users }
    }
}
