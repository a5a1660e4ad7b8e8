//! The spout and the bolts. Only the first and the last touch the ledger.

mod combiner;
mod group_events;
mod read_tracks;
mod write_candidates;

use std::sync::Arc;

use gale_engine::{Batch, Column, Registry};
use gale_physics::Passed;

use self::combiner::Combiner;
use self::group_events::GroupEvents;
use self::read_tracks::ReadTracks;
use self::write_candidates::WriteCandidates;
use crate::ledger::Ledger;
use crate::plan::{Attempt, PlanCache};
use crate::{Limits, Wiring};

pub(crate) const READ_TRACKS: &str = "read-tracks";
pub(crate) const GROUP_EVENTS: &str = "group-events";
pub(crate) const COMBINER: &str = "combiner";
pub(crate) const WRITE_CANDIDATES: &str = "write-candidates";

/// From the spout: tracks that go by run and event.
pub(crate) const SCATTERED: &str = "scattered";
/// Tracks whose event is not whole, for the ledger to keep.
pub(crate) const FRAGMENTS: &str = "fragments";
/// Counts for the cut flow.
pub(crate) const TALLY: &str = "tally";

pub(crate) fn registry(ledger: &Arc<Ledger>, wiring: Wiring, limits: &Limits) -> Registry {
    let (mut registry, cache, piece_rows) =
        (Registry::default(), Arc::new(PlanCache::default()), limits.piece_rows.get());
    let (plans, source) = (cache.clone(), ledger.clone());
    registry.spout(READ_TRACKS, move |context| {
        ReadTracks::new(context, plans.get(context)?, source.clone(), wiring, piece_rows)
    });
    let plans = cache.clone();
    registry.batch_bolt(GROUP_EVENTS, move |context| GroupEvents::new(context, plans.get(context)?));
    registry.batch_bolt(COMBINER, move |context| Combiner::new(context, cache.get(context)?));
    let sink = ledger.clone();
    registry.batch_bolt(WRITE_CANDIDATES, move |_| Ok(WriteCandidates { ledger: sink.clone() }));
    registry
}

/// The lines of `flow` that were reached, as a batch of the tally stream.
fn tally(attempt: Attempt, flow: &[Passed]) -> Batch {
    let column = |value: fn(usize, &Passed) -> u64| -> Column {
        let reached = flow.iter().enumerate().filter(|(_, counts)| counts.reached > 0);
        let mut values = Vec::with_capacity(flow.len());
        values.extend(reached.map(|(line, counts)| value(line, counts) as i64));
        values.into()
    };
    attempt.batch([
        column(|line, _| line as u64),
        column(|_, counts| counts.reached),
        column(|_, counts| counts.passed),
    ])
}
