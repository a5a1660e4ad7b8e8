//! Runs a predictor for each component in each worker, and for each worker, and acts on what they say.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gale_cluster::protocol::{Outline, Phase, TopologyView, WorkerView};
use gale_engine::ComponentMetrics;
use gale_hw::energy::Moment;
use gale_scheduler::Condition;
use gale_scheduler::forecast::{Experience, Predictor, Stream};

use super::features::{Crew, Gauge, HostGauge, NAMES, Sample, WORKER};
use super::recording::Recording;
use super::remedy::Case;
use super::settings::{Cause, Predicate};
use super::{Action, Forecast, Settings, keep_last};
use crate::{Control, store};

const KIND: &str = "forecast";
/// The seconds between two questions to the nodes about their load and their heat.
const VITALS_SECS: f64 = 2.0;
/// A call that has taken this long is watched closely.
const UNEASY_STALL_SECS: f64 = 0.25;
/// A bolt is not the one to blame if all in its worker are so many times slower.
const SHARED_SLOWDOWN: f64 = 2.0;

struct Subject {
    predictor: Predictor,
    predicates: Vec<Condition>,
    causes: Vec<Cause>,
    gauge: Gauge,
    /// When something was last done for it, or last said about why not.
    acted: f64,
    /// What that was.
    excuse: Option<String>,
}

/// A worker's place on its node, which outlasts its process.
#[derive(Default)]
struct Seat {
    pid: Option<u32>,
    clock: f64,
    gauge: HostGauge,
    is_uneasy: bool,
}

/// Its memory is bounded for each subject.
pub struct Forecaster {
    settings: Settings,
    predicates: Vec<Predicate>,
    file: Option<PathBuf>,
    /// By subject.
    learnt: BTreeMap<String, Experience>,
    subjects: BTreeMap<String, Subject>,
    seats: BTreeMap<String, Seat>,
    vitals: Option<(f64, Moment)>,
    recording: Option<Recording>,
    forecast: Forecast,
}

impl Forecaster {
    /// For the topology with this `name` and `outline`. It goes on from what was learnt in its earlier runs.
    pub fn new(settings: &Settings, name: &str, outline: &Outline) -> anyhow::Result<Self> {
        let (predicates, file) = (settings.predicates(outline)?, settings.file(name));
        let learnt = file.as_deref().map(|path| store::load(path, KIND)).transpose()?.unwrap_or_default();
        let recording = settings.record.as_deref().map(Recording::create).transpose()?;
        let (subjects, seats, vitals, forecast) = Default::default();
        Ok(Self { settings: settings.clone(), predicates, file, learnt, subjects, seats, vitals, recording, forecast })
    }

    /// All that has come of it so far.
    pub fn report(&self) -> Forecast {
        self.forecast
            .clone()
            .with(self.subjects.iter().map(|(name, it)| (name, &it.predictor)), self.settings.horizon_secs)
    }

    pub(super) fn is_uneasy(&self) -> bool {
        self.seats.values().any(|seat| seat.is_uneasy)
    }

    /// Only what has seen a failure is kept.
    pub(super) fn save(&mut self) {
        let all = self
            .subjects
            .iter()
            .map(|(name, it)| (name, it.predictor.experience()))
            .filter(|it| it.1.is_worth_keeping());
        self.learnt.extend(all.map(|(name, experience)| (name.clone(), experience.clone())));
        if let Some(Err(error)) =
            self.file.as_ref().filter(|_| !self.learnt.is_empty()).map(|path| store::save(path, KIND, &self.learnt))
        {
            tracing::warn!(
                "what the forecaster has learnt is not kept: {error:#}; gale.forecast.file sets another file"
            );
            self.file = None;
        }
    }

    fn subject(&mut self, id: &str, seat: &str) -> &mut Subject {
        self.subjects.entry(format!("{id}{seat}")).or_insert_with_key(|name| {
            let own = self.predicates.iter().filter(|it| it.subject.as_deref().is_none_or(|subject| subject == id));
            let (causes, predicates): (Vec<_>, Vec<_>) = own.map(|it| (it.cause, it.condition.clone())).unzip();
            // Most crashes and stalls have no sign, and one of them must not teach it to cry wolf.
            let trusts_new_trees = causes.contains(&Cause::Own);
            let features = NAMES.iter().map(|name| name.to_string()).collect();
            let stream = Stream {
                features,
                predicates: predicates.clone(),
                horizon: self.settings.horizon_secs,
                trusts_new_trees,
            };
            let predictor = Predictor::new(stream, self.learnt.get(name).cloned());
            Subject { predictor, predicates, causes, gauge: Gauge::default(), acted: f64::MIN, excuse: None }
        })
    }

    /// Returns what it is failing of, or can be trusted to.
    fn observe(&mut self, name: &str, time: f64, sample: &Sample) -> Option<Cause> {
        let (subject, numbers) = (self.subjects.get_mut(name)?, sample.numbers());
        if let Some(Err(error)) = self.recording.as_mut().map(|recording| recording.add(time, name, &numbers)) {
            tracing::warn!("the samples are recorded no further: {error}");
            self.recording = None;
        }
        if let Some(event) = subject.predictor.observe(time, &numbers) {
            tracing::warn!("{name}: {}", self.forecast.note(time, name, event, &subject.predicates));
            keep_last(&mut self.forecast.alerts);
            keep_last(&mut self.forecast.failures);
        }
        let expected = subject.predictor.alert().filter(|omen| omen.is_proven).map(|omen| omen.predicate);
        let cause = subject.predictor.failing.or(expected).map(|predicate| subject.causes[predicate]);
        if sample.restarts > Some(0.0) {
            subject.predictor.recover();
            return None;
        }
        cause
    }

