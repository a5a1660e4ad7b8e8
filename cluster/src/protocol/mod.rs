//! What the daemons decide, and what they tell each other.
//!
//! Reports and orders say how things are, and not what has changed, so any of them may be lost or repeated. Time and
//! messages are arguments here, which lets a simulation drive the same code.

mod course;
mod keeper;
mod leader;
mod messages;
mod planning;
mod record;
mod views;

pub use self::keeper::{Action, Event, Keeper};
pub use self::leader::{Change, Leader, Stored};
pub use self::messages::{
    Answer, LOG_BYTES, Logged, NodeInfo, NodeReport, Order, Orders, Pulse, Question, Request, Signals, WorkerReport,
};
pub use self::record::{Deployment, Member, Outline, Record, Shape, Spec, Status, TopologyId};
pub use self::views::{ClusterView, NimbusView, NodeView, Phase, Topic, TopologyView, WorkerView};
