//! The leading nimbus: which nodes are alive, and what is to run on each.

mod polls;
mod readers;
mod requests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gale_engine::Renewal;
use gale_hw::Vitals;
use gale_scheduler::placement::{Strategy, Tasks};

use self::polls::Polls;
use self::readers::Readers;
use super::course::{Course, trouble};
use super::planning::{Ground, deploy};
use super::{Deployment, Logged, Member, NodeInfo, NodeReport, Order, Orders, Record, Spec, Status, TopologyId};

/// A topology avoids a node that has let it down for this many session timeouts.
const BAN_TIMEOUTS: u32 = 30;
/// A topology is removed when its client has not asked about it for this many.
const CLIENT_TIMEOUTS: u32 = 6;
/// A worker that has crashed this often in a row is tried elsewhere.
const CRASHES_ON_ONE_NODE: u32 = super::course::CRASHES_MAX;
/// So is one that runs for this many timeouts without taking up its tasks.
const ADOPTION_TIMEOUTS: u32 = 10;

/// All that ZooKeeper holds for a leader.
#[derive(Debug, Clone, Default)]
pub struct Stored {
    /// Every one.
    pub topologies: BTreeMap<TopologyId, Record>,
    /// The names of the nodes that are to be kept empty.
    pub drained: BTreeSet<String>,
}

/// One write to that.
#[derive(Debug, Clone)]
pub enum Change {
    /// A new record, or none.
    Topology(TopologyId, Option<Box<Record>>),
    /// See [`Stored::drained`].
    Drained(BTreeSet<String>),
    /// Nothing, which like any write fails for a leader that has been deposed.
    Confirm,
}

/// A node that is alive, as it was last heard.
struct Heard {
    info: NodeInfo,
    vitals: Vitals,
    at: Duration,
}

/// One term of one nimbus. Its answers and orders may leave only when the changes of [`Leader::advance`] are stored.
pub struct Leader {
    epoch: u64,
    timeout: Duration,
    strategy: Strategy,
    /// The time, which is counted from 1970 but never goes back.
    now: Duration,
    nodes: BTreeMap<String, Heard>,
    /// Those that it has been told of and not heard yet, and until when it waits for them.
    awaited: (BTreeSet<String>, Duration),
    courses: BTreeMap<TopologyId, Course>,
    drained: BTreeSet<String>,
    polls: Polls,
    readers: Readers,
    changes: Vec<Change>,
    /// Whether anything has happened that may change where tasks go.
    must_plan: bool,
    must_confirm: bool,
}

impl Leader {
    /// `registered` are the nodes that ZooKeeper knows. A node is lost when it has been silent for `timeout`.
    pub fn new(
        epoch: u64,
        stored: Stored,
        registered: BTreeSet<String>,
        timeout: Duration,
        strategy: Strategy,
        now: Duration,
    ) -> Self {
        let members = stored.topologies.values().flat_map(|record| &record.deployment.members);
        let awaited = (members.map(|member| member.node.clone()).chain(registered).collect(), now + timeout);
        let mut leader = Self {
            epoch,
            timeout,
            strategy,
            now,
            nodes: BTreeMap::new(),
            awaited,
            courses: BTreeMap::new(),
            drained: stored.drained,
            polls: Polls::default(),
            readers: Readers::default(),
            changes: Vec::new(),
            must_plan: true,
            must_confirm: false,
        };
        stored.topologies.into_iter().for_each(|(id, record)| _ = leader.add(id, record));
        leader
    }

    fn add(&mut self, id: TopologyId, record: Record) -> &mut Course {
        // No answer to a probe of an earlier term may pass for one to this term's.
        let first_probe = (self.now.as_micros() as u64) << 8 ^ self.epoch << 52;
        self.courses.entry(id).insert_entry(Course::new(record, self.now, first_probe >> 1)).into_mut()
    }

    fn millis(&self) -> u64 {
        self.now.as_millis() as u64
    }

