//! Each fault hits a selection that a slow bolt holds in mid-run, whose output must be that of a local run.

use std::os::fd::AsFd;
use std::time::Duration;

use gale_test_support::{eventually, has_namespaces, has_python};

use super::rig::{Disk, Rig, TIMEOUT_MILLIS, shell};
use crate::harness::{Folder, Running, is_alive, signal, signal_id};

const SLOW: &str = r#"import os, sys, time, pystorm
class Slow(pystorm.Bolt):
    def process(self, tup):
        if not os.path.exists(sys.argv[1]):
            time.sleep(0.02)
        self.emit([tup.values.eventNumber])
Slow().run()
"#;

const TOPOLOGY: &str = r#"name: slow
config: {gale.select.split.rows: 400, gale.select.attempts: 30, topology.max.spout.pending: 2}
spouts:
  - id: tracks
    className: ReadTracks
    properties: [{name: selection, value: ds.yaml}, {name: inputs, value: [tracks.orc]}, {name: out, value: cluster.csv}]
bolts:
  - {id: ds, className: AddPions}
  - {id: slow, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[python3, slow.py, "FAST"], [event]], parallelism: 3}
  - {id: seen, className: WriteLines, constructorArgs: [seen.txt]}
streams:
  - {from: ds, to: slow, grouping: {type: FIELDS, args: [eventNumber]}}
  - {from: slow, to: seen, grouping: {type: SHUFFLE}}
"#;

fn folder() -> Option<Folder> {
    has_python("pystorm")?;
    let folder = Folder::with_tracks(8000);
    folder.write("resources/slow.py", SLOW);
    folder.write("t.yaml", TOPOLOGY.replace("FAST", &folder.path("fast").to_string_lossy()));
    Some(folder)
}

struct Trial {
    job: Running,
    rig: Rig,
}

impl Trial {
    fn start(rig: Rig) -> Self {
        let mut trial = Self { job: rig.start(&["run", "t.yaml", "--cluster", "--json"]), rig };
        trial.goes_on();
        trial
    }

    fn on_three_nodes(nimbuses: usize) -> Option<Self> {
        Rig::new(folder()?, nimbuses, 3).map(Self::start)
    }

    /// Waits for more tuples than can have been on their way.
    #[track_caller]
    fn goes_on(&mut self) {
        let before = self.rig.folder.lines("seen.txt").len();
        self.job.until(|| self.rig.folder.lines("seen.txt").len() > before + 150);
    }

    fn await_workers(&mut self, are_right: impl Fn(&[(String, u64)]) -> bool) {
        self.job.until(|| self.rig.topology()["status"] == "ACTIVE" && are_right(&self.rig.workers()));
    }

    /// Returns the client's log.
    fn ends_as_a_local_run(mut self) -> String {
        self.goes_on();
        let folder = &self.rig.folder;
        folder.write("fast", "");
        let (ours, local) = (
            self.job.results(),
            folder.json(&["select", "ds.yaml", "tracks.orc", "--out", "local.csv", "-c", "gale.select.split.rows=400"]),
        );
        assert_eq!(ours["selections"], local["selections"]);
        assert!(folder.read("cluster.csv") == folder.read("local.csv"));
        assert!(folder.lines("seen.txt").len() as u64 >= local["selections"][0]["candidates"].as_u64().unwrap());
        self.job.log()
    }
}

fn outlast_a_session() {
    std::thread::sleep(Duration::from_millis(2 * TIMEOUT_MILLIS));
}

fn lacks(node: &str) -> impl Fn(&[(String, u64)]) -> bool {
    move |workers| !workers.is_empty() && workers.iter().all(|(name, _)| name != node)
}

#[test]
fn each_worker_is_killed() {
    let Some(mut trial) = Trial::on_three_nodes(1) else { return };
    for (_, pid) in trial.rig.workers() {
        assert!(signal_id(pid, "KILL"));
        trial.await_workers(|workers| workers.len() == 3 && workers.iter().all(|&(_, other)| other != pid));
        trial.goes_on();
    }
    let log = trial.ends_as_a_local_run();
    assert!(log.contains("will be read again") && log.contains("SIGKILL"), "{log}");
}

