//! One file for each verb, and the options that several share.

pub(crate) mod bolt;
pub(crate) mod cluster;
pub(crate) mod compare;
pub(crate) mod demo;
pub(crate) mod doctor;
pub(crate) mod energy;
pub(crate) mod forecast;
pub(crate) mod generate;
pub(crate) mod inspect;
pub(crate) mod merge;
pub(crate) mod predict;
mod repeating;
pub(crate) mod run;
pub(crate) mod select;
pub(crate) mod selections;
pub(crate) mod sweep;
pub(crate) mod tune;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueEnum;
use gale_elpaco::{Destination, EventLayout, InputSpec, Job};
use gale_formats::Compression;
use gale_physics::Units;

use crate::results::Presentation;
use crate::settings::{Settings, pair};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct EngineArgs {
    /// Threads that run the topology [default: one for each core; on a cluster, in each worker]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The parallelism of one component (repeatable)
    #[arg(long, value_name = "COMPONENT=N", value_parser = tasks)]
    pub parallelism: Vec<(String, usize)>,
}

impl EngineArgs {
    /// `job` with these options and the `settings`.
    pub fn configure(self, job: Job, settings: Settings) -> Job {
        let config = gale_engine::Config { threads: self.threads.or(settings.engine.threads), ..settings.engine };
        let parallelism = settings.sizes.parallelism.into_iter().chain(self.parallelism).collect();
        Job { config, limits: settings.select, parallelism, ..job }
    }
}

pub(crate) fn tasks(text: &str) -> Result<(String, usize), String> {
    let (component, tasks) = pair(text)?;
    Ok((component, tasks.parse().map_err(|_| format!("{tasks:?} is not a number of tasks"))?))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputArgs {
    /// The unit of the input's momenta [default: MeV]
    #[arg(long, value_name = "MeV|GeV")]
    units: Option<Units>,
    /// The tree or RNTuple of a ROOT file, if several have tracks
    #[arg(long, value_name = "NAME")]
    tree: Option<String>,
    /// The lists that hold the tracks (Muon), or the tracks of a row for each candidate (H1,H2,H3)
    #[arg(long, value_name = "NAME[,NAME...]", value_delimiter = ',')]
    collection: Vec<String>,
    /// Let a track take any species, although its _ID, or its name among several collections, gives it one
    #[arg(long)]
    recombine: bool,
    /// Which column to read for px, eventNumber, probNNk and so on; eventSize=none does without (repeatable)
    #[arg(long, value_name = "ROLE=NAME", value_parser = pair)]
    column: Vec<(String, String)>,
    /// Which rows make an event, in place of eventSize
    #[arg(long, value_name = "HOW")]
    events: Option<Events>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Events {
    /// Adjacent rows with one number; a number that comes back is another event
    Adjacent,
    /// All rows with one number, wherever they are
    Scattered,
}

impl InputArgs {
    /// These options win over a selection file's.
    fn apply(self, spec: &mut InputSpec) {
        spec.units = self.units.unwrap_or(spec.units);
        // This is said of these very files, where a selection file may have been written for others.
        spec.slow_tracks |= self.units == Some(Units::MeV);
        (spec.tree, spec.recombine) = (self.tree.or(spec.tree.take()), spec.recombine | self.recombine);
        if !self.collection.is_empty() {
            spec.collection = self.collection;
        }
        self.column.into_iter().for_each(|(role, name)| spec.set_column(role, name));
        spec.events = match self.events {
            Some(Events::Adjacent) => EventLayout::Adjacent,
            Some(Events::Scattered) => EventLayout::Scattered,
            None => spec.events,
        };
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Codec {
    None,
    Zstd,
    Zlib,
    Lz4,
    Snappy,
}

#[derive(clap::Args)]
pub(crate) struct WriteArgs {
    /// Replace outputs that exist
    #[arg(long)]
    force: bool,
    /// The codec of the tables that are written
    #[arg(long, value_name = "CODEC", default_value = "none")]
    compression: Codec,
}

impl WriteArgs {
    fn destination(&self, path: PathBuf) -> Destination {
        let compression = match self.compression {
            Codec::None => Compression::None,
            Codec::Zstd => Compression::Zstd,
            Codec::Zlib => Compression::Zlib,
            Codec::Lz4 => Compression::Lz4,
            Codec::Snappy => Compression::Snappy,
        };
        Destination { path, replace: self.force, compression }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct OutputArgs {
    /// Write the candidates to this .root, .parquet, .orc, .arrow, .csv or .csv.gz file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Copy the input's events that have candidates to this file
    #[arg(long, value_name = "FILE")]
    skim: Option<PathBuf>,
    /// Write a page with the cut flows, the spectra and their fits, and each plot beside it as SVG
    #[arg(long, value_name = "FILE.html", value_parser = page_name)]
    report: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
}

/// As the nodes of a cluster are to be told them.
fn absolute_names(paths: &[PathBuf]) -> anyhow::Result<Vec<String>> {
    let name = |path: &PathBuf| {
        let whole = std::path::absolute(path)?.into_os_string();
        whole
            .into_string()
            .map_err(|name| anyhow::anyhow!("{}: its name is not UTF-8; give it a link that is", name.display()))
    };
    paths.iter().map(name).collect()
}

fn page_name(text: &str) -> Result<PathBuf, String> {
    let is_html = [".html", ".htm"].iter().any(|ending| text.to_lowercase().ends_with(ending));
    if is_html { Ok(text.into()) } else { Err("the report is a web page; end its name in .html".to_owned()) }
}

impl OutputArgs {
    /// A job that has only its outputs, and how its results are to be shown.
    fn into_job(self) -> (Job, Presentation) {
        let [out, skim, report] =
            [self.out, self.skim, self.report.clone()].map(|path| path.map(|path| self.write.destination(path)));
        (
            Job { out, skim, report: self.report, ..Job::default() },
            Presentation {
                json: self.json,
                report,
                venue: None,
                oversight: Default::default(),
                metering: Default::default(),
                recorder: Default::default(),
            },
        )
    }
}
