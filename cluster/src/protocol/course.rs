//! One topology's way from its start, through moves, to the end of its streams.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use gale_engine::remote::WorkerId;
use gale_engine::{Drain, Error, Renewal, Snapshot, TaskId};

use super::{
    Deployment, Logged, Phase, Pulse, Record, Signals, Status, Topic, TopologyId, TopologyView, WorkerReport,
    WorkerView,
};

/// Trees that are still pending this long after all has come to rest are held by a bolt, and not worth waiting for.
const HELD_TREES_PATIENCE: Duration = Duration::from_secs(1);
const ERRORS_KEPT: usize = 50;
/// A topology that a client waits for fails when a worker has crashed this often in a row, and no other node can
/// take its tasks.
pub(super) const CRASHES_MAX: u32 = 8;

/// Why a node cannot start this worker, or the worker cannot load its topology there.
pub(super) fn trouble(report: &WorkerReport) -> Option<String> {
    let unloaded = || report.pulse.as_ref().filter(|pulse| pulse.version == 0)?.failure.as_ref().map(Error::to_string);
    report.trouble.clone().or_else(unloaded)
}

/// A record, and what only the present leader knows of it.
pub(super) struct Course {
    pub record: Record,
    pub is_stored: bool,
    pub reports: BTreeMap<WorkerId, WorkerReport>,
    /// Since when each worker has been running, if it is.
    pub running: BTreeMap<WorkerId, Duration>,
    /// Why it does not fit, or cannot leave a node.
    pub obstacle: Option<String>,
    /// The nodes that it avoids, and until when.
    pub bans: BTreeMap<String, Duration>,
    /// Those that it is to leave in good order, and until when.
    pub shunned: BTreeMap<String, Duration>,
    /// The last worker that has been told to make way for another, and how.
    pub replaced: Option<(WorkerId, Renewal)>,
    /// See [`Order::renewals`](super::Order::renewals).
    pub renewals: BTreeMap<TaskId, (u64, Renewal)>,
    /// See [`TopologyView::published`].
    pub published: BTreeMap<Topic, serde_json::Value>,
    /// Until when its workers' logs are fetched.
    pub shows_log_until: Option<Duration>,
    /// When its client last asked about it.
    pub asked: Duration,
    /// When the kill, the move or the layout that it waits for began.
    pub since: Duration,
    probe: u64,
    /// What the workers answered to the probe before.
    wave: Option<Vec<u64>>,
    is_probing: bool,
    errors: BTreeSet<Logged>,
    last_metrics: Option<Snapshot>,
}

impl Course {
    pub fn new(record: Record, now: Duration, first_probe: u64) -> Self {
        let (reports, running, obstacle, bans, wave, is_probing, errors, last_metrics) = Default::default();
        let (is_stored, asked, since, probe) = (true, now, now, first_probe);
        Self {
            record,
            shunned: BTreeMap::new(),
            replaced: None,
            renewals: BTreeMap::new(),
            published: BTreeMap::new(),
            shows_log_until: None,
            is_stored,
            reports,
            running,
            obstacle,
            bans,
            asked,
            since,
            probe,
            wave,
            is_probing,
            errors,
            last_metrics,
        }
    }

    /// The record, which is then to be stored.
    pub fn edit(&mut self) -> &mut Record {
        self.is_stored = false;
        &mut self.record
    }

    pub fn hear(&mut self, report: WorkerReport, now: Duration) {
        if self.record.deployment.member(report.worker.1).is_some() {
            let since = self.running.remove(&report.worker.1).unwrap_or(now);
            self.running.extend(report.pulse.is_some().then_some((report.worker.1, since)));
            report.errors.iter().for_each(|error| self.log(error.clone()));
            self.reports.insert(report.worker.1, report);
        }
    }

    pub fn log(&mut self, error: Logged) {
        self.errors.insert(error);
        if self.errors.len() > ERRORS_KEPT {
            self.errors.pop_first();
        }
    }

    pub fn deploy(&mut self, deployment: Deployment, now: Duration) {
        if deployment != *self.record.deployment {
            if deployment.layout.version != self.record.deployment.layout.version {
                (self.since, self.is_probing) = (now, false);
                self.record.drain = Drain::default();
            }
            self.reports.retain(|&id, _| deployment.member(id).is_some());
            self.running.retain(|&id, _| deployment.member(id).is_some());
            let record = self.edit();
            record.last_worker =
                deployment.members.iter().map(|member| member.id).fold(record.last_worker, WorkerId::max);
            record.deployment = Arc::new(deployment);
        }
    }