#[test]
fn a_supervisor_is_killed_and_another_joins() {
    let Some(mut trial) = Trial::on_three_nodes(1) else { return };
    let (node, pid) = trial.rig.workers().remove(0);
    signal(&trial.rig.nodes[node["node".len()..].parse::<usize>().unwrap()].child, "KILL");
    eventually(|| !is_alive(&pid.to_string()));
    trial.await_workers(lacks(&node));
    trial.goes_on();
    trial.rig.add_node(&[], &[]);
    trial.await_workers(|workers| workers.len() == 3);
    trial.ends_as_a_local_run();
}

#[test]
fn a_worker_and_then_a_whole_node_are_paused_past_their_sessions() {
    let Some(mut trial) = Trial::on_three_nodes(1) else { return };
    let workers = trial.rig.workers();
    assert!(signal_id(workers[0].1, "STOP"));
    outlast_a_session();
    signal_id(workers[0].1, "CONT");
    trial.await_workers(|now| now.len() == 3 && !now.contains(&workers[0]));
    trial.goes_on();
    let (_, pid) = *trial.rig.workers().iter().find(|(node, _)| node == "node1").unwrap();
    let both = format!("{} {pid}", trial.rig.nodes[1].child.id());
    assert!(signal_id(&both, "STOP"));
    trial.await_workers(lacks("node1"));
    trial.goes_on();
    assert!(signal_id(&both, "CONT"));
    trial.await_workers(|now| now.len() == 3 && !is_alive(&pid.to_string()));
    trial.ends_as_a_local_run();
}

#[test]
fn the_leader_is_killed_during_a_submit_and_a_rebalance() {
    let Some(rig) = folder().and_then(|folder| Rig::new(folder, 2, 3)) else { return };
    // While the nodes are stopped, the topology is stored and cannot start.
    rig.nodes.iter().for_each(|node| signal(&node.child, "STOP"));
    let (job, leader) = (rig.start(&["run", "t.yaml", "--cluster", "--json"]), rig.leader());
    eventually(|| !rig.topology().is_null());
    signal(&rig.nimbuses[leader].child, "KILL");
    rig.nodes.iter().for_each(|node| signal(&node.child, "CONT"));
    let mut trial = Trial { job, rig };
    trial.goes_on();
    trial.rig.nimbuses[leader] = trial.rig.nimbus(leader);
    trial.await_workers(|workers| workers.len() == 3);

    // While a worker is stopped, it does not come to rest.
    let (leader, name, (_, pid)) = (trial.rig.leader(), trial.rig.name(), trial.rig.workers().remove(0));
    assert!(signal_id(pid, "STOP"));
    let mut rebalance = trial.rig.start(&["rebalance", &name, "-e", "group-events=5", "-n", "2"]);
    rebalance.until(|| trial.rig.topology()["status"] == "REBALANCING");
    signal(&trial.rig.nimbuses[leader].child, "KILL");
    signal_id(pid, "CONT");
    assert!(rebalance.wait().success());
    let workers = trial.rig.topology()["workers"].as_array().unwrap().clone();
    assert_eq!(
        (workers.len(), workers.iter().filter_map(|worker| worker["tasks"]["group-events"].as_u64()).sum()),
        (2, 5u64)
    );
    trial.ends_as_a_local_run();
}

#[test]
fn the_leader_is_paused_past_its_session() {
    let Some(mut trial) = Trial::on_three_nodes(2) else { return };
    let (leader, name) = (trial.rig.leader(), trial.rig.name());
    signal(&trial.rig.nimbuses[leader].child, "STOP");
    trial.goes_on();
    trial.rig.text(&["rebalance", &name, "-n", "2"]);
    let workers = trial.rig.workers();
    signal(&trial.rig.nimbuses[leader].child, "CONT");
    eventually(|| trial.rig.nimbuses[leader].log().contains("no longer leads"));
    outlast_a_session();
    assert_eq!((workers.len(), trial.rig.workers(), trial.rig.leader()), (2, workers.clone(), 1 - leader));
    trial.ends_as_a_local_run();
}

#[test]
fn it_outlives_zookeeper_and_nimbus_even_if_a_worker_crashes_meanwhile() {
    let Some(mut trial) = Trial::on_three_nodes(1) else { return };
    let workers = trial.rig.workers();
    trial.rig.kill_zookeeper();
    outlast_a_session();
    trial.goes_on();
    signal(&trial.rig.nimbuses[0].child, "KILL");
    assert!(signal_id(workers[0].1, "KILL"));
    trial.goes_on();
    trial.goes_on();
    trial.rig.start_zookeeper();
    trial.rig.nimbuses[0] = trial.rig.nimbus(0);
    trial.await_workers(|now| now.len() == 3);
    assert_eq!(trial.rig.workers()[1..], workers[1..]);
    trial.ends_as_a_local_run();
}

