//! The search for one vertex's candidates, a daughter at a time.

use std::ops::Range;

use super::list::{List, Particles};
use super::pairs::{Order, PairSearch, Pairs};
use super::{BadEvent, Candidates, CombineSink, gather};
use crate::cut::{Combinations, Interval};
use crate::selection::Variant;
use crate::{Decay, Events, Passed, momenta};

/// An event with more candidates at one vertex is refused.
const CANDIDATES_MAX: usize = 1_000_000;
/// Candidates are handed over once there are this many.
const DELIVERY: usize = 1 << 14;
/// How many tests go between two reports of progress.
const PROGRESS_TESTS: u64 = 1 << 24;

pub(super) struct Search<'a> {
    pub events: &'a Events<'a>,
    pub lists: &'a [&'a List],
    pub flow: &'a mut [Passed],
    pub sink: &'a mut dyn CombineSink,
    /// Blocks that no level is using.
    pub spare: &'a mut Vec<Pairs>,
    pub found: Candidates,
    /// Where the candidates of the current group of events start.
    pub group_start: usize,
    pub events_found: usize,
    pub unreported: u64,
}

/// Some partial combinations. Their tracks are looked up only for the few that end as candidates.
enum Partial<'a> {
    First(&'a Particles),
    Longer { before: &'a Partial<'a>, last: &'a Particles, pairs: &'a Pairs },
}

impl Partial<'_> {
    fn particles(&self) -> &Particles {
        match self {
            Self::First(particles) => particles,
            Self::Longer { pairs, .. } => &pairs.joined,
        }
    }

    /// The columns of tracks of those at `indexes`, and for each the number of columns before its daughter's.
    fn tracks(&self, indexes: &[u32]) -> (Vec<Vec<u32>>, Vec<usize>) {
        let ((mut tracks, mut earlier), last, indexes) = match *self {
            Self::First(particles) => (Default::default(), particles, indexes),
            Self::Longer { before, last, pairs } => {
                (before.tracks(&gather(pairs.indexes().0, indexes)), last, &gather(pairs.indexes().1, indexes)[..])
            }
        };
        earlier.resize(tracks.len() + last.tracks.len(), tracks.len());
        tracks.extend(last.tracks.iter().map(|column| gather(column, indexes)));
        (tracks, earlier)
    }
}

