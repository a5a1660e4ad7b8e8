//! Groupings: which task of a subscriber gets which rows.

use std::ops::Range;
use std::task::Waker;
use std::time::Duration;

use crate::data::hash;
use crate::topology::Edge;
use crate::transport::{Fill, Transport};
use crate::{Batch, Grouping, TaskId};

/// A shuffle stays with an idle target this long. Moving on with every batch would drag each task's state from core
/// to core.
const TURN: Duration = Duration::from_millis(10);

/// One task's end of one subscription.
#[derive(Debug)]
pub(crate) struct Route {
    pub edge: Edge,
    targets: Vec<TaskId>,
    /// The target that a shuffle prefers, and since when.
    turn: usize,
    turn_began: Option<Duration>,
    /// The targets that were last seen full.
    full: Vec<TaskId>,
}

impl Route {
    /// Senders start at different targets, so that they do not all pick the same one.
    pub fn new(edge: Edge, targets: Vec<TaskId>, sender_index: usize, senders: usize) -> Self {
        Self { edge, turn: sender_index * targets.len() / senders, turn_began: None, targets, full: Vec::new() }
    }

    fn shuffles(&self) -> bool {
        matches!(self.edge.grouping, Grouping::Shuffle | Grouping::LocalOrShuffle)
    }

    /// Appends each target's share of `batch` to `shares`. No row is copied.
    pub fn share(
        &mut self,
        batch: &Batch,
        transport: &dyn Transport,
        now: Duration,
        shares: &mut Vec<(TaskId, Batch)>,
    ) {
        if let [only] = self.targets[..] {
            shares.push((only, batch.clone()));
        } else if self.shuffles() {
            shares.push((self.least_loaded(transport, now), batch.clone()));
        } else {
            let rows = self.targets.iter().zip(self.rows_by_key(batch)).filter(|(_, rows)| !rows.is_empty());
            shares.extend(rows.map(|(&target, rows)| (target, batch.view(rows))));
        }
    }

    fn least_loaded(&mut self, transport: &dyn Transport, now: Duration) -> TaskId {
        if now - *self.turn_began.get_or_insert(now) >= TURN {
            (self.turn, self.turn_began) = ((self.turn + 1) % self.targets.len(), Some(now));
        }
        let (mut best, mut least) = (0, usize::MAX);
        for index in (self.turn..self.targets.len()).chain(0..self.turn) {
            let load = transport.load(self.targets[index]);
            if load < least {
                (best, least) = (index, load);
            }
            if load == 0 {
                break;
            }
        }
        self.turn = best;
        self.targets[best]
    }

    /// Run-end encoded keys are hashed once for each run.
    fn rows_by_key(&self, batch: &Batch) -> Vec<Vec<Range<u32>>> {
        let mut rows = vec![Vec::<Range<u32>>::new(); self.targets.len()];
        for range in batch.ranges() {
            let mut row = range.start;
            while row < range.end {
                let (hash, end) = self.edge.key.iter().fold((0, range.end), |(hash, end), &field| {
                    let (word, same_until) = hash::word_at(&batch.columns()[field], row as usize);
                    (hash::fold(hash, word), end.min(same_until as u32))
                });
                let share = &mut rows[hash::owner(hash::key_group(hash), self.targets.len())];
                match share.last_mut() {
                    Some(last) if last.end == row => last.end = end,
                    _ => share.push(row..end),
                }
                row = end;
            }
        }
        rows
    }

    /// Notes how a send left its queue, and returns whether the sender must wait at once.
    pub fn sent(&mut self, target: TaskId, fill: Fill) -> bool {
        if fill == Fill::Room || self.edge.backward {
            return false;
        }
        if !self.full.contains(&target) {
            self.full.push(target);
        }
        fill == Fill::Overfull
    }

    /// Whether the sender may go on. If not, `waker` is woken when that may have changed.
    pub fn poll_room(&mut self, transport: &dyn Transport, waker: &Waker) -> bool {
        let has_room = |target: &TaskId| transport.poll_room(*target, waker);
        if self.shuffles() {
            // One target with room is enough, so a stalled task does not hold up its siblings.
            if !self.full.is_empty() && self.targets.iter().any(has_room) {
                self.full.clear();
            }
        } else {
            while self.full.pop_if(|target| has_room(target)).is_some() {}
        }
        self.full.is_empty()
    }
}
