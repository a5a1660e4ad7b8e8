//! Turns rows of tracks into rows of events, and passes the fragments of incomplete events to the ledger.

use std::ops::Range;
use std::sync::Arc;

use gale_engine::{Batch, BatchBolt, Column, Context, DEFAULT_STREAM, Input, Output, Result, Stream};
use gale_physics::Passed;

use super::{FRAGMENTS, TALLY, tally};
use crate::collect::fragment_records;
use crate::plan::{Attempt, CHARGE, EVENT, Plan, ROW, TRACKS, numbers, runs, values};

pub(super) struct GroupEvents {
    plan: Arc<Plan>,
    events: Stream,
    fragments: Stream,
    tally: Stream,
}

/// Some runs of a batch of tracks: their numbers, and the rows that they cover.
#[derive(Default)]
struct Share {
    runs: Vec<Range<u32>>,
    rows: Vec<Range<u32>>,
    /// Where each run starts and ends once the rows are put together.
    offsets: Vec<u32>,
}

impl Share {
    /// Adds the runs from number `first` on, which start at row `start` and have these `ends`.
    fn add(&mut self, first: usize, start: u32, ends: &[u32]) {
        let Some(&end) = ends.last() else { return };
        let taken = self.offsets.pop().unwrap_or(0);
        self.offsets.extend([&start].into_iter().chain(ends).map(|row| taken + row - start));
        Batch::include(&mut self.runs, first as u32..(first + ends.len()) as u32);
        Batch::include(&mut self.rows, start..end);
    }

    /// A row for each run: the values of the `keys`, which are runs, and lists of the `tracks`.
    fn columns<'a>(self, keys: impl Iterator<Item = &'a Column>, tracks: Vec<Column>) -> Vec<Column> {
        let offsets = gale_engine::ScalarBuffer::from(self.offsets);
        let lists = tracks.into_iter().map(|items| Column::list(offsets.clone(), items));
        keys.map(|key| runs(key).1.take(&self.runs)).chain(lists).collect()
    }

    fn take(&self, tracks: &[Column]) -> Vec<Column> {
        tracks.iter().map(|column| column.take(&self.rows)).collect()
    }
}

impl GroupEvents {
    pub fn new(context: &Context, plan: Arc<Plan>) -> Result<Self> {
        let (events, fragments) = (context.stream(DEFAULT_STREAM)?, context.stream(FRAGMENTS)?);
        Ok(Self { plan, events, fragments, tally: context.stream(TALLY)? })
    }

    /// Counts missing values. A track without a finite momentum loses its charge, so that no combiner uses it.
    fn check(&self, tracks: &mut [Column]) -> Vec<Passed> {
        let momentum = [0, 1, 2].map(|axis| numbers(&tracks[axis]));
        if momentum.iter().any(|axis| axis.count_not_finite() > 0) {
            let is_finite = |row| momentum.iter().all(|axis| axis.get(row).is_finite());
            let charges = values::<i8>(&tracks[CHARGE]).iter().enumerate();
            tracks[CHARGE] =
                charges.map(|(row, &charge)| if is_finite(row) { charge } else { 0 }).collect::<Vec<_>>().into();
        }
        let (mut flow, charges) = (self.plan.empty_flow(), values::<i8>(&tracks[CHARGE]));
        let uncharged = if charges.iter().fold(false, |any, &charge| any | (charge == 0)) {
            charges.iter().filter(|&&charge| charge == 0).count()
        } else {
            0
        };
        let missing = tracks[CHARGE + 1..].iter().map(|column| numbers(column).count_missing());
        for (line, missing) in flow[self.plan.tracks_line()..].iter_mut().zip([uncharged].into_iter().chain(missing)) {
            line.add(charges.len(), charges.len() - missing);
        }
        flow
    }
}

impl BatchBolt for GroupEvents {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        let (attempt, columns) = (Attempt::of(input.batch), input.batch.columns());
        let (keys, (size, tracks)) =
            (&columns[ROW..=EVENT], columns[TRACKS..].split_last().expect("tracks have a size"));
        let (ends, sizes) = (runs(size).0, values::<i64>(runs(size).1));
        let (mut whole, mut fragments) = (Share::default(), Share::default());
        for range in input.batch.ranges() {
            // Routing keeps a run together, since all its rows have one key.
            let (mut run, mut start) = (ends.partition_point(|&end| end <= range.start), range.start);
            while start < range.end {
                let (is_whole, mut end) = (i64::from(ends[run] - start) == sizes[run], start);
                let is_alike = |&(&next, &size): &(&u32, &i64)| {
                    let alike = end < range.end && (i64::from(next - end) == size) == is_whole;
                    end = if alike { next } else { end };
                    alike
                };
                let count = ends[run..].iter().zip(&sizes[run..]).take_while(is_alike).count();
                if is_whole { &mut whole } else { &mut fragments }.add(run, start, &ends[run..run + count]);
                (run, start) = (run + count, end);
            }
        }
        if !fragments.runs.is_empty() {
            let tracks = fragments.take(tracks);
            let records = fragment_records(&fragments.columns(keys.iter().chain([size]), tracks));
            out.to(self.fragments).emit_batch(&attempt.batch([records]));
        }
        if !whole.runs.is_empty() {
            let mut tracks = whole.take(tracks);
            out.to(self.tally).emit_batch(&tally(attempt, &self.check(&mut tracks)));
            out.to(self.events).emit_batch(&attempt.batch(whole.columns(keys.iter(), tracks)));
        }
        Ok(())
    }
}