#[test]
fn a_zookeeper_that_has_lost_its_data_starts_an_empty_cluster() {
    let Some(mut rig) = Rig::new(Folder::new(), 1, 1) else { return };
    (0..5).for_each(|_| _ = rig.text(&["run", "wordcount", "--cluster", "--duration=1ms"]));
    rig.nimbuses.clear();
    rig.nimbuses.push(rig.nimbus(0));
    rig.await_nodes(1);
    rig.text(&["submit", "throughput-vs-latency"]);
    let (_, pid) = rig.workers().remove(0);
    rig.kill_zookeeper();
    std::fs::remove_dir_all(rig.folder.path("zookeeper")).unwrap();
    rig.start_zookeeper();
    eventually(|| !is_alive(&pid.to_string()));
    assert!(rig.text(&["submit", "throughput-vs-latency"]).contains("ACTIVE"));
}

#[test]
fn a_node_with_a_full_disk_is_passed_over_and_one_that_fills_up_goes_on() {
    let Some(folder) = has_namespaces().and_then(|()| folder()) else { return };
    let disks = ["node0", "node1"].map(|node| Disk::mount(folder.path(node)));
    let Some(rig) = Rig::new(folder, 1, 3) else { return };
    disks[0].fill();
    let mut trial = Trial::start(rig);
    trial.await_workers(lacks("node0"));
    disks[1].fill();
    let workers = trial.rig.workers();
    workers.iter().for_each(|(_, pid)| assert!(signal_id(pid, "KILL")));
    trial.await_workers(|now| now.len() == 2 && now.iter().all(|worker| !workers.contains(worker)));
    let log = trial.ends_as_a_local_run();
    assert!(log.contains("node0 cannot start a worker") && log.contains("No space left"), "{log}");
}

/// Two network namespaces with a cable between them. The calling thread is in the near one.
struct Network([String; 2]);

impl Network {
    fn new() -> Self {
        let network = Self(["near", "far"].map(|side| format!("gale-{side}-{}", std::process::id())));
        let [near, far] = &network.0;
        shell(&format!(
            "ip netns add {near}; ip netns add {far}; ip -n {near} link add cable type veth peer name cable netns {far}
            ip -n {near} address add 10.0.0.1/24 dev cable; ip -n {near} address add 10.0.0.2/24 dev cable
            ip -n {far} address add 10.0.0.3/24 dev cable
            for side in {near} {far}; do ip -n $side link set cable up; ip -n $side link set lo up; done"
        ));
        let namespace = std::fs::File::open(format!("/run/netns/{near}")).unwrap();
        rustix::thread::move_into_link_name_space(namespace.as_fd(), Some(rustix::thread::LinkNameSpaceType::Network))
            .unwrap();
        network
    }

    /// What the far side sends to `address` is lost in silence, and what it is sent still arrives.
    fn cut(&self, address: &str) {
        shell(&format!("ip -n {} neighbour replace {address} lladdr 02:00:00:00:00:01 dev cable", self.0[1]));
    }

    fn mend(&self) {
        shell(&format!("ip -n {} neighbour flush dev cable nud all", self.0[1]));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.0.iter().for_each(|name| _ = std::process::Command::new("ip").args(["netns", "delete", name]).status());
    }
}

#[test]
fn a_node_is_cut_off_one_way_from_the_leader_and_then_from_the_other_workers() {
    let Some(folder) = has_namespaces().and_then(|()| folder()) else { return };
    let network = Network::new();
    let Some(mut rig) = Rig::at([10, 0, 0, 1].into(), folder, 1) else { return };
    (0..2).for_each(|_| rig.add_node(&[], &["gale.bind.address=10.0.0.2"]));
    rig.add_node(&["ip", "netns", "exec", &network.0[1]], &["gale.bind.address=10.0.0.3"]);
    rig.await_nodes(3);
    let mut trial = Trial::start(rig);
    network.cut("10.0.0.1");
    trial.await_workers(lacks("node2"));
    trial.goes_on();
    network.mend();
    trial.await_workers(|workers| workers.len() == 3);
    trial.goes_on();
    network.cut("10.0.0.2");
    trial.await_workers(|workers| workers.len() == 1 || lacks("node2")(workers));
    let log = trial.ends_as_a_local_run();
    assert!(log.contains("cannot reach each other"), "{log}");
}
