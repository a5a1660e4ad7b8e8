//! The trials of one search, and the means to make more.

use std::collections::HashMap;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::classifiers::Screen;
use super::objective::ratio_scale;
use super::space::{Point, key};
use super::{Classifiers, Metrics, Objective, Observer, Space, Target, Trial};

/// So many draws that have all been tried mean that everything has.
const DRAWS_MAX: usize = 50_000;
/// Of a noisy target's trials, one in this many measures one of the best few again.
const CONFIRMING_SHARE: usize = 7;
/// A program may print any number of figures that are not asked for.
const OTHER_METRICS_MAX: usize = 20;
const FINALISTS: usize = 3;
/// The new configurations that a leader may outlast for each of its trials.
const DOUBTED_AFTER: usize = 6;
/// If so many trials fail before any works, the cause is not in the settings.
const FIRST_FAILURES_MAX: usize = 12;

/// All trials of one configuration.
pub(super) struct Tried {
    pub point: Point,
    /// Each metric's mean. There is none if every trial has failed.
    pub means: Option<Metrics>,
    pub merits: Vec<f64>,
}

/// One search. Its methods that make trials return `None` once it is over.
pub struct Study<'a> {
    pub(super) space: &'a Space,
    pub(super) objective: &'a Objective,
    pub(super) target: &'a mut dyn Target,
    pub(super) random: SmallRng,
    pub(super) trials: Vec<Trial>,
    pub(super) tried: Vec<Tried>,
    /// Whether the rules of thumb leave anything to try.
    pub(super) has_rules: bool,
    pub(super) screen: Option<Screen<'a>>,
    positions: HashMap<Vec<u64>, usize>,
    observer: Observer<'a>,
    /// The trials that it may have in all, and how many of those are kept for the end.
    budget: usize,
    reserve: usize,
}

impl<'a> Study<'a> {
    /// The same `seed` and the same measurements give the same trials.
    pub fn new(
        space: &'a Space,
        objective: &'a Objective,
        target: &'a mut dyn Target,
        observer: Observer<'a>,
        budget: usize,
        seed: u64,
    ) -> Self {
        let (reserve, (trials, tried, positions)) =
            (if target.is_noisy() { budget / CONFIRMING_SHARE } else { 0 }, Default::default());
        Self {
            space,
            objective,
            target,
            random: SmallRng::seed_from_u64(seed),
            trials,
            tried,
            has_rules: true,
            screen: None,
            positions,
            observer,
            budget,
            reserve,
        }
    }

    /// Has `classifiers` learn from its trials, and spare the genetic algorithm some.
    pub fn screen_with(&mut self, classifiers: &'a mut Classifiers) {
        self.screen = Some(Screen { classifiers, discarded: 0, verdicts: Vec::new() });
    }

    /// Counts a trial of an earlier search as one of its own, if it is in the space and has the metrics.
    pub fn resume(&mut self, mut trial: Trial) -> bool {
        // It has failed only for lack of a metric, which this search may not need.
        trial.failure.take_if(|_| !trial.metrics.is_empty());
        let is_whole = trial.failure.is_some() || self.objective.names().all(|name| trial.metrics.contains_key(name));
        self.space.point(&trial.config).filter(|_| is_whole).map(|point| self.note(point, trial)).is_some()
    }

    fn note(&mut self, point: Point, trial: Trial) -> usize {
        let position = *self.positions.entry(key(&point)).or_insert(self.tried.len());
        if position == self.tried.len() {
            self.tried.push(Tried { point, means: None, merits: Vec::new() });
        }
        let Tried { means, merits, .. } = &mut self.tried[position];
        if trial.failure.is_none() {
            let means = means.get_or_insert_with(|| trial.metrics.clone());
            merits.push(self.objective.merit(&trial.metrics));
            means.retain(|name, _| trial.metrics.contains_key(name));
            means.iter_mut().for_each(|(name, mean)| *mean += (trial.metrics[name] - *mean) / merits.len() as f64);
        }
        self.trials.push(trial);
        position
    }

    pub(super) fn trials_left(&self) -> usize {
        let is_hopeless = self.trials.len() >= FIRST_FAILURES_MAX && self.trials.iter().all(|it| it.failure.is_some());
        let left = self.budget.saturating_sub(self.trials.len()).min(self.target.trials_left());
        if is_hopeless {
            0
        } else {
            left.saturating_sub(self.reserve.min((self.trials.len() + left) / CONFIRMING_SHARE))
        }
    }

    pub(super) fn is_new(&self, point: &[f64]) -> bool {
        !self.positions.contains_key(&key(point))
    }

