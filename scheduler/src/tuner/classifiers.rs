//! Forecaster's ensemble of support vector machines, which tells bad configurations without a trial.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use super::Study;

/// A configuration is good if it has this share of the best one's fitness.
const GOOD: f64 = 0.8;
/// The paper's weight of the regularisation.
const ALPHA: f64 = 0.1;
const PASSES: usize = 20;
/// The steps get no smaller than after so many, so that a few new examples can still turn it.
const STEPS_MAX: f64 = 500.0;

/// A linear one, which learns by stochastic descent of the hinge loss.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct Machine {
    weights: Vec<f64>,
    steps: f64,
}

impl Machine {
    fn margin(&self, features: &[f64]) -> f64 {
        self.weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum()
    }

    /// Good and bad examples take turns, since the good are few.
    fn fit(&mut self, [bad, good]: &[Vec<Vec<f64>>; 2], random: &mut SmallRng) {
        for (examples, sign) in [(bad, -1.0), (good, 1.0)].into_iter().cycle().take(PASSES * (bad.len() + good.len())) {
            let Some(features) = examples.choose(random) else { continue };
            self.weights.resize(features.len(), 0.0);
            self.steps = (self.steps + 1.0).min(STEPS_MAX);
            let (step, pull) =
                (1.0 / (ALPHA * (self.steps + 50.0)), if sign * self.margin(features) < 1.0 { sign } else { 0.0 });
            self.weights
                .iter_mut()
                .zip(features)
                .for_each(|(weight, feature)| *weight += step * (pull * feature - ALPHA * *weight));
        }
    }
}

/// One for each topology that it was trained on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Classifiers(BTreeMap<String, Machine>);

impl Classifiers {
    /// Gives it one for the topology of this name, which a search of that then teaches.
    pub fn admit(&mut self, name: &str) {
        self.0.entry(name.to_owned()).or_default();
    }

    /// Each votes with its confidence. There is no verdict before any has learnt something.
    fn is_good(&self, features: &[f64]) -> Option<bool> {
        let margins = self.0.values().filter(|machine| machine.steps > 0.0).map(|machine| machine.margin(features));
        margins
            .map(|margin| margin.signum() / (1.0 + (-margin.abs()).exp()))
            .reduce(|a, b| a + b)
            .map(|votes| votes > 0.0)
    }
}

/// What classifiers have done in a search.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Screening {
    /// The candidates that have got no trial.
    pub discarded: usize,
    /// Of their verdicts on the configurations that were tried, before they knew those.
    pub f1: Option<f64>,
}

/// Classifiers at work in one search.
pub(super) struct Screen<'a> {
    pub classifiers: &'a mut Classifiers,
    pub discarded: usize,
    /// On each of the tried configurations that they have learnt.
    pub verdicts: Vec<Option<bool>>,
}

impl Study<'_> {
    /// Whether the rules of thumb and the classifiers leave `point` a chance.
    pub(super) fn is_promising(&mut self, point: &[f64]) -> bool {
        let (Some(anatomy), config) = (self.target.anatomy(), self.space.config(point)) else { return true };
        if self.has_rules && !anatomy.allows(&config) {
            return false;
        }
        let Some(screen) = &mut self.screen else { return true };
        let is_bad = screen.classifiers.is_good(&anatomy.mapped(&config)) == Some(false);
        screen.discarded += usize::from(is_bad);
        !is_bad
    }

    fn labels(&self) -> Vec<bool> {
        let all = Vec::from_iter((0..self.tried.len()).map(|at| self.fitness(at)));
        let best = all.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        all.iter().map(|fitness| *fitness >= GOOD * best).collect()
    }

    /// Teaches the new trials to this topology's own classifier, or else to all.
    pub(super) fn teach(&mut self) {
        let labels = self.labels();
        let Some((screen, anatomy)) = self.screen.as_mut().zip(self.target.anatomy()) else { return };
        let mut examples = [Vec::new(), Vec::new()];
        for (tried, is_good) in self.tried.iter().zip(labels).skip(screen.verdicts.len()) {
            let features = anatomy.mapped(&self.space.config(&tried.point));
            screen.verdicts.push(screen.classifiers.is_good(&features));
            examples[usize::from(is_good)].push(features);
        }
        let (machines, random) = (&mut screen.classifiers.0, &mut self.random);
        if machines.is_empty() {
            machines.insert(anatomy.name.clone(), Machine::default());
        }
        match machines.get_mut(&anatomy.name) {
            Some(own) => own.fit(&examples, random),
            None => machines.values_mut().for_each(|machine| machine.fit(&examples, random)),
        }
    }

    pub(super) fn screening(&mut self) -> Option<Screening> {
        self.teach();
        let (labels, screen) = (self.labels(), self.screen.as_ref()?);
        let count = |said: bool, is_good: bool| {
            screen.verdicts.iter().zip(&labels).filter(|pair| *pair == (&Some(said), &is_good)).count() as f64
        };
        let (right, wrong) = (2.0 * count(true, true), count(true, false) + count(false, true));
        Some(Screening { discarded: screen.discarded, f1: (right + wrong > 0.0).then(|| right / (right + wrong)) })
    }
}
