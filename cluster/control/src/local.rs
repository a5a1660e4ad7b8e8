//! A run in this process, as a cluster of one node with one worker.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::SystemTime;

use gale_cluster::protocol::{
    ClusterView, LOG_BYTES, Logged, Member, NodeInfo, NodeView, Outline, Phase, Request, Topic, TopologyId,
    TopologyView, WorkerView,
};
use gale_engine::{Handle, Knob};
use gale_hw::{Footprint, Monitor};
use gale_scheduler::model::Design;
use gale_scheduler::placement::Node;
use parking_lot::Mutex;

use crate::{Control, Error, Result};

const ERRORS_KEPT: usize = 50;

#[derive(Default)]
struct Lines {
    text: VecDeque<u8>,
    errors: VecDeque<Logged>,
    secrets: Vec<String>,
}

static LINES: Mutex<Option<Lines>> = Mutex::new(None);

/// Standard error, for a log. Once there is a [`Local`], the end of it is kept for that.
pub struct Journal;

impl Write for Journal {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        if let Some(Lines { text, errors, secrets }) = &mut *LINES.lock() {
            let line = gale_cluster::redact(&String::from_utf8_lossy(line), secrets);
            text.extend(line.as_bytes());
            text.drain(..text.len().saturating_sub(LOG_BYTES));
            let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
            errors.extend(Logged::message_of(&line).map(|message| Logged { millis, node: String::new(), message }));
            errors.drain(..errors.len().saturating_sub(ERRORS_KEPT));
        }
        std::io::stderr().write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Controls one run.
pub struct Local {
    /// With the seconds of those that it has controlled before.
    run: Mutex<(Handle, f64)>,
    /// What it is known by.
    pub id: TopologyId,
    node: Node,
    monitor: Arc<Monitor>,
    state: Mutex<State>,
    is_killed: AtomicBool,
}

struct State {
    outline: Outline,
    status: Phase,
    published: BTreeMap<Topic, serde_json::Value>,
    /// The seconds that it has run for, once it has ended.
    ended: Option<f64>,
}

impl Local {
    /// The `secrets` are hidden in its log.
    pub fn new(run: Handle, secrets: Vec<String>, monitor: Arc<Monitor>, design: Option<Box<Design>>) -> Self {
        LINES.lock().get_or_insert_default().secrets = secrets;
        let threads = gale_hw::cores_available();
        let node = Node {
            workers: 1,
            ..Node::new(gale_hw::host_name().unwrap_or_default(), threads, gale_hw::memory_mb().floor())
        };
        let state = Mutex::new(State {
            outline: Outline { design, ..Outline::of(run.topology(), run.registry()) },
            status: Phase::Active,
            published: BTreeMap::new(),
            ended: None,
        });
        Self { run: Mutex::new((run, 0.0)), id: fastrand::u64(..), node, monitor, state, is_killed: false.into() }
    }

    /// Whether it has been asked to end. How it does is up to whoever has started it.
    pub fn is_killed(&self) -> bool {
        self.is_killed.load(SeqCst)
    }

    fn run(&self) -> Handle {
        self.run.lock().0.clone()
    }

    /// Goes on with what may be another run of the same components, as a search starts them.
    pub fn follow(&self, run: &Handle) {
        let (old, seconds) = &mut *self.run.lock();
        if !std::ptr::eq(old.topology(), run.topology()) {
            *seconds += std::mem::replace(old, run.clone()).snapshot().seconds - run.snapshot().seconds;
            self.state.lock().outline.config = run.topology().config.clone();
        }
    }

    /// Notes that it has ended.
    pub fn finished(&self) {
        let (seconds, state) = (self.run().snapshot().seconds, &mut *self.state.lock());
        (state.status, state.ended) = (Phase::Finished, Some(seconds));
    }

    /// One that is refused in part is undone.
    fn rebalance(&self, executors: Vec<(String, usize)>) -> Result {
        let (before, set) = (self.run().snapshot(), |(component, count)| self.set(Knob::Parallelism(component, count)));
        executors.iter().cloned().try_for_each(set).inspect_err(|_| {
            let named = before.components.into_iter().filter(|it| executors.iter().any(|(id, _)| *id == it.id));
            named.for_each(|component| _ = set((component.id, component.parallelism)));
        })
    }