    /// Call it before anything else that happens at `now`, and several times in each timeout.
    pub fn set_time(&mut self, now: Duration) {
        // Whoever was not listening cannot blame the others for silence.
        if let Some(gap) = now.checked_sub(self.now).filter(|&gap| gap > self.timeout / 2) {
            self.nodes.values_mut().for_each(|heard| heard.at += gap);
            self.courses.values_mut().for_each(|course| course.asked += gap);
            self.awaited.1 += gap;
        }
        self.now = now;
    }

    /// Takes in what a supervisor says.
    pub fn hear(&mut self, NodeReport { info, workers, is_stopping, vitals, replies }: NodeReport) {
        let name = info.resources.name.clone();
        let known = self.nodes.get(&name).map(|known| known.info.incarnation);
        if known > Some(info.incarnation) {
            return;
        }
        self.awaited.0.remove(&name);
        self.must_plan |= known != Some(info.incarnation) || is_stopping;
        if is_stopping {
            self.nodes.remove(&name);
            return;
        }
        self.polls.hear(&name, replies);
        self.readers.hear(&name, &vitals);
        self.nodes.insert(name, Heard { info, vitals, at: self.now });
        for report in workers {
            if let Some(course) = self.courses.get_mut(&report.worker.0) {
                course.hear(report, self.now);
            }
        }
    }

    fn is_present(&self, member: &Member) -> bool {
        let known = self.nodes.get(&member.node);
        known
            .map_or_else(|| self.awaited.0.contains(&member.node), |known| known.info.incarnation == member.incarnation)
    }

    /// A deployment for `id` with this `spec`. It `yields` if it avoids the nodes that are banned or drained.
    fn plan(&self, id: TopologyId, spec: &Spec, evens_out: bool, yields: bool) -> Result<Deployment, String> {
        let course = &self.courses[&id];
        let hosts = BTreeSet::from_iter(course.record.deployment.members.iter().map(|member| &member.node));
        let is_banned = |node: &String| yields && course.bans.contains_key(node);
        let may_use = |info: &&NodeInfo| {
            let name = &info.resources.name;
            let has_program = spec.architectures.is_empty() || spec.architectures.contains(&info.architecture);
            let is_left = self.drained.contains(name) || course.shunned.contains_key(name);
            has_program && !is_banned(name) && (!is_left || (!yields && hosts.contains(name)))
        };
        let others = self.courses.iter().filter(|(other, _)| **other != id);
        let ground = Ground {
            nodes: self.nodes.values().map(|known| &known.info).filter(may_use).collect(),
            others: others.flat_map(|(_, other)| &other.record.deployment.members).collect(),
            replaced: course.replaced.and_then(|(worker, _)| course.record.deployment.member(worker)),
            strategy: self.strategy,
        };
        let alive = |member: &Member| {
            self.is_present(member) && !is_banned(&member.node) && course.replaced != Some((member.id, Renewal::AtOnce))
        };
        deploy(&course.record, spec, &ground, &alive, evens_out)
    }

