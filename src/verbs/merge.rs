//! `gale merge`: one result from the shards of a job.

use std::path::PathBuf;

use gale_elpaco::Merge;

use super::{EngineArgs, OutputArgs};
use crate::settings::Settings;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gale merge parts/ds-*.root --out ds.root --report ds.html")]
pub(crate) struct Args {
    /// The output of each shard, or the .shard file beside it
    #[arg(required = true, value_name = "SHARD")]
    shards: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

pub(crate) fn run(args: Args, settings: Settings) -> anyhow::Result<()> {
    let (job, presentation) = args.output.into_job();
    presentation.run(Merge { shards: args.shards, job: args.engine.configure(job, settings) }.prepare()?)
}