    fn set(&self, knob: Knob) -> Result {
        self.run().set(knob.clone()).map_err(|error| Error::Refused(error.to_string()))?;
        self.state.lock().outline.config.apply(&knob);
        Ok(())
    }
}

impl Control for Local {
    fn list(&self) -> Result<ClusterView> {
        let (topology, resources) = (self.describe(self.id, false)?, self.node.clone());
        let (host, architecture) = (resources.name.clone(), std::env::consts::ARCH.to_owned());
        let info = NodeInfo { resources, incarnation: 0, host, ports: Vec::new(), architecture, started_millis: 0 };
        let (is_drained, memory_used_mb, cpu_used_percent, slots_used) = Default::default();
        let node = NodeView {
            info,
            is_drained,
            uptime_secs: topology.uptime_secs,
            workers_used: 1,
            memory_used_mb,
            cpu_used_percent,
            slots_used,
            vitals: self.monitor.vitals(false),
        };
        Ok(ClusterView { topologies: vec![topology], nodes: vec![node], nimbuses: Vec::new() })
    }

    fn describe(&self, id: TopologyId, with_logs: bool) -> Result<TopologyView> {
        let (run, earlier_seconds) = self.run.lock().clone();
        let (mut metrics, state, lines) = (run.snapshot(), self.state.lock(), LINES.lock());
        metrics.seconds = state.ended.unwrap_or(metrics.seconds);
        let name = &self.node.name;
        let errors =
            lines.iter().flat_map(|lines| &lines.errors).map(|error| Logged { node: name.clone(), ..error.clone() });
        let log = lines
            .as_ref()
            .filter(|_| with_logs)
            .map(|lines| String::from_utf8_lossy(&Vec::from_iter(lines.text.iter().copied())).into_owned());
        let worker = WorkerView {
            member: Member {
                id: 1,
                node: name.clone(),
                host: name.clone(),
                threads: state.outline.config.thread_count(),
                ..Member::default()
            },
            pid: Some(std::process::id()),
            uptime_secs: metrics.seconds,
            tasks: metrics.components.iter().map(|component| (component.id.clone(), component.tasks.len())).collect(),
            task_ids: metrics.components.iter().flat_map(|component| &component.tasks).map(|task| task.id).collect(),
            footprint: Some(Footprint::own()),
            log,
        };
        Ok(TopologyView {
            name: run.topology().name.clone(),
            id,
            status: state.status,
            reason: None,
            failure: None,
            owner: gale_cluster::user_name(),
            uptime_secs: earlier_seconds + metrics.seconds,
            tasks: worker.task_ids.len(),
            executors: metrics.components.iter().map(|component| component.parallelism).sum(),
            workers: vec![worker],
            metrics: Some(metrics),
            errors: errors.collect(),
            outline: Some(state.outline.clone()),
            published: state.published.clone(),
        })
    }

    fn order(&self, request: Request) -> Result {
        let refuse = |cause: &str| Err(Error::Refused(cause.to_owned()));
        if let Request::Publish(_, topic, news) = request {
            self.state.lock().published.insert(topic, news);
            return Ok(());
        }
        if self.is_killed() || self.state.lock().ended.is_some() {
            return refuse("it has ended, or is ending");
        }
        let status = match request {
            Request::SetActive(_, true) => (self.run().activate(), Phase::Active).1,
            Request::SetActive(_, false) => (self.run().deactivate(), Phase::Inactive).1,
            Request::Kill { .. } => (self.is_killed.store(true, SeqCst), Phase::Killed).1,
            Request::Set(_, knob) => return self.set(knob),
            Request::Renew(_, tasks, how) => {
                tasks.into_iter().for_each(|task| self.run().renew(task, how));
                return Ok(());
            }
            Request::Rebalance { workers: None | Some(1), executors, .. } => {
                return self.rebalance(executors);
            }
            _ => return refuse("a run in one process has one worker; use --cluster for more"),
        };
        self.state.lock().status = status;
        Ok(())
    }
}
