//! Classifies one subject's samples, labels them once their outcome is known, and learns from that.

use std::collections::VecDeque;

use rand::SeedableRng;
use rand::rngs::SmallRng;

use super::ensemble::Ensemble;
use super::trend::Trend;
use super::{Event, Experience, GRACE, INTERVALS, Omen, STREAK, Score, is_limit, short};
use crate::Condition;

/// In each horizon, at most so many samples are learnt from and scored, however fast they come.
const SAMPLES_PER_HORIZON: f64 = 100.0;
/// An alert or a failure is over after this share of the horizon without a sign of it.
const CALM: f64 = 0.125;
/// The weight that feedback keeps at each failure, and at each healthy sample.
const FAILURE_MEMORY: f64 = 0.8;
const HEALTH_MEMORY: f64 = 0.998;

/// What a predictor is given.
#[derive(Debug, Clone)]
pub struct Stream {
    /// The names of a sample's numbers. One with `_limit` in it bounds another. Others may move it, so it sets no trend.
    pub features: Vec<String>,
    /// The subject has failed while any holds.
    pub predicates: Vec<Condition>,
    /// See [`HORIZON_SECS`](super::HORIZON_SECS).
    pub horizon: f64,
    /// Whether a tree may raise an alert before it has proved itself.
    pub trusts_new_trees: bool,
}

impl Stream {
    fn value(&self, sample: &[f64], name: &str) -> Option<f64> {
        Some(sample[self.features.iter().position(|known| known == name)?]).filter(|value| value.is_finite())
    }
}

/// A sample whose outcome is not known yet, with what was predicted.
struct Open {
    time: f64,
    features: Vec<f64>,
    /// Until it has been scored.
    is_alarmed: Option<bool>,
    trees: [bool; INTERVALS.len()],
}

/// An alert that stands.
struct Standing {
    omen: Omen,
    since: f64,
    last_sign: f64,
}

/// Its memory is bounded.
pub struct Predictor {
    stream: Stream,
    experience: Experience,
    ensemble: Ensemble,
    trends: Vec<Trend>,
    random: SmallRng,
    /// The last value of each feature that has had one.
    known: Vec<Option<f64>>,
    open: VecDeque<Open>,
    /// When a sample was last kept, a predicate last held, a trend last warned, and the trees were last grown.
    kept: f64,
    failed: f64,
    trended: f64,
    trained: f64,
    /// The samples in a row at which a trend has warned.
    streak: usize,
    is_uneasy: bool,
    /// The position of a predicate that has held at the last sample.
    pub failing: Option<usize>,
    alert: Option<Standing>,
    /// Of its alerts.
    pub score: Score,
    /// Of each tree alone.
    pub tree_scores: [Score; INTERVALS.len()],
}

impl Predictor {
    /// It goes on from an `earlier` experience of the same stream.
    pub fn new(stream: Stream, earlier: Option<Experience>) -> Self {
        let setting =
            (stream.features.clone(), stream.predicates.iter().map(Condition::to_string).collect(), stream.horizon);
        let fits = |it: &Experience| {
            let is_whole = |features: &[f64], predicate| {
                features.len() == stream.features.len() && predicate < Some(stream.predicates.len())
            };
            it.setting == setting && it.examples().all(|it| is_whole(&it.features, it.failure.map(|failure| failure.1)))
        };
        let (mut experience, mut ensemble) =
            (earlier.filter(fits).unwrap_or_default(), Ensemble::new(stream.trusts_new_trees));
        experience.setting = setting;
        ensemble.train(&experience);
        let [kept, failed, trended, trained] = [f64::NEG_INFINITY; 4];
        let (open, streak, is_uneasy, alert, score, tree_scores) = Default::default();
        Self {
            trends: stream.predicates.iter().map(|_| Trend::default()).collect(),
            known: vec![None; stream.features.len()],
            failing: None,
            random: SmallRng::seed_from_u64(0),
            stream,
            experience,
            ensemble,
            open,
            kept,
            failed,
            trended,
            trained,
            streak,
            is_uneasy,
            alert,
            score,
            tree_scores,
        }
    }

    /// What it has learnt so far.
    pub fn experience(&self) -> &Experience {
        &self.experience
    }

    /// The reason of the alert that stands.
    pub fn alert(&self) -> Option<&Omen> {
        self.alert.as_ref().map(|alert| &alert.omen)
    }

    /// Whether the subject deserves a closer look.
    pub fn is_uneasy(&self) -> bool {
        self.is_uneasy
    }

    /// The subject has been restarted, so what would have come of the last samples will never be known.
    pub fn restart(&mut self) {
        self.open.clear();
        self.start_over();
    }

    /// Its failure is over, so the next is another however soon it comes.
    pub fn recover(&mut self) {
        self.failed = f64::NEG_INFINITY;
        self.start_over();
    }

    fn start_over(&mut self) {
        self.trends.iter_mut().for_each(Trend::restart);
        (self.alert, self.streak) = (None, 0);
    }

