//! One run of a selection over some files, from checking them to naming the output.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gale_engine::{Config, Registry, Run, Snapshot, Topology};
use gale_physics::Histogram;
use serde::{Deserialize, Serialize};

use crate::collect::{Fragments, RepeatCheck, merge_candidates};
use crate::components::{self, READ_TRACKS};
use crate::error::Result;
use crate::input::{Inputs, check_overrides};
use crate::ledger::{Committed, Ledger, Store, Tally};
use crate::output::{CANDIDATES_FORMAT, CANDIDATES_NOTE, OutputFile};
use crate::plan::{Plan, PlanArgs};
use crate::{Destination, Error, EventLayout, SelectionSpec, SelectionSummary, Summary, Wiring, wiring};

/// How often the caller hears of progress, and can stop the job.
const WATCH_INTERVAL: Duration = Duration::from_millis(40);
/// Row numbers within a piece have 32 bits, and a piece is in memory whole.
const PIECE_ROWS_MAX: usize = 1 << 22;

/// The sizes that a job works in. None of them changes its results.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// The rows in a unit of work and of replay. Starting one costs a block of each column, so it spans many.
    #[serde(rename = "gale.select.split.rows")]
    pub split_rows: NonZeroU64,
    /// The rows that go through the topology together. Their columns should fit in a core's share of the cache.
    #[serde(rename = "gale.select.piece.rows")]
    pub piece_rows: NonZeroUsize,
    /// The attempts at one split after which the job fails.
    #[serde(rename = "gale.select.attempts")]
    pub attempts: NonZeroU32,
    /// The bytes of candidates and fragments that wait in memory. More wait in scratch files.
    #[serde(rename = "gale.select.staging.bytes")]
    pub staging_bytes: usize,
    /// Where scratch files go. The default is the output's folder or, without an output, the system's temporary one.
    #[serde(rename = "gale.select.scratch.dir")]
    pub scratch_dir: Option<PathBuf>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            split_rows: const { NonZeroU64::new(1 << 20).unwrap() },
            piece_rows: const { NonZeroUsize::new(1 << 16).unwrap() },
            attempts: const { NonZeroU32::new(8).unwrap() },
            staging_bytes: 16 << 20,
            scratch_dir: None,
        }
    }
}

/// A selection to run, and how.
#[derive(Debug, Clone, Default)]
pub struct Job {
    /// What to look for.
    pub selection: SelectionSpec,
    /// Files, folders and globs.
    pub inputs: Vec<PathBuf>,
    /// Where to write the candidates, if anywhere.
    pub out: Option<Destination>,
    /// How tracks reach `group-events`.
    pub wiring: Wiring,
    /// Numbers of tasks, by component. The others get one for each thread.
    pub parallelism: Vec<(String, usize)>,
    /// The engine's settings.
    pub config: Config,
    /// The job's own.
    pub limits: Limits,
}

/// How far a job is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The tracks that have been through the topology.
    pub done: u64,
    /// Those that must go through it. It grows if fragments have to be joined.
    pub total: u64,
}

/// A job whose selection, inputs and options have been checked.
pub struct PreparedJob {
    /// What will run.
    pub topology: Topology,
    /// The code of its components.
    pub registry: Registry,
    plan: Plan,
    inputs: Inputs,
    ledger: Arc<Ledger>,
    empty: Tally,
    out: Option<Destination>,
    limits: Limits,
    started: Instant,
}

impl Job {
    /// Checks everything that can be checked without reading tracks.
    pub fn prepare(self) -> Result<PreparedJob> {
        let Self { selection, inputs, out, wiring, parallelism, config, limits } = self;
        let started = Instant::now();
        if config.ackers == Some(0) {
            return Err(Error::Usage(
                "a selection needs acking to count each track once; leave topology.acker.executors".into(),
            ));
        }
        if limits.piece_rows.get() > PIECE_ROWS_MAX {
            return Err(Error::Usage(format!(
                "gale.select.piece.rows is {}; the limit is {PIECE_ROWS_MAX}",
                limits.piece_rows
            )));
        }
        let plan = Plan::new(PlanArgs { selection, writes_candidates: out.is_some() })?;
        check_overrides(&plan.args.selection.input, plan.selection.columns())?;
        let mut topology = wiring::topology(&plan, Config { timeout_only_stalled: true, ..config });
        for (component, tasks) in parallelism {
            topology.component_mut(&component)?.parallelism(tasks);
        }
        topology.validate()?;
        let (inputs, splits) = Inputs::open(&inputs, &plan, &limits, topology.config.thread_count())?;
        out.iter().try_for_each(|out| check_is_no_input(&out.path, &inputs).and_then(|()| out.check()))?;
        let scratch = limits.scratch_dir.clone().or_else(|| out.as_ref().map(|out| out.folder().to_owned()));
        let store = Store::new(scratch.unwrap_or_else(std::env::temp_dir), limits.staging_bytes);
        let (low, high) = plan.selection.mass_range();
        let empty = Tally { flow: plan.empty_flow(), masses: Histogram::new(low, high) };
        let ledger = Arc::new(Ledger::new(empty.clone(), store, limits.attempts.get()));
        ledger.add(splits);
        let registry = components::registry(&ledger, wiring, &limits);
        Ok(PreparedJob { topology, registry, plan, inputs, ledger, empty, out, limits, started })
    }
}