impl Search<'_> {
    pub fn group(&mut self, variants: &[Variant], events: Range<usize>) -> Result<(), BadEvent> {
        self.group_start = self.found.len();
        for (number, variant) in (0..).zip(variants) {
            let first = self.lists[variant.daughters[0]];
            self.extend(
                variant,
                number,
                1,
                &Partial::First(&first.particles),
                first.offsets[events.start]..first.offsets[events.end],
            )?;
        }
        self.found.sort_from(self.group_start);
        self.deliver(DELIVERY)
    }

    pub fn deliver(&mut self, least: usize) -> Result<(), BadEvent> {
        if self.found.len() >= least {
            self.events_found += 1 + self.found.events.windows(2).filter(|pair| pair[0] != pair[1]).count();
            self.sink.candidates(&self.found)?;
            self.found.clear();
        }
        Ok(())
    }

    /// Adds daughter number `level` to `entries` of `before`, which hold the daughters before it.
    fn extend(
        &mut self,
        variant: &Variant,
        number: u8,
        level: usize,
        before: &Partial,
        entries: Range<u32>,
    ) -> Result<(), BadEvent> {
        let (right, still_to_add) = (self.lists[variant.daughters[level]], &variant.decay.daughters[level + 1..]);
        let order = match before {
            _ if variant.daughters[level] != variant.daughters[level - 1] => Order::Any,
            Partial::First(_) => Order::AfterItself,
            Partial::Longer { pairs, .. } => Order::After(pairs.indexes().1),
        };
        let (mass_squared, pt_squared_min) = match variant.window_and_pt {
            Some((exact, least)) if still_to_add.is_empty() => (exact, Some(least)),
            _ => (search_window(variant.window, still_to_add), None),
        };
        let mut search = PairSearch {
            left: before.particles(),
            remaining: entries,
            right,
            order,
            mass_squared,
            pt_squared_min,
            resume_at: 0,
        };
        let mut pairs = self.spare.pop().unwrap_or_else(Pairs::new);
        while search.next(&mut pairs) {
            self.unreported += pairs.tested + pairs.len() as u64 * 16;
            if self.unreported >= PROGRESS_TESTS {
                self.unreported = 0;
                self.sink.progress();
            }
            let longer = Partial::Longer { before, last: &right.particles, pairs: &pairs };
            if still_to_add.is_empty() {
                self.accept(variant, number, &longer, &pairs)?;
            } else {
                self.extend(variant, number, level + 1, &longer, 0..pairs.len() as u32)?;
            }
        }
        self.spare.push(pairs);
        Ok(())
    }

    /// Applies the mother's cuts to whole combinations, and keeps those that pass.
    fn accept(&mut self, variant: &Variant, number: u8, whole: &Partial, pairs: &Pairs) -> Result<(), BadEvent> {
        // The pairs that the search passed over failed the test on the mass, or the one after it.
        let (mut rows, too_soft) = (Vec::from_iter(0..pairs.len() as u32), pairs.in_window as usize - pairs.len());
        self.flow[variant.tests[0].line].add(pairs.tested as usize - pairs.len(), too_soft);
        variant.tests.get(1).inspect(|next| self.flow[next.line].add(too_soft, 0));
        let (Particles { momenta: mothers, events: event_of, .. }, (tracks, earlier)) =
            (&pairs.joined, whole.tracks(&rows));
        let subject = Combinations {
            events: self.events,
            event_of,
            tracks: &tracks,
            masses: &variant.masses,
            momenta: Some(mothers),
        };
        variant.tests.iter().for_each(|counted| counted.apply(&subject, &mut rows, self.flow));
        let reached = rows.len();
        retain_distinct(&mut rows, &tracks, &earlier);
        self.flow[variant.distinct_line].add(reached, rows.len());
        let found = &mut self.found;
        found.events.extend(rows.iter().map(|&row| event_of[row as usize]));
        found.variants.resize(found.events.len(), number);
        found.masses.extend(mothers.map(&rows, momenta::mass_squared).into_iter().map(momenta::mass));
        for (kept, column) in found.tracks.iter_mut().zip(&tracks) {
            kept.extend(rows.iter().map(|&row| column[row as usize]));
        }
        // Only a group of one collision can get this far.
        if found.len() - self.group_start > CANDIDATES_MAX {
            let reason =
                format!("it has more candidates for {} than the limit of {CANDIDATES_MAX}", variant.decay.particle);
            return Err(BadEvent::too_large(found.events[self.group_start] as usize, &reason));
        }
        Ok(())
    }
}

/// Keeps the `rows` in which no track is among the `earlier` ones, which are those of other daughters.
fn retain_distinct(rows: &mut Vec<u32>, tracks: &[Vec<u32>], earlier: &[usize]) {
    let mut shared = vec![false; tracks[0].len()];
    for (ours, theirs) in tracks
        .iter()
        .zip(earlier)
        .flat_map(|(ours, &earlier)| tracks[..earlier].iter().map(move |theirs| (ours, theirs)))
    {
        shared.iter_mut().zip(ours.iter().zip(theirs)).for_each(|(shared, (ours, theirs))| *shared |= ours == theirs);
    }
    let mut kept = 0;
    for at in 0..rows.len() {
        rows[kept] = rows[at];
        kept += usize::from(!shared[rows[at] as usize]);
    }
    rows.truncate(kept);
}

/// The squared masses of a partial combination that can still end in `window`, with a margin for rounding.
fn search_window(window: Interval, still_to_add: &[Decay]) -> Interval {
    /// Rounding shifts a squared mass by about 1e-16 of the squared energy, which this covers up to 1e7 MeV.
    const MARGIN_MEV: f64 = 0.5;
    if still_to_add.is_empty() {
        // The same sums are tested again exactly; this only has to cover the rounding of the window itself.
        return Interval { low: window.low * (1.0 - 1e-12) - 1e-9, high: window.high * (1.0 + 1e-12) + 1e-9 }.squared();
    }
    let high = window.high - still_to_add.iter().map(Decay::threshold).sum::<f64>() + MARGIN_MEV;
    Interval { high, ..Interval::ALL }.squared()
}
