//! Gale's own search: follows the target's advice while that helps, and then tries what promises the most.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::space::{Point, distance};
use super::surrogate::{Surrogate, standardise};
use super::{Goal, Metrics, Study};

/// Advice is followed for as long as each step gains this share.
const ADVICE_GAIN_MIN: f64 = 0.03;
const ADVICE_STEPS_MAX: usize = 8;
/// The configurations that are spread out before any model is believed.
const SPREAD: usize = 6;
/// For each trial: the candidates by chance, those near the best, and the fits that judge them.
const DRAWN: usize = 300;
const NEAR: usize = 500;
const FITS: usize = 4;
/// A search has stalled when it has not gained so many deviations in so many trials.
const STALL_GAIN: f64 = 0.1;
const STALL_TRIALS: usize = 8;
/// The model knows at most this many of the best configurations and of the latest, which keeps a step quick.
const KNOWN_MAX: usize = 50;

/// The share of a normal distribution that is below `z`.
fn below(z: f64) -> f64 {
    libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

fn expected_gain((mean, deviation): (f64, f64), best: f64) -> f64 {
    let z = (mean - best) / deviation;
    deviation * (z * below(z) + (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt())
}

/// A few long times would drown the rest, so what is minimised counts by its inverse, as a rate.
fn evened(goal: &Goal, all: &[&Metrics]) -> Vec<f64> {
    let is_time = !goal.is_maximised && all.iter().all(|it| it[&goal.metric] > 0.0);
    let mut values =
        Vec::from_iter(all.iter().map(|it| if is_time { it[&goal.metric].recip() } else { goal.gain(it) }));
    standardise(&mut values);
    values
}

/// Of those at `positions`, with a failure as bad as the worst of the rest. Several goals are merged by Chebyshev's rule with `weights`.
pub(super) fn values(study: &Study, positions: &[usize], weights: &[f64]) -> Vec<f64> {
    let all = Vec::from_iter(positions.iter().filter_map(|&at| study.tried[at].means.as_ref()));
    let gaps = study.objective.goals.iter().zip(weights).map(|(goal, weight)| {
        let values = evened(goal, &all);
        let best = values.iter().copied().fold(f64::MIN, f64::max);
        Vec::from_iter(values.iter().map(|value| weight * (value - best)))
    });
    let gaps = Vec::from_iter(gaps);
    let merged = (0..all.len()).map(|at| {
        gaps.iter().map(|gaps| gaps[at]).fold(0.0, f64::min) + 0.05 * gaps.iter().map(|gaps| gaps[at]).sum::<f64>()
    });
    with_failures(study, positions, merged.collect(), -1.0).0
}

/// Adds to the `values` of those that have worked one for each that has not, at their end that has this `sign`. Standardises them, and returns where 0 has gone.
fn with_failures(study: &Study, positions: &[usize], values: Vec<f64>, sign: f64) -> (Vec<f64>, f64) {
    let (worst, mut values) = (sign * values.iter().map(|value| sign * value).fold(1e-9, f64::max), values.into_iter());
    let mut all = Vec::from_iter(
        positions.iter().map(|&at| study.tried[at].means.as_ref().and_then(|_| values.next()).unwrap_or(worst)),
    );
    let zero = standardise(&mut all);
    (all, zero)
}

/// New configurations: some by chance, and some that differ a little from one of the `leaders`.
fn candidates(study: &mut Study, leaders: &[usize]) -> Vec<Point> {
    let Study { space, random, tried, .. } = study;
    let mut all = Vec::from_iter((0..DRAWN).map_while(|_| space.draw(random)));
    for _ in 0..NEAR {
        let Some(&leader) = leaders.choose(random) else { break };
        let mut point = tried[leader].point.clone();
        for _ in 0..*[1, 1, 2, 2, 3].choose(random).unwrap_or(&1) {
            let at = random.random_range(0..point.len());
            point[at] = match random.random_range(0..4) {
                0 => space.domains[at].nearest(f64::from(random.random_range(0..2))),
                1 => space.domains[at].nearest(point[at] + random.random_range(-0.2..0.2)),
                _ => space.domains[at].draw(random),
            };
        }
        all.extend(space.has(&point).then_some(point));
    }
    all.sort_by(|a, b| a.partial_cmp(b).expect("places are numbers"));
    all.dedup();
    all.retain(|point| study.is_new(point));
    all
}

/// The positions of the configurations that the model is told of.
pub(super) fn known(study: &Study) -> Vec<usize> {
    let mut known =
        Vec::from_iter(study.ranked().into_iter().take(KNOWN_MAX).chain((0..study.tried.len()).rev().take(KNOWN_MAX)));
    known.sort();
    known.dedup();
    known
}

fn highest(points: Vec<Point>, figures: impl IntoIterator<Item = f64>) -> Option<Point> {
    points.into_iter().zip(figures).max_by(|a, b| a.1.total_cmp(&b.1)).map(|best| best.0)
}

/// How far beyond the best a gain begins, in deviations of the `values`. Once those have stalled, every other trial
/// aims higher and higher, which leads away from polishing one hill.
fn ambition(values: &[f64], count: usize) -> f64 {
    let best = values.iter().copied().fold(f64::MIN, f64::max);
    let stalled = values.iter().skip_while(|&&value| value < best - STALL_GAIN).count().saturating_sub(STALL_TRIALS);
    if count.is_multiple_of(2) { (0.3 * stalled as f64).min(2.0) } else { 0.0 }
}

/// The one that is expected to gain the most, times its chance of keeping the limits. There is a model of the goals, and one of each limit.
fn most_promising(study: &mut Study, models: &[Surrogate]) -> Option<Point> {
    let weights = Vec::from_iter(study.objective.goals.iter().map(|_| 0.05 + study.random.random::<f64>()));
    let known = known(study);
    let values = values(study, &known, &weights);
    let ambition = ambition(&values, study.tried.len());
    let mut leaders = Vec::from_iter((0..known.len()).filter(|&at| study.merit(known[at]).is_some()));
    leaders.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    let leaders = Vec::from_iter(leaders.iter().take(3).map(|&at| known[at]));
    let candidates = candidates(study, &leaders);
    let excesses = Vec::from_iter(study.objective.limits.iter().map(|limit| {
        let excesses = Vec::from_iter(
            known
                .iter()
                .filter_map(|&at| study.tried[at].means.as_ref())
                .map(|it| limit.excess(|name| it.get(name).copied()).unwrap_or(1.0)),
        );
        // What matters is near 0, and a latency can be far from it.
        let near = excesses.iter().map(|excess| excess.abs()).filter(|&excess| excess > 0.0).fold(f64::MAX, f64::min);
        with_failures(study, &known, excesses.iter().map(|excess| (excess / near).asinh()).collect(), 1.0)
    }));
    let (points, mut promise) =
        (Vec::from_iter(known.iter().map(|&at| &study.tried[at].point)), vec![0.0; candidates.len()]);
    let leading = Vec::from_iter(leaders.iter().map(|&at| study.tried[at].point.clone()));
    for _ in 0..FITS {
        let fit = models[0].sample(&points, &values, &mut study.random)?;
        // What the model makes of the best, since their own figures have had luck.
        let best = fit.predict(&leading).into_iter().map(|it| it.0).reduce(f64::max);
        let mut gains = Vec::from_iter(
            fit.predict(&candidates).into_iter().map(|it| best.map_or(1.0, |best| expected_gain(it, best + ambition))),
        );
        for (model, (excesses, zero)) in models[1..].iter().zip(&excesses) {
            let chances = model.sample(&points, excesses, &mut study.random)?.predict(&candidates);
            gains
                .iter_mut()
                .zip(chances)
                .for_each(|(gain, (mean, deviation))| *gain *= below((zero - mean) / deviation));
        }
        promise.iter_mut().zip(gains).for_each(|(sum, gain)| *sum += gain);
    }
    highest(candidates, promise)
}

fn farthest(study: &mut Study) -> Option<Point> {
    let drawn = Vec::from_iter((0..DRAWN).map_while(|_| study.draw_new()));
    let room = |point: &Point| study.tried.iter().map(|it| distance(&it.point, point)).fold(f64::MAX, f64::min);
    let rooms = Vec::from_iter(drawn.iter().map(room));
    highest(drawn, rooms)
}

pub(super) fn search(study: &mut Study) -> Option<()> {
    let mut last = study.origin().and_then(|origin| study.visit(origin)).map(|at| study.merit(at))?;
    for _ in 0..ADVICE_STEPS_MAX {
        let Some(advised) = study.target.advice().and_then(|config| study.space.nearest_to(&config)) else { break };
        let merit = study.visit(advised).map(|at| study.merit(at))?;
        if merit <= std::mem::replace(&mut last, merit).map(|last| last + ADVICE_GAIN_MIN * last.abs()) {
            break;
        }
    }
    let models = Vec::from_iter((0..=study.objective.limits.len()).map(|_| Surrogate::new(study.space, 0.5)));
    while study.trials_left() > 0 {
        let is_informed = study.tried.len() >= SPREAD && study.tried.iter().any(|it| it.means.is_some());
        let point = is_informed.then(|| most_promising(study, &models)).flatten().or_else(|| farthest(study))?;
        study.visit(point)?;
        study.doubt()?;
    }
    None
}
