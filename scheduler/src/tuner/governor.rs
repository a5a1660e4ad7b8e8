//! Keeps the executors of a running topology in step with its load.

use super::sizing::{Load, SATURATED, headroom};

/// After a change, so many looks are passed over, in which a backlog is worked off.
const SETTLING_LOOKS: usize = 2;
/// So many in a row must call for more executors, or judge a change. More must call for fewer.
const GROWING_LOOKS: usize = 2;
const JUDGING_LOOKS: usize = 3;
const SHRINKING_LOOKS: usize = 6;
/// Executors that work less than this are too many. Between this and saturation nothing changes.
const SLACK: f64 = 0.2;
/// How much input a saturated topology holds back cannot be seen. It is taken to be as much again.
const GROWTH_MAX: f64 = 2.0;
/// More executors must gain this share, and fewer may not lose that one.
const GAIN_MIN: f64 = 0.05;
const LOSS_MAX: f64 = 0.1;
/// What has been rolled back is tried again at a rate that differs by this factor, or after so many looks, which double
/// each time. What could not be done at all is tried sooner.
const OTHER_LOAD: f64 = 1.5;
const FUTILE_LOOKS: u64 = 600;
const REFUSED_LOOKS: u64 = 30;

/// A topology over about a second.
#[derive(Debug, Clone, PartialEq)]
pub struct Glance {
    /// Of the spout tuples that have got through.
    pub rate: f64,
    /// Those of all its workers.
    pub threads: usize,
    /// Each component, with the most executors that it may have, if they may change.
    pub loads: Vec<(Load, Option<usize>)>,
}

impl Glance {
    fn executors(&self) -> Vec<usize> {
        self.loads.iter().map(|(load, _)| load.executors).collect()
    }

    fn is_saturated(&self) -> bool {
        self.loads.iter().any(|(load, _)| load.peak > SATURATED)
    }

    /// Those for the load that it may have. None is left with less than one for each thread while the cores are in demand.
    fn wanted(&self) -> Vec<usize> {
        let room = headroom(&Vec::from_iter(self.loads.iter().map(|it| it.0)), self.threads);
        let may_grow =
            |(load, most): &(Load, Option<usize>)| load.could_do_more(self.threads) && *most > Some(load.executors);
        let is_held_back = room > 1.0 + 2.0 * GAIN_MIN && self.loads.iter().any(may_grow);
        let each = self.loads.iter().map(|&(load, most)| match most {
            Some(most) if is_held_back => load.needs(room.min(GROWTH_MAX), self.threads).min(most).max(load.executors),
            Some(_) if load.peak < SLACK && !self.is_saturated() => {
                load.needs(1.0, self.threads).max(if room < 2.0 { self.threads } else { 1 }).min(load.executors)
            }
            _ => load.executors,
        });
        each.collect()
    }
}

/// Why the executors are to change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Motive {
    /// Some are saturated.
    Grow,
    /// Some are mostly idle.
    Shrink,
    /// The last change has hurt, or has not helped.
    RollBack,
}

/// A change that has yet to prove itself.
struct Probation {
    motive: Motive,
    rate: f64,
    before: Vec<usize>,
    after: Vec<usize>,
}

/// It decides, and its caller makes the changes.
#[derive(Default)]
pub struct Governor {
    /// The last few, all with the present executors.
    glances: Vec<Glance>,
    unsettled: usize,
    probation: Option<Probation>,
    /// What is not to be tried: at which rate, and until which look.
    futile: Vec<(Motive, f64, u64)>,
    looks: u64,
    roll_backs: u32,
}

impl Governor {
    fn last(&self, count: usize) -> Option<(&[Glance], f64)> {
        let last = &self.glances[self.glances.len().checked_sub(count)?..];
        Some((last, last.iter().map(|it| it.rate).sum::<f64>() / count as f64))
    }

    /// The executors that each component is to have from now on, if they are to change.
    pub fn look(&mut self, glance: Glance) -> Option<(Vec<usize>, Motive)> {
        let now = glance.executors();
        self.looks += 1;
        self.probation.take_if(|probation| probation.after != now);
        self.glances.retain(|earlier| earlier.executors() == now);
        if self.unsettled > 0 {
            self.unsettled -= 1;
            return None;
        }
        self.glances.push(glance);
        self.glances.drain(..self.glances.len().saturating_sub(SHRINKING_LOOKS));
        let change = if self.probation.is_some() { self.judge() } else { self.propose(now) }?;
        (self.unsettled, self.glances) = (SETTLING_LOOKS, Vec::new());
        Some(change)
    }

    /// The last change could not be made.
    pub fn withdraw(&mut self) {
        self.futile.extend(self.probation.take().map(|it| (it.motive, it.rate, self.looks + REFUSED_LOOKS)));
    }

    /// A rate that falls while nothing is saturated is the input's own.
    fn judge(&mut self) -> Option<(Vec<usize>, Motive)> {
        let (last, rate) = self.last(JUDGING_LOOKS)?;
        let is_saturated = last.iter().all(Glance::is_saturated);
        let is_limited = is_saturated
            || last.iter().all(|it| headroom(&Vec::from_iter(it.loads.iter().map(|it| it.0)), it.threads) < 1.2);
        let probation = self.probation.take()?;
        let is_useless = probation.motive == Motive::Grow && is_saturated && rate < (1.0 + GAIN_MIN) * probation.rate;
        let hurts = is_limited && rate < (1.0 - LOSS_MAX) * probation.rate;
        (is_useless || hurts).then_some(())?;
        self.futile.push((probation.motive, probation.rate, self.looks + (FUTILE_LOOKS << self.roll_backs.min(6))));
        self.roll_backs += 1;
        Some((probation.before, Motive::RollBack))
    }

    fn propose(&mut self, before: Vec<usize>) -> Option<(Vec<usize>, Motive)> {
        let (_, usual) = self.last(GROWING_LOOKS)?;
        self.futile
            .retain(|(_, rate, until)| self.looks < *until && (rate / OTHER_LOAD..=rate * OTHER_LOAD).contains(&usual));
        let agreed = |(motive, count): (Motive, usize)| {
            let (last, rate) = self.last(count).filter(|_| self.futile.iter().all(|futile| futile.0 != motive))?;
            let all = Vec::from_iter(last.iter().map(Glance::wanted));
            let after = Vec::from_iter(before.iter().enumerate().map(|(at, &now)| {
                let wanted = all.iter().map(|wanted| wanted[at]).fold(1, usize::max);
                if motive == Motive::Grow { wanted.max(now) } else { wanted.min(now) }
            }));
            let is_lasting = motive == Motive::Shrink || all.iter().all(|wanted| *wanted > before);
            (is_lasting && after != before).then(|| Probation { motive, rate, before: before.clone(), after })
        };
        self.probation =
            [(Motive::Grow, GROWING_LOOKS), (Motive::Shrink, SHRINKING_LOOKS)].into_iter().find_map(agreed);
        self.probation.as_ref().map(|change| (change.after.clone(), change.motive))
    }
}
