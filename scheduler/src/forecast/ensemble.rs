//! A decision tree for each pre-failure interval, of which the one with the highest reward speaks.

use std::collections::BTreeMap;

use super::experience::{Example, Experience};
use super::{GRACE, INTERVALS, Omen, STREAK, Score, is_limit, short};
use crate::trees::{Growth, Tree};

const FOLDS: usize = 10;
/// Rules stay short enough to read.
const DEPTH: usize = 3;
const FEATURES_MAX: usize = 3;
/// For each example. A split that adds less only fits the noise.
const PURITY_MIN: f64 = 0.025;
/// A further feature must add this much reward.
const GAIN_MIN: f64 = 0.03;
/// The reward is the detection rate, less so many times the rate of false alarms.
const ALARM_WEIGHT: f64 = 10.0;
/// A tree that has more false alarms, or finds less, stays silent.
const FALSE_ALARMS_MAX: f64 = 0.01;
const DETECTION_MIN: f64 = 0.5;
/// See [`Experience::missed_by_trends`].
const MISSED_MIN: f64 = 0.3;
/// The healthy samples on which a tree must have been tried to have proved itself.
const HEALTHY_MIN: f64 = 50.0;

fn reward(score: &Score) -> f64 {
    score.detection_rate().unwrap_or(0.0) - ALARM_WEIGHT * score.false_alarm_rate().unwrap_or(0.0)
}

/// The examples for one interval, each with its fold.
struct Lesson<'a> {
    interval: f64,
    examples: Vec<(&'a Example, usize)>,
}

impl<'a> Lesson<'a> {
    /// A fold has neighbours in time, which are so alike that they would vouch for each other from different folds.
    fn new(experience: &'a Experience, interval: f64) -> Self {
        let mut all = Vec::from_iter(experience.examples());
        all.sort_by_key(|it| (it.class(interval), it.number));
        let classes = all.chunk_by(|a, b| a.class(interval) == b.class(interval));
        let examples =
            classes.flat_map(|class| class.iter().enumerate().map(|(at, it)| (*it, at * FOLDS / class.len())));
        Self { interval, examples: examples.collect() }
    }

    fn tree(&self, features: &[usize], without_fold: Option<usize>) -> Tree {
        let taught = self.examples.iter().filter(|it| Some(it.1) != without_fold);
        let mut examples = Vec::from_iter(taught.map(|(it, _)| (&it.features[..], it.class(self.interval))));
        let growth = Growth { depth: DEPTH, choices: features.len(), gain_min: PURITY_MIN * examples.len() as f64 };
        Tree::grow(&mut examples, growth, &mut || features.to_vec())
    }

    /// Each example before a failure counts as one.
    fn cross_validate(&self, features: &[usize]) -> Score {
        let (trees, mut score) =
            (Vec::from_iter((0..FOLDS).map(|fold| self.tree(features, Some(fold)))), Score::default());
        for (example, fold) in &self.examples {
            let warns = trees[*fold].class(&example.features) > 0;
            match [self.interval, GRACE * self.interval].map(|interval| example.class(interval)) {
                [1, _] => score.note_failure(warns, 1.0),
                [_, 0] => score.note_healthy(warns, 1.0),
                _ => {}
            }
        }
        score
    }

    /// Adds one at a time, for as long as that pays.
    fn select_features(&self, names: &[String]) -> Vec<usize> {
        let (mut chosen, mut least) = (Vec::new(), f64::MIN);
        while chosen.len() < FEATURES_MAX && least < 1.0 {
            let with = |feature: usize| (feature, reward(&self.cross_validate(&[&chosen[..], &[feature]].concat())));
            let others = (0..names.len()).rev().filter(|&at| !chosen.contains(&at) && !is_limit(&names[at]));
            let Some((feature, reward)) =
                others.map(with).max_by(|a, b| a.1.total_cmp(&b.1)).filter(|it| it.1 >= least)
            else {
                break;
            };
            least = reward + GAIN_MIN;
            chosen.push(feature);
        }
        chosen
    }
}

