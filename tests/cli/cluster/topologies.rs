//! Storm's verbs, on topologies that are left running.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;

use gale_test_support::{eventually, has_namespaces, has_python};

use super::rig::{Disk, Rig, shell};
use crate::harness::{Folder, GALE, Running, component, is_alive, own_components, signal_id};

const WORDS: usize = 500;

/// Counts the lines that the test writes to a pipe, in the engine's keyed state.
struct Counting {
    rig: Rig,
    pipe: File,
    rounds: u64,
}

impl Counting {
    fn submit(rig: Rig, more: &[&str]) -> Self {
        shell(&format!("mkfifo {}", rig.folder.path("pipe").display()));
        let topology = "name: words
spouts: [{id: lines, className: ReadLines, constructorArgs: [pipe]}]
bolts:
  - {id: count, className: CountWords, parallelism: 3}
  - {id: out, className: WriteLines, constructorArgs: [counts.txt]}
streams:
  - {from: lines, to: count, grouping: {type: FIELDS, args: [line]}}
  - {from: count, to: out, grouping: {type: SHUFFLE}}";
        rig.folder.write("t.yaml", topology);
        let pipe = File::options().read(true).write(true).open(rig.folder.path("pipe")).unwrap();
        assert!(rig.text(&[&["submit", "t.yaml"], more].concat()).contains("words is ACTIVE"));
        Self { rig, pipe, rounds: 0 }
    }

    fn feed(&mut self) {
        self.rounds += 1;
        self.pipe.write_all(String::from_iter((0..WORDS).map(|word| format!("w{word}\n"))).as_bytes()).unwrap();
    }

    /// The counts that have come for each word, in their order.
    fn counts(&self) -> BTreeMap<String, Vec<u64>> {
        let mut counts = BTreeMap::<_, Vec<_>>::new();
        for (word, count) in self.rig.folder.lines("counts.txt").iter().filter_map(|line| line.split_once('\t')) {
            counts.entry(word.to_owned()).or_default().push(count.parse().unwrap());
        }
        counts
    }

    fn await_all(&self) {
        eventually(|| self.counts().values().filter(|counts| counts.last() >= Some(&self.rounds)).count() == WORDS);
    }

    /// The node and the process of each worker that counts, and does not read.
    fn counters(&self) -> Vec<(String, u64)> {
        let workers = self.rig.topology()["workers"].as_array().unwrap().clone().into_iter();
        let counters =
            workers.filter(|worker| worker["tasks"]["lines"].is_null() && !worker["tasks"]["count"].is_null());
        counters.filter_map(|worker| Some((worker["node"].as_str()?.to_owned(), worker["pid"].as_u64()?))).collect()
    }
}

#[test]
fn a_rebalance_and_a_drain_move_state_exactly_and_restart_nothing_else() {
    for more in [&[][..], &["-c", "gale.state.dir=state"]] {
        let Some(rig) = Rig::new(Folder::new(), 1, 2) else { return };
        let mut words = Counting::submit(rig, more);
        let before = words.rig.workers();
        words.rig.add_node(&[], &[]);
        words.rig.await_nodes(3);
        let under_load = |words: &mut Counting, arguments: &[&str]| {
            let mut change = words.rig.start(arguments);
            eventually(|| (words.feed(), change.child.try_wait().unwrap()).1.is_some());
            assert!(change.wait().success(), "{arguments:?}");
        };
        for arguments in [
            &["rebalance", "words"][..],
            &["rebalance", "words", "-e", "count=7"],
            &["rebalance", "words", "-e", "count=4"],
        ] {
            under_load(&mut words, arguments);
            assert_eq!((words.rig.workers().len(), &words.rig.workers()[..2]), (3, &before[..]));
        }
        let (node, pid) = words.counters().remove(0);
        under_load(&mut words, &["drain", &node]);
        eventually(|| !is_alive(&pid.to_string()));
        words.feed();
        words.await_all();
        let in_order = Vec::from_iter(1..=words.rounds);
        assert!(words.counts().values().all(|counts| *counts == in_order), "{more:?}");
        assert_eq!(words.rig.try_json(&["get-errors", "words"]).unwrap()["errors"], serde_json::json!([]));
    }
}