    /// Bans a node that cannot start a worker, or that the other workers cannot reach.
    fn look_for_culprit(&mut self, id: TopologyId) {
        let (until, millis, course) =
            (self.now + BAN_TIMEOUTS * self.timeout, self.millis(), self.courses.get_mut(&id).expect("it is there"));
        let mut quarrels = BTreeMap::<_, usize>::new();
        for avoided in [&mut course.bans, &mut course.shunned] {
            self.must_plan |= avoided.extract_if(.., |_, until| *until <= self.now).count() > 0;
        }
        for (&worker, report) in &course.reports {
            let runs = |other: &&u32| course.running.get(other).is_some_and(|&since| self.now >= since + self.timeout);
            for &other in report.pulse.iter().flat_map(|pulse| &pulse.unreachable).filter(runs) {
                // The one that is not reached is the likelier cause.
                *quarrels.entry(other).or_default() += 3;
                *quarrels.entry(worker).or_default() += 2;
            }
        }
        let failing = course.reports.iter().find_map(|(&worker, report)| {
            let crashes = (report.crashes >= CRASHES_ON_ONE_NODE).then(|| "its worker keeps crashing".to_owned());
            let is_new = !course.bans.contains_key(&course.record.deployment.member(worker)?.node);
            let is_behind =
                report.pulse.as_ref().is_some_and(|pulse| pulse.version != course.record.deployment.layout.version);
            let since = course.running.get(&worker).map(|&running| running.max(course.since));
            let is_stuck = is_behind && since.is_some_and(|since| self.now >= since + ADOPTION_TIMEOUTS * self.timeout);
            let stuck =
                is_stuck.then(|| "its worker does not take up its tasks; is a file system hanging there?".to_owned());
            Some((worker, trouble(report).or(crashes).or(stuck).filter(|_| is_new)?))
        });
        let cut_off = quarrels.into_iter().max_by_key(|&(_, count)| count);
        let culprit =
            failing.or(cut_off.map(|(worker, _)| (worker, "it and other workers cannot reach each other".to_owned())));
        if let Some((member, cause)) =
            culprit.and_then(|(worker, cause)| Some((course.record.deployment.member(worker)?, cause)))
            && let node = member.node.clone()
            && !course.bans.contains_key(&node)
        {
            course.bans.insert(node.clone(), until);
            course.log(Logged { millis, node, message: format!("this node is avoided for a while: {cause}") });
            self.must_plan = true;
        }
    }

    /// Replaces lost workers at once, and has the topology pause for any other change that is due.
    fn repair(&mut self, id: TopologyId) {
        let (course, millis) = (&self.courses[&id], self.millis());
        let Record { spec, deployment: old, .. } = &course.record;
        let lost = Vec::from_iter(
            old.members.iter().filter(|member| !self.is_present(member)).map(|member| member.node.clone()),
        );
        let (is_broken, is_banned) = (
            old.members.is_empty() || !lost.is_empty(),
            old.members.iter().any(|member| course.bans.contains_key(&member.node)),
        );
        let (must_leave, may_grow) = (
            old.members.iter().any(|member| !member.is_leaving && self.drained.contains(&member.node)),
            spec.demand.parts.iter().any(|part| part.tasks == Tasks::PerThread),
        );
        let best = (is_broken || is_banned || must_leave || may_grow || !spec.is_met_by(&old.layout))
            .then(|| self.plan(id, spec, false, true));
        let obstacle = best.clone().and_then(Result::err);
        let (now, later) = match best {
            Some(Ok(new)) if is_broken || is_banned => (Some(Ok(new)), false),
            Some(Err(_)) if is_broken => (Some(self.plan(id, spec, false, false)), false),
            Some(Ok(new)) => (None, new.layout.version != old.layout.version),
            _ => (None, false),
        };
        let (time, patience, course) = (self.now, spec.patience_secs, self.courses.get_mut(&id).expect("it is there"));
        course.obstacle = obstacle;
        if course.record.is_stranded != matches!(now, Some(Err(_))) {
            course.edit().is_stranded ^= true;
        }
        if let Some(Ok(new)) = now {
            lost.into_iter().for_each(|node| {
                course.log(Logged { millis, node, message: "the node is lost, and its tasks have moved".into() })
            });
            course.deploy(new, time);
        } else if later && course.record.moves_within.is_none() {
            (course.edit().moves_within, course.since) = (Some(patience), time);
        }
    }

