//! The bolt for one vertex of a decay. The paper's CombineKaons and AddPions are two of these.
//!
//! With several selections, one bolt has all the vertices that come after the same ones.

use std::sync::Arc;

use gale_engine::{Batch, BatchBolt, Column, ComponentError, Context, Input, Output, Result, Stream};
use gale_physics::{BadEvent, Candidates, CombineSink, Events, Finished, Passed};

use super::{PASSED, TALLY, TRUE_CANDIDATES, bad_event, candidates_stream, found_stream, tally};
use crate::plan::{EVENT, Header, Measures, Plan, ROW, Use, column, list, values};

/// With their ingredients, this many candidates take some hundreds of kilobytes.
const CANDIDATES_PER_BATCH: usize = 4096;

pub(super) struct Combiner {
    plan: Arc<Plan>,
    stage: usize,
    /// For each of the stage's nodes.
    outlets: Vec<Outlets>,
    tally: Stream,
    passed: Stream,
    /// For each selection, the stream on which this bolt publishes its candidates.
    public: Vec<Option<Stream>>,
}

struct Outlets {
    next: Option<Stream>,
    uses: Vec<(Use, Stream)>,
}

impl Combiner {
    /// The component's id says which stage it is.
    pub fn new(context: &Context, plan: Arc<Plan>) -> Result<Self> {
        let stage = plan.stages.iter().position(|stage| stage.name == context.component().id);
        let stage = stage.ok_or_else(|| ComponentError::fatal("the selections have no vertex of this name"))?;
        let stream_of = |&purpose: &Use| match purpose {
            Use::Candidates(selection) => Ok((purpose, context.stream(&candidates_stream(selection))?)),
            Use::TrueCandidates(_) => Ok((purpose, context.stream(TRUE_CANDIDATES)?)),
        };
        let outlets = plan.stages[stage].nodes.iter().map(|&node| {
            let next = plan.nodes[node].next.map(|next| context.stream(&found_stream(next))).transpose()?;
            Ok(Outlets { next, uses: plan.nodes[node].uses.iter().map(stream_of).collect::<Result<_>>()? })
        });
        let outlets = outlets.collect::<Result<_>>()?;
        let public = (0..plan.selections.len())
            .filter(|_| plan.args.publishes)
            .map(|selection| context.stream(&plan.public_stream(selection)).ok())
            .collect();
        Ok(Self { plan, stage, public, outlets, tally: context.stream(TALLY)?, passed: context.stream(PASSED)? })
    }
}

impl BatchBolt for Combiner {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        let (plan, stage, batch) = (&*self.plan, &self.plan.stages[self.stage], &input.batch.compact());
        let ((events, found), header, mut flow) = (plan.events(batch), Header::of(batch), plan.empty_flow());
        let earlier = found
            .iter()
            .zip(&stage.after)
            .map(|(column, &node)| decode(column, plan.nodes[node].step.tracks(), events.offsets));
        let earlier = Vec::from_iter(earlier);
        let mut combiner = gale_physics::Combiner::new(&events, &earlier);
        for (node, outlets) in stage.nodes.iter().map(|&node| &plan.nodes[node]).zip(&self.outlets) {
            let mut own = vec![Passed::default(); node.step.lines];
            let mut sink = Sink { bolt: self, outlets, header, batch, events: &events, flow: &mut flow, out };
            combiner
                .run(&node.step, &mut own, &mut sink)
                .map_err(|error| bad_event(&batch.columns()[ROW..], error.event, &error))?;
            flow[node.lines.clone()].copy_from_slice(&own);
        }
        out.to(self.tally).emit_batch(&tally(header, &flow));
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
    bolt: &'a Combiner,
    outlets: &'a Outlets,
    header: Header,
    batch: &'a Batch,
    events: &'a Events<'a>,
    flow: &'a mut [Passed],
    out: &'a mut Output,
}

