//! `gale energy`: meters any command, so that short runs and other programs are measured as `--energy` does.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde::Serialize;

use crate::energy::{Energy, Figures, Session, SysfsArgs};
use crate::settings::Settings;
use crate::terminal;
use crate::text::counted;

/// There is no confidence interval from fewer groups of runs.
const GROUPS_MIN: usize = 5;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  gale energy --min-time 30s --tuples 23000000 -- gale select ds-phi-pi tracks/")]
pub(crate) struct Args {
    /// Repeat it for at least this long, and as long as the meter needs [default: run it once]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    min_time: Option<Duration>,
    /// Run it once before, unmetered, so that its files are in the page cache
    #[arg(long)]
    warm: bool,
    /// The tuples that one run handles
    #[arg(long, value_name = "N")]
    tuples: Option<u64>,
    /// Print the figures as one JSON object
    #[arg(long)]
    json: bool,
    /// The program and its arguments. What it prints goes to standard error
    #[arg(required = true, last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    sysfs: SysfsArgs,
}

/// The figures are the means of one run.
#[derive(Serialize)]
struct Outcome {
    runs: u64,
    /// Half the width of the 95% confidence interval of the Joules.
    joules_margin: Option<f64>,
    energy: Energy,
}

fn margin(samples: &[f64]) -> Option<f64> {
    let (count, mean) = (samples.len() as f64, samples.iter().sum::<f64>() / samples.len() as f64);
    let (freedom, squares) = (count - 1.0, samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>());
    // Student's t, to within 0.3% from four degrees of freedom on.
    let t = 1.96 + 2.37 / freedom + 3.6 / freedom.powi(2);
    (samples.len() >= GROUPS_MIN).then(|| t * (squares / freedom / count).sqrt())
}

pub(crate) fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let (name, is_interrupted) = (args.command[0].to_string_lossy(), terminal::interruption()?);
    let run_once = || {
        ensure!(!is_interrupted(), "it was interrupted");
        let status =
            Command::new(&args.command[0]).args(&args.command[1..]).stdout(Stdio::from(std::io::stderr())).status();
        let status = status.with_context(|| name.to_string())?;
        ensure!(!is_interrupted(), "it was interrupted, so there is no figure");
        ensure!(status.success(), "{name} ended with {status}, so there is no figure");
        Ok(())
    };
    args.warm.then(run_once).transpose()?;
    let mut session = Session::start(&settings.meters, &args.sysfs).context("the energy is unavailable")?;
    let (started, mut groups) = (Instant::now(), Vec::new());
    // A group of runs is long enough for a figure of its own.
    let mut end = session.start;
    while groups.is_empty() || started.elapsed() < args.min_time.unwrap_or_default() {
        let mut runs = 0;
        while runs == 0 || (args.min_time.is_some() && !session.recorder.has_enough()) {
            runs += run_once().map(|()| 1)?;
        }
        groups.push((std::mem::replace(&mut end, session.recorder.mark()), end, runs));
    }
    let runs = groups.iter().map(|group| group.2).sum::<u64>();
    let of_one = |(seconds, watts): (f64, f64), runs: u64| Figures::new((seconds / runs as f64, watts), args.tuples);
    let (energy, recording) = session.stop(end, |span| of_one(span, runs)).context("the energy is unavailable")?;
    let each =
        groups.iter().filter_map(|&(from, to, runs)| Some(of_one(recording.between(from, to).ok()?, runs).joules));
    terminal::print(&Outcome { runs, joules_margin: margin(&Vec::from_iter(each)), energy }, args.json, |outcome| {
        let margin = outcome
            .joules_margin
            .map(|margin| format!(": {:.3} ± {margin:.3} J, at 95% confidence", outcome.energy.whole.joules));
        format!("{}The mean of {}{}", outcome.energy.describe(), counted(runs, "run"), margin.unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_margin_is_students() {
        // From scipy.stats.t.interval.
        for (count, expected) in [(5, 1.96324), (10, 2.16585), (31, 3.33502)] {
            let margin = super::margin(&Vec::from_iter((0..count).map(f64::from))).unwrap();
            assert!((margin / expected - 1.0).abs() < 0.003, "{count}: {margin}");
        }
        assert_eq!(super::margin(&[1.0, 2.0, 3.0, 4.0]), None);
    }
}
