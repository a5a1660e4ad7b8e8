//! One file for each verb, and the options that several share.

pub(crate) mod demo;
pub(crate) mod generate;
pub(crate) mod inspect;
pub(crate) mod run;
pub(crate) mod select;

use std::num::NonZeroUsize;

use clap::ValueEnum;
use gale_elpaco::{EventLayout, InputSpec};
use gale_formats::Compression;
use gale_physics::Units;

use crate::settings::pair;

#[derive(clap::Args)]
#[command(next_help_heading = "Engine")]
pub(crate) struct EngineArgs {
    /// Threads that run the topology [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The parallelism of one component (repeatable)
    #[arg(long, value_name = "COMPONENT=N", value_parser = tasks)]
    parallelism: Vec<(String, usize)>,
}

fn tasks(text: &str) -> Result<(String, usize), String> {
    let (component, tasks) = pair(text)?;
    Ok((component, tasks.parse().map_err(|_| format!("{tasks:?} is not a number of tasks"))?))
}

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct InputArgs {
    /// The unit of the input's momenta [default: MeV]
    #[arg(long, value_name = "MeV|GeV")]
    units: Option<Units>,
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
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// The output's codec
    #[arg(long, value_name = "CODEC", default_value = "none")]
    compression: Codec,
}

impl WriteArgs {
    fn destination(&self, path: std::path::PathBuf) -> gale_elpaco::Destination {
        let compression = match self.compression {
            Codec::None => Compression::None,
            Codec::Zstd => Compression::Zstd,
            Codec::Zlib => Compression::Zlib,
            Codec::Lz4 => Compression::Lz4,
            Codec::Snappy => Compression::Snappy,
        };
        gale_elpaco::Destination { path, replace: self.force, compression }
    }
}
