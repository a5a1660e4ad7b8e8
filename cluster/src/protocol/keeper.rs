//! A supervisor's decisions: which worker runs on each port, and when one is started again.

use std::collections::BTreeMap;
use std::time::Duration;

use gale_engine::remote::WorkerId;

use super::{Logged, Order, Orders, Pulse, TopologyId, WorkerReport};

const BACK_OFF_FIRST: Duration = Duration::from_millis(10);
const BACK_OFF_MAX: Duration = Duration::from_secs(10);
/// A worker that has lived this long did not crash for the same cause as the one before.
const HEALTHY_LIFE: Duration = Duration::from_secs(10);
/// One that is told to stop is killed after this long.
const STOP_PATIENCE: Duration = Duration::from_secs(3);
const ERRORS_KEPT: usize = 10;

/// What has happened to the worker on one port. [`Event::Exited`] or [`Event::CannotStart`] is the last of each start.
#[derive(Debug, Clone)]
pub enum Event {
    /// It is a process with this id.
    Launched(u32),
    /// It is alive.
    Pulse(Box<Pulse>),
    /// It has logged a warning or an error.
    Logged(String),
    /// It has ended, in this way.
    Exited(String),
    /// It never began, for this cause.
    CannotStart(String),
}

/// What is to be done to the worker on one port.
#[derive(Debug, Clone)]
pub enum Action {
    /// There is none yet.
    Start(Order),
    /// Its order has changed.
    Tell(Order),
    /// It may tidy up first.
    Stop,
    /// It may not.
    Kill,
}

#[derive(Default)]
struct Post {
    order: Option<Order>,
    process: Option<Process>,
    report: WorkerReport,
    start_at: Duration,
}

struct Process {
    /// The last that it was given.
    order: Order,
    started: Duration,
    /// When it is killed, unless it is heard from or ends.
    deadline: Option<Duration>,
    is_stopping: bool,
}

/// Keeps the workers that it was last ordered to, with or without a leader.
pub struct Keeper {
    node: String,
    timeout: Duration,
    now: Duration,
    era: u64,
    epoch: u64,
    posts: BTreeMap<u16, Post>,
}

impl Keeper {
    /// A worker that is silent for `timeout` is replaced. Time is counted from 1970, but never goes back.
    pub fn new(node: String, timeout: Duration, now: Duration) -> Self {
        Self { node, timeout, now, era: 0, epoch: 0, posts: BTreeMap::new() }
    }

    /// Call it before anything else that happens at `now`, and several times in each timeout.
    pub fn set_time(&mut self, now: Duration) {
        // Whoever was not listening cannot blame the others for silence.
        if let Some(gap) = now.checked_sub(self.now).filter(|&gap| gap > self.timeout / 2) {
            let processes = self.posts.values_mut().flat_map(|post| &mut post.process);
            processes.flat_map(|process| &mut process.deadline).for_each(|deadline| *deadline += gap);
        }
        self.now = now;
    }

    /// Takes in orders, unless they are those of a deposed leader. Returns whether it has.
    pub fn obey(&mut self, orders: Orders) -> bool {
        if orders.era == self.era && orders.epoch < self.epoch {
            return false;
        }
        (self.era, self.epoch) = (orders.era, orders.epoch);
        self.dismiss_all();
        for order in orders.workers {
            let post = self.posts.entry(order.member().port).or_default();
            if post.report.worker != order.worker {
                (post.report, post.start_at) =
                    (WorkerReport { worker: order.worker, ..WorkerReport::default() }, self.now);
            }
            post.order = Some(order);
        }
        true
    }

    /// Has every worker stop.
    pub fn dismiss_all(&mut self) {
        self.posts.values_mut().for_each(|post| post.order = None);
    }

    /// Takes in what has happened on `port`.
    pub fn hear(&mut self, port: u16, event: Event) {
        let Some(Post { process: slot, report, start_at, .. }) = self.posts.get_mut(&port) else { return };
        let Some(process) = slot.as_mut() else { return };
        if process.is_stopping {
            slot.take_if(|_| matches!(event, Event::Exited(_) | Event::CannotStart(_)));
            (report.pid, report.pulse) = (None, None);
            return;
        }
        let (has_ended, message) = match event {
            Event::Launched(pid) => {
                (report.pid, report.trouble, process.deadline) = (Some(pid), None, Some(self.now + self.timeout));
                return;
            }
            Event::Pulse(pulse) => {
                (report.pulse, process.deadline) = (Some(*pulse), Some(self.now + self.timeout));
                report.crashes *= u32::from(self.now < process.started + HEALTHY_LIFE);
                return;
            }
            Event::Logged(message) => (false, message),
            Event::Exited(how) => (true, format!("the worker has ended: {how}")),
            Event::CannotStart(cause) => {
                (true, report.trouble.insert(format!("{} cannot start a worker: {cause}", self.node)).clone())
            }
        };
        report.errors.push(Logged { millis: self.now.as_millis() as u64, node: self.node.clone(), message });
        report.errors.drain(..report.errors.len().saturating_sub(ERRORS_KEPT));
        if has_ended {
            *start_at = self.now + (BACK_OFF_FIRST * (1 << report.crashes.min(16))).min(BACK_OFF_MAX);
            (*slot, report.pid, report.pulse) = (None, None, None);
            report.crashes += 1;
        }
    }

    /// What is to be done now, on which ports.
    pub fn advance(&mut self) -> Vec<(u16, Action)> {
        let (now, mut actions) = (self.now, Vec::new());
        self.posts.retain(|_, post| post.order.is_some() || post.process.is_some());
        for (&port, Post { order, process, start_at, .. }) in &mut self.posts {
            let Some(process) = process else {
                if let Some(order) = order.clone().filter(|_| now >= *start_at) {
                    actions.push((port, Action::Start(order.clone())));
                    *process = Some(Process { order, started: now, deadline: None, is_stopping: false });
                }
                continue;
            };
            match order.as_ref().filter(|order| order.worker == process.order.worker) {
                _ if process.is_stopping => {}
                Some(order) if *order == process.order => {}
                Some(order) => {
                    process.order = order.clone();
                    actions.push((port, Action::Tell(order.clone())));
                }
                None => {
                    (process.is_stopping, process.deadline) = (true, Some(now + STOP_PATIENCE));
                    actions.push((port, Action::Stop));
                }
            }
            actions.extend(process.deadline.take_if(|deadline| now >= *deadline).map(|_| (port, Action::Kill)));
        }
        actions
    }

    /// When it next has something to do of its own accord.
    pub fn next_alarm(&self) -> Option<Duration> {
        let alarm = |post: &Post| {
            post.process.as_ref().map_or(post.order.as_ref().map(|_| post.start_at), |process| process.deadline)
        };
        self.posts.values().filter_map(alarm).min()
    }

    /// What the leader is to hear. `log` reads the end of a worker's.
    pub fn reports(&self, log: impl Fn(&Order) -> String) -> Vec<WorkerReport> {
        let report = |(order, report): (&Order, &WorkerReport)| WorkerReport {
            log: order.signals.shows_log.then(|| log(order)),
            ..report.clone()
        };
        self.posts.values().filter_map(|post| post.order.as_ref().zip(Some(&post.report))).map(report).collect()
    }

    /// The workers that run, or are about to, with their bundles.
    pub fn workers(&self) -> impl Iterator<Item = ((TopologyId, WorkerId), &str)> {
        let orders = self
            .posts
            .values()
            .flat_map(|post| post.order.iter().chain(post.process.as_ref().map(|process| &process.order)));
        orders.map(|order| (order.worker, &order.bundle[..]))
    }
}
