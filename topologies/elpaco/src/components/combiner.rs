//! The bolt for one vertex of a decay. The paper's CombineKaons and AddPions are two of these.

use std::sync::Arc;

use gale_engine::{Batch, BatchBolt, Column, ComponentError, Context, DEFAULT_STREAM, Input, Output, Result, Stream};
use gale_physics::{Candidates, CombineSink, Events, combine};

use super::{TALLY, tally};
use crate::input::Key;
use crate::plan::{Attempt, EVENT, Plan, ROW, RUN, TRACKS, column, list, values};

/// With their ingredients, this many candidates take some hundreds of kilobytes.
const CANDIDATES_PER_BATCH: usize = 4096;

pub(super) struct Combiner {
    plan: Arc<Plan>,
    vertex: usize,
    found: Stream,
    tally: Stream,
}

impl Combiner {
    /// The component's id says which vertex it is.
    pub fn new(context: &Context, plan: Arc<Plan>) -> Result<Self> {
        let vertex = plan.selection.vertices().iter().position(|vertex| vertex.name == context.component().id);
        let vertex = vertex.ok_or_else(|| ComponentError::fatal("the selection has no vertex of this name"))?;
        Ok(Self { plan, vertex, found: context.stream(DEFAULT_STREAM)?, tally: context.stream(TALLY)? })
    }
}

impl BatchBolt for Combiner {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        let (plan, batch) = (&*self.plan, &input.batch.compact());
        let (attempt, events, mut flow) = (Attempt::of(batch), plan.events(batch), plan.empty_flow());
        let lists = batch.columns()[TRACKS + plan.track_columns()..].iter().zip(plan.selection.vertices());
        let earlier: Vec<_> = lists.map(|(column, vertex)| decode(column, vertex.tracks(), events.offsets)).collect();
        let mut sink = Sink { combiner: self, attempt, batch, events: &events, out };
        combine(&plan.selection, &events, &earlier, &mut flow, &mut sink).map_err(|error| {
            let [row, run, event] = [ROW, RUN, EVENT].map(|field| values::<i64>(&batch.columns()[field])[error.event]);
            ComponentError::fatal(format!("{}: {error}", Key { run, event })).about(row as u64)
        })?;
        out.to(self.tally).emit_batch(&tally(attempt, &flow));
        Ok(())
    }
}

/// A list for each event that has candidates: each one's variant, then its tracks, counted from the event's first.
fn encode(found: &Candidates, track_offsets: &[u32]) -> Column {
    let (mut offsets, mut items) =
        (Vec::with_capacity(found.len() + 1), Vec::with_capacity(found.len() * (1 + found.tracks.len())));
    offsets.push(0);
    for (event, candidates) in found.by_event() {
        for candidate in candidates {
            items.push(i32::from(found.variants[candidate]));
            items.extend(found.tracks.iter().map(|rows| (rows[candidate] - track_offsets[event as usize]) as i32));
        }
        offsets.push(items.len() as u32);
    }
    Column::list(offsets.into(), items.into())
}

fn decode(column: &Column, width: usize, track_offsets: &[u32]) -> Candidates {
    let (offsets, items) = list(column);
    let mut found = Candidates::new(width, items.len() / (1 + width));
    for (event, (bounds, first_track)) in (0..).zip(offsets.windows(2).zip(track_offsets)) {
        for candidate in values::<i32>(items)[bounds[0] as usize..bounds[1] as usize].chunks_exact(1 + width) {
            found.events.push(event);
            found.variants.push(candidate[0] as u8);
            found
                .tracks
                .iter_mut()
                .zip(&candidate[1..])
                .for_each(|(rows, &track)| rows.push(first_track + track as u32));
        }
    }
    found
}

struct Sink<'a> {
    combiner: &'a Combiner,
    attempt: Attempt,
    batch: &'a Batch,
    events: &'a Events<'a>,
    out: &'a mut Output,
}

impl Sink<'_> {
    /// Only the events that have a candidate go on to the next vertex.
    fn pass_on_events(&mut self, found: &Candidates) {
        let mut events = Vec::with_capacity(found.len());
        found.by_event().for_each(|(event, _)| Batch::include(&mut events, event..event + 1));
        let columns = self.batch.columns()[ROW..].iter().map(|column| column.take(&events));
        let batch = self.attempt.batch(columns.chain([encode(found, self.events.offsets)]));
        self.out.to(self.combiner.found).emit_batch(&batch);
    }

    fn emit_candidates(&mut self, found: &Candidates) {
        let (plan, mut numbers, mut totals) = (&self.combiner.plan, vec![0; found.len()], vec![1; found.len()]);
        for index in 1..found.len() {
            numbers[index] = (numbers[index - 1] + 1) * i32::from(found.events[index] == found.events[index - 1]);
        }
        let mut total = 0;
        for index in (0..found.len()).rev() {
            total = if numbers.get(index + 1).is_some_and(|&next| next > 0) { total } else { numbers[index] + 1 };
            totals[index] = total;
        }
        for start in (0..found.len()).step_by(CANDIDATES_PER_BATCH) {
            let some = start..found.len().min(start + CANDIDATES_PER_BATCH);
            let keys = self.batch.columns()[ROW..=EVENT].iter().map(values::<i64>).map(|key| {
                found.events[some.clone()].iter().map(|&event| key[event as usize]).collect::<Vec<_>>().into()
            });
            let counts = [&numbers, &totals].map(|counts| counts[some.clone()].to_vec().into());
            let variants = bytemuck::cast_slice::<u8, i8>(&found.variants[some.clone()]).to_vec();
            let own = [found.masses[some.clone()].to_vec().into(), variants.into()];
            let ingredients = plan.selection.ingredients(self.events, found, some.clone());
            let columns = keys.chain(counts).chain(own).chain(ingredients.into_iter().map(column));
            self.out.to(self.combiner.found).emit_batch(&self.attempt.batch(columns));
        }
    }
}

impl CombineSink for Sink<'_> {
    fn candidates(&mut self, found: &Candidates) {
        if self.combiner.vertex + 1 < self.combiner.plan.selection.vertices().len() {
            self.pass_on_events(found);
        } else if self.combiner.plan.args.writes_candidates {
            self.emit_candidates(found);
        } else {
            self.out.to(self.combiner.found).emit_batch(&self.attempt.batch([found.masses.clone().into()]));
        }
    }

    fn progress(&mut self) {
        self.out.reset_timeout();
    }
}
