//! Turns rows of tracks into rows of events, and passes the fragments of incomplete events to the ledger.

use std::ops::Range;
use std::sync::Arc;

use gale_engine::{Batch, BatchBolt, Column, Context, DEFAULT_STREAM, Input, Output, Result, Stream};

use super::{EVENTS, FRAGMENTS, TALLY, bad_event, tally};
use crate::collect::fragment_records;
use crate::plan::{CHARGE, EVENT, EVENTS_LINE, Header, Plan, ROW, TRACKS, TRACKS_LINE, list, numbers, runs, values};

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

    /// Counts missing values, and passes on events. `columns` are those of their stream, from [`ROW`] on.
    fn emit_events(&self, header: Header, mut columns: Vec<Column>, rows: usize, out: &mut Output) {
        let (mut flow, events) = (self.plan.empty_flow(), columns[0].len());
        let (tracks, of_events) =
            columns[TRACKS - ROW..][..self.plan.input_columns()].split_at_mut(self.plan.track_columns());
        let (momentum, (offsets, charges)) =
            ([0, 1, 2].map(|axis| numbers(list(&tracks[axis]).1)), list(&tracks[CHARGE]));
        // A track without a finite momentum loses its charge, so that no combiner uses it.
        if momentum.iter().any(|axis| axis.count_not_finite() > 0) {
            let is_finite = |row| momentum.iter().all(|axis| axis.get(row).is_finite());
            let charges =
                values::<i8>(charges).iter().enumerate().map(|(row, &charge)| if is_finite(row) { charge } else { 0 });
            tracks[CHARGE] = Column::list(offsets.to_vec().into(), Vec::from_iter(charges).into());
        }
        let charges = values::<i8>(list(&tracks[CHARGE]).1);
        let uncharged = if charges.iter().fold(false, |any, &charge| any | (charge == 0)) {
            charges.iter().filter(|&&charge| charge == 0).count()
        } else {
            0
        };
        let stored = tracks[CHARGE + 1..].iter().map(|column| list(column).1).chain(&*of_events);
        let missing = [(charges.len(), uncharged)]
            .into_iter()
            .chain(stored.map(|column| (column.len(), numbers(column).count_missing())));
        flow[TRACKS_LINE..].iter_mut().zip(missing).for_each(|(line, (all, missing))| line.add(all, all - missing));
        flow[EVENTS_LINE].add(events, rows);
        out.to(self.tally).emit_batch(&tally(header, &flow));
        out.to(self.events).emit_batch(&header.batch(columns));
    }

    /// Takes each event's own values from the lists of its tracks, which must agree in them.
    fn collapse(&self, columns: &mut [Column]) -> Result {
        let (keys, lists) = columns.split_at_mut(TRACKS - ROW + self.plan.track_columns());
        for (column, name) in lists.iter_mut().zip(&self.plan.columns.of_events) {
            let (offsets, items) = (list(column).0, numbers(list(column).1));
            let firsts = Vec::from_iter(offsets[..offsets.len() - 1].iter().map(|&first| items.get(first as usize)));
            let differs = |(bounds, first): (&[u32], &f64)| {
                (bounds[0]..bounds[1])
                    .map(|track| items.get(track as usize))
                    .any(|value| value != *first && !(value.is_nan() && first.is_nan()))
            };
            if let Some(event) = offsets.windows(2).zip(&firsts).position(differs) {
                let way_out =
                    format!("cut on it in a track's cut, or write CHILD(1, {name}), MIN({name}) or SUM({name})");
                return Err(bad_event(
                    keys,
                    event,
                    &format!("its tracks differ in {name}, so that is not the event's own; {way_out}"),
                ));
            }
            *column = firsts.into();
        }
        Ok(())
    }
}

impl BatchBolt for GroupEvents {
    fn execute(&mut self, input: &Input, out: &mut Output) -> Result {
        let (header, columns) = (Header::of(input.batch), input.batch.columns());
        if input.source.stream == EVENTS {
            self.emit_events(header, input.batch.compact().columns()[ROW..].to_vec(), input.batch.len(), out);
            return Ok(());
        }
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
            out.to(self.fragments).emit_batch(&header.batch([records]));
        }
        if !whole.runs.is_empty() {
            let tracks = whole.take(tracks);
            let (rows, mut columns) = (tracks[0].len(), whole.columns(keys.iter(), tracks));
            self.collapse(&mut columns)?;
            columns.push(columns[0].clone());
            self.emit_events(header, columns, rows, out);
        }
        Ok(())
    }
}