    fn end(&mut self, status: Status, now: Duration) {
        let status = if let Status::Killed(_) = self.record.status { Status::Killed(0.0) } else { status };
        (self.last_metrics, self.obstacle, self.record.is_stranded) = (self.metrics(), None, false);
        self.deploy(Deployment { members: Vec::new(), donors: Vec::new(), ..(*self.record.deployment).clone() }, now);
        (self.edit().status, self.record.moves_within) = (status, None);
    }

    pub fn signals(&self) -> Signals {
        let Record { status, has_started, moves_within, drain, .. } = &self.record;
        let is_active = *status == Status::Active && *has_started && moves_within.is_none() && !self.record.is_stranded;
        let is_finishing = matches!(status, Status::Finishing | Status::Killed(_));
        Signals {
            is_active,
            is_finishing,
            told: drain.told,
            probe: if self.is_probing { self.probe } else { 0 },
            shows_log: self.shows_log_until.is_some(),
        }
    }

    /// Those of all its workers, if all have the layout.
    fn pulses(&self) -> Option<Vec<&Pulse>> {
        let Deployment { layout, members, .. } = &*self.record.deployment;
        let pulse = |id| self.reports.get(&id)?.pulse.as_ref().filter(|pulse| pulse.version == layout.version);
        members
            .iter()
            .map(|member| pulse(member.id))
            .collect::<Option<_>>()
            .filter(|_| !members.is_empty() && !self.record.is_stranded)
    }

    fn begin_probe(&mut self) {
        (self.probe, self.wave, self.is_probing) = (self.probe + 1, None, true);
    }

    /// Whether no tuple is anywhere: every worker has been at rest twice, and nothing reached it in between.
    fn is_at_rest(&mut self) -> bool {
        if !self.is_probing {
            self.begin_probe();
        }
        let answer = |pulse: &Pulse| (pulse.rested.0 == self.probe).then_some(pulse.rested.1);
        let Some(wave) = self.pulses().and_then(|pulses| pulses.into_iter().map(answer).collect::<Option<Vec<_>>>())
        else {
            return false;
        };
        self.is_probing = self.wave.as_ref() != Some(&wave);
        if self.is_probing {
            (self.probe, self.wave) = (self.probe + 1, Some(wave));
        }
        !self.is_probing
    }

    pub fn has_waited(&self, secs: f64, now: Duration) -> bool {
        now.saturating_sub(self.since).as_secs_f64() >= secs
    }

    /// Whether the tasks that are to move may do so now. Until the last move is over, its state is in transit.
    pub fn may_move(&mut self, now: Duration) -> bool {
        let Some(secs) = self.record.moves_within.filter(|_| self.record.deployment.is_settled()) else { return false };
        let is_clear = self.has_waited(HELD_TREES_PATIENCE.as_secs_f64(), now)
            || self.pulses().is_some_and(|pulses| pulses.iter().all(|pulse| !pulse.standing.has_pending));
        let is_at_rest = self.is_at_rest();
        if is_at_rest && !is_clear {
            self.begin_probe();
        }
        (is_at_rest && is_clear) || self.has_waited(secs, now)
    }

    /// Moves on as far as the workers' reports allow. Returns whether that has freed any worker.
    pub fn follow(&mut self, now: Duration) -> bool {
        self.shows_log_until.take_if(|until| *until <= now);
        let crashing = |report: &WorkerReport| {
            let last = report
                .errors
                .last()
                .filter(|_| self.record.spec.is_attached && self.obstacle.is_some() && report.crashes >= CRASHES_MAX)?;
            let (component, reason) =
                (format!("node {}", last.node), format!("{} ({CRASHES_MAX} times in a row)", last.message));
            Some(Error::Component { component, reason, subject: None })
        };
        let failure = |report: &WorkerReport| {
            // Once others have loaded it, the fault is the node's.
            let pulse = report.pulse.as_ref().filter(|pulse| pulse.version != 0 || !self.record.has_started);
            pulse.and_then(|pulse| pulse.failure.clone()).or_else(|| crashing(report))
        };
        if let Some(error) = self.reports.values().find_map(failure) {
            self.end(Status::Failed(error), now);
            return true;
        }
        let Some(pulses) = self.pulses() else { return false };
        let (deployment, state_folder) = (&*self.record.deployment, pulses[0].state_folder.clone());
        if let Some(other) = pulses.iter().position(|pulse| pulse.state_folder != state_folder) {
            let [one, other] = [0, other].map(|position| &deployment.members[position].node);
            self.end(
                Status::Failed(Error::Invalid(format!(
                    "{one} and {other} do not share gale.state.dir; put it where every node has it"
                ))),
                now,
            );
            return true;
        }
        if !deployment.is_settled() || deployment.members.iter().any(|member| member.is_leaving) {
            let are_done =
                deployment.members.iter().zip(pulses).all(|(member, pulse)| !member.is_leaving || pulse.is_idle);
            if are_done || self.has_waited(self.record.spec.patience_secs, now) {
                let members = deployment.members.iter().filter(|member| !member.is_leaving).cloned().collect();
                self.deploy(Deployment { layout: deployment.layout.clone(), members, donors: Vec::new() }, now);
                (self.edit().has_started, self.record.state_folder) = (true, state_folder);
                return true;
            }
            return false;
        }
        self.record.moves_within.is_none() && self.drain(now)
    }

