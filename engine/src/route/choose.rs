//! Groupings that decide tuple by tuple.

use std::ops::Range;

use crate::data::hash;
use crate::topology::Edge;
use crate::transport::Members;
use crate::{Batch, CustomGrouping, Grouping, TaskId, ValueRef};

pub(crate) enum Chooser {
    LeastLoaded,
    First,
    Key,
    InTurn(usize),
    Random,
    All,
    /// With the tuples that this task has sent to each target.
    PartialKey(Vec<u64>),
    Direct,
    Origin,
    Custom(Box<dyn CustomGrouping>, Vec<TaskId>),
}

impl Chooser {
    pub fn new(grouping: &Grouping, load_aware: bool, custom: Option<Box<dyn CustomGrouping>>) -> Self {
        match grouping {
            Grouping::Shuffle | Grouping::LocalOrShuffle if load_aware => Self::LeastLoaded,
            Grouping::Shuffle | Grouping::LocalOrShuffle => Self::InTurn(fastrand::usize(..)),
            Grouping::Fields(fields) if !fields.is_empty() => Self::Key,
            Grouping::Fields(_) | Grouping::Global => Self::First,
            Grouping::None => Self::Random,
            Grouping::All => Self::All,
            Grouping::PartialKey(_) => Self::PartialKey(Vec::new()),
            Grouping::Direct => Self::Direct,
            Grouping::Origin => Self::Origin,
            Grouping::Custom { .. } => Self::Custom(custom.expect("the registry was asked"), Vec::new()),
        }
    }

    /// Whether targets are chosen when a buffer leaves, and not as it fills.
    #[inline(always)]
    pub fn fills_one_buffer(&self) -> bool {
        matches!(self, Self::LeastLoaded | Self::First | Self::Key)
    }

    /// Adds the indexes of the `members` that get a tuple to `chosen`. `direct` is the task that the emitter named, or
    /// that is at the tuple's origin.
    pub fn choose(
        &mut self,
        values: &[ValueRef],
        edge: &Edge,
        Members { tasks: targets, near, .. }: &Members,
        direct: Option<TaskId>,
        chosen: &mut Vec<usize>,
    ) {
        let count = targets.len();
        match self {
            Self::LeastLoaded | Self::First | Self::Key => chosen.push(0),
            Self::InTurn(turn) => {
                *turn = (*turn % near.len() + 1) % near.len();
                chosen.push(near[*turn]);
            }
            Self::Random => chosen.push(fastrand::usize(..count)),
            Self::All => chosen.extend(0..count),
            Self::PartialKey(sent) => {
                let hash = hash::of(edge.key.iter().map(|&field| values[field]));
                let first = hash::owner(hash, count);
                let second = (first + 1 + (hash >> 32) as usize % (count - 1).max(1)) % count;
                sent.resize(count, 0);
                let target = if sent[second] < sent[first] { second } else { first };
                sent[target] += 1;
                chosen.push(target);
            }
            Self::Direct | Self::Origin => chosen.extend(direct.and_then(|task| targets.binary_search(&task).ok())),
            Self::Custom(grouping, tasks) => {
                tasks.clear();
                grouping.choose(values, targets, tasks);
                let index = |task| {
                    targets
                        .binary_search(task)
                        .unwrap_or_else(|_| panic!("a custom grouping chose task {task}, not one of {targets:?}"))
                };
                chosen.extend(tasks.iter().map(index));
            }
        }
    }

    /// The rows of `batch` that each target gets.
    pub fn share(
        &mut self,
        batch: &Batch,
        edge: &Edge,
        members: &Members,
        direct: Option<TaskId>,
    ) -> Vec<Vec<Range<u32>>> {
        let targets = &members.tasks;
        let (mut shares, mut chosen, mut values) = (vec![Vec::new(); targets.len()], Vec::new(), Vec::new());
        for range in batch.ranges() {
            let mut row = range.start;
            while row < range.end {
                let end = if let Self::Key = self {
                    let (hash, same_until) = hash::of_row(batch.columns(), &edge.key, row as usize);
                    chosen.push(hash::owner(hash, targets.len()));
                    same_until.min(range.end as usize) as u32
                } else {
                    values.clear();
                    values.extend(batch.columns().iter().map(|column| column.get(row as usize)));
                    self.choose(&values, edge, members, direct, &mut chosen);
                    if let Self::All | Self::Direct = self { range.end } else { row + 1 }
                };
                chosen.drain(..).for_each(|target| Batch::include(&mut shares[target], row..end));
                row = end;
            }
        }
        shares
    }
}
