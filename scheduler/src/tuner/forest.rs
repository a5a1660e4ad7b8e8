//! The deployment optimizer: random trials teach classifiers, and a recursive random search asks those in place of the target.

use rand::RngExt;
use rand::rngs::SmallRng;

use super::space::Point;
use super::{Goal, Metrics, Study};
use crate::network::Network;
use crate::trees::Forest;

/// The share of the trials that is random. The thesis ends with one search; here each further trial is another's result.
const SAMPLED_SHARE: f64 = 0.7;
/// The classes of improvement, each with as many of the trials that beat the first.
const BANDS: usize = 5;
/// The draws of an exploration, the misses after which the window halves, and the width at which it is given up.
const EXPLORED: usize = 44;
const MISSES: usize = 7;
const WINDOW_MIN: f64 = 0.02;
const QUESTIONS_MAX: usize = 1000;

/// Gives the class of a configuration for each goal.
type Model = Box<dyn Fn(&[f64]) -> Vec<usize>>;

#[derive(Clone, Copy)]
pub(super) enum Learner {
    /// One for each goal.
    Forests,
    /// One for all goals.
    Network,
}

impl Learner {
    fn train(self, examples: &[(&[f64], Vec<usize>)], features: usize, goals: usize, random: &mut SmallRng) -> Model {
        if let Self::Network = self {
            let network = Network::train(examples, features, goals, BANDS + 1, random);
            return Box::new(move |point| network.classes(point));
        }
        let forest = |goal: usize| Forest::grow(&Vec::from_iter(examples.iter().map(|it| (it.0, it.1[goal]))), random);
        let forests = Vec::from_iter((0..goals).map(forest));
        Box::new(move |point| forests.iter().map(|forest| forest.class(point)).collect())
    }
}

/// Whether a configuration beats the first, and if so in which band.
struct Classifiers([Model; 2]);

fn is_passed(betters: &[usize]) -> bool {
    2 * betters.iter().sum::<usize>() > betters.len()
}

impl Classifiers {
    fn train(study: &mut Study, first: usize, learner: Learner) -> Self {
        let Study { space, objective, tried, random, .. } = study;
        let gain = |goal: &Goal, means: &Option<Metrics>| {
            means.as_ref().filter(|means| objective.allows(means)).map_or(f64::NEG_INFINITY, |means| goal.gain(means))
        };
        let beats =
            |goal: &Goal, means: &Option<Metrics>| usize::from(gain(goal, means) > gain(goal, &tried[first].means));
        let betters = Vec::from_iter(
            tried
                .iter()
                .map(|it| (&it.point[..], Vec::from_iter(objective.goals.iter().map(|goal| beats(goal, &it.means))))),
        );
        let passed = Vec::from_iter(tried.iter().zip(&betters).filter(|it| is_passed(&it.1.1)).map(|it| it.0));
        let band = |goal: &Goal, means: &Option<Metrics>| {
            let rank = passed.iter().filter(|other| gain(goal, &other.means) < gain(goal, means)).count();
            beats(goal, means) * (1 + rank * BANDS / passed.len())
        };
        let bands =
            passed.iter().map(|it| (&it.point[..], objective.goals.iter().map(|goal| band(goal, &it.means)).collect()));
        Self(
            [betters.clone(), bands.collect()]
                .map(|examples| learner.train(&examples, space.names.len(), objective.goals.len(), random)),
        )
    }

    /// It is 0 unless most goals are expected to gain.
    fn verdict(&self, point: &[f64]) -> usize {
        if is_passed(&self.0[0](point)) { self.0[1](point).iter().sum() } else { 0 }
    }
}

fn near(centre: &[f64], width: f64, random: &mut SmallRng) -> Point {
    centre.iter().map(|place| place + width * random.random_range(-0.5..0.5)).collect()
}

/// Ye and Kalyanaraman's search, among the configurations that have not been tried.
fn recursive_random_search(study: &mut Study, classifiers: &Classifiers) -> Option<Point> {
    let (mut found, mut questions) = (Vec::new(), 0);
    while questions < QUESTIONS_MAX
        && found.last().is_none_or(|(verdict, _)| *verdict < BANDS * study.objective.goals.len())
    {
        let explored = (0..EXPLORED).map_while(|_| study.draw_new()).map(|point| (classifiers.verdict(&point), point));
        let (mut best, mut width, mut misses) = (explored.max_by_key(|it| it.0)?, 0.5, 0);
        questions += EXPLORED;
        while width > WINDOW_MIN {
            let point =
                study.space.nearest(&near(&best.1, width, &mut study.random)).filter(|point| study.is_new(point));
            match point.map(|point| (classifiers.verdict(&point), point)).filter(|it| it.0 > best.0) {
                Some(better) => (best, misses) = (better, 0),
                None if misses == MISSES => (width, misses) = (width / 2.0, 0),
                None => misses += 1,
            }
            questions += 1;
        }
        found.push(best);
    }
    found.into_iter().max_by_key(|it| it.0).map(|best| best.1)
}

pub(super) fn search(study: &mut Study, learner: Learner) -> Option<()> {
    let first = study.explore((SAMPLED_SHARE * (study.trials.len() + study.trials_left()) as f64) as usize)?;
    while study.trials_left() > 0 {
        let classifiers = Classifiers::train(study, first, learner);
        recursive_random_search(study, &classifiers).and_then(|point| study.visit(point))?;
    }
    None
}
