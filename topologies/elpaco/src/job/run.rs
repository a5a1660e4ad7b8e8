//! Runs a job's topology, while the calling thread takes its splits in order and writes their results.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use gale_engine::Run;
use gale_formats::Notes;

use super::monitor::{Monitor, WATCH_INTERVAL};
use super::resume::Journals;
use super::{Job, PreparedJob, Progress, Shard};
use crate::collect::{Fragments, RepeatCheck, merge_candidates};
use crate::error::Result;
use crate::input::{Arrival, Feed, InputFile, Mapping, Origin, Split, Surveyor};
use crate::ledger::{Books, Holds, Ledger, Part, Tally};
use crate::output::{CandidateFiles, SHARD_NOTE, Skim};
use crate::plan::{EVENTS_LINE, Plan, TRACKS_LINE};
use crate::{Error, EventLayout, RowsAre, SelectionSummary, Splits, Summary};

/// Live input is taken in while fewer splits than this are under way.
const LIVE_SPLITS: usize = 16;
/// Its results are reported at most this often, and for at most a tenth of the time.
const RESULTS_INTERVAL: Duration = Duration::from_millis(250);

/// Those of other input at most this often, and for at most half a percent of the time.
const SHOW_INTERVAL: Duration = Duration::from_secs(1);

/// A split whose results are still to be taken.
struct Awaited {
    split: Split,
    /// Its number among those that journals know.
    number: Option<u32>,
    /// Whether a shard has searched its file for events that come back.
    was_searched: bool,
}

struct Collector<'a> {
    job: &'a Job,
    surveyor: &'a Surveyor,
    ledger: &'a Ledger,
    journals: &'a mut Journals,
    monitor: Monitor<'a>,
    awaited: VecDeque<Awaited>,
    splits: Splits,
    tally: Tally,
    output: Option<CandidateFiles>,
    skim: Option<Skim<'a>>,
    fragments: Fragments<'a>,
    repeats: RepeatCheck<'a>,
    started: Instant,
    /// When the results so far are next shown, if they are.
    shows_at: Option<Instant>,
}

/// Whether nothing but a [`RepeatCheck`] would notice an event of such a file that is cut in two.
fn may_cut_events(plan: &Plan, mapping: &Mapping) -> bool {
    mapping.rows_are == RowsAre::Tracks
        && mapping.size.is_none()
        && plan.args.selections.input.events == EventLayout::Auto
}

/// The same for the candidates of one event, among which the best is chosen.
fn may_part_candidates(plan: &Plan, mapping: &Mapping) -> bool {
    let is_trusted = plan.args.selections.input.events == EventLayout::Adjacent;
    mapping.rows_are == RowsAre::Candidates && plan.needs_collisions() && !is_trusted
}

impl PreparedJob {
    /// Runs it. `watch` hears of its progress, and may stop it; for live input, that ends the input.
    pub fn run(self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Summary> {
        let Self { topology, registry, is_watched, job, surveyor, ledger, inputs, splits, feed, mut journals, started } =
            self;
        let (plan, store) = (&*surveyor.plan, &ledger.store);
        let run = || {
            let output = job.out.as_ref().map(|out| CandidateFiles::create(out, plan)).transpose()?;
            let mut skim = job.skim.clone().map(|destination| Skim::new(destination, store));
            skim.iter_mut()
                .try_for_each(|skim| inputs.files.iter().try_for_each(|file| skim.columns_in(file).map(drop)))?;
            let (run, is_stopping) = (Run::start(topology, &registry)?, feed.as_ref().map(|_| false));
            let collector = Collector {
                job: &job,
                surveyor: &surveyor,
                ledger: &ledger,
                journals: &mut journals,
                monitor: Monitor {
                    run,
                    ledger: &ledger,
                    watch: &mut watch,
                    inputs,
                    rows: 0,
                    looked: started,
                    is_stopping,
                    has_ended: false,
                },
                awaited: VecDeque::new(),
                splits: Splits::default(),
                tally: Tally::empty(plan),
                output,
                skim,
                fragments: Fragments::new(plan, store),
                repeats: RepeatCheck::new(store),
                started,
                shows_at: is_watched.then_some(started),
            };
            collector.run(splits, feed)
        };
        run().map_err(|error| journals.after_error(error))
    }
}

impl Collector<'_> {
    fn run(mut self, splits: Vec<Split>, feed: Option<Feed>) -> Result<Summary> {
        self.collect(splits, feed).inspect_err(|error| self.ledger.fail(error.clone()))?;
        self.ledger.close();
        let (components, plan) = (self.monitor.wait()?.components, &*self.surveyor.plan);
        let (mut summary, mut notes) = (Summary { components, ..self.summary() }, Notes::new());
        let (inputs, shard_file) = (self.monitor.inputs.clone(), self.job.shard_file());
        if let Some((shard, file)) = self.job.shard.zip(shard_file.as_ref()) {
            notes.insert(
                SHARD_NOTE.to_owned(),
                format!("{shard} {}", file.path.file_name().unwrap_or_default().display()),
            );
        } else if self.job.shard.is_none() && !self.job.watches {
            let rows: u64 = inputs.rows
                - inputs.files.iter().filter(|file| file.origin == Origin::Joined).map(|file| file.rows).sum::<u64>();
            let may_be_cut_short = self.monitor.is_stopping == Some(true);
            assert!(self.tally.flow[EVENTS_LINE].passed == rows || may_be_cut_short, "every row is counted once");
        }
        let skim = self.skim.map(|skim| skim.finish(plan, &inputs, &summary, &mut || Ok(()))).transpose()?.flatten();
        summary.outputs =
            self.output.map(|output| output.finish(plan, &summary, &notes)).transpose()?.unwrap_or_default();
        summary.outputs.extend(skim);
        if let Some(file) = shard_file {
            self.journals.keep_as(&file)?;
            summary.outputs.push(file.path.to_string_lossy().into_owned());
        }
        self.journals.remove();
        Ok(Summary { seconds: self.started.elapsed().as_secs_f64(), ..summary })
    }

