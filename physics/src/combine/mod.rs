//! The N-body combiner.
//!
//! It works on a block of events at once, adding one daughter at a time to blocks of partial combinations. So no loop
//! is as short as one event, and memory does not depend on the number of combinations.

mod candidates;
mod list;
mod pairs;
mod search;

pub use self::candidates::Candidates;
use self::list::{List, Lists};
use self::pairs::Pairs;
use self::search::Search;
use crate::cut::{Combinations, Subject};
use crate::selection::{Counted, Source, Variant, Vertex, Work};
use crate::{Events, Passed, Step};

/// An event with more combinations at one vertex is refused before any is tried. This many take some seconds.
const COMBINATIONS_MAX: f64 = 1e10;
/// Events are combined together while they cannot yield more candidates than this.
const GROUP_COMBINATIONS: f64 = (1 << 18) as f64;
const USUAL_CANDIDATES: usize = 1024;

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
    spare: Vec<Pairs>,
}

impl<'a> Combiner<'a> {
    /// `earlier` holds what each of the steps before has found in `events`.
    pub fn new(events: &'a Events<'a>, earlier: &'a [Candidates]) -> Self {
        Self { events, earlier, lists: Lists::default(), spare: Vec::new() }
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
        let (lists, spare) = (lists_for(vertex, &mut self.lists, events, self.earlier, flow), &mut self.spare);
        let mut search =
            Search { events, lists: &lists, flow, sink, spare, found, group_start: 0, events_found: 0, unreported: 0 };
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
}

/// The list of each of the vertex's sources.
fn lists_for<'a, 'l>(
    vertex: &'a Vertex,
    lists: &'l mut Lists<'a>,
    events: &Events,
    earlier: &[Candidates],
    flow: &mut [Passed],
) -> Vec<&'l List> {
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

pub(crate) fn gather<T: Copy>(values: &[T], indexes: &[u32]) -> Vec<T> {
    indexes.iter().map(|&index| values[index as usize]).collect()
}
