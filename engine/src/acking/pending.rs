//! The incomplete trees of one spout task.

use std::collections::{BTreeMap, VecDeque};

use super::{Anchor, MessageId, Root};
use crate::TaskId;

/// Settled slots that the ring may hold, beyond one for each open tree, before its oldest trees are moved aside.
const RING_SLACK: usize = 1 << 16;
const STEP_NANOS_MAX: u64 = 2_000_000;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Tree {
    pub id: MessageId,
    /// Zero marks a settled slot.
    pub tuples: u32,
    /// When its timeout last started, in nanoseconds.
    pub since: u64,
    xor: u64,
}

/// Trees are numbered in sequence and mostly settle in it, so a ring finds one without hashing.
#[derive(Debug)]
pub(crate) struct Pending {
    task: TaskId,
    /// The sequence number of the ring's front.
    front: u64,
    ring: VecDeque<Tree>,
    /// Old trees that would keep the ring from shrinking.
    stragglers: BTreeMap<Root, Tree>,
    open: usize,
    /// How many tuples of a tree a task has taken over.
    holds: BTreeMap<(Root, TaskId), i32>,
    /// When the current step began, and the first tree that it opened.
    now: u64,
    first_of_step: u64,
}

impl Pending {
    pub fn new(task: TaskId) -> Self {
        Self {
            task,
            // News of the trees that this task had in another worker must not touch these.
            front: fastrand::u64(..=Root::SEQUENCE_MASK),
            ring: VecDeque::new(),
            stragglers: BTreeMap::new(),
            open: 0,
            holds: BTreeMap::new(),
            now: 0,
            first_of_step: 0,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.open
    }

    /// The root that the next [`Pending::open`] starts.
    #[inline(always)]
    pub fn next_root(&self) -> Root {
        Root::new(self.task, self.front + self.ring.len() as u64)
    }

    pub fn begin_step(&mut self, now: u64) {
        (self.now, self.first_of_step) = (now, self.next_root().sequence());
    }

    /// Trees are dated to the start of their step. If the spout blocked in it, they are dated to its end instead.
    pub fn end_step(&mut self, now: u64) {
        if now - self.now > STEP_NANOS_MAX {
            let first = self.slot(Root::new(self.task, self.first_of_step));
            self.ring.iter_mut().skip(first).for_each(|tree| tree.since = now);
        }
    }

    /// Starts a tree whose first messages have the edges that XOR to `xor`.
    #[inline(always)]
    pub fn open(&mut self, id: MessageId, tuples: u32, xor: u64) {
        self.ring.push_back(Tree { id, tuples, since: self.now, xor });
        self.open += 1;
    }

    #[inline(always)]
    fn slot(&self, root: Root) -> usize {
        (root.sequence().wrapping_sub(self.front) & Root::SEQUENCE_MASK) as usize
    }

    #[inline(always)]
    fn find(&mut self, root: Root) -> Option<&mut Tree> {
        let slot = self.slot(root);
        self.ring.get_mut(slot).or_else(|| self.stragglers.get_mut(&root)).filter(|tree| tree.tuples != 0)
    }

    /// Applies an edge, and returns the tree if that completed it. News of a settled tree is ignored.
    #[inline(always)]
    pub fn xor(&mut self, anchor: Anchor) -> Option<Tree> {
        let tree = self.find(anchor.root)?;
        tree.xor ^= anchor.edge;
        if tree.xor == 0 { self.settle(anchor.root) } else { None }
    }

    #[inline(always)]
    pub fn settle(&mut self, root: Root) -> Option<Tree> {
        let slot = self.find(root)?;
        let tree = *slot;
        slot.tuples = 0;
        self.open -= 1;
        if !self.stragglers.is_empty() {
            self.stragglers.remove(&root);
        }
        while !self.holds.is_empty()
            && let Some(task) = self.holder(root)
        {
            self.holds.remove(&(root, task));
        }
        Some(tree)
    }

    pub fn note_hold(&mut self, root: Root, task: TaskId, change: i32) {
        if self.find(root).is_some()
            && *self.holds.entry((root, task)).and_modify(|count| *count += change).or_insert(change) == 0
        {
            self.holds.remove(&(root, task));
        }
    }

    /// A task that has taken over a tuple of this tree.
    pub fn holder(&self, root: Root) -> Option<TaskId> {
        self.holds.range((root, 0)..=(root, TaskId::MAX)).next().map(|(&(_, task), _)| task)
    }

    pub fn held_by(&self, task: TaskId) -> Vec<Root> {
        self.holds.keys().filter(|(_, holder)| *holder == task).map(|(root, _)| *root).collect()
    }

    pub fn restart_timeout(&mut self, root: Root, now: u64) {
        if let Some(tree) = self.find(root) {
            tree.since = now;
        }
    }

    /// The open trees whose timeout started at or before `limit`, oldest first.
    pub fn older_than(&self, limit: u64) -> Vec<Root> {
        let in_ring = (self.front..).map(|sequence| Root::new(self.task, sequence)).zip(&self.ring);
        let all = self.stragglers.iter().map(|(&root, tree)| (root, tree)).chain(in_ring);
        all.filter(|(_, tree)| tree.tuples != 0 && tree.since <= limit).map(|(root, _)| root).collect()
    }

    /// Frees the slots of settled trees.
    pub fn trim(&mut self) {
        while let Some(&tree) = self.ring.front() {
            if tree.tuples != 0 {
                if self.ring.len() <= 2 * self.open + RING_SLACK {
                    break;
                }
                self.stragglers.insert(Root::new(self.task, self.front), tree);
            }
            self.ring.pop_front();
            self.front += 1;
        }
    }

    /// Forgets every tree. The sequence goes on, so late news of them cannot touch a new tree.
    pub fn clear(&mut self) {
        *self = Self { front: self.front + self.ring.len() as u64, ..Self::new(self.task) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_stuck_tree_does_not_make_the_ring_grow_even_when_the_sequence_wraps() {
        let mut pending = Pending { front: Root::SEQUENCE_MASK - 10, ..Pending::new(3) };
        let stuck = pending.next_root();
        pending.open(7, 1, 99);
        pending.begin_step(1);
        for id in 0..4 * RING_SLACK as u64 {
            let root = pending.next_root();
            pending.open(id, 1, 5);
            assert_eq!(pending.xor(Anchor { root, edge: 5 }).map(|tree| tree.id), Some(id));
            pending.trim();
            assert!(pending.ring.len() <= RING_SLACK + 2);
        }
        assert_eq!(pending.older_than(0), [stuck]);
        assert_eq!(pending.xor(Anchor { root: stuck, edge: 99 }).map(|tree| tree.id), Some(7));
        assert_eq!(pending.len(), 0);
        assert!(pending.settle(stuck).is_none());
    }
}