#[test]
fn checkpoints_outlast_a_killed_worker_a_lost_node_and_a_full_disk() {
    let Some(rig) = has_namespaces().and_then(|()| Rig::new(Folder::new(), 1, 3)) else { return };
    let disk = Disk::mount(rig.folder.path("state"));
    let mut words = Counting::submit(rig, &["-c", "gale.state.dir=state"]);
    let spout =
        |words: &Counting| component(&words.rig.try_json(&["monitor", "words"]).unwrap()["metrics"], "lines").clone();
    let settle = |words: &mut Counting| {
        words.feed();
        eventually(|| spout(words)["acked"] == words.rounds * WORDS as u64);
    };
    settle(&mut words);
    assert!(signal_id(words.counters()[0].1, "KILL"));
    settle(&mut words);
    let (node, _) = words.counters().remove(0);
    words.rig.nodes[node["node".len()..].parse::<usize>().unwrap()].child.kill().unwrap();
    settle(&mut words);
    words.await_all();
    disk.fill();
    eventually(|| (words.feed(), words.rig.text(&["get-errors", "words"])).1.contains("No space left"));
    disk.free();
    // The spout's own worker may have lost what it had read from the pipe, but no state is older than the last ack.
    words.rig.text(&["kill", "words"]);
    words.rig.folder.write(
        "t.yaml",
        String::from_utf8(words.rig.folder.read("t.yaml"))
            .unwrap()
            .replace("[pipe]", "[once.txt]")
            .replace("counts.txt", "last.txt"),
    );
    words.rig.folder.write("once.txt", String::from_iter((0..WORDS).map(|word| format!("w{word}\n"))));
    words.rig.folder.text(&["run", "t.yaml", "-c", "gale.state.dir=state"]);
    let last = Vec::from_iter(
        words.rig.folder.lines("last.txt").iter().map(|line| line.split_once('\t').unwrap().1.parse::<u64>().unwrap()),
    );
    assert!(last.len() == WORDS && last.iter().all(|&count| count > 3), "{last:?}");
}

#[test]
fn a_topology_is_paused_resumed_watched_and_killed() {
    let Some(rig) = Rig::new(Folder::new(), 1, 2) else { return };
    assert!(
        rig.text(&["submit", "throughput-vs-latency", "--name", "paced", "--inactive"]).contains("paced is INACTIVE")
    );
    let emitted = || {
        component(&rig.try_json(&["monitor", "paced"]).unwrap()["metrics"], "sentences")["emitted"].as_u64().unwrap()
    };
    assert_eq!(emitted(), 0);
    rig.start(&["submit", "wordcount", "--name", "paced"]).fails(&["running already", "--name"]);
    rig.start(&["activate", "pacde"]).fails(&["did you mean \"paced\""]);
    rig.start(&["rebalance", "paced", "-e", "sentences=2"]).fails(&["from 1 to 1", "fixed"]);
    rig.start(&["rebalance", "paced", "-e", "cont=2"]).fails(&["\"count\""]);
    rig.text(&["activate", "paced"]);
    eventually(|| emitted() > 100);
    rig.folder.refuses(
        &["monitor", "paced", "-s", "defualt", "--config", "gale.yaml"],
        2,
        &["did you mean \"default\""],
    );
    let mut monitor = rig.start(&["monitor", "paced", "-i", "1", "-m", "split", "-s", "default"]);
    eventually(|| monitor.output().matches("split").count() >= 2);
    rig.text(&["deactivate", "paced"]);
    eventually(|| (emitted(), std::thread::sleep(std::time::Duration::from_secs(1))).0 == emitted());
    assert!(["paced", "INACTIVE", "node1", "1 of 8"].iter().all(|word| rig.text(&["list"]).contains(word)));
    let workers = rig.workers();
    rig.text(&["kill", "paced"]);
    monitor.fails(&["killed"]);
    eventually(|| workers.iter().all(|(_, pid)| !is_alive(&pid.to_string())));
}

#[test]
fn one_that_does_not_fit_waits_and_says_why() {
    let Some(mut rig) = Rig::new(Folder::new(), 1, 0) else { return };
    rig.add_node(&[], &["supervisor.memory.capacity.mb=500"]);
    rig.await_nodes(1);
    let said = rig.text(&[
        "submit",
        "sliding-tuple-ts",
        "-c",
        "topology.component.resources.onheap.memory.mb=200",
        "--parallelism=printer=1",
        "--parallelism=slidingsum=1",
    ]);
    assert!(said.contains("WAITING") && said.contains("200 MB"), "{said}");
    rig.add_node(&[], &["supervisor.memory.capacity.mb=500"]);
    eventually(|| rig.topology()["status"] == "ACTIVE");
    rig.start(&["drain", "node0"]).fails(&["stays on node0", "200 MB"]);
    rig.start(&["rebalance", "sliding-tuple-ts", "-e", "printer=9"]).fails(&["nothing has changed"]);
}

