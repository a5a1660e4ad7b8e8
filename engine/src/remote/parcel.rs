//! Messages and reports as plain data, for a network to encode.

use crate::acking::{Anchor, Lineage, Report};
use crate::transport::Message;
use crate::{Batch, TaskId};

/// A batch for a task in another worker.
#[derive(Debug)]
pub struct Parcel {
    /// The position of that task's component.
    pub component: usize,
    /// The task's index.
    pub index: usize,
    /// The number of tasks among which it was chosen.
    pub tasks: usize,
    /// Which of the component's inputs it is for.
    pub input: usize,
    /// Who emitted it.
    pub source_task: TaskId,
    /// Its columns hold nothing else.
    pub batch: Batch,
    /// With `anchors`, the trees that its tuples are in.
    pub spans: Vec<[u32; 2]>,
    /// See `spans`.
    pub anchors: Vec<[u64; 2]>,
}

impl Parcel {
    /// The tasks that wait to hear of its tuples. One may come more than once.
    pub fn spouts(&self) -> impl Iterator<Item = TaskId> {
        let spout = |&words: &[u64; 2]| Anchor::from_words(words).root.task();
        self.anchors.chunk_by(move |a, b| spout(a) == spout(b)).map(move |same| spout(&same[0]))
    }

    pub(super) fn into_message(self) -> Message {
        let lineage =
            Lineage { spans: self.spans, anchors: self.anchors.into_iter().map(Anchor::from_words).collect() };
        Message::new(self.source_task, self.input, self.batch, lineage)
    }
}

/// What a task has to tell a spout in another worker about its trees.
#[derive(Debug)]
pub struct News {
    /// The spout's task.
    pub spout: TaskId,
    /// The acks.
    pub edges: Vec<[u64; 2]>,
    /// All else.
    pub rest: Vec<u8>,
}

impl News {
    pub(super) fn new(spout: TaskId, mut report: Report) -> Self {
        let edges = std::mem::take(&mut report.edges).into_iter().map(Anchor::into_words).collect();
        let rest = if report.is_empty() { Vec::new() } else { rmp_serde::to_vec(&report).expect("it is plain data") };
        Self { spout, edges, rest }
    }

    pub(super) fn into_report(self) -> Option<Report> {
        let rest = if self.rest.is_empty() { Report::default() } else { rmp_serde::from_slice(&self.rest).ok()? };
        Some(Report { edges: self.edges.into_iter().map(Anchor::from_words).collect(), ..rest })
    }
}
