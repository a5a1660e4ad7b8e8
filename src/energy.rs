//! `--energy`: meters a run, and gives the ELPACO paper's figures for it.

use std::path::PathBuf;
use std::time::Duration;

use gale_hw::{Mark, MeterSpec, Recorder, Recording};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::terminal;
use crate::text::{count, table};

#[derive(Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Meters {
    #[serde(rename = "gale.meters")]
    all: Vec<MeterSpec>,
}

impl Default for Meters {
    fn default() -> Self {
        Self { all: vec![MeterSpec::Rapl {}] }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Energy")]
pub(crate) struct SysfsArgs {
    /// Where the host's /sys is mounted
    #[arg(long, value_name = "DIR", default_value = "/sys")]
    sysfs: PathBuf,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Energy")]
pub(crate) struct EnergyArgs {
    /// Meter this machine, first idle and then during the run, with RAPL or the meters of gale.meters
    #[arg(long, conflicts_with = "cluster")]
    energy: bool,
    #[command(flatten)]
    sysfs: SysfsArgs,
}

/// One span of time.
#[derive(Serialize)]
pub(crate) struct Figures {
    seconds: f64,
    pub joules: f64,
    watts: f64,
    /// The energy-delay product, in Joule-seconds.
    edp: f64,
    tuples: Option<u64>,
    tuples_per_second: Option<f64>,
    tuples_per_joule: Option<f64>,
}

impl Figures {
    pub fn new((seconds, watts): (f64, f64), tuples: Option<u64>) -> Self {
        let joules = watts * seconds;
        let [tuples_per_second, tuples_per_joule] =
            [seconds, joules].map(|whole| tuples.map(|tuples| tuples as f64 / whole));
        Self { seconds, joules, watts, edp: joules * seconds, tuples, tuples_per_second, tuples_per_joule }
    }

    fn row(&self, name: &str) -> Vec<String> {
        let rates = [self.tuples_per_second, self.tuples_per_joule].map(|rate| {
            rate.map_or(
                String::new(),
                |rate| if rate < 100.0 { format!("{rate:.3}") } else { count(rate.round() as u64) },
            )
        });
        let others = [self.seconds, self.watts, self.joules, self.edp].map(|figure| format!("{figure:.3}"));
        [name.to_owned()].into_iter().chain(others).chain(rates).collect()
    }
}

/// What is reported.
#[derive(Serialize)]
pub(crate) struct Energy {
    source: String,
    scope: String,
    nodes: Vec<String>,
    idle_watts: Option<f64>,
    #[serde(flatten)]
    pub whole: Figures,
    /// Without the start-up, if that leaves enough for a figure.
    processing: Option<Figures>,
}

impl Energy {
    pub fn describe(&self) -> String {
        let Self { source, scope, nodes, idle_watts, whole, processing } = self;
        let idle = idle_watts.map_or("unavailable".to_owned(), |watts| format!("{watts:.3} W"));
        let header = ["", "seconds", "watts", "Joules", "EDP, J s", "tuples/s", "tuples/J"].map(String::from).to_vec();
        let rows = [header, whole.row("whole run")].into_iter().chain(processing.iter().map(|it| it.row("processing")));
        format!("Energy of {} by {source}, scope {scope}; idle power {idle}\n{}", nodes.join(", "), table(rows, 1))
    }
}

/// A recording that has begun with a spell of idleness.
pub(crate) struct Session {
    pub recorder: Recorder,
    idle: Mark,
    pub start: Mark,
}

impl Session {
    pub fn start(meters: &Meters, SysfsArgs { sysfs }: &SysfsArgs) -> anyhow::Result<Self> {
        let (mut recorder, is_interrupted) = (Recorder::start(&meters.all, sysfs)?, terminal::interruption()?);
        let idle = recorder.mark();
        eprintln!("Measuring the idle power.");
        while !recorder.has_enough() && !is_interrupted() {
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(Self { start: recorder.mark(), recorder, idle })
    }

    /// `whole` makes the figures of the whole run from its seconds and its watts.
    pub fn stop(self, end: Mark, whole: impl FnOnce((f64, f64)) -> Figures) -> anyhow::Result<(Energy, Recording)> {
        let (source, scope, recording) =
            (self.recorder.source.clone(), self.recorder.scope.clone(), self.recorder.stop());
        let whole = whole(recording.between(self.start, end)?);
        let idle_watts = recording.between(self.idle, self.start).ok().map(|(_, watts)| watts);
        Ok((
            Energy { source, scope, nodes: Vec::from_iter(gale_hw::host_name()), idle_watts, whole, processing: None },
            recording,
        ))
    }
}

/// The tuples of a selection. One that has resumed has spent its energy on only a part of them, and so gets no rates.
pub(crate) fn tracks(summary: &gale_elpaco::Summary) -> Option<u64> {
    (summary.splits.reused == 0).then_some(summary.tracks)
}

/// Without `--energy` it does nothing. A meter's fault never costs a run its results.
#[derive(Default)]
pub(crate) struct Metering {
    is_wanted: bool,
    /// With the start of the processing.
    session: Option<(Session, Mark)>,
}

fn or_say_why<T>(outcome: anyhow::Result<T>) -> Option<T> {
    outcome.inspect_err(|error| tracing::warn!("the energy is unavailable: {error:#}")).ok()
}

impl Metering {
    pub fn start(args: &EnergyArgs, meters: &Meters) -> Self {
        let session = args.energy.then(|| or_say_why(Session::start(meters, &args.sysfs))).flatten();
        Self {
            is_wanted: args.energy,
            session: session.map(|session| (session.start, session)).map(|(start, session)| (session, start)),
        }
    }

    /// Notes that the start-up is over.
    pub fn begin_processing(&mut self) {
        self.session.iter_mut().for_each(|(session, processing)| *processing = session.recorder.mark());
    }

    /// Ends it, and adds its figures to both forms of a run's results.
    pub fn add_to(self, tuples: Option<u64>, json: &mut Value, text: &mut String) {
        let energy = self.session.and_then(|(mut session, processing)| {
            let (end, figures) = (session.recorder.mark(), |span| Figures::new(span, tuples));
            let (energy, recording) = or_say_why(session.stop(end, figures))?;
            Some(Energy { processing: recording.between(processing, end).ok().map(figures), ..energy })
        });
        if self.is_wanted {
            *text = format!(
                "{}\n\n{}",
                text.trim_end(),
                energy.as_ref().map_or("Energy: unavailable".to_owned(), Energy::describe)
            );
            json["energy"] = json!(energy);
        }
    }
}