struct Member {
    tree: Tree,
    validated: Score,
}

/// It has no trees before the first failure.
pub(super) struct Ensemble {
    trusts_new_trees: bool,
    members: Vec<Member>,
    /// For each tree: the last samples in a row that it has not found normal.
    streaks: [usize; INTERVALS.len()],
}

impl Ensemble {
    pub fn new(trusts_new_trees: bool) -> Self {
        Self { trusts_new_trees, members: Vec::new(), streaks: Default::default() }
    }

    pub fn train(&mut self, experience: &Experience) {
        let (names, _, horizon) = &experience.setting;
        if experience.is_worth_keeping() {
            let lessons = INTERVALS.map(|share| Lesson::new(experience, share * horizon));
            let features = lessons[INTERVALS.len() / 2].select_features(names);
            let member = |lesson: Lesson| Member {
                tree: lesson.tree(&features, None),
                validated: lesson.cross_validate(&features),
            };
            self.members = lessons.map(member).into();
        }
    }

    /// Which trees would now raise an alert.
    pub fn classify(&mut self, features: &[f64]) -> [bool; INTERVALS.len()] {
        for (member, streak) in self.members.iter().zip(&mut self.streaks) {
            *streak = if member.tree.class(features) > 0 { *streak + 1 } else { 0 };
        }
        self.streaks.map(|streak| streak >= STREAK)
    }

    /// Of equals, the one that warns earliest. Where trends do well, trees could add only false alarms.
    fn primary(&self, experience: &Experience) -> Option<usize> {
        let judged =
            self.members.iter().zip(&experience.feedback).enumerate().filter_map(|(at, (member, feedback))| {
                let mut score = *feedback;
                let expected = member.validated.detection_rate().filter(|&rate| rate >= DETECTION_MIN)?;
                score.add(&Score { failures: 1.0, announced: expected, ..Score::default() });
                let is_quiet = member.validated.false_alarm_rate()? < FALSE_ALARMS_MAX
                    && score.false_alarm_rate().unwrap_or(0.0) < FALSE_ALARMS_MAX;
                (is_quiet && experience.missed_by_trends > MISSED_MIN && (self.trusts_new_trees || is_proven(feedback)))
                    .then(|| (at, reward(&score) + GAIN_MIN * at as f64))
            });
        judged.max_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0)
    }

    /// That of the primary tree, and whether it has been there for long enough.
    pub fn omen(&self, features: &[f64], experience: &Experience) -> Option<(Omen, bool)> {
        let at = self.primary(experience).filter(|&at| self.streaks[at] > 0)?;
        let (tree, (names, ..)) = (&self.members[at].tree, &experience.setting);
        let tests = tree.tests(features);
        let mut alike = Vec::from_iter(
            experience.examples().filter(|it| tree.tests(&it.features) == tests).filter_map(|it| it.failure),
        );
        alike.sort_by(|a, b| a.0.total_cmp(&b.0));
        // It has only just got here, so it is like the earlier of those.
        let &(seconds_left, predicate) = alike.get(9 * alike.len() / 10)?;
        // A later test of the same kind is the stricter.
        let strictest =
            BTreeMap::from_iter(tests.iter().map(|&(feature, is_above, threshold)| ((feature, is_above), threshold)));
        let words = strictest.into_iter().map(|((feature, is_above), threshold)| {
            format!("{} {} {}", names[feature], if is_above { ">" } else { "<=" }, short(threshold))
        });
        let (rule, is_proven) = (Vec::from_iter(words).join(" and "), is_proven(&experience.feedback[at]));
        Some((Omen { rule, seconds_left, predicate, is_proven }, self.streaks[at] >= STREAK))
    }
}

fn is_proven(feedback: &Score) -> bool {
    feedback.detection_rate() >= Some(DETECTION_MIN) && feedback.healthy >= HEALTHY_MIN
}
