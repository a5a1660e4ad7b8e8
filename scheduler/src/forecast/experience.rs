//! What a predictor has learnt: a bounded sample of its past, and how each tree has fared.

use rand::RngExt;
use rand::rngs::SmallRng;
use serde::{Deserialize, Serialize};

use super::{INTERVALS, Score};

/// The samples that are kept of those that are normal, that precede a failure, and that are in one. The rare ones get as much room.
const CAPACITIES: [usize; 3] = [240, 200, 40];
/// A new sample gets in with at least this chance, so that old ones fade.
const CHANCE_MIN: f64 = 0.02;

/// A sample with its outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Example {
    /// It tells neighbours in time.
    pub number: u64,
    pub features: Vec<f64>,
    /// The seconds until a failure, and its predicate.
    pub failure: Option<(f64, usize)>,
}

impl Example {
    /// Normal, alert or failure, for a tree with this pre-failure `interval`.
    pub fn class(&self, interval: f64) -> usize {
        self.failure.map_or(0, |(left, _)| usize::from(left <= interval) + usize::from(left == 0.0))
    }
}

/// It can be stored, and given to a later [`Predictor`](super::Predictor).
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Experience {
    /// It holds only for these features, predicates and horizon.
    pub(super) setting: (Vec<String>, Vec<String>, f64),
    /// Each with the number of samples that it has been offered.
    reservoirs: [(u64, Vec<Example>); 3],
    /// Of each tree, with recent outcomes weighing more.
    pub(super) feedback: [Score; INTERVALS.len()],
    /// The failures that have come without a trend, with recent ones weighing more.
    pub(super) missed_by_trends: f64,
}

impl Experience {
    /// Whether it has seen the way to a failure.
    pub fn is_worth_keeping(&self) -> bool {
        !self.reservoirs[1].1.is_empty()
    }

    pub(super) fn examples(&self) -> impl Iterator<Item = &Example> {
        self.reservoirs.iter().flat_map(|(_, examples)| examples)
    }

    pub(super) fn offer(&mut self, features: Vec<f64>, failure: Option<(f64, usize)>, random: &mut SmallRng) {
        let example = Example { number: self.reservoirs.iter().map(|it| it.0).sum(), features, failure };
        let class = example.class(self.setting.2);
        let (offered, examples) = &mut self.reservoirs[class];
        *offered += 1;
        if examples.len() < CAPACITIES[class] {
            examples.push(example);
        } else if random.random_bool((CAPACITIES[class] as f64 / *offered as f64).clamp(CHANCE_MIN, 1.0)) {
            examples[random.random_range(0..CAPACITIES[class])] = example;
        }
    }
}
