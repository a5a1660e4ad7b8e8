//! The spout and the bolts. Only the first and the last touch the ledger.

mod combiner;
mod group_events;
mod read_tracks;
mod write_candidates;

use std::fmt::Display;
use std::sync::Arc;

use gale_engine::{Batch, Column, ComponentError, Registry};
use gale_physics::Passed;

use self::combiner::Combiner;
use self::group_events::GroupEvents;
use self::read_tracks::ReadTracks;
use self::write_candidates::WriteCandidates;
use crate::input::Key;
use crate::ledger::Books;
use crate::plan::{Header, Plan, PlanCache, values};
use crate::{Limits, Wiring};

pub(crate) const READ_TRACKS: &str = "read-tracks";
pub(crate) const GROUP_EVENTS: &str = "group-events";
pub(crate) const COMBINER: &str = "combiner";
pub(crate) const WRITE_CANDIDATES: &str = "write-candidates";

/// From the spout: tracks that go by run and event, as all do under the paper's wiring.
pub(crate) const BY_EVENT: &str = "by-event";
/// From the spout: the rows of files that have one for each event or for each candidate.
pub(crate) const EVENTS: &str = "events";
/// Tracks whose event is not whole, for the ledger to keep.
pub(crate) const FRAGMENTS: &str = "fragments";
/// Counts for the cut flow.
pub(crate) const TALLY: &str = "tally";
/// The events that have candidates, for a skim.
pub(crate) const PASSED: &str = "passed";
/// The first cut that each true candidate fails.
pub(crate) const TRUE_CANDIDATES: &str = "true-candidates";
const CANDIDATES: &str = "candidates.";

/// The events for one stage.
pub(crate) fn found_stream(stage: usize) -> String {
    format!("found.{stage}")
}

pub(crate) fn candidates_stream(selection: usize) -> String {
    format!("{CANDIDATES}{selection}")
}

pub(crate) fn registry(plan: &Arc<Plan>, ledger: Arc<dyn Books>, wiring: Wiring, limits: &Limits) -> Registry {
    let (mut registry, cache, piece_rows) =
        (Registry::default(), Arc::new(PlanCache::new(plan.clone())), limits.piece_rows());
    let (plans, source) = (cache.clone(), ledger.clone());
    registry.spout(READ_TRACKS, move |context| {
        ReadTracks::new(context, plans.get(context)?, source.clone(), wiring, piece_rows)
    });
    let plans = cache.clone();
    registry.batch_bolt(GROUP_EVENTS, move |context| GroupEvents::new(context, plans.get(context)?));
    let plans = cache.clone();
    registry.batch_bolt(COMBINER, move |context| Combiner::new(context, plans.get(context)?));
    registry.batch_bolt(WRITE_CANDIDATES, move |context| {
        Ok(WriteCandidates { plan: cache.get(context)?, ledger: ledger.clone() })
    });
    registry
}

/// An error about one event. `keys` are the rows, the runs and the numbers of the events.
fn bad_event(keys: &[Column], event: usize, problem: &dyn Display) -> ComponentError {
    let [row, run, event] = [0, 1, 2].map(|key| values::<i64>(&keys[key])[event]);
    ComponentError::fatal(format!("{}: {problem}", Key { run, event })).about(row as u64)
}

/// The lines of `flow` that were reached, as a batch of the tally stream.
fn tally(header: Header, flow: &[Passed]) -> Batch {
    let column = |value: fn(usize, &Passed) -> u64| -> Column {
        let reached = flow.iter().enumerate().filter(|(_, counts)| counts.reached > 0);
        let mut values = Vec::with_capacity(flow.len());
        values.extend(reached.map(|(line, counts)| value(line, counts) as i64));
        values.into()
    };
    header.batch([column(|line, _| line as u64), column(|_, counts| counts.reached), column(|_, counts| counts.passed)])
}
