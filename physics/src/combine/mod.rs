//! The N-body combiner.
//!
//! It works on a block of events at once, adding one daughter at a time to blocks of partial combinations. So no loop
//! is as short as one event, and memory does not depend on the number of combinations.

mod candidates;
mod list;
mod pairs;

use std::ops::Range;

pub use self::candidates::Candidates;
use self::list::{List, Particles};
use self::pairs::{Order, PairSearch, Pairs};
use crate::cut::{Interval, Subject};
use crate::momenta::{self, Momenta};
use crate::selection::{Counted, Source, Variant};
use crate::{Decay, Events, Passed, Selection};

/// An event with more combinations at one vertex is refused before any is tried. This many take some seconds.
const COMBINATIONS_MAX: f64 = 1e10;
/// An event with more candidates at one vertex is refused.
const CANDIDATES_MAX: usize = 1_000_000;
/// Events are combined together while they cannot yield more candidates than this.
const GROUP_COMBINATIONS: f64 = (1 << 18) as f64;
/// Candidates are handed over once there are this many.
const DELIVERY: usize = 1 << 14;
const USUAL_CANDIDATES: usize = 1024;
/// How many tests go between two reports of progress.
const PROGRESS_TESTS: u64 = 1 << 24;

/// An event that is past the combiner's limits.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{reason}; tighten the cuts on its daughters or its mass")]
pub struct EventTooLarge {
    /// Its index in the block of events.
    pub event: usize,
    reason: String,
}

/// Receives the work of [`combine`].
pub trait CombineSink {
    /// Takes all candidates of some events. They come in the order of their events.
    fn candidates(&mut self, found: &Candidates);

    /// Called some tens of times a second during a long search.
    fn progress(&mut self) {}
}

impl Counted {
    fn apply(&self, subject: &dyn Subject, rows: &mut Vec<u32>, flow: &mut [Passed]) {
        let reached = rows.len();
        self.test.retain(subject, rows);
        flow[self.line].add(reached, rows.len());
    }
}

/// Finds the candidates of one vertex of `selection` in `events`.
///
/// `earlier` holds the candidates of each vertex before it, and `flow` has a count for each line of the selection.
pub fn combine(
    selection: &Selection,
    events: &Events,
    earlier: &[Candidates],
    flow: &mut [Passed],
    sink: &mut dyn CombineSink,
) -> Result<(), EventTooLarge> {
    let vertex = &selection.vertices[earlier.len()];
    let mut tracks: Vec<_> = vertex.filters.iter().map(|filter| List::of_tracks(filter, events, flow)).collect();
    let lists = vertex.sources.iter().enumerate().map(|(number, source)| {
        let mut list = match *source {
            Source::Tracks { filter, side } => std::mem::take(&mut tracks[filter][side]),
            Source::Candidates { vertex, variant } => List::of_candidates(
                &earlier[vertex],
                variant,
                &selection.vertices[vertex].variants[variant].decay,
                events,
            ),
        };
        if vertex.variants.iter().any(|variant| variant.daughters[0] == number) {
            list.fill_events();
        }
        list
    });
    let lists: Vec<List> = lists.collect();
    let found = Candidates::new(vertex.tracks(), USUAL_CANDIDATES);
    let mut search = Search { lists: &lists, flow, sink, found, group_start: 0, events_found: 0, unreported: 0 };
    let (mut group, mut combinations) = (0..0, 0.0);
    for (event, more) in combinations_by_event(&vertex.variants, &lists, events.count()).into_iter().enumerate() {
        if more > COMBINATIONS_MAX {
            let particle = vertex.variants[0].decay.particle;
            let reason =
                format!("it has {more:.1e} combinations for {particle}, and the limit is {COMBINATIONS_MAX:.0e}");
            return Err(EventTooLarge { event, reason });
        }
        if combinations + more > GROUP_COMBINATIONS {
            search.group(&vertex.variants, group)?;
            (group, combinations) = (event..event, 0.0);
        }
        (group.end, combinations) = (event + 1, combinations + more);
    }
    search.group(&vertex.variants, group)?;
    search.deliver(1);
    search.flow[vertex.events_line].add(events.count(), search.events_found);
    Ok(())
}

/// For each event, the most combinations that any level of its search can hold, summed over the variants.
fn combinations_by_event(variants: &[Variant], lists: &[List], events: usize) -> Vec<f64> {
    let mut totals = vec![0.0; events];
    for variant in variants {
        let (mut products, mut most) = (vec![1.0; events], vec![0.0; events]);
        for same in variant.daughters.chunk_by(|a, b| a == b) {
            for taken in 0..same.len() {
                let (list, taken, share) = (&lists[same[0]], taken as f64, 1.0 / (taken + 1) as f64);
                for ((product, most), count) in products.iter_mut().zip(&mut most).zip(list.counts()) {
                    *product *= (f64::from(count as i32) - taken) * share;
                    *most = if *product > *most { *product } else { *most };
                }
            }
        }
        totals.iter_mut().zip(most).for_each(|(total, most)| *total += most);
    }
    totals
}

struct Search<'a> {
    lists: &'a [List],
    flow: &'a mut [Passed],
    sink: &'a mut dyn CombineSink,
    found: Candidates,
    /// Where the candidates of the current group of events start.
    group_start: usize,
    events_found: usize,
    unreported: u64,
}

