//! One run of some selections over some files: what is asked for, and the checks before any track is read.

mod limits;
mod merge;
mod monitor;
mod record;
mod resume;
pub(crate) mod room;
mod run;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use gale_engine::{Component, Config, Registry, Topology};

pub use self::limits::Limits;
pub use self::merge::Merge;
pub use self::monitor::Progress;
pub use self::record::Shard;
use self::resume::Journals;
use self::room::Room;
use crate::error::Result;
use crate::input::{Feed, Inputs, Split, Surveyor, check_overrides, files_now, is_standard_input};
use crate::ledger::{Ledger, Store, Tally};
use crate::output::{CandidateFiles, hidden_beside, is_companion, is_own_output, shard_path};
use crate::plan::{Plan, PlanArgs};
use crate::{Dealer, Destination, Error, EventLayout, Selections, Share, Wiring, components, spread, wiring};

/// Row numbers within a piece have 32 bits, and a piece is in memory whole.
const PIECE_ROWS_MAX: usize = 1 << 22;

/// Some selections to run, and how.
#[derive(Debug, Clone, Default)]
pub struct Job {
    /// What to look for.
    pub selections: Selections,
    /// Files, folders, globs and `@` lists, or `-` for an Arrow stream on standard input.
    pub inputs: Vec<PathBuf>,
    /// Whether to go on reading the files that appear in them, until the caller says stop.
    pub watches: bool,
    /// The share of the input to read, if not all.
    pub shard: Option<Shard>,
    /// Where to write the candidates, if anywhere.
    pub out: Option<Destination>,
    /// Where to write the input's events that have candidates.
    pub skim: Option<Destination>,
    /// The name of the report that the caller will write. Every selection is then fitted, and without another
    /// output the work so far is kept beside it.
    pub report: Option<PathBuf>,
    /// Where to keep the work so far, in place of a hidden file beside an output.
    pub checkpoint: Option<PathBuf>,
    /// Whether a selection's last combiner emits the rows of its output, for other components to subscribe to. Alone
    /// it uses the default stream, and among several `selection.NAME`.
    pub publishes: bool,
    /// How tracks reach `group-events`.
    pub wiring: Wiring,
    /// Numbers of tasks, by component. The others get one for each thread.
    pub parallelism: Vec<(String, usize)>,
    /// The engine's settings.
    pub config: Config,
    /// The job's own.
    pub limits: Limits,
}

/// A job whose selections, inputs and options have been checked.
pub struct PreparedJob {
    /// What will run.
    pub topology: Topology,
    /// The code of its components.
    pub registry: Registry,
    /// Whether its [`Progress`] is to have the results so far, even if its input is not live.
    pub is_watched: bool,
    job: Job,
    surveyor: Surveyor,
    ledger: Arc<Ledger>,
    inputs: Inputs,
    /// Those of all shards.
    splits: Vec<Split>,
    feed: Option<Feed>,
    journals: Journals,
    started: Instant,
}

impl Job {
    /// Checks everything that can be checked without reading tracks.
    pub fn prepare(self) -> Result<PreparedJob> {
        let mut prepared = self.outline()?;
        let PreparedJob { job, surveyor, inputs, splits, topology, .. } = &mut prepared;
        let is_streamed = job.inputs.iter().any(|name| is_standard_input(name));
        if is_streamed && (job.watches || job.inputs.len() > 1) {
            return Err(Error::Usage("standard input is read alone; drop the other inputs and --watch".into()));
        }
        if (is_streamed || job.watches) && (job.shard.is_some() || job.checkpoint.is_some()) {
            return Err(Error::Usage("live input has no fixed splits; drop --shard and --checkpoint".into()));
        }
        if job.shard.is_some() && job.out.is_none() && job.selections.input.events == EventLayout::Scattered {
            return Err(Error::Usage(
                "a shard has only parts of scattered events; pass --out, and join the shards with gale merge".into(),
            ));
        }
        if is_streamed || job.watches {
            if job.watches {
                let present = Vec::from_iter(files_now(&job.inputs)?.into_iter().filter(|path| !is_own_output(path)));
                job.outputs(&surveyor.plan)
                    .iter()
                    .try_for_each(|out| check_is_no_input(out, present.iter().map(PathBuf::as_path)))?;
            }
            job.check_outputs(&surveyor.plan, inputs)?;
            let feed = if is_streamed {
                Feed::standard_input(surveyor.clone())?
            } else {
                Feed::watch(job.inputs.clone(), surveyor.clone())
            };
            return Ok(PreparedJob { feed: Some(feed), ..prepared });
        }
        *splits = inputs.add(surveyor.all(&job.inputs, topology.config.thread_count())?, &job.limits);
        job.check_outputs(&surveyor.plan, inputs)?;
        let named = [&job.out, &job.skim].into_iter().flatten().map(|out| &out.path).chain(&job.report).next();
        if let Some(path) = job.checkpoint.clone().or(named.map(|path| hidden_beside(path, "resume"))) {
            prepared.journals = Journals::of_run(path, &prepared)?;
        }
        Ok(prepared)
    }

    /// As [`Job::prepare`], without looking at any input or output. That shows its topology, and runs on nothing.
    pub fn outline(self) -> Result<PreparedJob> {
        let args = PlanArgs {
            selections: self.selections.clone(),
            writes_candidates: self.out.is_some() || self.publishes,
            publishes: self.publishes,
            skims: self.skim.is_some(),
        };
        self.plan(args)
    }

