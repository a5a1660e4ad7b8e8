//! `gale select`: the main job.

use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::ValueEnum;
use gale_elpaco::{Job, SelectionSpec, Wiring};

use super::{EngineArgs, InputArgs, WriteArgs};
use crate::settings::Settings;
use crate::terminal::{self, Progress};
use crate::{Usage, text};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gale select '[D0 -> K- pi+]CC' tracks/ --cut 'K-: PROBNN_K > 0.3' --cut 'D0: in_range(1.8 GeV, M, 1.93 GeV)'"
)]
pub(crate) struct Args {
    /// A selection file, or a decay descriptor in quotes
    selection: String,
    /// Files, folders or globs of tracks
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// A cut on one particle, such as 'K+: PT > 250 MeV'; it adds to those of a file (repeatable)
    #[arg(long, value_name = "PARTICLE: CUT", value_parser = cut)]
    cut: Vec<(String, String)>,
    /// Write the candidates to this file
    #[arg(long, value_name = "FILE.orc")]
    out: Option<PathBuf>,
    #[command(flatten)]
    write: WriteArgs,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    engine: EngineArgs,
    /// How tracks reach group-events; the results are the same
    #[arg(long, default_value = "local")]
    wiring: WiringArg,
}

#[derive(Clone, Copy, ValueEnum)]
enum WiringArg {
    /// Whole events stay together; only fragments are hashed
    Local,
    /// Every track is hashed by run and event, as in the ELPACO paper
    Paper,
}

fn cut(text: &str) -> Result<(String, String), String> {
    let (particle, cut) = text.split_once(':').ok_or("name the particle first, as in 'K+: PT > 250 MeV'")?;
    Ok((particle.trim().to_owned(), cut.trim().to_owned()))
}

fn file_or_decay(text: &str) -> anyhow::Result<SelectionSpec> {
    let path = Path::new(text);
    if path.is_dir() || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("orc")) {
        bail!(Usage(format!("{text}: this is an input; give the selection first, as in gale select ds.yaml tracks/")));
    }
    let is_decay = !path.exists() && (text.contains(['>', '→']) || (text.contains(' ') && path.extension().is_none()));
    Ok(if is_decay { SelectionSpec::of_decay(text) } else { SelectionSpec::read(path)? })
}

pub(crate) fn run(args: Args, settings: Settings) -> anyhow::Result<()> {
    let mut selection = file_or_decay(&args.selection)?;
    selection.added_cuts = args.cut;
    args.input.apply(&mut selection.input);
    let wiring = match args.wiring {
        WiringArg::Local => Wiring::Local,
        WiringArg::Paper => Wiring::Paper,
    };
    let out = args.out.map(|path| args.write.destination(path));
    select(Job { selection, inputs: args.inputs, out, wiring, ..Job::default() }, args.engine, settings, args.json, &[])
}

/// Runs `job` and prints its results. The spectrum marks the mass of the decay's head, and those of `also_mark`.
pub(super) fn select(
    mut job: Job,
    engine: EngineArgs,
    settings: Settings,
    json: bool,
    also_mark: &[gale_physics::Particle],
) -> anyhow::Result<()> {
    (job.config, job.limits, job.parallelism) = (settings.engine, settings.select, engine.parallelism);
    job.config.threads = engine.threads.or(job.config.threads);
    let out = job.out.clone();
    let job = job.prepare()?;
    if let Some((decay, twin)) = job.selection().indistinguishable() {
        tracing::warn!(
            "{decay} and {twin} have the same tracks, so each set of them makes two candidates; drop the CC for one"
        );
    }
    let head = job.selection().decays()[0].particle;
    let marks: Vec<_> =
        also_mark.iter().chain([&head]).map(|particle| (particle.to_string(), particle.mass())).collect();
    let mut progress = Progress::new("tracks")?;
    let summary = job.run(move |now| progress.update(now.done, now.total))?;
    terminal::print(&summary, json, |summary| {
        let written = out.map(|out| format!("Wrote them to {}", text::printable(&out.path.to_string_lossy())));
        text::summary::describe(summary, &marks) + &written.unwrap_or_default()
    })
}