#[test]
fn a_flux_file_takes_its_folder_along_and_its_secrets_stay_hidden() {
    let Some(rig) = has_python("pystorm").and_then(|()| Rig::new(Folder::new(), 1, 2)) else { return };
    let script = "import pystorm, helper
class Tell(pystorm.Bolt):
    def initialize(self, conf, context):
        self.log('connecting with ' + conf['db.password'], 'warn')
    def process(self, tup):
        self.emit([helper.ENDING + tup.values.line])
Tell().run()";
    rig.folder.write("app/resources/tell.py", script);
    rig.folder.write("app/resources/helper/__init__.py", "ENDING = '!'");
    rig.folder.write("in.txt", "a\nb\n");
    let topology = "config: {db.password: hunter2hunter2}
spouts: [{id: in, className: ReadLines, constructorArgs: [in.txt]}]
bolts:
  - {id: tell, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[python3, tell.py], [line]]}
  - {id: out, className: WriteLines, constructorArgs: [out.txt]}
streams: [{from: in, to: tell, grouping: {type: SHUFFLE}}, {from: tell, to: out, grouping: {type: SHUFFLE}}]";
    rig.folder.write("app/t.yaml", topology);
    let shown = rig.text(&["run", "app/t.yaml", "--dry-run", "--json"]);
    let mut submit = rig.command(GALE, &["submit", "app/t.yaml", "--inactive", "--env-filter"]);
    assert!(Running::start(submit.env("UNUSED_TOKEN", "not for the cluster")).wait().success());
    let bundle = rig.folder.path("nimbus0/nimbus/bundles").read_dir().unwrap().next().unwrap().unwrap().path();
    assert!(!String::from_utf8_lossy(&std::fs::read(bundle).unwrap()).contains("not for the cluster"));
    std::fs::remove_dir_all(rig.folder.path("app")).unwrap();
    rig.workers().iter().for_each(|(_, pid)| assert!(signal_id(pid, "KILL")));
    rig.text(&["activate", "t"]);
    eventually(|| rig.topology()["status"] == "FINISHED");
    assert_eq!(rig.folder.lines("out.txt"), ["!a", "!b"]);
    let logs = (0..2).flat_map(|node| rig.folder.path(format!("node{node}/supervisor/logs")).read_dir().unwrap());
    let logs = String::from_iter(logs.map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap()));
    for text in [logs, rig.text(&["get-errors", "t"]), shown] {
        assert!(text.contains("[hidden]") && !text.contains("hunter2"), "{text}");
    }
    rig.folder.write(
        "table.yaml",
        topology.replace("WriteLines, constructorArgs: [out.txt]", "WriteTable, constructorArgs: [out.csv]"),
    );
    rig.start(&["submit", "table.yaml"]).fails(&["out:", "would lose rows"]);
}

#[test]
fn a_program_with_its_own_bolt_ships_itself_and_a_fatal_error_is_kept() {
    let Some((program, rig)) = own_components().and_then(|program| Some((program, Rig::new(Folder::new(), 1, 2)?)))
    else {
        return;
    };
    let topology = std::fs::read_to_string(gale_test_support::root().join("examples/shout.yaml")).unwrap();
    rig.folder.write("t.yaml", topology.replacen("\"-\"", "in.txt", 1).replacen("\"-\"", "out.txt", 1));
    rig.folder.write("in.txt", "größe\n");
    let run = |arguments: &[&str]| Running::start(&mut rig.command(&program, arguments));
    assert_eq!(component(&run(&["run", "t.yaml", "--cluster", "--json"]).results(), "print")["executed"], 1);
    assert_eq!(rig.folder.lines("out.txt"), ["GRÖSSE!"]);
    run(&["submit", "t.yaml", "--binary", "t.yaml"]).fails(&["t.yaml", "not a Linux program"]);
    rig.folder.write("in.txt", "x".repeat(17 << 20));
    run(&["submit", "t.yaml"]).wait();
    eventually(|| rig.topology()["status"] == "FAILED");
    assert!(rig.text(&["list"]).contains("in.txt:1: it is over the limit"));
}

#[test]
fn a_node_with_its_own_folder_for_checkpoints_gets_no_state() {
    let Some(rig) = has_namespaces().and_then(|()| Rig::new(Folder::new(), 1, 1)) else { return };
    let mut words = Counting::submit(rig, &["-c", "gale.state.dir=state"]);
    words.feed();
    words.rig.add_node(&["unshare", "--mount", "sh", "-c", "mount -t tmpfs own state; exec \"$@\"", "sh"], &[]);
    words.rig.await_nodes(2);
    words.rig.text(&["rebalance", "words"]);
    words.feed();
    words.await_all();
    assert!(words.counts().values().all(|counts| *counts == [1, 2]));
    assert!(words.rig.text(&["get-errors", "words"]).contains("not the gale.state.dir that the other nodes have"));
    words.rig.start(&["submit", "wordcount", "-c", "gale.state.dir=state"]).fails(&["do not share gale.state.dir"]);
}