    fn steer(&mut self, id: TopologyId, may_plan: bool) {
        let (now, course) = (self.now, self.courses.get_mut(&id).expect("it is there"));
        self.must_plan |= course.follow(now);
        let is_killed = matches!(course.record.status, Status::Killed(secs) if course.record.is_stranded || course.has_waited(secs, now));
        if is_killed || (course.record.spec.is_attached && now >= course.asked + CLIENT_TIMEOUTS * self.timeout) {
            self.remove(id);
        } else if may_plan && course.may_move(now) {
            let Record { spec, evens_out, .. } = &self.courses[&id].record;
            let plan = self.plan(id, spec, *evens_out, true).or_else(|_| self.plan(id, spec, *evens_out, false));
            let course = self.courses.get_mut(&id).expect("it is there");
            plan.into_iter().for_each(|deployment| course.deploy(deployment, now));
            (course.edit().moves_within, course.record.evens_out, self.must_plan) = (None, false, true);
        }
    }

    fn remove(&mut self, id: TopologyId) {
        self.courses.remove(&id);
        self.changes.push(Change::Topology(id, None));
        self.must_plan = true;
    }

    /// Decides all that can be decided now, and returns what is to be stored, in order.
    pub fn advance(&mut self) -> Vec<Change> {
        let (nodes, awaited) = (self.nodes.len(), self.awaited.0.len());
        self.nodes.retain(|_, heard| self.now < heard.at + self.timeout);
        self.readers.keep(|node| self.nodes.contains_key(node));
        self.polls.expire(self.now);
        self.awaited.0.retain(|_| self.now < self.awaited.1);
        self.must_plan |= self.nodes.len() < nodes || self.awaited.0.len() < awaited;
        // The oldest topology has the first choice. None is planned onto half of a cluster.
        let (mut ids, may_plan) = (Vec::from_iter(self.courses.keys().copied()), self.awaited.0.is_empty());
        ids.sort_by_key(|id| self.courses[id].record.submitted_millis);
        for &id in &ids {
            self.look_for_culprit(id);
            self.steer(id, may_plan);
            self.store(id);
        }
        if may_plan && std::mem::take(&mut self.must_plan) {
            ids.retain(|id| self.courses.get(id).is_some_and(|course| !course.record.status.is_over()));
            for id in ids {
                self.repair(id);
                self.store(id);
            }
        }
        if std::mem::take(&mut self.must_confirm) && self.changes.is_empty() {
            self.changes.push(Change::Confirm);
        }
        std::mem::take(&mut self.changes)
    }

    /// Only some of the changes may get written, so what one topology frees is stored before another takes it.
    fn store(&mut self, id: TopologyId) {
        if let Some(course) = self.courses.get_mut(&id).filter(|course| !course.is_stored) {
            course.is_stored = true;
            self.changes.push(Change::Topology(id, Some(Box::new(course.record.clone()))));
        }
    }

    /// What the supervisor with this name and incarnation is to run.
    pub fn orders(&self) -> impl Fn(&str, u64) -> Orders {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (&id, course) in &self.courses {
            for member in &course.record.deployment.members {
                by_node.entry((&member.node[..], member.incarnation)).or_default().push((id, member.id, course));
            }
        }
        move |node, incarnation| {
            let order = |&(topology, id, course): &(_, _, &Course)| {
                let Record { spec, deployment, .. } = &course.record;
                let (name, bundle, deployment) = (spec.name.clone(), spec.bundle.clone(), deployment.clone());
                let state_folder = course.record.state_folder.clone();
                Order {
                    worker: (topology, id),
                    name,
                    bundle,
                    deployment,
                    state_folder,
                    knobs: spec.outline.config.knobs(),
                    renewals: course.renewals.clone(),
                    signals: course.signals(),
                }
            };
            let workers = by_node.get(&(node, incarnation)).into_iter().flatten().map(order).collect();
            let is_replaced = self.nodes.get(node).is_some_and(|known| known.info.incarnation > incarnation);
            let own = self.nodes.get(node).into_iter().flat_map(|known| &known.vitals.meters);
            let meters = own.filter(|&meter| self.readers.is_for(meter, node)).cloned().collect();
            Orders { era: 0, epoch: self.epoch, workers, is_replaced, meters, questions: self.polls.open_for(node) }
        }
    }
}
