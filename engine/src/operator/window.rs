//! Which tuples are in which window. It is pure: time comes in as arguments, in milliseconds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use crate::{Extent, Held, Result, Tuple};

/// The tuples of one window, oldest first.
#[derive(Debug, Clone, Copy)]
pub struct Window<'a> {
    /// All that are in it.
    pub tuples: &'a [Tuple<'static>],
    /// Those of them that were not in the window before.
    pub new: &'a [Tuple<'static>],
    /// Those that have left since the window before.
    pub expired: &'a [Tuple<'static>],
    /// For a window of some duration, it holds the times after this.
    pub start: Option<i64>,
    /// It holds times up to this, in milliseconds: of the events, or else of the run's clock.
    pub end: i64,
}

/// Gets each window, with the holds on its tuples, and each tuple that is done with.
pub(super) trait Panes {
    fn fire(&mut self, window: &Window, holds: &mut VecDeque<(i64, Held)>) -> Result;
    fn expire(&mut self, held: Held);
}

pub(super) struct Windows {
    length: Extent,
    slide: Extent,
    /// Tuples that have expired, from `first_expired` on, and then from `first` on those of the window.
    tuples: Vec<Tuple<'static>>,
    first_expired: usize,
    first: usize,
    /// The time of each tuple in the window, and the hold on it.
    holds: VecDeque<(i64, Held)>,
    /// The tuples that have come in since the last window.
    new: usize,
    /// With event time: tuples that no window has reached yet, in the order of time and then of arrival.
    early: BinaryHeap<Reverse<(i64, u64)>>,
    early_tuples: BTreeMap<u64, (Tuple<'static>, Held)>,
    arrivals: u64,
    /// With event time and a slide of some duration: the end of the last window that was due.
    last_end: Option<i64>,
}

impl Windows {
    pub fn new(length: Extent, slide: Extent) -> Self {
        let (tuples, first_expired, first, holds, new, early, early_tuples, arrivals, last_end) = Default::default();
        Self { length, slide, tuples, first_expired, first, holds, new, early, early_tuples, arrivals, last_end }
    }

    /// Adds a tuple that is no older than any before it, and fires the window if that completes a slide.
    pub fn admit(&mut self, time: i64, tuple: Tuple<'static>, held: Held, panes: &mut impl Panes) -> Result {
        self.tuples.push(tuple);
        self.holds.push_back((time, held));
        self.new += 1;
        if matches!(self.slide, Extent::Tuples(slide) if self.new as u64 >= slide) {
            self.fire(time, panes)
        } else {
            Ok(())
        }
    }

    /// Expires what a window that ends at `end` no longer holds, and fires it unless it is empty.
    pub fn fire(&mut self, end: i64, panes: &mut impl Panes) -> Result {
        let (start, most) = match self.length {
            Extent::Tuples(count) => (None, count as usize),
            Extent::Millis(length) => (Some(end.saturating_sub_unsigned(length)), usize::MAX),
        };
        while self.holds.front().is_some_and(|&(time, _)| self.holds.len() > most || start >= Some(time)) {
            self.holds.pop_front().into_iter().for_each(|(_, held)| panes.expire(held));
            self.first += 1;
        }
        let (expired, tuples) = self.tuples[self.first_expired..].split_at(self.first - self.first_expired);
        let new = &tuples[tuples.len().saturating_sub(std::mem::take(&mut self.new))..];
        let result = if tuples.is_empty() {
            Ok(())
        } else {
            panes.fire(&Window { tuples, new, expired, start, end }, &mut self.holds)
        };
        self.first_expired = self.first;
        // Dropping the front only once it is half keeps a long window that slides by one from moving each time.
        if self.first * 2 >= self.tuples.len() {
            self.tuples.drain(..self.first);
            (self.first, self.first_expired) = (0, 0);
        }
        result
    }

    /// Whether every window that a tuple of this event time is in has fired already.
    pub fn has_passed(&self, time: i64) -> bool {
        let (Some(end), Extent::Millis(length), Extent::Millis(slide)) = (self.last_end, self.length, self.slide)
        else {
            return false;
        };
        time <= end && time <= end.saturating_add_unsigned(slide).saturating_sub_unsigned(length)
    }

    /// Keeps a tuple until the watermark reaches its event time.
    pub fn defer(&mut self, time: i64, tuple: Tuple<'static>, held: Held) {
        self.arrivals += 1;
        self.early.push(Reverse((time, self.arrivals)));
        self.early_tuples.insert(self.arrivals, (tuple, held));
    }

    fn admit_up_to(&mut self, limit: i64, panes: &mut impl Panes) -> Result {
        while let Some(&Reverse((time, arrival))) = self.early.peek().filter(|first| first.0.0 <= limit) {
            self.early.pop();
            let (tuple, held) = self.early_tuples.remove(&arrival).expect("each is in both");
            self.admit(time, tuple, held, panes)?;
        }
        Ok(())
    }

    /// Fires every window that ends by `watermark`.
    pub fn advance(&mut self, watermark: i64, panes: &mut impl Panes) -> Result {
        let Extent::Millis(slide) = self.slide else { return self.admit_up_to(watermark, panes) };
        let slide = slide as i64;
        loop {
            // Empty windows are passed over, however many there are. So are those that would only repeat a count.
            let next = self.last_end.and_then(|end| end.checked_add(slide));
            let has_tuples =
                !self.holds.is_empty() && (matches!(self.length, Extent::Millis(_)) || !self.early.is_empty());
            let first_with_early = self
                .early
                .peek()
                .and_then(|&Reverse((time, _))| time.checked_add((slide - time.rem_euclid(slide)) % slide));
            let end =
                if has_tuples { next } else { first_with_early.map(|end| next.map_or(end, |next| end.max(next))) };
            let Some(end) = end.filter(|&end| end <= watermark) else { return Ok(()) };
            self.last_end = Some(end);
            self.admit_up_to(end, panes)?;
            self.fire(end, panes)?;
        }
    }

    /// The stream has ended: fires a last window if some tuple has not been in one, and lets go of all tuples.
    pub fn drain(&mut self, now: i64, panes: &mut impl Panes) -> Result {
        if self.new > 0 {
            self.fire(now.max(self.holds.back().map_or(now, |last| last.0)), panes)?;
        }
        let Self { holds, early_tuples, .. } = std::mem::replace(self, Self::new(self.length, self.slide));
        holds
            .into_iter()
            .map(|(_, held)| held)
            .chain(early_tuples.into_values().map(|(_, held)| held))
            .for_each(|held| panes.expire(held));
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.holds.is_empty()
    }
}