    fn collect(&mut self, splits: Vec<Split>, feed: Option<Feed>) -> Result {
        let (mut first, rows) = (0, self.monitor.inputs.rows);
        for of_file in splits.chunk_by(|a, b| a.file.first_row == b.file.first_row) {
            let was_searched = self.journals.had_whole(first, first + of_file.len() as u32 - 1);
            let is_ours = |split: &Split| {
                self.job.shard.is_none_or(|shard| Shard::index_of(split, rows, shard.count) == shard.index)
            };
            let ours = Vec::from_iter((first..).zip(of_file).filter(|(_, split)| is_ours(split)));
            self.await_splits(ours.into_iter().map(|(number, split)| Awaited {
                split: split.clone(),
                number: Some(number),
                was_searched,
            }));
            first += of_file.len() as u32;
        }
        feed.map_or(Ok(()), |feed| self.follow(feed))?;
        self.take_all()?;
        self.repeats.finish(&mut || self.monitor.look())?;
        if self.job.shard_file().is_some() {
            if self.fragments.tracks > 0 {
                tracing::warn!(
                    "{} tracks are of events that other shards may go on with; gale merge adds those events",
                    self.fragments.tracks
                );
            }
            return Ok(());
        }
        let (inputs, may_be_cut_short) = (self.monitor.inputs.clone(), self.monitor.is_stopping == Some(true));
        if let Some((table, is_polar)) = self.fragments.join(&inputs, may_be_cut_short, &mut || self.monitor.look())? {
            if self.job.publishes && self.ledger.rows_elsewhere().is_some() {
                let way_out = "run it without --cluster, or on files that have each event's tracks together";
                return Err(Error::Failed(format!(
                    "some events are in fragments, whose candidates a cluster cannot pass on to other bolts; {way_out}"
                )));
            }
            let mapping = Mapping::in_order(&self.surveyor.plan.columns, is_polar);
            self.await_tables(vec![self.surveyor.table("the joined fragments".into(), Origin::Joined, table, mapping)]);
        }
        self.take_all()
    }

    fn await_splits(&mut self, splits: impl Iterator<Item = Awaited>) {
        let before = self.awaited.len();
        self.awaited.extend(splits);
        let is_new = |awaited: &&Awaited| awaited.number.and_then(|number| self.journals.find(number)).is_none();
        let new = Vec::from_iter(self.awaited.range(before..).filter(is_new).map(|awaited| awaited.split.clone()));
        self.monitor.rows += new.iter().map(|split| split.rows.end - split.rows.start).sum::<u64>();
        self.ledger.add(new);
    }

    fn await_tables(&mut self, tables: Vec<crate::input::Surveyed>) {
        let splits = self.monitor.inputs.add(tables, &self.job.limits);
        self.await_splits(splits.into_iter().map(|split| Awaited { split, number: None, was_searched: false }));
    }

    /// Takes in live input until it ends, and reports the results as they grow.
    fn follow(&mut self, mut feed: Feed) -> Result {
        let (mut reported, mut next_report) = (0, Instant::now());
        loop {
            let patience = if self.awaited.is_empty() { WATCH_INTERVAL } else { Duration::ZERO };
            let has_room = self.awaited.len() < LIVE_SPLITS;
            let arrival = if has_room {
                feed.poll(patience, self.monitor.is_stopping == Some(true), &mut |file| self.vet(file))
            } else {
                Ok(Arrival::Nothing)
            };
            // Ctrl-C reaches the sender in a pipeline too, which then breaks off.
            let is_stopping = |monitor: &mut Monitor| monitor.report(None).is_ok() && monitor.is_stopping == Some(true);
            match arrival.or_else(|error| if is_stopping(&mut self.monitor) { Ok(Arrival::End) } else { Err(error) })? {
                Arrival::Tables(tables) => self.await_tables(tables),
                Arrival::Nothing => self.take_next()?,
                Arrival::End => return Ok(()),
            }
            if self.splits.total > reported && Instant::now() >= next_report {
                let (begun, summary) = (Instant::now(), self.summary());
                self.monitor.report(Some(&summary))?;
                (reported, next_report) =
                    (self.splits.total, Instant::now() + RESULTS_INTERVAL.max(10 * begun.elapsed()));
            }
        }
    }