    /// All but the inputs.
    fn plan(self, args: PlanArgs) -> Result<PreparedJob> {
        let (started, limits) = (Instant::now(), &self.limits);
        if self.config.ackers == Some(0) {
            return Err(Error::Usage(
                "a selection needs acking to count each track once; leave topology.acker.executors".into(),
            ));
        }
        if limits.piece_rows() > PIECE_ROWS_MAX {
            return Err(Error::Usage(format!(
                "gale.select.piece.rows is {}; the limit is {PIECE_ROWS_MAX}",
                limits.piece_rows()
            )));
        }
        let plan = Arc::new(Plan::new(args)?);
        check_overrides(&plan.args.selections.input, &plan.columns)?;
        let mut config = Config { timeout_only_stalled: true, ..self.config.clone() };
        let fitting = NonZeroUsize::new(Room::here().threads()).filter(|threads| threads.get() < config.thread_count());
        config.threads = config.threads.or(fitting);
        let mut topology = wiring::topology(&plan, self.wiring, config);
        for (component, tasks) in &self.parallelism {
            topology.component_mut(component)?.parallelism(*tasks);
        }
        topology.validate()?;
        let scratch = limits
            .scratch_dir
            .clone()
            .or_else(|| self.out.as_ref().or(self.skim.as_ref()).map(|out| out.folder().to_owned()));
        let store = Store::new(scratch.unwrap_or_else(std::env::temp_dir), limits.staging_bytes());
        let ledger = Arc::new(Ledger::new(Tally::empty(&plan), store, limits.attempts.get()));
        let (registry, surveyor) = (
            components::registry(&plan, ledger.clone(), self.wiring, limits),
            Surveyor { plan, limits: limits.clone() },
        );
        let (inputs, splits, feed, journals) = Default::default();
        Ok(PreparedJob {
            topology,
            registry,
            is_watched: false,
            job: self,
            surveyor,
            ledger,
            inputs,
            splits,
            feed,
            journals,
            started,
        })
    }

    /// Where a shard leaves what `gale merge` needs.
    fn shard_file(&self) -> Option<Destination> {
        self.shard.and(self.out.as_ref()).map(|out| out.beside(shard_path(&out.path)))
    }

    fn tables(&self, plan: &Plan) -> Vec<Destination> {
        let candidates = self.out.iter().flat_map(|out| CandidateFiles::destinations(out, plan));
        candidates.chain(self.skim.clone()).collect()
    }

    fn outputs(&self, plan: &Plan) -> Vec<PathBuf> {
        self.tables(plan)
            .into_iter()
            .map(|table| table.path)
            .chain(self.report.clone())
            .chain(self.checkpoint.clone())
            .collect()
    }

    fn check_outputs(&self, plan: &Plan, inputs: &Inputs) -> Result {
        let mut taken = HashSet::new();
        for name in self.outputs(plan) {
            let folder = std::path::absolute(&name).ok().and_then(|path| path.parent()?.canonicalize().ok());
            if !taken.insert((folder, name.file_name().map(ToOwned::to_owned))) || is_companion(&name) {
                return Err(Error::Usage(format!(
                    "{}: another output goes there; choose another name",
                    name.display()
                )));
            }
            check_is_no_input(&name, inputs.files.iter().map(|file| &*file.path))?;
        }
        self.tables(plan).iter().try_for_each(|table| table.check_table(&[]).map(drop))?;
        self.shard_file().map_or(Ok(()), |file| file.check())
    }
}

fn check_is_no_input<'a>(out: &Path, mut inputs: impl Iterator<Item = &'a Path>) -> Result {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    match identity(out) {
        Some(existing) if inputs.any(|input| identity(input) == Some(existing)) => {
            Err(Error::in_file(out, "it is one of the inputs; choose another name for the output"))
        }
        _ => Ok(()),
    }
}

impl PreparedJob {
    /// Its own components alone, with a task for each thread.
    fn chain(&self) -> Topology {
        wiring::topology(&self.surveyor.plan, self.job.wiring, self.topology.config.clone())
    }

    /// Those of its components whose number of tasks has been left at the default.
    pub fn per_thread(&self) -> Vec<String> {
        let is_default = |(own, now): &(Component, &Component)| {
            own.parallelism == now.parallelism && self.job.parallelism.iter().all(|(id, _)| *id != own.id)
        };
        self.chain()
            .components
            .into_iter()
            .zip(&self.topology.components)
            .filter(is_default)
            .map(|(own, _)| own.id)
            .collect()
    }

    /// Leaves the reading of its files to workers. Returns the topology for those, what each needs to open a
    /// [`Branch`](crate::Branch), and what serves them. [`PreparedJob::run`] then reads only what this process alone has.
    pub fn spread(&mut self) -> (Topology, Share, Dealer) {
        let chain = self.chain();
        let mut topology = std::mem::replace(&mut self.topology, chain);
        spread::adapt(&mut topology, &self.topology);
        // This machine's memory says nothing of the nodes'.
        topology.config.threads = self.job.config.threads;
        self.ledger.spread();
        let files = self.inputs.files.iter().map(|file| (file.path.clone().into_os_string(), file.bytes)).collect();
        let share = Share {
            args: self.surveyor.plan.args.clone(),
            wiring: self.job.wiring,
            limits: self.job.limits.clone(),
            files,
        };
        (topology, share, Dealer(self.ledger.clone()))
    }

    /// The compiled selections.
    pub fn selections(&self) -> &[gale_physics::Selection] {
        &self.surveyor.plan.selections
    }

    /// Those as they were written.
    pub fn specs(&self) -> &[crate::SelectionSpec] {
        &self.surveyor.plan.args.selections.list
    }
}