    fn act(&mut self, control: &dyn Control, name: String, case: &Case) {
        let time = case.view.uptime_secs;
        let rested = self.subjects.get_mut(&name).filter(|subject| time - subject.acted >= self.settings.pause_secs);
        let Some((subject, remedy)) = rested.zip(case.remedy()) else { return };
        subject.acted = time;
        match remedy
            .and_then(|(request, action)| control.order(request).map(|()| action).map_err(|error| error.to_string()))
        {
            Ok(action) => {
                tracing::warn!("{name}: {action}");
                subject.predictor.restart();
                self.forecast.totals.actions += 1;
                self.forecast.actions.push(Action { time, subject: name, action: action.to_owned() });
                keep_last(&mut self.forecast.actions);
            }
            Err(excuse) if subject.excuse.as_ref() != Some(&excuse) => {
                tracing::warn!("{name}: nothing is done about it, since {}", subject.excuse.insert(excuse));
            }
            Err(_) => {}
        }
    }

    fn look_at_worker(
        &mut self,
        control: &dyn Control,
        view: &TopologyView,
        worker: &WorkerView,
        place: &str,
        seat: &mut Seat,
    ) -> Option<()> {
        let (outline, metrics, clock) = (view.outline.as_ref()?, view.metrics.as_ref()?, worker.uptime_secs);
        let footprint = worker.footprint.filter(|_| clock != seat.clock)?;
        if seat.pid != worker.pid {
            for id in worker.tasks.keys().map(String::as_str).chain([WORKER]) {
                let subject = self.subject(id, place);
                (subject.gauge, ()) = (Gauge::default(), subject.predictor.restart());
            }
            *seat = Seat { pid: worker.pid, ..Seat::default() };
        }
        let vitals = self.vitals.as_ref().and_then(|(_, nodes)| nodes.get(&worker.member.node));
        let latency_limit_ms = outline.config.message_timeouts.then_some(1e3 * outline.config.message_timeout_secs);
        let mut host = Sample { latency_limit_ms, ..seat.gauge.sample(clock, footprint, vitals) };
        let crew = |it: &'_ ComponentMetrics| {
            worker.tasks.get(&it.id).map(|&count| (count * it.parallelism) as f64 / it.tasks.len().max(1) as f64)
        };
        let (mut troubles, mut paces, horizon) = (Vec::new(), Vec::new(), self.settings.horizon_secs);
        (seat.clock, seat.is_uneasy) = (clock, false);
        for (shape, component) in outline.components.iter().zip(&metrics.components) {
            let Some(executors) = crew(component) else { continue };
            let tasks = component
                .tasks
                .iter()
                .filter(|task| view.workers.len() == 1 || worker.task_ids.contains(&task.id))
                .collect();
            let (crew, subject) = (Crew { kind: shape.kind, tasks, executors }, self.subject(&shape.id, place));
            let Some((sample, is_new)) = subject.gauge.sample(clock, &crew, &host, horizon) else { continue };
            is_new.then(|| subject.predictor.restart());
            paces.extend(subject.gauge.pace);
            let cause = self.observe(&format!("{}{place}", shape.id), view.uptime_secs, &sample);
            seat.is_uneasy |=
                self.subject(&shape.id, place).predictor.is_uneasy() || sample.stall_secs > Some(UNEASY_STALL_SECS);
            troubles.extend(cause.map(|cause| (cause, Some((shape, crew)))));
        }
        host.slowdown = seat.gauge.slowdown(clock, &paces);
        troubles.retain(|(cause, _)| *cause != Cause::Slowdown || host.slowdown < Some(SHARED_SLOWDOWN));
        troubles.extend(self.observe(&format!("{WORKER}{place}"), view.uptime_secs, &host).map(|cause| (cause, None)));
        seat.is_uneasy |= self.subject(WORKER, place).predictor.is_uneasy();
        let restartable = [&self.settings.restartable[..], &self.settings.stateless].concat();
        for (cause, component) in troubles.iter().filter(|_| view.status == Phase::Active) {
            let (component, cause) = (component.as_ref().map(|(shape, crew)| (*shape, crew)), *cause);
            let name = format!("{}{place}", component.map_or(WORKER, |(shape, _)| &shape.id));
            self.act(control, name, &Case { view, outline, restartable: &restartable, worker, component, cause });
        }
        Some(())
    }

    pub(super) fn look(&mut self, control: &dyn Control, view: &TopologyView) {
        if self.vitals.as_ref().is_none_or(|(time, _)| view.uptime_secs - time >= VITALS_SECS) {
            self.vitals = control.list().ok().map(|cluster| (view.uptime_secs, crate::power::moment(&cluster)));
        }
        let (mut old, failures) = (std::mem::take(&mut self.seats), self.forecast.totals.failures);
        for worker in view.workers.iter().filter(|worker| !worker.member.is_leaving) {
            // The one worker of a run in this process has no port, and needs no name.
            let node = if worker.member.port == 0 { String::new() } else { format!(" on {}", worker.member.node) };
            let mut places = [node.clone()].into_iter().chain((2..).map(|number| format!("{node}, {number}")));
            let place = places.find(|place| !self.seats.contains_key(place)).unwrap_or_default();
            let mut seat = old.remove(&place).unwrap_or_default();
            self.look_at_worker(control, view, worker, &place, &mut seat);
            self.seats.insert(place, seat);
        }
        // An alert does not outlast its worker.
        let left = self.subjects.iter_mut().filter(|(name, _)| old.keys().any(|place| name.ends_with(place)));
        left.for_each(|(_, subject)| subject.predictor.restart());
        if self.forecast.totals.failures > failures {
            self.save();
        }
    }
}
