//! What tasks tell spouts about their trees.

use super::{Anchor, Failure, Root};
use crate::TaskId;
use crate::transport::Transport;

/// What a task has to tell one spout task about its trees.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Report {
    #[serde(skip)]
    pub edges: Vec<Anchor>,
    pub failures: Vec<(Root, Failure)>,
    /// Trees whose timeout starts anew.
    pub resets: Vec<Root>,
    /// A task has taken over one more tuple of a tree, or one fewer.
    pub holds: Vec<(Root, TaskId, i32)>,
    /// A task has lost all that it held.
    pub crashes: Vec<(TaskId, Failure)>,
    /// Any tree may have lost a part.
    pub lost: Option<Failure>,
}

impl Report {
    #[inline(always)]
    pub fn xor(&mut self, anchor: Anchor) {
        match self.edges.last_mut() {
            Some(last) if last.root == anchor.root => last.edge ^= anchor.edge,
            _ => self.edges.push(anchor),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
            && self.failures.is_empty()
            && self.resets.is_empty()
            && self.holds.is_empty()
            && self.crashes.is_empty()
            && self.lost.is_none()
    }

    /// Moves everything in `other` to the end of this report.
    pub fn absorb(&mut self, other: &mut Report) {
        // Otherwise each sender would in time be left with a buffer that has held the reports of all.
        if self.is_empty() && self.edges.capacity() <= 4 * other.edges.len() {
            return std::mem::swap(self, other);
        }
        self.edges.append(&mut other.edges);
        self.failures.append(&mut other.failures);
        self.resets.append(&mut other.resets);
        self.holds.append(&mut other.holds);
        self.crashes.append(&mut other.crashes);
        self.lost = other.lost.take().or(self.lost.take());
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
    #[inline(always)]
    pub fn about(&mut self, root: Root) -> &mut Report {
        if self.by_spout.get(self.recent).is_none_or(|(spout, _)| *spout != root.task()) {
            self.find(root.task());
        }
        &mut self.by_spout[self.recent].1
    }

    fn find(&mut self, spout: TaskId) -> &mut Report {
        self.recent = self.by_spout.binary_search_by_key(&spout, |(spout, _)| *spout).unwrap_or_else(|at| {
            self.by_spout.insert(at, (spout, Report::default()));
            at
        });
        &mut self.by_spout[self.recent].1
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut Report> {
        self.by_spout.iter_mut().map(|(_, report)| report)
    }

    pub fn edges(&self) -> usize {
        self.by_spout.iter().map(|(_, report)| report.edges.len()).sum()
    }

    pub fn absorb(&mut self, other: &mut Self) {
        other.by_spout.iter_mut().for_each(|(spout, report)| self.find(*spout).absorb(report));
    }

    pub fn send(&mut self, transport: &dyn Transport) {
        for (spout, report) in self.by_spout.iter_mut().filter(|(_, report)| !report.is_empty()) {
            transport.report(*spout, report);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_is_not_left_with_the_room_of_a_backlog() {
        let anchors = |count| Vec::from_iter((0..count).map(|edge| Anchor { root: Root::new(1, edge), edge }));
        let (mut inbox, mut sent) = (Report::default(), Report { edges: anchors(10), ..Report::default() });
        inbox.edges.reserve(1_000_000);
        inbox.absorb(&mut sent);
        assert!(
            inbox.edges.iter().map(|anchor| anchor.edge).eq(0..10) && sent.is_empty() && sent.edges.capacity() <= 40
        );
    }
}
