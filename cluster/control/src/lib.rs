//! Operates running topologies, in this process or on a cluster, through one [`Control`].
//!
//! Invariant: this crate knows no physics, and no particular component. A selection's results are JSON to it.

pub mod care;
mod history;
pub mod http;
mod local;
pub mod model;
mod power;
mod settings;
mod sheet;
pub mod store;
pub mod thrift;
pub mod tuning;
mod window;

use gale_cluster::protocol::{ClusterView, Request, Shape, TopologyId, TopologyView};
use gale_cluster::{Client, Refusal};

pub use self::local::{Journal, Local};
pub use self::settings::Settings;

/// The release whose APIs these are. Tools decide by it what they may call.
const STORM_VERSION: &str = "2.8.3";

/// Why a call has had no effect.
#[derive(Debug)]
pub enum Error {
    /// There is no such thing.
    Missing(String),
    /// It cannot be done.
    Refused(String),
    /// No leader has answered.
    Unavailable(String),
}

/// What calls to a [`Control`] return.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Something that runs topologies. Its methods may block.
pub trait Control: Send + Sync {
    /// Its nodes and topologies.
    fn list(&self) -> Result<ClusterView>;

    /// One topology in full, and if asked with the ends of its workers' logs.
    fn describe(&self, id: TopologyId, with_logs: bool) -> Result<TopologyView>;

    /// Changes a topology.
    fn order(&self, request: Request) -> Result;
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        (if error.is::<Refusal>() { Self::Refused } else { Self::Unavailable })(format!("{error:#}"))
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Missing(cause) | Self::Refused(cause) | Self::Unavailable(cause)) = self;
        f.write_str(cause)
    }
}

impl Control for Client {
    fn list(&self) -> Result<ClusterView> {
        Ok(Client::list(self)?)
    }

    fn describe(&self, id: TopologyId, with_logs: bool) -> Result<TopologyView> {
        let view = self.view(&if with_logs { Request::Logs(id) } else { Request::Describe(id) })?;
        view.ok_or_else(|| Error::Missing("the topology is gone".to_owned()))
    }

    fn order(&self, request: Request) -> Result {
        Ok(Client::order(self, &request)?)
    }
}

/// As in Storm, it starts with the name.
fn storm_id(topology: &TopologyView) -> String {
    format!("{}-{:016x}", topology.name, topology.id)
}

/// The topology with this id or name.
fn find(control: &dyn Control, wanted: &str) -> Result<TopologyId> {
    let all = control.list()?.topologies;
    let found = all
        .iter()
        .find(|topology| storm_id(topology) == wanted)
        .or_else(|| all.iter().find(|topology| topology.name == wanted));
    let hint = || gale_engine::suggestion(wanted, all.iter().map(|topology| &topology.name));
    found.map(|topology| topology.id).ok_or_else(|| Error::Missing(format!("no topology {wanted:?}; {}", hint())))
}

/// The most that tuning gives a component on so many `cores`. One that waits needs many for each.
fn executors_max(shape: &Shape, cores: usize) -> Option<usize> {
    shape.executors_max.map(|most| most.min(32 * cores))
}

/// The answer to `ask`, once all workers have added their counts of one moment.
fn whole_view(ask: impl Fn() -> Result<TopologyView>, last_seconds: f64) -> Result<TopologyView> {
    let view = ask()?;
    if view.workers.len() < 2 || view.metrics.as_ref().is_none_or(|metrics| metrics.seconds == last_seconds) {
        return Ok(view);
    }
    std::thread::sleep(std::time::Duration::from_millis(50));
    ask()
}

/// Storm's windows: their seconds, and what its APIs call them.
const WINDOWS: [(f64, &str); 4] =
    [(600.0, "600"), (10_800.0, "10800"), (86_400.0, "86400"), (f64::INFINITY, ":all-time")];

/// The milliseconds that each of so many tuples has taken.
fn mean_millis(seconds: f64, tuples: u64) -> f64 {
    1e3 * seconds / tuples.max(1) as f64
}
