//! The N-body combiner.
//!
//! It works on a block of events at once, adding one daughter at a time to blocks of partial combinations. So no loop
//! is as short as one event, and memory does not depend on the number of combinations.

mod candidates;
mod list;
mod pairs;

use std::ops::Range;

pub use self::candidates::Candidates;
use self::list::{List, Lists, Particles};
use self::pairs::{Order, PairSearch, Pairs};
use crate::cut::{Combinations, Interval, Subject};
use crate::momenta::{self, Momenta};
use crate::selection::{Counted, Source, Variant, Vertex, Work};
use crate::{Decay, Events, Passed, Step};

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

/// An event that is past the combiner's limits, or that has no weight.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{problem}")]
pub struct BadEvent {
    /// Its index in the block of events.
    pub event: usize,
    pub(crate) problem: String,
}

impl BadEvent {
    fn too_large(event: usize, reason: &str) -> Self {
        Self { event, problem: format!("{reason}; tighten the cuts on its daughters or its mass") }
    }
}

/// Receives the work of a [`Combiner`].
pub trait CombineSink {
    /// Takes all candidates of some collisions. They come in the order of their events.
    fn candidates(&mut self, found: &Candidates) -> Result<(), BadEvent>;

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

/// Runs steps on one block of events. All must come after the same steps.
pub struct Combiner<'a> {
    events: &'a Events<'a>,
    earlier: &'a [Candidates],
    lists: Lists<'a>,
}

impl<'a> Combiner<'a> {
    /// `earlier` holds what each of the steps before has found in `events`.
    pub fn new(events: &'a Events<'a>, earlier: &'a [Candidates]) -> Self {
        Self { events, earlier, lists: Lists::default() }
    }

    /// Finds the candidates of `step`. `flow` has a count for each of its lines.
    pub fn run(&mut self, step: &'a Step, flow: &mut [Passed], sink: &mut dyn CombineSink) -> Result<(), BadEvent> {
        let (events, mut found) = (self.events, Candidates::new(step.tracks(), USUAL_CANDIDATES));
        let vertex = match &step.work {
            Work::Vertex(vertex) => vertex,
            Work::Events(tests) => {
                let all = Vec::from_iter(0..events.count() as u32);
                let subject = Combinations { events, event_of: &all, tracks: &[], masses: &[], momenta: None };
                found.events.clone_from(&all);
                tests.iter().for_each(|counted| counted.apply(&subject, &mut found.events, flow));
                found.variants.resize(found.len(), 0);
                return if found.is_empty() { Ok(()) } else { sink.candidates(&found) };
            }
        };
        let lists = self.lists_for(vertex, flow);
        let mut search =
            Search { events, lists: &lists, flow, sink, found, group_start: 0, events_found: 0, unreported: 0 };
        let (mut group, mut combinations) = (0..0, 0.0);
        for (event, more) in combinations_by_event(&vertex.variants, &lists, events.count()).into_iter().enumerate() {
            if more > COMBINATIONS_MAX {
                let particle = vertex.variants[0].decay.particle;
                let reason =
                    format!("it has {more:.1e} combinations for {particle}, and the limit is {COMBINATIONS_MAX:.0e}");
                return Err(BadEvent::too_large(event, &reason));
            }
            if combinations + more > GROUP_COMBINATIONS
                && event > 0
                && events.collisions[event] != events.collisions[event - 1]
            {
                search.group(&vertex.variants, group)?;
                (group, combinations) = (event..event, 0.0);
            }
            (group.end, combinations) = (event + 1, combinations + more);
        }
        search.group(&vertex.variants, group)?;
        search.deliver(1)?;
        search.flow[step.lines - 1].add(events.count(), search.events_found);
        Ok(())
    }

    /// The list of each of the vertex's sources.
    fn lists_for(&mut self, vertex: &'a Vertex, flow: &mut [Passed]) -> Vec<&List> {
        let Self { events, earlier, lists } = self;
        let firsts = Vec::from_iter(vertex.filters.iter().map(|filter| lists.of_tracks(filter, events, flow)));
        let indexes = Vec::from_iter(vertex.sources.iter().map(|source| match *source {
            Source::Tracks { filter, side } => firsts[filter] + side,
            Source::Candidates { step, variant, ref decay } => {
                lists.of_candidates((step, variant), &earlier[step], decay, events)
            }
        }));
        vertex.variants.iter().for_each(|variant| lists.all[indexes[variant.daughters[0]]].fill_events());
        indexes.into_iter().map(|index| &lists.all[index]).collect()
    }
}

/// For each event, the most combinations that any level of its search can hold, summed over the variants.
fn combinations_by_event(variants: &[Variant], lists: &[&List], events: usize) -> Vec<f64> {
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
    events: &'a Events<'a>,
    lists: &'a [&'a List],
    flow: &'a mut [Passed],
    sink: &'a mut dyn CombineSink,
    found: Candidates,
    /// Where the candidates of the current group of events start.
    group_start: usize,
    events_found: usize,
    unreported: u64,
}

impl Search<'_> {
    fn group(&mut self, variants: &[Variant], events: Range<usize>) -> Result<(), BadEvent> {
        self.group_start = self.found.len();
        for (number, variant) in (0..).zip(variants) {
            let first = &self.lists[variant.daughters[0]];
            let entries = first.offsets[events.start]..first.offsets[events.end];
            self.extend(variant, number, 1, &first.particles, entries, Order::AfterItself)?;
        }
        self.found.sort_from(self.group_start);
        self.deliver(DELIVERY)
    }

    fn deliver(&mut self, least: usize) -> Result<(), BadEvent> {
        if self.found.len() >= least {
            self.events_found += 1 + self.found.events.windows(2).filter(|pair| pair[0] != pair[1]).count();
            self.sink.candidates(&self.found)?;
            self.found.clear();
        }
        Ok(())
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
    ) -> Result<(), BadEvent> {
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
    ) -> Result<(), BadEvent> {
        let (lefts, rights) = pairs.indexes();
        let mothers = Momenta::of_pairs(&left.momenta, lefts, &right.momenta, rights);
        let mut rows = Vec::from_iter(0..lefts.len() as u32);
        // The pairs that the search passed over failed the test on the mass.
        self.flow[variant.tests[0].line].reached += pairs.tested - rows.len() as u64;
        let (tracks, event_of) = (joint_tracks(left, lefts, right, rights), gather(&left.events, lefts));
        let subject = Combinations {
            events: self.events,
            event_of: &event_of,
            tracks: &tracks,
            masses: &variant.masses,
            momenta: Some(&mothers),
        };
        variant.tests.iter().for_each(|counted| counted.apply(&subject, &mut rows, self.flow));
        let reached = rows.len();
        retain_distinct(&mut rows, &tracks, left.tracks.len());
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