    /// Makes a trial. Returns its position among the `tried`.
    pub(super) fn measure(&mut self, point: Point) -> Option<usize> {
        (self.trials_left() > 0).then_some(())?;
        let (config, best) =
            (self.space.config(&point), self.ranked().first().and_then(|&best| self.tried[best].means.as_ref()));
        let measured = self.target.measure(&config, best);
        let (failure, mut metrics, mut others) =
            (measured.as_ref().err().cloned(), measured.unwrap_or_default(), 0..OTHER_METRICS_MAX);
        metrics.retain(|name, value| {
            value.is_finite() && (self.objective.names().any(|it| it == name) || others.next().is_some())
        });
        let missing = self.objective.names().find(|&name| !metrics.contains_key(name));
        let missing = missing
            .map(|name| format!("it has given no number for {name}, only for {:?}", Vec::from_iter(metrics.keys())));
        let trial = Trial { config, failure: failure.or(missing), metrics };
        if (self.observer)(&trial).is_break() {
            self.budget = 0;
            trial.failure.is_none().then_some(())?;
        }
        Some(self.note(point, trial))
    }

    /// The same, unless it has had one.
    pub(super) fn visit(&mut self, point: Point) -> Option<usize> {
        self.positions.get(&key(&point)).copied().or_else(|| self.measure(point))
    }

    pub(super) fn draw_new(&mut self) -> Option<Point> {
        for _ in 0..DRAWS_MAX {
            let point = self.space.draw(&mut self.random)?;
            if self.is_new(&point) {
                return Some(point);
            }
        }
        None
    }

    /// Tries its origin, and then new configurations by chance until it has had so many. Returns the origin's position.
    pub(super) fn explore(&mut self, count: usize) -> Option<usize> {
        let first = self.origin().and_then(|origin| self.visit(origin))?;
        while self.tried.len() < count {
            self.draw_new().and_then(|point| self.visit(point))?;
        }
        Some(first)
    }

    /// Where a search starts: at what the target has, or else in the middle.
    pub(super) fn origin(&mut self) -> Option<Point> {
        let own = self.target.advice().and_then(|config| self.space.nearest_to(&config));
        own.or_else(|| self.space.nearest(&vec![0.5; self.space.domains.len()]))
            .or_else(|| self.space.draw(&mut self.random))
    }

    /// There is none if it has failed, or broken a limit.
    pub(super) fn merit(&self, position: usize) -> Option<f64> {
        self.tried[position]
            .means
            .as_ref()
            .filter(|means| self.objective.allows(means))
            .map(|means| self.objective.merit(means))
    }

    /// The same as a share above 0, for which a metric that is minimised counts by its inverse.
    pub(super) fn fitness(&self, position: usize) -> f64 {
        let count = self.objective.goals.len();
        let of = |merit: f64| if count == 1 { ratio_scale(merit) } else { merit / count as f64 }.exp();
        self.merit(position).map_or(0.0, of)
    }

    /// Those of the `tried` that count, from the best down. Each loses its standard error, so that one lucky trial does not win.
    pub(super) fn ranked(&self) -> Vec<usize> {
        let (squares, freedom) =
            self.tried.iter().filter(|it| it.merits.len() > 1).fold((0.0, 0), |(squares, freedom), it| {
                let mean = it.merits.iter().sum::<f64>() / it.merits.len() as f64;
                (
                    squares + it.merits.iter().map(|merit| (merit - mean).powi(2)).sum::<f64>(),
                    freedom + it.merits.len() - 1,
                )
            });
        let sure = |at: usize| {
            Some((at, self.merit(at)? - (squares / (freedom.max(1) * self.tried[at].merits.len()) as f64).sqrt()))
        };
        let mut ranked = Vec::from_iter((0..self.tried.len()).filter_map(sure));
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|it| it.0).collect()
    }

    /// Measures the best again if it has long led on few trials, whose luck would mislead a model.
    pub(super) fn doubt(&mut self) -> Option<()> {
        let leader = self.ranked().first().copied().filter(|_| self.target.is_noisy());
        match leader.filter(|&at| self.tried.len() > at + DOUBTED_AFTER * self.tried[at].merits.len()) {
            Some(leader) => self.measure(self.tried[leader].point.clone()).map(drop),
            None => Some(()),
        }
    }

    /// Spends the reserve on the best few.
    pub(super) fn confirm(&mut self) -> Option<()> {
        for _ in 0..std::mem::take(&mut self.reserve) {
            let finalist = self.ranked().into_iter().take(FINALISTS).min_by_key(|&at| self.tried[at].merits.len())?;
            self.measure(self.tried[finalist].point.clone())?;
        }
        Some(())
    }
}
