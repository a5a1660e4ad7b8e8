//! Warns of a failure that has never been seen, from a steady approach to it.

use std::collections::VecDeque;

/// A trend is looked for in spans of so many lengths, each twice the last, from this share of the horizon on.
const SCALES: usize = 9;
const SPAN_MIN: f64 = 1.0 / 160.0;
/// The lowest points of so many spans must rise. A burst lifts the peaks, or one step, and not each floor.
const SPANS: usize = 5;
/// Each rise must be at least this share of their mean. A leak that goes with a varying load gets by with less, unless
/// its last rise is under this share of the one before, as on the way to a plateau.
const EVEN: f64 = 0.25;
const UNEVEN: f64 = 0.04;
const FADING: f64 = 0.8;
/// A trend is followed for so many times as long as it has lasted.
const REACH: f64 = 1.5;
/// A height from which it has come back is taken to be harmless for so many horizons.
const MEMORY: f64 = 50.0;
/// It has come back, and not merely wavered, once it has fallen by these shares of its climb and of the gap that was left.
const FALL_OF_CLIMB: f64 = 0.15;
const FALL_OF_GAP: f64 = 0.3;
/// As a share of the widest gap.
const BRINK: f64 = 0.02;

#[derive(Default)]
struct Scale {
    /// The start and the lowest point of the open span, and of the last ones.
    open: Option<(f64, f64)>,
    floors: VecDeque<(f64, f64)>,
}

impl Scale {
    fn add(&mut self, time: f64, level: f64, length: f64) {
        self.floors.extend(self.open.take_if(|(start, _)| time - *start >= length));
        self.floors.drain(..self.floors.len().saturating_sub(SPANS));
        let (_, floor) = self.open.get_or_insert((time, level));
        *floor = floor.min(level);
    }

    /// Its slope and its seconds, if it still goes on at the present `level`.
    fn rise(&self, time: f64, level: f64) -> Option<(f64, f64)> {
        let (first, last) = self.floors.front().zip(self.floors.back()).filter(|_| self.floors.len() == SPANS)?;
        let slope = (last.1 - first.1) / (last.0 - first.0);
        let points = || self.floors.iter().copied().chain([(time, level)]);
        let slopes = || points().zip(points().skip(1)).map(|(a, b)| (b.1 - a.1) / (b.0 - a.0));
        let (least, mut latest) = (slopes().fold(f64::MAX, f64::min), slopes().skip(SPANS - 2));
        let is_fading = latest.next().zip(latest.next()).is_some_and(|(before, last)| last < FADING * before);
        (slope > 0.0 && least >= slope * if is_fading { EVEN } else { UNEVEN }).then_some((slope, time - first.0))
    }
}

/// Of one predicate's excess, which is below 0 until the failure.
#[derive(Default)]
pub(super) struct Trend {
    scales: [Scale; SCALES],
    /// The sum of the subject's own changes, without those of its limits.
    level: f64,
    /// The lowest and the highest excess of the present climb.
    climb: Option<(f64, f64)>,
    /// The top of an earlier one that ended well, as those of a garbage collector do, and until when that counts.
    harmless: Option<(f64, f64)>,
    /// The lowest excess that it has ever had.
    lowest: f64,
    /// Whether it is so near that noise may take it across again.
    pub is_on_the_brink: bool,
}

impl Trend {
    /// Returns its slope and the seconds left, if the failure is in sight.
    pub fn add(&mut self, time: f64, excess: f64, change: f64, horizon: f64) -> Option<(f64, f64)> {
        (self.level, self.lowest) = (self.level + change, self.lowest.min(excess));
        self.is_on_the_brink = excess > BRINK * self.lowest;
        for (scale, doublings) in self.scales.iter_mut().zip(0..) {
            scale.add(time, self.level, SPAN_MIN * horizon * f64::from(1 << doublings));
        }
        let (low, high) = self.climb.map_or((excess, excess), |(low, high)| (low, high.max(excess)));
        self.harmless.take_if(|(_, until)| *until < time);
        self.climb = Some((low.min(excess), high));
        if high - excess > (FALL_OF_CLIMB * (high - low)).max(FALL_OF_GAP * -high) {
            self.climb = Some((excess, excess));
            // A gap that its limit has widened says nothing of the subject.
            if change < 0.0 && self.harmless.is_none_or(|(top, _)| top < high) {
                self.harmless = Some((high, time + MEMORY * horizon));
            }
        }
        let in_sight = |(slope, seconds): (f64, f64)| {
            Some((slope, -excess / slope)).filter(|it| it.1 <= horizon.min(REACH * seconds))
        };
        let is_new = self.harmless.is_none_or(|(top, _)| excess > 0.9 * top);
        self.scales.iter().rev().filter(|_| is_new).filter_map(|scale| scale.rise(time, self.level)).find_map(in_sight)
    }

    /// The subject has failed or has been restarted, so what it has climbed to was not harmless.
    pub fn restart(&mut self) {
        *self = Self { harmless: self.harmless, lowest: self.lowest, ..Self::default() };
    }
}
