//! `gale demo`: the main job on toy tracks, with no input and no set-up.

use gale_elpaco::{Destination, Job, Selections, ToyOptions};

use super::{EngineArgs, OutputArgs, generate};
use crate::settings::Settings;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of toy events
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    events: u64,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    engine: EngineArgs,
}

pub(crate) fn run(args: Args, settings: Settings) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("gale-demo-").tempdir()?;
    let tracks = Destination::plain(folder.path().join("tracks.orc"), false);
    generate::write(&tracks, ToyOptions { events: args.events, mean_tracks: generate::PAPER_MEAN_TRACKS, seed: 1 })?;
    let (mut selections, (job, presentation)) = (Selections::ready("ds-phi-pi")?, args.output.into_job());
    selections.add_cut("D_s+", "PT > 2.5 GeV");
    presentation.run(args.engine.configure(Job { selections, inputs: vec![tracks.path], ..job }, settings).prepare()?)
}
