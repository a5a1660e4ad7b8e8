//! Writes toy tracks in the ELPACO paper's schema.

use std::ops::ControlFlow;

use gale_engine::Column;
use gale_formats::Schema;
use gale_physics::{ToyGenerator, ToyTracks};

use crate::error::Result;
use crate::input::EVENT_TRACKS_MAX;
use crate::output::OutputFile;
use crate::{Destination, Error};

const FIELDS: [&str; 10] =
    ["runNumber", "eventNumber", "eventSize", "px", "py", "pz", "energy", "charge", "probNNpi", "probNNk"];
/// About this many tracks are made at a time.
const CHUNK_TRACKS: f64 = 65_536.0;
/// Multiplicities scatter, so the mean stays well below the most that an event may have.
const MEAN_TRACKS_MAX: f64 = EVENT_TRACKS_MAX as f64 / 20.0;

/// What to generate.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ToyOptions {
    /// The number of events.
    pub events: u64,
    /// The mean number of tracks in one.
    pub mean_tracks: f64,
    /// One seed gives the same file on every machine. It is also the run number, so files of different seeds combine.
    pub seed: u32,
}

/// Writes toy tracks, and returns how many. `watch` is told the number of events so far, and may stop the work.
pub fn write_toy_tracks(
    destination: &Destination,
    options: ToyOptions,
    mut watch: impl FnMut(u64) -> ControlFlow<()>,
) -> Result<u64> {
    let ToyOptions { events, mean_tracks, seed } = options;
    if !(3.0..=MEAN_TRACKS_MAX).contains(&mean_tracks) {
        return Err(Error::Usage(format!("--mean-tracks is {mean_tracks}; choose from 3 to {MEAN_TRACKS_MAX}")));
    }
    let fields: Vec<_> = FIELDS.map(String::from).into_iter().zip(columns(ToyTracks::default(), seed, 0)).collect();
    let mut file = OutputFile::create(destination, &[Schema { name: "Tracks".to_owned(), fields }], 1)?;
    let (mut generator, mut done, mut tracks) = (ToyGenerator::new(seed.into(), mean_tracks), 0, 0);
    while done < events {
        let count = (events - done).min((CHUNK_TRACKS / mean_tracks) as u64);
        let chunk = generator.generate(count as usize);
        tracks += chunk.charge.len() as u64;
        file.write(0, &columns(chunk, seed, done))?;
        done += count;
        if watch(done).is_break() {
            return Err(Error::Interrupted { can_resume: false });
        }
    }
    file.finish(vec![[("gale.toy.seed".to_owned(), seed.to_string())].into()]).map(|_| tracks)
}

fn columns(tracks: ToyTracks, run: u32, events_before: u64) -> Vec<Column> {
    let ToyTracks { sizes, momentum, charge, prob_pion, prob_kaon } = tracks;
    let each_track = || {
        (events_before as i64 + 1..)
            .zip(&sizes)
            .flat_map(|(event, &size)| std::iter::repeat_n((event, size as i32), size as usize))
    };
    let (events, sizes): (Vec<i64>, Vec<i32>) = each_track().unzip();
    let keys = [vec![i64::from(run); charge.len()].into(), events.into(), sizes.into()];
    keys.into_iter()
        .chain(momentum.map(Column::from))
        .chain([charge.into(), prob_pion.into(), prob_kaon.into()])
        .collect()
}
