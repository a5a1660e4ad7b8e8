//! `--ui`, `--autotune` and `--forecast`: what watches a run through its `Control`, while this process waits for it.

use std::io::IsTerminal;
use std::sync::Arc;

use gale_cluster::Client;
use gale_cluster::protocol::{Outline, Request, Topic, TopologyId};
use gale_control::care::{Autotuner, Caretaker, Duties, Forecaster};
use gale_control::http::Server;
use gale_control::{Control, Local};
use gale_elpaco::Summary;
use gale_engine::Handle;
use gale_hw::Monitor;
use gale_scheduler::model::Design;
use serde_json::{Value, json};

use crate::results::Annex;
use crate::settings::Settings;
use crate::{terminal, text};

/// A page with more would be too long to follow.
const SELECTIONS_SHOWN: usize = 12;

/// What the dashboard shows of a selection's results, when this share of its input is `done`.
pub(crate) fn results(summary: &Summary, done: Option<f64>) -> Value {
    let selections = summary.selections.iter().take(SELECTIONS_SHOWN).map(|selection| {
        let (all, cut_flow) = (json!(selection), Vec::from_iter(selection.cut_flow.iter().filter(|line| line.is_worth_showing())));
        json!({"name": all["name"], "decay": all["decay"], "candidates": all["candidates"], "histogram": all["histogram"], "cut_flow": cut_flow})
    });
    let more = summary.selections.len().saturating_sub(SELECTIONS_SHOWN);
    json!({"tracks": summary.tracks, "events": summary.events, "done": done, "selections": Vec::from_iter(selections), "more": more})
}

#[derive(clap::Args)]
#[command(next_help_heading = "Self-management")]
pub(crate) struct CareArgs {
    /// Keep its executors in step with its load, as it runs
    #[arg(long)]
    autotune: bool,
    /// Warn of failures, and restart or move what may be restarted before they come
    #[arg(long)]
    forecast: bool,
}

impl CareArgs {
    pub fn duties(&self, settings: &Settings, name: &str, outline: impl FnOnce() -> Outline) -> anyhow::Result<Duties> {
        let outline = std::cell::LazyCell::new(outline);
        Ok(Duties {
            autotuner: self.autotune.then(|| Autotuner::new(&settings.care, &outline)).transpose()?,
            forecaster: self.forecast.then(|| Forecaster::new(&settings.care, name, &outline)).transpose()?,
        })
    }
}

/// Without those options it does nothing.
#[derive(Default)]
pub(crate) struct Oversight {
    /// These three wait until there is something to watch.
    server: Option<(Server, Value)>,
    machine: Option<(Vec<String>, Arc<Monitor>)>,
    duties: Duties,
    /// The costs of the run, if they are known.
    pub design: Option<Box<Design>>,
    pub has_dashboard: bool,
    local: Option<Arc<Local>>,
    control: Option<Arc<dyn Control>>,
    id: TopologyId,
    caretaker: Option<Caretaker>,
}

impl Oversight {
    /// For a run in this process, the dashboard shows the meters of any `monitor`, and hides the `secrets` in its log.
    pub fn open(
        has_dashboard: bool,
        duties: Duties,
        settings: &Settings,
        is_on_cluster: bool,
        monitor: Option<Arc<Monitor>>,
        secrets: &[String],
    ) -> anyhow::Result<Self> {
        let server = has_dashboard.then(|| Server::bind(settings.control.clone(), true)).transpose()?;
        let is_wanted = has_dashboard || !duties.is_empty();
        let mut oversight =
            Self { server: server.map(|server| (server, settings.shown())), duties, has_dashboard, ..Self::default() };
        if is_on_cluster {
            oversight.connect(Arc::new(Client::new(&settings.cluster)?.impatient()));
        } else if is_wanted {
            oversight.machine =
                Some((secrets.to_vec(), monitor.unwrap_or_else(|| Arc::new(Monitor::new(&settings.machine)))));
        }
        Ok(oversight)
    }

    fn connect(&mut self, control: Arc<dyn Control>) {
        let serve = |(server, configuration): (Server, Value)| {
            eprintln!("The dashboard is at {}", server.link()?);
            server.start(control.clone(), configuration)
        };
        self.server
            .take()
            .map_or(Ok(()), serve)
            .unwrap_or_else(|error| tracing::warn!("there is no dashboard: {error}"));
        self.control = Some(control);
    }

    /// From now on it is about the topology with this `id`.
    pub fn follow(&mut self, id: TopologyId) {
        self.id = id;
        if let Some(control) = self.control.clone().filter(|_| !self.duties.is_empty()) {
            let started = Caretaker::start(std::mem::take(&mut self.duties), control, id);
            self.caretaker = started.inspect_err(|error| tracing::error!("nothing looks after it: {error}")).ok();
        }
    }

    /// The same for a `run` in this process. Returns whether the user has killed it in the dashboard.
    pub fn show(&mut self, run: &Handle) -> bool {
        if let Some((secrets, monitor)) = self.machine.take() {
            let local =
                self.local.insert(Arc::new(Local::new(run.clone(), secrets, monitor, self.design.take()))).clone();
            self.connect(local.clone());
            self.follow(local.id);
        }
        self.local.as_ref().inspect(|local| local.follow(run)).is_some_and(|local| local.is_killed())
    }

    pub fn publish(&self, topic: Topic, news: impl FnOnce() -> Option<Value>) {
        if let Some((control, news)) = self.control.as_ref().and_then(|control| Some((control, news()?))) {
            _ = control.order(Request::Publish(self.id, topic, news));
        }
    }

    /// Whether its topology is over.
    pub fn is_done(&self) -> bool {
        self.caretaker.as_ref().is_none_or(Caretaker::is_done)
    }

    /// Ends its duties, and returns what has come of them.
    pub fn annexes(&mut self) -> Vec<Annex> {
        let Duties { autotuner, forecaster } =
            self.caretaker.take().map_or_else(|| std::mem::take(&mut self.duties), Caretaker::stop);
        let changes = autotuner.map(|it| Annex {
            key: "autotune",
            json: json!(it.changes),
            text: text::care::autotune(&it.changes),
        });
        let forecast = forecaster.map(|it| it.report()).map(|it| Annex {
            key: "forecast",
            json: json!(it),
            text: text::care::forecast(&it),
        });
        changes.into_iter().chain(forecast).collect()
    }

    /// Someone at a terminal gets to look at how it has ended, unless they have ended it themselves.
    pub fn linger(self, summary: Option<&Summary>) -> anyhow::Result<()> {
        let is_interrupted = terminal::interruption()?;
        let is_watched = self.has_dashboard && !is_interrupted() && std::io::stderr().is_terminal();
        if let Some(local) = self.local.as_ref().filter(|local| is_watched && !local.is_killed()) {
            self.publish(Topic::Results, || summary.map(|summary| results(summary, Some(1.0))));
            local.finished();
            eprintln!("The dashboard stays until Ctrl-C.");
            terminal::wait_until(is_interrupted);
        }
        Ok(())
    }
}