impl Search<'_> {
    fn group(&mut self, variants: &[Variant], events: Range<usize>) -> Result<(), EventTooLarge> {
        self.group_start = self.found.len();
        for (number, variant) in (0..).zip(variants) {
            let first = &self.lists[variant.daughters[0]];
            let entries = first.offsets[events.start]..first.offsets[events.end];
            self.extend(variant, number, 1, &first.particles, entries, Order::AfterItself)?;
        }
        self.found.sort_from(self.group_start);
        self.deliver(DELIVERY);
        Ok(())
    }

    fn deliver(&mut self, least: usize) {
        if self.found.len() >= least {
            self.events_found += 1 + self.found.events.windows(2).filter(|pair| pair[0] != pair[1]).count();
            self.sink.candidates(&self.found);
            self.found.clear();
        }
    }

    /// Adds daughter number `level` to `entries` of `left`, which hold the daughters before it.
    fn extend(
        &mut self,
        variant: &Variant,
        number: u8,
        level: usize,
        left: &Particles,
        entries: Range<u32>,
        order_if_identical: Order,
    ) -> Result<(), EventTooLarge> {
        let lists = self.lists;
        let (right, still_to_add) = (&lists[variant.daughters[level]], &variant.decay.daughters[level + 1..]);
        let identical = variant.daughters[level] == variant.daughters[level - 1];
        let order = if identical { order_if_identical } else { Order::Any };
        let mass_squared = search_window(variant.window, still_to_add);
        let mut search = PairSearch { left, remaining: entries, right, order, mass_squared, resume_at: 0 };
        let mut pairs = Pairs::new();
        while search.next(&mut pairs) {
            self.unreported += pairs.tested + pairs.indexes().0.len() as u64 * 16;
            if self.unreported >= PROGRESS_TESTS {
                self.unreported = 0;
                self.sink.progress();
            }
            if still_to_add.is_empty() {
                self.accept(variant, number, left, &right.particles, &pairs)?;
            } else {
                let (longer, lasts) = join(left, &right.particles, &pairs);
                self.extend(variant, number, level + 1, &longer, 0..lasts.len() as u32, Order::After(&lasts))?;
            }
        }
        Ok(())
    }

    /// Applies the mother's cuts to whole combinations, and keeps those that pass.
    fn accept(
        &mut self,
        variant: &Variant,
        number: u8,
        left: &Particles,
        right: &Particles,
        pairs: &Pairs,
    ) -> Result<(), EventTooLarge> {
        let (lefts, rights) = pairs.indexes();
        let mothers = Momenta::of_pairs(&left.momenta, lefts, &right.momenta, rights);
        let mut rows = Vec::from_iter(0..lefts.len() as u32);
        // The pairs that the search passed over failed the test on the mass.
        self.flow[variant.tests[0].line].reached += pairs.tested - rows.len() as u64;
        variant.tests.iter().for_each(|counted| counted.apply(&mothers, &mut rows, self.flow));
        let (reached, tracks) = (rows.len(), joint_tracks(left, lefts, right, rights));
        retain_distinct(&mut rows, &tracks, left.tracks.len());
        self.flow[variant.distinct_line].add(reached, rows.len());
        let found = &mut self.found;
        found.events.extend(rows.iter().map(|&row| left.events[lefts[row as usize] as usize]));
        found.variants.resize(found.events.len(), number);
        found.masses.extend(mothers.map(&rows, momenta::mass_squared).into_iter().map(momenta::mass));
        for (kept, column) in found.tracks.iter_mut().zip(&tracks) {
            kept.extend(rows.iter().map(|&row| column[row as usize]));
        }
        // Only a group of one event can get this far.
        if found.len() - self.group_start > CANDIDATES_MAX {
            let reason =
                format!("it has more candidates for {} than the limit of {CANDIDATES_MAX}", variant.decay.particle);
            return Err(EventTooLarge { event: found.events[self.group_start] as usize, reason });
        }
        Ok(())
    }
}

pub(crate) fn gather<T: Copy>(values: &[T], indexes: &[u32]) -> Vec<T> {
    indexes.iter().map(|&index| values[index as usize]).collect()
}

/// The columns of tracks of some pairs.
fn joint_tracks(left: &Particles, lefts: &[u32], right: &Particles, rights: &[u32]) -> Vec<Vec<u32>> {
    let ours = left.tracks.iter().map(|column| gather(column, lefts));
    ours.chain(right.tracks.iter().map(|column| gather(column, rights))).collect()
}

/// Keeps the `rows` in which none of the first `ours` tracks is among the others.
fn retain_distinct(rows: &mut Vec<u32>, tracks: &[Vec<u32>], ours: usize) {
    let mut shared = vec![false; tracks[0].len()];
    for (ours, theirs) in
        tracks[..ours].iter().flat_map(|column| tracks[ours..].iter().map(move |theirs| (column, theirs)))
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

/// The pairs that share no track, as longer partial combinations, and the index of each one's last daughter.
fn join(left: &Particles, right: &Particles, pairs: &Pairs) -> (Particles, Vec<u32>) {
    let (lefts, rights) = pairs.indexes();
    let (tracks, mut rows) = (joint_tracks(left, lefts, right, rights), Vec::from_iter(0..lefts.len() as u32));
    retain_distinct(&mut rows, &tracks, left.tracks.len());
    let (lefts, rights) = (gather(lefts, &rows), gather(rights, &rows));
    let momenta = Momenta::of_pairs(&left.momenta, &lefts, &right.momenta, &rights);
    let tracks = tracks.iter().map(|column| gather(column, &rows)).collect();
    (Particles { momenta, events: gather(&left.events, &lefts), tracks }, rights)
}