impl Sink<'_> {
    fn emit(&mut self, stream: Stream, columns: impl IntoIterator<Item = Column>) {
        self.out.to(stream).emit_batch(&self.header.batch(columns));
    }

    /// Only the events that have a candidate go on to the next vertex.
    fn pass_on_events(&mut self, stream: Stream, found: &Candidates) {
        let mut events = Vec::with_capacity(found.len());
        found.by_event().for_each(|(event, _)| Batch::include(&mut events, event..event + 1));
        let columns = self.batch.columns()[ROW..].iter().map(|column| column.take(&events));
        self.emit(stream, columns.chain([encode(found, self.events.offsets)]));
    }

    fn note_events(&mut self, found: &Candidates) {
        let (rows, offsets) = (values::<i64>(&self.batch.columns()[ROW]), self.events.offsets);
        let events = found.by_event().map(|(event, _)| event as usize);
        let (rows, tracks): (Vec<_>, Vec<_>) =
            events.map(|event| (rows[event], i64::from(offsets[event + 1] - offsets[event]))).unzip();
        self.emit(self.bolt.passed, [rows.into(), tracks.into()]);
    }

    fn emit_candidates(&mut self, stream: Stream, selection: usize, finished: &Finished) {
        let (plan, found, measures) = (&*self.bolt.plan, &*finished.found, Measures::of(finished));
        if !plan.args.writes_candidates {
            return self.emit(stream, measures.columns(0..found.len()));
        }
        let (mut numbers, mut totals) = (vec![0; found.len()], vec![1; found.len()]);
        for index in 1..found.len() {
            numbers[index] = (numbers[index - 1] + 1) * i32::from(found.events[index] == found.events[index - 1]);
        }
        let mut total = 0;
        for index in (0..found.len()).rev() {
            total = if numbers.get(index + 1).is_some_and(|&next| next > 0) { total } else { numbers[index] + 1 };
            totals[index] = total;
        }
        let (number, selection, batch) = (selection, &plan.selections[selection], self.batch);
        let extras = selection.extras(self.events, found);
        for start in (0..found.len()).step_by(CANDIDATES_PER_BATCH) {
            let some = start..found.len().min(start + CANDIDATES_PER_BATCH);
            let keys = batch.columns()[ROW..=EVENT].iter().map(values::<i64>).map(|key| {
                found.events[some.clone()].iter().map(|&event| key[event as usize]).collect::<Vec<_>>().into()
            });
            let counts = [&numbers, &totals].map(|counts| counts[some.clone()].to_vec().into());
            let variants = bytemuck::cast_slice::<u8, i8>(&found.variants[some.clone()]).to_vec().into();
            let own = keys.chain(counts).chain([variants]).chain(measures.columns(some.clone()));
            let extras = extras.iter().map(|values| values[some.clone()].to_vec().into());
            let ingredients = selection.ingredients(self.events, found, some.clone());
            let columns = Vec::from_iter(own.chain(extras).chain(ingredients.into_iter().map(column)));
            if let Some(&Some(public)) = self.bolt.public.get(number) {
                self.out.to(public).emit_batch(&Batch::new(plan.output(number, &columns, self.header.is_polar)));
            }
            self.emit(stream, columns);
        }
    }
}

impl CombineSink for Sink<'_> {
    fn candidates(&mut self, found: &Candidates) -> Result<(), BadEvent> {
        let (plan, Outlets { next, uses }) = (&*self.bolt.plan, self.outlets);
        next.inspect(|&next| self.pass_on_events(next, found));
        for &(purpose, stream) in uses {
            match purpose {
                Use::Candidates(number) => {
                    let finished = plan.selections[number].finish(
                        self.events,
                        found,
                        &mut self.flow[plan.finishing_lines(number)],
                    )?;
                    self.emit_candidates(stream, number, &finished);
                    if plan.args.skims {
                        self.note_events(&finished.found);
                    }
                }
                Use::TrueCandidates(number) => {
                    let judged = plan.selections[number].judge_true(self.events, found)?.into_iter();
                    let (failures, weights): (Vec<_>, Vec<_>) =
                        judged.map(|(line, weight)| (line as i64, weight)).unzip();
                    self.emit(stream, [vec![number as i64; weights.len()].into(), failures.into(), weights.into()]);
                }
            }
        }
        Ok(())
    }

    fn progress(&mut self) {
        self.out.reset_timeout();
    }
}
