//! Storm's XOR acking.
//!
//! Each span of tuples in a tree gets a random edge. The edge is sent to the tree's root once when the span is made
//! and once when it is acked, so the XOR at the root returns to zero exactly when nothing is outstanding. A task
//! reports in order, which keeps a parent's ack from overtaking the edges of its children. The spout's own task keeps
//! the roots, so no separate acker is on the path.

mod lineage;
mod pending;
mod report;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub(crate) use self::lineage::Lineage;
pub(crate) use self::pending::Pending;
pub(crate) use self::report::{Report, Reports};
use crate::TaskId;

/// A spout's own number for something that it emitted.
pub type MessageId = u64;

/// Names a tree: the spout's task, and the tree's position in that task's sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Root(u64);

impl Root {
    const SEQUENCE_BITS: u32 = 44;
    pub const SEQUENCE_MASK: u64 = (1 << Self::SEQUENCE_BITS) - 1;

    #[inline]
    pub fn new(task: TaskId, sequence: u64) -> Self {
        Self(u64::from(task) << Self::SEQUENCE_BITS | sequence & Self::SEQUENCE_MASK)
    }

    #[inline]
    pub fn task(self) -> TaskId {
        (self.0 >> Self::SEQUENCE_BITS) as TaskId
    }

    #[inline]
    pub fn sequence(self) -> u64 {
        self.0 & Self::SEQUENCE_MASK
    }
}

/// The membership of some tuples in one tree.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Anchor {
    pub root: Root,
    pub edge: u64,
}

impl Anchor {
    #[inline(always)]
    pub fn random(root: Root, edges: &mut fastrand::Rng) -> Self {
        Self { root, edge: edges.u64(..).max(1) }
    }

    pub fn into_words(self) -> [u64; 2] {
        [self.root.0, self.edge]
    }

    pub fn from_words([root, edge]: [u64; 2]) -> Self {
        Self { root: Root(root), edge }
    }
}

/// Input that a bolt has taken over, to ack or fail later. If it is dropped, its trees time out.
#[derive(Debug, Default)]
#[must_use = "input that is neither acked nor failed times out"]
pub struct Held {
    pub(crate) anchors: SmallVec<Anchor, 1>,
    pub(crate) tuples: u64,
    pub(crate) task: TaskId,
}

impl Held {
    /// The number of its tuples.
    pub fn tuples(&self) -> u64 {
        self.tuples
    }

    /// Whether any spout waits to hear of it.
    pub fn is_tracked(&self) -> bool {
        !self.anchors.is_empty()
    }

    pub(crate) fn roots(&self) -> impl Iterator<Item = Root> {
        self.anchors.iter().map(|anchor| anchor.root)
    }
}

/// Why a tree failed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// A bolt failed one of its tuples, or panicked on it.
    Failed {
        /// The bolt.
        component: Arc<str>,
        /// The bolt's own words.
        reason: Arc<str>,
    },
    /// It was not complete in time.
    TimedOut {
        /// The bolt that held one of its tuples, or in whose queue one still was.
        held_by: Option<Arc<str>>,
    },
    /// Some of its tuples or acks may have been lost between workers.
    Lost {
        /// What happened.
        reason: Arc<str>,
    },
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { component, reason } => write!(f, "{component} failed it: {reason}"),
            Self::TimedOut { held_by: Some(component) } => write!(f, "it timed out in {component}"),
            Self::TimedOut { held_by: None } => write!(f, "it timed out"),
            Self::Lost { reason } => f.write_str(reason),
        }
    }
}
