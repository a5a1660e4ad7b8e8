//! What clients, nimbus, supervisors and workers say.

use std::collections::BTreeMap;
use std::sync::Arc;

use gale_engine::remote::{Standing, WorkerId};
use gale_engine::{Error, Knob, Renewal, Snapshot, TaskId};
use gale_hw::{Footprint, Vitals};
use gale_scheduler::placement::Node;
use serde::{Deserialize, Serialize};

use super::{ClusterView, Deployment, Member, Spec, Topic, TopologyId, TopologyView};

/// So much of the end of a log is shown.
pub const LOG_BYTES: usize = 16 << 10;
const MESSAGE_CHARACTERS_MAX: usize = 1000;

/// What a node has.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeInfo {
    /// All of it, as if it were empty.
    #[serde(flatten)]
    pub resources: Node,
    /// Higher for each new supervisor of that name.
    pub incarnation: u64,
    /// Where its workers listen.
    pub host: String,
    /// One for each worker that it can run.
    pub ports: Vec<u16>,
    /// As Rust names it.
    pub architecture: String,
    /// When its supervisor started, in milliseconds since 1970.
    pub started_millis: u64,
}

/// What a worker says of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pulse {
    /// Of the layout that it has put into effect.
    pub version: u64,
    /// It differs for each process.
    pub life: u64,
    /// See [`Record::state_folder`](super::Record::state_folder).
    pub state_folder: Option<String>,
    /// How its spouts stand.
    pub standing: Standing,
    /// The last [`Signals::probe`] after which it was at rest, and a number that changes whenever anything reaches it.
    pub rested: (u64, u64),
    /// Whether it has nothing to do, and nothing on its way to others.
    pub is_idle: bool,
    /// The workers that it has long been unable to reach.
    pub unreachable: Vec<WorkerId>,
    /// Of its own tasks.
    pub metrics: Option<Arc<Snapshot>>,
    /// At the moment of those.
    pub footprint: Option<Footprint>,
    /// What has stopped it for good.
    pub failure: Option<Error>,
}

/// A warning or an error.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Logged {
    /// When, in milliseconds since 1970.
    pub millis: u64,
    /// Where.
    pub node: String,
    /// What.
    pub message: String,
}

impl Logged {
    /// That of a line of a log, if it is a warning or an error.
    pub fn message_of(line: &str) -> Option<String> {
        let message = [" WARN ", "ERROR ", "gale: "].iter().find_map(|level| line.strip_prefix(level))?;
        Some(message.trim_end().chars().take(MESSAGE_CHARACTERS_MAX).collect())
    }

    /// Whatever is logged about a component starts with its name.
    pub fn is_about(&self, component: &str) -> bool {
        self.message.strip_prefix(component).is_some_and(|rest| rest.starts_with([' ', ':']))
    }
}

/// What a supervisor says of one worker.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WorkerReport {
    /// Its topology, and its id there.
    pub worker: (TopologyId, WorkerId),
    /// While it runs.
    pub pid: Option<u32>,
    /// The last, unless it has ended since.
    pub pulse: Option<Pulse>,
    /// How often in a row it has ended by itself.
    pub crashes: u32,
    /// Why this node cannot start it.
    pub trouble: Option<String>,
    /// The last few.
    pub errors: Vec<Logged>,
    /// See [`Signals::shows_log`].
    pub log: Option<String>,
}

/// From a supervisor to the leader.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NodeReport {
    /// Who it is.
    pub info: NodeInfo,
    /// Those that it has orders for.
    pub workers: Vec<WorkerReport>,
    /// It is being shut down.
    pub is_stopping: bool,
    /// How it has fared lately.
    pub vitals: Vitals,
    /// To those of [`Orders::questions`] that it is done with.
    pub replies: BTreeMap<u64, serde_json::Value>,
}

