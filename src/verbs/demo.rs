//! `gale demo`: the main job on toy tracks, with no input and no set-up.

use gale_elpaco::{Destination, Job, SelectionSpec, ToyOptions};
use gale_formats::Compression;
use gale_physics::Particle;

use super::{EngineArgs, generate, select};
use crate::settings::Settings;

const DECAY: &str = "[D_s+ -> (phi(1020) -> K+ K-) pi+]CC";
const CUTS: [(&str, &str); 4] = [
    ("K+", "PROBNN_K > 0.3 & PT > 250 MeV"),
    ("pi+", "PROBNN_PI > 0.3 & PT > 250 MeV"),
    ("phi(1020)", "in_range(1007.5 MeV, M, 1031.5 MeV)"),
    ("D_s+", "in_range(1820 MeV, M, 2050 MeV) & PT > 2.5 GeV"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The number of toy events
    #[arg(long, value_name = "N", default_value_t = 50_000)]
    events: u64,
    /// Print the results as one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineArgs,
}

pub(crate) fn run(args: Args, settings: Settings) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("gale-demo-").tempdir()?;
    let tracks = Destination { path: folder.path().join("tracks.orc"), replace: false, compression: Compression::None };
    generate::write(&tracks, ToyOptions { events: args.events, mean_tracks: generate::PAPER_MEAN_TRACKS, seed: 1 })?;
    let mut selection = SelectionSpec::of_decay(DECAY);
    selection.name = "demo".to_owned();
    selection.cuts = CUTS.map(|(particle, cut)| (particle.to_owned(), cut.to_owned())).into();
    let d_plus = Particle::named("D+").map_err(anyhow::Error::msg)?;
    select::select(
        Job { selection, inputs: vec![tracks.path], ..Job::default() },
        args.engine,
        settings,
        args.json,
        &[d_plus],
    )
}
