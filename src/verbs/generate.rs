//! `gale generate`: toy tracks.

use std::path::PathBuf;

use gale_elpaco::{Destination, ToyOptions, write_toy_tracks};

use super::WriteArgs;
use crate::terminal::{self, Progress};
use crate::text::{counted, printable};

/// The ELPACO paper's data has 172 million tracks in 3.7 million events.
pub(super) const PAPER_MEAN_TRACKS: f64 = 46.5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The .root, .parquet, .orc, .arrow or .csv file to write
    #[arg(value_name = "OUT")]
    out: PathBuf,
    /// The number of events
    #[arg(long, value_name = "N", default_value_t = 100_000)]
    events: u64,
    /// The mean number of tracks in an event
    #[arg(long, value_name = "N", default_value_t = PAPER_MEAN_TRACKS)]
    mean_tracks: f64,
    /// The random seed, which is also the run number
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u32,
    #[command(flatten)]
    write: WriteArgs,
    /// Print the totals as one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let (Args { events, mean_tracks, seed, .. }, file) = (&args, args.out.to_string_lossy());
    let options = ToyOptions { events: *events, mean_tracks: *mean_tracks, seed: *seed };
    let tracks = write(&args.write.destination(args.out.clone()), options)?;
    terminal::print(&serde_json::json!({"file": file, "events": events, "tracks": tracks}), args.json, |_| {
        format!("Wrote {} in {} to {}", counted(tracks, "track"), counted(*events, "event"), printable(&file))
    })
}

/// Returns the number of tracks.
pub(super) fn write(destination: &Destination, options: ToyOptions) -> anyhow::Result<u64> {
    let mut progress = Progress::new("toy events")?;
    Ok(write_toy_tracks(destination, options, |done| progress.update(done, options.events))?)
}
