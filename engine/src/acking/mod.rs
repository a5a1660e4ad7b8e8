//! Storm's XOR acking.
//!
//! Each message of a tree gets a random edge. The edge is sent to the tree's root once when the message is made and
//! once when it is acked, so the XOR at the root returns to zero exactly when nothing is outstanding. A task reports
//! in order, which keeps a parent's ack from overtaking the edges of its children. The spout's own task keeps the
//! roots, so no separate acker is on the path.

mod pending;

use std::fmt;
use std::sync::Arc;

pub(crate) use pending::{Pending, Tree};

use crate::TaskId;

/// A spout's own number for something that it emitted.
pub type MessageId = u64;

/// Names a tree: the spout's task, and the tree's position in that task's sequence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// A message's membership in one tree.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Anchor {
    pub root: Root,
    pub edge: u64,
}

/// Input that a bolt has taken over, to ack or fail later. If it is dropped, its trees time out.
#[derive(Debug, Default)]
#[must_use = "input that is neither acked nor failed times out"]
pub struct Held {
    pub(crate) anchors: Vec<Anchor>,
    pub(crate) tuples: u64,
}

/// Why a tree failed.
#[derive(Debug, Clone, PartialEq, Eq)]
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
        /// The bolt in whose queue or hands one of its tuples still was, if any.
        held_by: Option<Arc<str>>,
    },
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { component, reason } => write!(f, "{component} failed it: {reason}"),
            Self::TimedOut { held_by: Some(component) } => write!(f, "it timed out in {component}"),
            Self::TimedOut { held_by: None } => write!(f, "it timed out"),
        }
    }
}

/// What a task has to tell one spout task about its trees.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub edges: Vec<Anchor>,
    pub failures: Vec<(Root, Failure)>,
    /// Trees whose timeout starts anew.
    pub resets: Vec<Root>,
}

impl Report {
    #[inline]
    pub fn xor(&mut self, anchor: Anchor) {
        match self.edges.last_mut() {
            Some(last) if last.root == anchor.root => last.edge ^= anchor.edge,
            _ => self.edges.push(anchor),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.edges.is_empty() && self.failures.is_empty() && self.resets.is_empty()
    }

    /// Moves everything in `other` to the end of this report.
    pub fn absorb(&mut self, other: &mut Report) {
        if self.is_empty() {
            return std::mem::swap(self, other);
        }
        self.edges.append(&mut other.edges);
        self.failures.append(&mut other.failures);
        self.resets.append(&mut other.resets);
    }
}

/// A task's unsent reports, one for each spout task that it has heard of.
#[derive(Debug, Default)]
pub(crate) struct Reports {
    by_spout: Vec<(TaskId, Report)>,
    /// Consecutive anchors nearly always share a spout.
    recent: usize,
}

impl Reports {
    #[inline]
    pub fn about(&mut self, root: Root) -> &mut Report {
        if self.by_spout.get(self.recent).is_none_or(|(spout, _)| *spout != root.task()) {
            self.recent = self.by_spout.binary_search_by_key(&root.task(), |(spout, _)| *spout).unwrap_or_else(|at| {
                self.by_spout.insert(at, (root.task(), Report::default()));
                at
            });
        }
        &mut self.by_spout[self.recent].1
    }

    pub fn unsent(&mut self) -> impl Iterator<Item = &mut (TaskId, Report)> {
        self.by_spout.iter_mut().filter(|(_, report)| !report.is_empty())
    }
}
