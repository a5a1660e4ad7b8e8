//! `--energy`: meters a run, and gives the ELPACO paper's figures for it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use gale_cluster::Client;
use gale_cluster::protocol::{Phase, TopologyView};
use gale_hw::Monitor;
use gale_hw::energy::{Coverage, Energy, Mark, Probe, Recorder};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::results::Annex;
use crate::settings::Settings;
use crate::{terminal, text};

#[derive(clap::Args)]
#[command(next_help_heading = "Energy")]
pub(crate) struct SysfsArgs {
    /// Where this machine's /sys is mounted; a supervisor takes it as -c gale.sysfs=DIR [default: /sys]
    #[arg(long, value_name = "DIR")]
    sysfs: Option<PathBuf>,
}

impl SysfsArgs {
    pub fn machine(&self, settings: &Settings) -> gale_hw::Settings {
        let mut machine = settings.machine.clone();
        machine.sysfs = self.sysfs.clone().unwrap_or(machine.sysfs);
        machine
    }

    pub fn recorder(&self, settings: &Settings, is_on_cluster: bool) -> anyhow::Result<Recorder> {
        recorder(settings, &self.machine(settings), is_on_cluster)
    }
}

/// One for the cluster, or else for this `machine`.
pub(crate) fn recorder(
    settings: &Settings,
    machine: &gale_hw::Settings,
    is_on_cluster: bool,
) -> anyhow::Result<Recorder> {
    Recorder::new(if is_on_cluster { Arc::new(Client::new(&settings.cluster)?) } else { Monitor::of_all(machine) })
}

#[derive(clap::Args)]
#[command(next_help_heading = "Energy")]
pub(crate) struct EnergyArgs {
    /// Meter this machine, or the run's nodes, first idle and then at work, with RAPL or the meters of gale.meters
    #[arg(long)]
    energy: bool,
    /// Tell gale sweep how the run goes
    #[arg(long, hide = true)]
    announce: bool,
    #[command(flatten)]
    sysfs: SysfsArgs,
}

/// What a run tells `gale sweep`, each on a line of standard output.
#[derive(Serialize, Deserialize)]
pub(crate) enum Announcement {
    GaleIsProcessing,
    GaleHasEnded { tuples: Option<u64>, nodes: Option<BTreeSet<String>> },
}

pub(crate) fn measure_idle(recorder: &mut Recorder) -> anyhow::Result<()> {
    if recorder.has_meters() {
        eprintln!("Measuring the idle power.");
        recorder.measure_idle(terminal::interruption()?);
    }
    Ok(())
}

/// The tuples of a selection. One that has resumed has spent its energy on only a part of them, and so gets no rates.
pub(crate) fn tracks(summary: &gale_elpaco::Summary) -> Option<u64> {
    (summary.splits.reused == 0).then_some(summary.tracks)
}

/// Without `--energy` it does nothing. A meter's fault never costs a run its results.
#[derive(Default)]
pub(crate) struct Metering {
    is_wanted: bool,
    announces: bool,
    is_processing: bool,
    /// Of a run on this machine, if it is metered or has a dashboard.
    pub monitor: Option<Arc<Monitor>>,
    /// With the start of the run, and of its processing.
    session: Option<(Recorder, [Mark; 2])>,
    /// On a cluster, all that have had a worker.
    nodes: Option<BTreeSet<String>>,
    /// The node and the process of each of those workers, and how many the run has now.
    workers: (BTreeSet<(String, u32)>, usize),
}

fn or_say_why<T>(outcome: anyhow::Result<T>) -> Option<T> {
    outcome
        .inspect_err(|error| tracing::warn!("the energy is unavailable: {}", text::printable(&format!("{error:#}"))))
        .ok()
}

impl Metering {
    pub fn start(args: &EnergyArgs, settings: &Settings, is_on_cluster: bool, has_dashboard: bool) -> Self {
        let monitor =
            ((args.energy || has_dashboard) && !is_on_cluster).then(|| Monitor::of_all(&args.sysfs.machine(settings)));
        let begin = || {
            let mut recorder = monitor
                .clone()
                .map_or_else(|| args.sysfs.recorder(settings, true), |own| Recorder::new(own as Arc<dyn Probe>))?;
            // Some nodes of a cluster may take no part, and those need no meter.
            if !is_on_cluster || !recorder.has_meters() {
                Coverage::of(recorder.first(), None)?;
            }
            measure_idle(&mut recorder)?;
            let start = recorder.mark();
            Ok((recorder, [start.clone(), start]))
        };
        let (session, nodes) = (args.energy.then(|| or_say_why(begin())).flatten(), is_on_cluster.then(BTreeSet::new));
        Self {
            is_wanted: args.energy,
            announces: args.announce,
            is_processing: false,
            monitor,
            session,
            nodes,
            workers: Default::default(),
        }
    }

    fn announce(&self, news: &Announcement) {
        _ = self.announces.then(|| terminal::print(news, true, |_| String::new()));
    }

    /// Notes that the start-up is over.
    pub fn begin_processing(&mut self) {
        if !std::mem::replace(&mut self.is_processing, true) {
            self.session.iter_mut().for_each(|(recorder, [_, processing])| *processing = recorder.mark());
            self.announce(&Announcement::GaleIsProcessing);
        }
    }

    /// Notes how the run stands on its cluster.
    pub fn follow(&mut self, view: &TopologyView) {
        self.nodes.iter_mut().for_each(|nodes| nodes.extend(view.nodes()));
        self.workers.0.extend(view.workers.iter().filter_map(|worker| Some((worker.member.node.clone(), worker.pid?))));
        self.workers.1 = view.workers.len();
        if view.status == Phase::Active {
            self.begin_processing();
        }
    }

    /// The counts of a worker end with it.
    pub fn has_lost_counts(&self) -> bool {
        self.workers.0.len() > self.workers.1
    }

    /// Ends it. With `--energy` it returns its figures, or that there are none.
    pub fn stop(self, tuples: Option<u64>) -> Option<Annex> {
        self.announce(&Announcement::GaleHasEnded { tuples, nodes: self.nodes.clone() });
        let energy = self.session.and_then(|(recorder, [start, processing])| {
            let (end, nodes) = (recorder.mark(), self.nodes.as_ref());
            let energy = or_say_why(recorder.energy(&[[start, end.clone()]], 1, nodes, tuples))?;
            Some(Energy {
                processing: recorder
                    .figures(&[[processing, end]], 1, nodes, tuples)
                    .ok()
                    .filter(|_| self.is_processing),
                ..energy
            })
        });
        let text = energy.as_ref().map_or("Energy: unavailable".to_owned(), text::energy::describe);
        self.is_wanted.then(|| Annex { key: "energy", json: json!(energy), text })
    }
}
