//! What makes one trial better than another.

use super::Metrics;
use crate::Condition;

/// A logarithm that takes 0, and what is below.
pub(super) fn ratio_scale(gain: f64) -> f64 {
    (1e9 * gain).asinh()
}

/// A metric to have more or less of.
#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct Goal {
    /// Its name.
    pub metric: String,
    /// Whether more is better.
    pub is_maximised: bool,
}

impl Goal {
    /// Its metric, with the sign that makes more better.
    pub fn gain(&self, metrics: &Metrics) -> f64 {
        metrics[&self.metric] * if self.is_maximised { 1.0 } else { -1.0 }
    }
}

/// Its methods take only metrics that have all of its [names](Objective::names).
#[derive(Debug, Clone)]
pub struct Objective {
    /// At least one.
    pub goals: Vec<Goal>,
    /// A trial that breaks one does not count.
    pub limits: Vec<Condition>,
}

impl Objective {
    /// The metrics that a trial must give.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.goals.iter().map(|goal| &goal.metric).chain(self.limits.iter().flat_map(Condition::names))
    }

    /// Whether they keep all limits.
    pub fn allows(&self, metrics: &Metrics) -> bool {
        self.limits.iter().all(|limit| limit.holds(|name| metrics.get(name).copied()))
    }

    /// More is better. Of several goals, a percent of one is worth a percent of another.
    pub fn merit(&self, metrics: &Metrics) -> f64 {
        match &self.goals[..] {
            [only] => only.gain(metrics),
            several => several.iter().map(|goal| ratio_scale(goal.gain(metrics))).sum(),
        }
    }

    pub(super) fn dominates(&self, one: &Metrics, other: &Metrics) -> bool {
        let gains = || self.goals.iter().map(|goal| (goal.gain(one), goal.gain(other)));
        gains().all(|(one, other)| one >= other) && gains().any(|(one, other)| one > other)
    }
}
