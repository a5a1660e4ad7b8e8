//! ZooKeeper, and each nimbus's loop around the real leader.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gale_cluster::protocol::{Change, Leader, Orders, Record, Stored};

use crate::{MEMORY_MB, TIMEOUT, World};

#[derive(Default)]
pub struct ZooKeeper {
    pub stored: Stored,
    pub down_until: Duration,
    /// By epoch: the nimbus, and when it was last heard.
    pub sessions: BTreeMap<u64, (usize, Duration)>,
    numbers: u64,
}

impl ZooKeeper {
    pub fn next_number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    /// One that has been down gives every session its whole timeout again.
    pub fn expire_sessions(&mut self, now: Duration) {
        self.sessions.retain(|_, (_, heard)| now < self.down_until.max(*heard) + TIMEOUT);
    }
}

#[derive(Default)]
pub struct Nimbus {
    pub paused_until: Duration,
    /// It is killed at the write after so many, which may or may not take effect.
    pub writes_left: Option<usize>,
    epoch: u64,
    leader: Option<Leader>,
    /// For each node that has called in this term: its incarnation, and its last orders.
    callers: BTreeMap<usize, (u64, Option<Orders>)>,
}

impl Nimbus {
    pub fn starting_at(paused_until: Duration) -> Self {
        Self { paused_until, ..Self::default() }
    }
}

impl World {
    fn check_change(&self, id: u64, old: &Record, new: &Record) {
        let (before, after) = (&old.deployment, &new.deployment);
        assert!(
            after.layout == before.layout || after.layout.version > before.layout.version,
            "a version is used twice"
        );
        assert!(
            after.members.iter().all(|member| before.member(member.id).is_some() || member.id > old.last_worker),
            "an id is used twice"
        );
        if new.drain.told > old.drain.told {
            assert_eq!(self.tuples_among(id, after), 0, "a stream has been ended with tuples on their way");
        }
        let is_resized =
            |(a, b): (&gale_engine::remote::Hosts, &gale_engine::remote::Hosts)| a.workers.len() != b.workers.len();
        let pairs = || before.layout.components.iter().zip(&after.layout.components);
        if old.moves_within.is_none()
            && self.granted.len() + self.requests.len() == 1
            && !pairs().any(is_resized)
            && old.spec.demand.parts[0].tasks != gale_scheduler::placement::Tasks::PerThread
        {
            let mut hosts = pairs().flat_map(|(a, b)| a.workers.iter().zip(&b.workers));
            assert!(
                hosts.all(|(from, to)| from == to || after.member(*from).is_none()),
                "a task has left a worker that is well"
            );
        }
    }

    fn write(&mut self, change: Change) {
        match change {
            Change::Confirm => {}
            Change::Drained(names) => self.zookeeper.stored.drained = names,
            Change::Topology(id, None) => _ = self.zookeeper.stored.topologies.remove(&id),
            Change::Topology(id, Some(new)) => {
                self.zookeeper.stored.topologies.get(&id).inspect(|old| self.check_change(id, old, &new));
                self.zookeeper.stored.topologies.insert(id, *new);
            }
        }
        let (mut ports, mut memory) = (BTreeSet::new(), BTreeMap::<_, f64>::new());
        for member in self.zookeeper.stored.topologies.values().flat_map(|record| &record.deployment.members) {
            assert!(ports.insert((member.incarnation, member.port)), "two workers have one port");
            *memory.entry(member.incarnation).or_default() += member.memory_mb;
        }
        assert!(memory.values().all(|&used| used <= MEMORY_MB), "memory is overcommitted");
    }

    pub fn step_nimbus(&mut self, number: usize) {
        let mut nimbus = std::mem::take(&mut self.nimbuses[number]);
        let is_alive = self.now < nimbus.paused_until || self.run(number, &mut nimbus);
        self.nimbuses[number] = if is_alive { nimbus } else { Nimbus::starting_at(self.now + TIMEOUT / 2) };
    }

    fn run(&mut self, number: usize, nimbus: &mut Nimbus) -> bool {
        let (now, is_up) = (self.now, self.now >= self.zookeeper.down_until);
        let session = self.zookeeper.sessions.get_mut(&nimbus.epoch).filter(|_| is_up);
        let is_sure = session.map(|(_, heard)| *heard = now).is_some();
        // One that has lost its session takes a while to learn of it.
        if !is_sure && (nimbus.leader.is_none() || self.rng.u8(..4) == 0) {
            (nimbus.leader, nimbus.callers) = Default::default();
            if is_up {
                nimbus.epoch = self.zookeeper.next_number();
                self.zookeeper.sessions.insert(nimbus.epoch, (number, now));
            }
        }
        // Clocks differ.
        let own_time = now - number as u32 * 7 * TIMEOUT;
        if is_sure && nimbus.leader.is_none() && self.zookeeper.sessions.keys().next() == Some(&nimbus.epoch) {
            let registered = self.nodes.iter().map(|node| node.info.resources.name.clone()).collect();
            nimbus.leader = Some(Leader::new(
                nimbus.epoch,
                self.zookeeper.stored.clone(),
                registered,
                TIMEOUT,
                Default::default(),
                own_time,
            ));
        }
        let Some(leader) = &mut nimbus.leader else {
            self.reports.retain(|&(to, _), _| to != number);
            return true;
        };
        leader.set_time(own_time);
        for (&(_, node), wire) in self.reports.range_mut((number, 0)..(number + 1, 0)) {
            while let Some(report) = wire.receive(now) {
                if nimbus.callers.get(&node).is_none_or(|(incarnation, _)| *incarnation != report.info.incarnation) {
                    nimbus.callers.insert(node, (report.info.incarnation, None));
                }
                leader.hear(report);
            }
        }
        let answer = self.requests.front().filter(|_| self.rng.bool()).map(|request| leader.answer(request.clone()));
        for change in leader.advance() {
            if !is_sure {
                (nimbus.leader, nimbus.callers) = Default::default();
                return true;
            }
            let is_last = nimbus.writes_left == Some(0);
            nimbus.writes_left = nimbus.writes_left.map(|left| left.saturating_sub(1));
            if !is_last || self.rng.bool() {
                self.write(change);
            }
            if is_last {
                return false;
            }
        }
        let orders_of = leader.orders();
        for (&node, (incarnation, last)) in &mut nimbus.callers {
            let (own, orders) = (&self.nodes[node], orders_of(&self.nodes[node].info.resources.name, *incarnation));
            // A connection that has broken is made again, and then gets the latest.
            if now < own.deaf_until || *incarnation != own.info.incarnation {
                *last = None;
            } else if last.as_ref() != Some(&orders) {
                self.orders.entry((number, node)).or_default().send(last.insert(orders).clone(), now, &mut self.rng);
            }
        }
        answer.inspect(|answer| self.grant(answer));
        true
    }
}