    /// Takes the end of the streams through the components, as a run in one process does.
    fn drain(&mut self, now: Duration) -> bool {
        let is_finishing = self.signals().is_finishing;
        let is_exhausted = |pulses: Vec<&Pulse>| pulses.iter().all(|pulse| !pulse.standing.is_open);
        if !(is_finishing || self.pulses().is_some_and(is_exhausted)) {
            self.is_probing = false;
            return false;
        }
        if !self.is_at_rest() || !self.pulses().is_some_and(is_exhausted) {
            return false;
        }
        let standings = Vec::from_iter(self.pulses().into_iter().flatten().map(|pulse| pulse.standing));
        // A worker that has been started again has missed the end of its streams, so that starts it over as a replay does.
        let emitted = self
            .pulses()
            .into_iter()
            .flatten()
            .flat_map(|pulse| [pulse.standing.emitted, pulse.life])
            .fold(0, u64::wrapping_add);
        let mut drain = self.record.drain;
        if self.record.spec.must_drain && drain.advance(emitted, self.record.spec.demand.parts.len()) {
            self.edit().drain = drain;
        } else if is_finishing || standings.iter().all(|standing| !standing.has_pending) {
            self.end(Status::Finished, now);
            return true;
        } else {
            return false;
        }
        self.begin_probe();
        false
    }

    fn metrics(&self) -> Option<Snapshot> {
        let parts = self.reports.values().filter_map(|report| report.pulse.as_ref()?.metrics.as_deref());
        parts.cloned().reduce(Snapshot::merge).or_else(|| self.last_metrics.clone())
    }

    pub fn view(&self, id: TopologyId, millis: u64, in_full: bool, with_logs: bool) -> TopologyView {
        let Record { spec, status, deployment, .. } = &self.record;
        let mut tasks = BTreeMap::<_, (BTreeMap<_, _>, Vec<_>)>::new();
        for (task, component, worker) in deployment.layout.placed() {
            let (counts, ids) = tasks.entry(worker).or_default();
            *counts.entry(spec.demand.parts[component].id.clone()).or_default() += 1;
            ids.push(task);
        }
        let workers = deployment.members.iter().map(|member| {
            let (report, (tasks, task_ids)) =
                (self.reports.get(&member.id), tasks.remove(&member.id).unwrap_or_default());
            WorkerView {
                member: member.clone(),
                pid: report.and_then(|report| report.pid),
                tasks,
                task_ids,
                uptime_secs: report
                    .and_then(|report| report.pulse.as_ref()?.metrics.as_ref())
                    .map_or(0.0, |metrics| metrics.seconds),
                footprint: report.and_then(|report| report.pulse.as_ref()?.footprint),
                log: report.filter(|_| with_logs).and_then(|report| report.log.clone()),
            }
        });
        let failure = if let Status::Failed(error) = status { Some(error.clone()) } else { None };
        let status = match status {
            Status::Killed(_) => Phase::Killed,
            Status::Finished => Phase::Finished,
            Status::Failed(_) => Phase::Failed,
            _ if self.record.is_stranded => Phase::Waiting,
            _ if !self.record.has_started => Phase::Starting,
            _ if self.record.moves_within.is_some() || !deployment.is_settled() => Phase::Rebalancing,
            Status::Active => Phase::Active,
            Status::Inactive => Phase::Inactive,
            Status::Finishing => Phase::Finishing,
        };
        let trouble = || self.reports.values().find_map(trouble);
        TopologyView {
            name: spec.name.clone(),
            id,
            status,
            reason: failure.as_ref().map(Error::to_string).or(self.obstacle.clone()).or_else(trouble),
            failure,
            owner: spec.owner.clone(),
            uptime_secs: millis.saturating_sub(self.record.submitted_millis) as f64 / 1e3,
            tasks: deployment.layout.components.iter().map(|hosts| hosts.workers.len()).sum(),
            executors: deployment.layout.components.iter().map(|hosts| hosts.executors).sum(),
            outline: in_full.then(|| spec.outline.clone()),
            published: if in_full { self.published.clone() } else { BTreeMap::new() },
            workers: workers.collect(),
            metrics: in_full.then(|| self.metrics()).flatten(),
            errors: self.errors.iter().filter(|_| in_full).cloned().collect(),
        }
    }
}