/// From a client to every node, by way of the leader.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Question {
    /// For its [`Vitals`], and whether those are to be fresh.
    Vitals(bool),
    /// For a [`Checkup`](crate::Checkup), with these paths.
    Checkup(Vec<String>),
    /// To drop these paths from its page cache.
    Evict(Vec<String>),
}

/// What all workers of a topology are to do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signals {
    /// Whether to ask the spouts for tuples.
    pub is_active: bool,
    /// Whether to end the streams.
    pub is_finishing: bool,
    /// See [`gale_engine::Drain::told`].
    pub told: usize,
    /// A new number asks each worker to say when it is next at rest. With 0, none is asked.
    pub probe: u64,
    /// Whether reports are to have the end of each worker's log.
    pub shows_log: bool,
}

/// One worker that is to run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    /// Its topology, and its id there.
    pub worker: (TopologyId, WorkerId),
    /// See [`Spec::name`].
    pub name: String,
    /// See [`Spec::bundle`].
    pub bundle: String,
    /// It is among the members.
    pub deployment: Arc<Deployment>,
    /// See [`Record::state_folder`](super::Record::state_folder).
    pub state_folder: Option<String>,
    /// Their present values.
    pub knobs: [Knob; 5],
    /// The tasks that have been told to renew their components: when last, in milliseconds since 1970, and how.
    pub renewals: BTreeMap<TaskId, (u64, Renewal)>,
    /// What it is to do.
    pub signals: Signals,
}

impl Order {
    /// The worker that this is for.
    pub fn member(&self) -> &Member {
        self.deployment.member(self.worker.1).expect("only members get orders")
    }
}

/// From the leader to a supervisor: all the workers that it is to have.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    /// It changes when ZooKeeper has lost its data, and epochs start again.
    pub era: u64,
    /// Higher for each new leader.
    pub epoch: u64,
    /// Any other is to stop.
    pub workers: Vec<Order>,
    /// A newer supervisor has this one's name.
    pub is_replaced: bool,
    /// Those of its meters that it is to read. One that several nodes have is read by one of them.
    pub meters: Vec<String>,
    /// Those that it has not replied to.
    pub questions: BTreeMap<u64, Question>,
}

/// From a client to the leader. Each may be repeated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "they are the verbs of the command line")]
pub enum Request {
    Submit {
        id: TopologyId,
        spec: Box<Spec>,
        is_active: bool,
    },
    List,
    Describe(TopologyId),
    /// As `Describe`, from the client that waits for it.
    Attend(TopologyId),
    /// As `Describe`, and for a while has its workers' logs fetched.
    Logs(TopologyId),
    /// See [`TopologyView::published`].
    Publish(TopologyId, Topic, serde_json::Value),
    Renew(TopologyId, Vec<TaskId>, Renewal),
    /// Gives a worker's tasks to a new process, or with `shuns_node` to other nodes.
    Replace {
        id: TopologyId,
        worker: WorkerId,
        how: Renewal,
        shuns_node: bool,
    },
    Set(TopologyId, Knob),
    SetActive(TopologyId, bool),
    Finish(TopologyId),
    Kill {
        id: TopologyId,
        wait_secs: Option<f64>,
    },
    Rebalance {
        id: TopologyId,
        wait_secs: Option<f64>,
        workers: Option<usize>,
        executors: Vec<(String, usize)>,
    },
    Drain {
        node: String,
        is_drained: bool,
    },
    /// Its client draws the number at random, and repeats the request while the answer is [`Answer::NotYet`].
    Poll(u64, Question),
}

/// From the leader to a client.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// It has been stored.
    Done,
    /// To [`Request::List`].
    Cluster(ClusterView),
    /// To [`Request::Describe`], if there is such a topology.
    Topology(Option<Box<TopologyView>>),
    /// To [`Request::Poll`]: each node's reply, unless it has not come in time.
    Replies(BTreeMap<String, Option<serde_json::Value>>),
    /// Some are still awaited.
    NotYet,
    /// With the cause and the way out.
    Refused(String),
}