    /// Refuses a file that comes while the job runs, if it would end the job later.
    fn vet(&mut self, file: &InputFile) -> Result<Result> {
        let (plan, watch) = (&*self.surveyor.plan, &mut || Ok(()));
        let searched = if may_part_candidates(plan, &file.mapping) {
            self.repeats.search_tuple(file, watch).map(|()| None)
        } else if may_cut_events(plan, &file.mapping) {
            self.repeats.search_tracks(file, watch)
        } else {
            Ok(None)
        };
        // The first file that is taken gives the skim its columns.
        self.skim.iter_mut().filter(|_| searched.is_ok()).try_for_each(|skim| skim.start(file))?;
        Ok(searched.and_then(|span| {
            self.skim.iter_mut().try_for_each(|skim| skim.columns_in(file).map(drop))?;
            span.map_or(Ok(()), |span| self.repeats.compare_with_earlier_files(&file.clone().into(), span))
        }))
    }

    fn take_all(&mut self) -> Result {
        while !self.awaited.is_empty() {
            self.take_next()?;
            if let Some(begun) = Some(Instant::now()).filter(|&now| self.shows_at.is_some_and(|due| now >= due)) {
                self.monitor.report(Some(&self.summary_with_fits(false)))?;
                self.shows_at = Some(begun + SHOW_INTERVAL.max(200 * begun.elapsed()));
            }
        }
        Ok(())
    }

    /// Takes the results of the next split, if there is one and it is done soon.
    fn take_next(&mut self) -> Result {
        self.monitor.look()?;
        let (Some(&Awaited { number, .. }), store) = (self.awaited.front(), &self.ledger.store) else { return Ok(()) };
        let part = match number.and_then(|number| Some((number, self.journals.find(number)?))) {
            Some((number, journal)) => journal.read(number, store).inspect(|_| self.splits.reused += 1)?,
            None => {
                let Some(part) = self.ledger.collect(WATCH_INTERVAL)? else { return Ok(()) };
                number.map_or(Ok(()), |number| self.journals.add(number, &part, store))?;
                part
            }
        };
        self.splits.total += 1;
        let awaited = self.awaited.pop_front().expect("it is the first");
        self.absorb(&awaited, part)
    }

    fn absorb(&mut self, Awaited { split, was_searched, .. }: &Awaited, part: Part) -> Result {
        let (plan, mapping, watch) = (&*self.surveyor.plan, &split.file.mapping, &mut || self.monitor.look());
        if may_cut_events(plan, mapping) && !self.job.watches {
            self.repeats.add(split, part.order, *was_searched, watch)?;
        }
        if may_part_candidates(plan, mapping) && split.rows.start == 0 && !was_searched && !self.job.watches {
            self.repeats.search_tuple(&split.file, watch)?;
        }
        self.tally.merge(part.tally);
        let (mut candidates, mut passed) = (Vec::from_iter(plan.selections.iter().map(|_| Vec::new())), Vec::new());
        for (holds, stored) in part.batches {
            match holds {
                Holds::Candidates { selection, first } => candidates[selection].push((first, stored)),
                Holds::Fragments => self.fragments.add(&split.file, &stored, watch)?,
                Holds::PassedEvents => passed.push(stored),
            }
        }
        if let Some(output) = &mut self.output {
            for (selection, batches) in candidates.into_iter().enumerate() {
                merge_candidates(batches, &self.ledger.store, |columns| {
                    watch().and_then(|()| output.write(selection, &plan.output(selection, columns, mapping.is_polar)))
                })?;
            }
        }
        self.skim.as_mut().map_or(Ok(()), |skim| skim.add(split, &passed, watch))
    }

    /// The results so far.
    fn summary(&self) -> Summary {
        self.summary_with_fits(self.job.report.is_some())
    }

    fn summary_with_fits(&self, fits_all: bool) -> Summary {
        let (plan, inputs) = (&*self.surveyor.plan, &self.monitor.inputs);
        Summary {
            tracks: self.tally.flow[TRACKS_LINE].reached,
            events: self.tally.flow[EVENTS_LINE].reached,
            files: inputs.named().count(),
            seconds: self.started.elapsed().as_secs_f64(),
            layout: inputs.files.first().map(|file| file.mapping.rows_are),
            columns: inputs.described.clone(),
            splits: self.splits,
            outputs: Vec::new(),
            components: Vec::new(),
            selections: (0..plan.selections.len())
                .map(|number| SelectionSummary::new(plan, number, &self.tally, fits_all))
                .collect(),
            inputs: inputs.named().map(|file| file.path.to_string_lossy().into_owned()).collect(),
        }
    }
}