    /// Takes the next sample, in which what is not known is NaN.
    pub fn observe(&mut self, time: f64, sample: &[f64]) -> Option<Event> {
        let (horizon, before) = (self.stream.horizon, self.known.clone());
        self.known
            .iter_mut()
            .zip(sample)
            .filter(|it| it.1.is_finite())
            .for_each(|(known, value)| *known = Some(*value));
        let features = Vec::from_iter(self.known.iter().map(|value| value.unwrap_or(0.0)));
        while let Some(old) = self.open.pop_front_if(|open| time - open.time > GRACE * horizon) {
            self.settle(old, None, time);
        }
        let is_kept = time - self.kept >= horizon / SAMPLES_PER_HORIZON;
        self.kept = if is_kept { time } else { self.kept };
        let is_failing = time - self.failed <= CALM * horizon;
        self.failing = self.stream.predicates.iter().position(|it| it.holds(|name| self.stream.value(sample, name)));
        if let Some(predicate) = self.failing {
            (self.failed, self.is_uneasy) = (time, true);
            if is_kept {
                self.experience.offer(features, Some((0.0, predicate)), &mut self.random);
            }
            return (!is_failing).then(|| self.fail(time, predicate));
        }
        let trend = self.follow_trends(time, sample, &before);
        if is_failing && self.trends.iter().any(|trend| trend.is_on_the_brink) {
            self.failed = time;
        }
        let (trees, tree) = (self.ensemble.classify(&features), self.ensemble.omen(&features, &self.experience));
        self.is_uneasy = trend.is_some() || tree.is_some();
        self.streak = if trend.is_some() { self.streak + 1 } else { 0 };
        let trend = trend.filter(|_| self.streak >= STREAK).inspect(|_| self.trended = time);
        let omen = trend.or(tree.filter(|it| it.1).map(|it| it.0)).filter(|_| !is_failing);
        // One that lapses was false, whatever comes later.
        if self.alert.take_if(|alert| omen.is_none() && time - alert.last_sign > CALM * horizon).is_some() {
            let alarmed = self.open.iter_mut().filter_map(|open| open.is_alarmed.take_if(|is_alarmed| *is_alarmed));
            alarmed.for_each(|_| self.score.note_healthy(true, 1.0));
        }
        let event = omen.clone().filter(|_| self.alert.is_none()).map(Event::Alert);
        if let Some(omen) = omen {
            self.alert =
                Some(Standing { omen, since: self.alert.as_ref().map_or(time, |alert| alert.since), last_sign: time });
        }
        self.open.extend((is_kept && !is_failing).then_some(Open {
            time,
            features,
            is_alarmed: Some(self.alert.is_some()),
            trees,
        }));
        event
    }

    /// The omen of the one that leaves the least time.
    fn follow_trends(&mut self, time: f64, sample: &[f64], before: &[Option<f64>]) -> Option<Omen> {
        let stream = &self.stream;
        let before = Vec::from_iter(before.iter().map(|value| value.unwrap_or(f64::NAN)));
        let omens =
            stream.predicates.iter().zip(&mut self.trends).enumerate().filter_map(|(predicate, (condition, trend))| {
                let has_own = !condition.names().iter().all(|name| is_limit(name));
                let nearness = |own: &[f64]| {
                    condition
                        .excess(|name| stream.value(if has_own && is_limit(name) { sample } else { own }, name))
                        .map(|excess| -excess)
                };
                let now = nearness(sample)?;
                let (slope, seconds_left) =
                    trend.add(time, now, now - nearness(&before).unwrap_or(now), stream.horizon)?;
                let values = condition
                    .names()
                    .iter()
                    .filter_map(|name| Some(format!("{name} = {}", short(stream.value(sample, name)?))));
                let rule = format!(
                    "{condition} draws nearer by {} a second, with {}",
                    short(slope),
                    Vec::from_iter(values).join(" and ")
                );
                Some(Omen { rule, seconds_left, predicate, is_proven: true })
            });
        omens.min_by(|a, b| a.seconds_left.total_cmp(&b.seconds_left))
    }

    fn settle(&mut self, Open { features, is_alarmed, trees, .. }: Open, failure: Option<(f64, usize)>, now: f64) {
        let horizon = self.stream.horizon;
        if let (None, Some(is_alarmed)) = (failure, is_alarmed) {
            self.score.note_healthy(is_alarmed, 1.0);
        }
        for at in (0..trees.len()).filter(|&at| failure.is_none_or(|(left, _)| left > GRACE * INTERVALS[at] * horizon))
        {
            self.tree_scores[at].note_healthy(trees[at], 1.0);
            self.experience.feedback[at].note_healthy(trees[at], HEALTH_MEMORY);
        }
        self.experience.offer(features, failure, &mut self.random);
        if failure.is_none() && trees.contains(&true) && now - self.trained > horizon {
            self.train(now);
        }
    }

    fn train(&mut self, now: f64) {
        self.ensemble.train(&self.experience);
        self.trained = now;
    }

    fn fail(&mut self, time: f64, predicate: usize) -> Event {
        let (horizon, lead) = (self.stream.horizon, self.alert.as_ref().map(|alert| time - alert.since));
        self.score.note_failure(lead.is_some(), 1.0);
        for (at, share) in INTERVALS.iter().enumerate() {
            let has_warned = self.open.iter().any(|open| open.trees[at] && time - open.time <= GRACE * share * horizon);
            self.tree_scores[at].note_failure(has_warned, 1.0);
            self.experience.feedback[at].note_failure(has_warned, FAILURE_MEMORY);
        }
        // No tree has had a chance at the first.
        if !self.experience.is_worth_keeping() {
            self.experience.feedback = Default::default();
        }
        self.experience.missed_by_trends =
            FAILURE_MEMORY * self.experience.missed_by_trends + f64::from(time - self.trended > CALM * horizon);
        while let Some(open) = self.open.pop_front() {
            let left = (time - open.time).max(f64::MIN_POSITIVE);
            self.settle(open, Some((left, predicate)), time);
        }
        if time - self.trained > CALM * horizon {
            self.train(time);
        }
        self.start_over();
        Event::Failure(predicate, lead)
    }
}