fn check_is_no_input(out: &Path, inputs: &Inputs) -> Result {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    match identity(out) {
        Some(existing) if inputs.files.iter().any(|file| identity(&file.path) == Some(existing)) => {
            Err(Error::in_file(out, "it is one of the inputs; choose another name for the output"))
        }
        _ => Ok(()),
    }
}

impl PreparedJob {
    /// The compiled selection.
    pub fn selection(&self) -> &gale_physics::Selection {
        &self.plan.selection
    }

    /// Runs the topology, while this thread collects and writes its results. `watch` may stop it.
    pub fn run(self, mut watch: impl FnMut(Progress) -> ControlFlow<()>) -> Result<Summary> {
        let Self { topology, registry, plan, mut inputs, ledger, empty: mut tally, out, limits, started } = self;
        let mut output = out.map(|out| create_output(&out, &plan, &inputs)).transpose()?;
        let mut monitor = Monitor {
            run: Run::start(topology, &registry)?,
            watch: &mut watch,
            inputs: inputs.clone(),
            looked: started,
        };
        let (files, store) = (inputs.files.len(), &ledger.store);
        let (mut fragments, mut repeats) = (Fragments::new(&plan, store), RepeatCheck::default());
        let mut collect = || loop {
            while !ledger.is_collected() {
                let watch = &mut || monitor.look();
                watch()?;
                let Some(Committed { split, order, part, .. }) = ledger.collect(WATCH_INTERVAL)? else { continue };
                if split.file.mapping.size.is_none() && plan.args.selection.input.events == EventLayout::Auto {
                    repeats.add(&split, order, store, watch)?;
                }
                tally.merge(part.tally);
                part.fragments.into_iter().try_for_each(|records| fragments.add(records, watch))?;
                if let Some(output) = &mut output {
                    merge_candidates(part.candidates, store, |columns| {
                        watch().and_then(|()| output.write(&plan.output(columns)))
                    })?;
                }
            }
            let Some(joined) = fragments.join(&inputs, &mut || monitor.look())? else {
                ledger.close();
                return monitor.wait();
            };
            ledger.add(inputs.add_joined(joined, &plan, &limits));
            monitor.inputs = inputs.clone();
        };
        let snapshot = collect().inspect_err(|error| ledger.fail(error.clone()))?;
        output.map(OutputFile::finish).transpose()?;
        let tracks = tally.flow[plan.tracks_line()].reached;
        assert_eq!(
            tracks,
            inputs.files[..files].iter().map(|file| file.rows).sum::<u64>(),
            "every track is counted once"
        );
        let events = tally.flow[plan.selection.vertices()[0].events_line].reached;
        let (selections, seconds) = (vec![SelectionSummary::new(&plan, tally)], started.elapsed().as_secs_f64());
        Ok(Summary {
            tracks,
            events,
            files,
            seconds,
            columns: inputs.mapping,
            components: snapshot.components,
            selections,
        })
    }
}

fn create_output(out: &Destination, plan: &Plan, inputs: &Inputs) -> Result<OutputFile> {
    let paths: Vec<_> = inputs.files.iter().map(|file| file.path.to_string_lossy()).collect();
    let notes = [
        (CANDIDATES_NOTE, CANDIDATES_FORMAT.to_owned()),
        ("gale.selection", serde_json::json!(plan.args.selection).to_string()),
        ("gale.inputs", serde_json::json!(paths).to_string()),
    ];
    OutputFile::create(out, &plan.output_fields(), notes.map(|(name, text)| (name.to_owned(), text)).into())
}

/// Keeps an eye on the engine and on the caller.
struct Monitor<'a> {
    run: Run,
    watch: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    inputs: Inputs,
    looked: Instant,
}

impl Monitor<'_> {
    fn look(&mut self) -> Result {
        if self.looked.elapsed() < WATCH_INTERVAL {
            return Ok(());
        }
        // The spouts are not done while the ledger is open, so the run can only have ended in an error.
        self.wait_for(Duration::ZERO)?;
        self.report()
    }

    fn wait_for(&mut self, patience: Duration) -> Result<Option<Snapshot>> {
        self.run.wait_for(patience).transpose().map_err(|error| match error {
            gale_engine::Error::Component { reason, subject: Some(row), .. } => {
                Error::Failed(format!("{}: {reason}", self.inputs.place(row)))
            }
            other => other.into(),
        })
    }

    fn report(&mut self) -> Result {
        self.looked = Instant::now();
        let done = self.run.snapshot().component(READ_TRACKS).map_or(0, |spout| spout.counts.acked);
        let total = self.inputs.rows();
        (self.watch)(Progress { done: done.min(total), total }).continue_value().ok_or(Error::Interrupted)
    }

    fn wait(&mut self) -> Result<Snapshot> {
        loop {
            let end = self.wait_for(WATCH_INTERVAL)?;
            self.report()?;
            if let Some(end) = end {
                return Ok(end);
            }
        }
    }
}
