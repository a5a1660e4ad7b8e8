//! Flux files: what they mean, and what is said of bad ones.

use std::io::Write;

use gale_test_support::{has_python, root};
use serde_json::{Value, json};

use crate::harness::{Folder, GALE, Running, component, own_components};

const WORDS: &str = "name: words
config:
  topology.message.timeout.secs: 45
spouts:
  - id: lines
    className: ReadLines
    constructorArgs: [in.txt]
bolts:
  - id: count
    className: org.apache.storm.testing.TestWordCounter
    parallelism: 3
  - id: out
    className: WriteLines
    constructorArgs: [out.txt]
streams:
  - from: lines
    to: count
    grouping:
      type: FIELDS
      args: [line]
  - from: count
    to: out
    grouping:
      type: SHUFFLE
";

/// With `WORDS`, in which `old` has become `new`, as `t.yaml`.
fn folder(old: &str, new: &str) -> Folder {
    assert!(WORDS.contains(old), "{old}");
    let folder = Folder::new();
    folder.write("t.yaml", WORDS.replacen(old, new, 1));
    folder.write("in.txt", String::from_iter((0..600).map(|number| format!("w{}\n", number % 20))));
    folder
}

fn dry_run(folder: &Folder, more: &[&str]) -> (Value, String) {
    let mut gale =
        Running::start(folder.command(GALE, &["run", "t.yaml", "--dry-run", "--json"]).args(more).env("TASKS", "5"));
    (gale.results(), gale.log())
}

#[test]
fn each_grouping_deals_tuples_out_as_its_name_says() {
    let partial = "type: CUSTOM\n      customClass: {className: org.apache.storm.grouping.PartialKeyGrouping}";
    // How many tuples arrive, at how many tasks if that is certain, and how many counts start at one.
    for (grouping, tuples, busy_tasks, firsts) in [
        ("type: FIELDS\n      args: [line]", 600, Some(3), 20..=20),
        ("type: ALL", 1800, Some(3), 60..=60),
        ("type: GLOBAL", 600, Some(1), 20..=20),
        ("type: SHUFFLE", 600, None, 20..=60),
        ("type: LOCAL_OR_SHUFFLE", 600, None, 20..=60),
        ("type: NONE", 600, None, 20..=60),
        (partial, 600, Some(3), 21..=40),
    ] {
        let folder = folder("type: FIELDS\n      args: [line]", grouping);
        let (metrics, lines) = (folder.json(&["run", "t.yaml"]), folder.lines("out.txt"));
        let tasks = component(&metrics, "count")["tasks"].as_array().unwrap();
        assert_eq!(lines.len(), tuples, "{grouping}");
        assert!(
            busy_tasks.is_none_or(|busy| tasks.iter().filter(|task| task["executed"] != 0).count() == busy),
            "{grouping}"
        );
        assert!(firsts.contains(&lines.iter().filter(|line| line.ends_with("\t1")).count()), "{grouping}");
    }
}

#[test]
fn includes_add_what_is_not_there_unless_they_override() {
    for (overrides, name, timeout, tasks) in [(false, "words", 45.0, 3), (true, "other", 7.0, 2)] {
        let folder =
            folder("config:", &format!("includes: [{{file: more/other.yaml, override: {overrides}}}]\nconfig:"));
        let other = "name: other
config: {topology.message.timeout.secs: 7, topology.max.spout.pending: 9}
bolts:
  - {id: count, className: org.apache.storm.testing.TestWordCounter, parallelism: 2}
  - {id: log, className: org.apache.storm.flux.wrappers.bolts.LogInfoBolt}
streams: [{from: count, to: log, grouping: {type: ALL}}]";
        folder.write("more/other.yaml", other);
        let (topology, _) = dry_run(&folder, &[]);
        let config = &topology["config"];
        assert_eq!(
            json!([topology["name"], config["topology.message.timeout.secs"], config["topology.max.spout.pending"]]),
            json!([name, timeout, 9])
        );
        assert_eq!(component(&topology, "count")["parallelism"], tasks);
        assert_eq!(component(&topology, "log")["inputs"][0]["from"], "count");
    }
}

#[test]
fn placeholders_take_properties_and_the_environment() {
    let folder = folder("name: words", "name: ${first}-${list[1]}-${unknown}");
    folder.write("t.yaml", String::from_utf8(folder.read("t.yaml")).unwrap().replace(": 3", ": ${ENV-TASKS}"));
    folder.write("dev.properties", "# A comment\r\nfirst = größe\r\nlist: [\"a\", \"b\"]\r\n");
    let (topology, log) = dry_run(&folder, &["--filter", "dev.properties", "--env-filter"]);
    assert_eq!(
        json!([topology["name"], component(&topology, "count")["parallelism"]]),
        json!(["größe-b-${unknown}", 5])
    );
    assert!(log.contains("t.yaml:1: ${unknown} has no value"), "{log}");
}

#[test]
fn a_dry_run_draws_the_graph_and_runs_nothing() {
    let folder = folder("", "");
    let graph = folder.text(&["run", "t.yaml", "--dry-run"]);
    assert!(["lines", "count", "out", "fields"].iter().all(|word| graph.contains(word)), "{graph}");
    assert_eq!(folder.names(), ["in.txt", "t.yaml"]);
}

#[test]
fn a_setting_without_effect_is_reported_and_a_misspelt_one_gets_a_suggestion() {
    let more = "config:\n  topology.max.spout.pendng: 5\n  topology.worker.childopts: -Xmx1g";
    let (_, log) = dry_run(&folder("config:", more), &[]);
    assert!(log.contains("t.yaml:3: the setting topology.max.spout.pendng has no effect; did you mean \"topology.max.spout.pending\"?"), "{log}");
    assert!(log.contains("t.yaml:4: the setting topology.worker.childopts has no effect in Gale"), "{log}");
}

#[test]
fn a_bad_file_gets_its_line_and_the_cause() {
    let counter = "org.apache.storm.testing.TestWordCounter";
    for (old, new, words) in [
        (counter, "com.acme.CountBolt", &["t.yaml:9", "the Java class com.acme.CountBolt", "FluxShellBolt"][..]),
        ("WriteLines", "WriteLine", &["t.yaml:12", "WriteLines"]),
        ("parallelism: 3", "paralelism: 3", &["t.yaml:11", "paralelism", "parallelism"]),
        ("parallelism: 3", "parallelism: many", &["t.yaml:11"]),
        ("    parallelism: 3", "\tparallelism: 3", &["t.yaml:10", "tab"]),
        ("[in.txt]", "[in.txt", &["t.yaml:"]),
        ("[in.txt]", "[im.txt]", &["t.yaml:5", "im.txt", "no such file"]),
        ("id: out", "id: count", &["t.yaml:12", "\"count\"", "taken"]),
        ("from: lines", "from: line", &["t.yaml:16", "\"line\"", "lines"]),
        ("args: [line]", "args: [word]", &["t.yaml:16", "word", "line"]),
        ("args: [line]", "streamId: other\n      args: [line]", &["t.yaml:16", "other"]),
        ("      args: [line]\n", "", &["t.yaml:16", "needs its fields"]),
        ("SHUFFLE", "SHUFLE", &["t.yaml:24", "SHUFFLE"]),
        (
            "type: SHUFFLE",
            "{type: CUSTOM, customClass: {className: com.acme.Mine}}",
            &["t.yaml:21", "com.acme.Mine", "DIRECT"],
        ),
        ("45", "soon", &["t.yaml:3", "topology.message.timeout.secs"]),
        ("config:", "includes: [{file: gone.yaml}]\nconfig:", &["t.yaml:2", "gone.yaml"]),
        ("config:", "topologySource: {className: com.acme.Main}\nconfig:", &["t.yaml:2", "com.acme.Main"]),
        ("parallelism: 3", "configMethods: [{name: withWindw}]", &["t.yaml:9", "withWindow"]),
    ] {
        folder(old, new).refuses(&["run", "t.yaml"], 1, words);
    }
}

#[test]
fn a_python_bolt_after_add_pions_gets_the_candidates_that_select_finds() {
    let (Some(()), folder) = (has_python("pystorm"), Folder::with_tracks(500)) else { return };
    let script = "import pystorm\nclass Mass(pystorm.Bolt):\n    def process(self, tup):\n        self.emit([tup.values.D_splus_M])\nMass().run()\n";
    folder.write("mass.py", script);
    let topology = "spouts:
  - id: tracks
    className: ReadTracks
    properties: [{name: selection, value: ds.yaml}, {name: inputs, value: [tracks.orc]}]
bolts:
  - {id: ds, className: AddPions, parallelism: 2}
  - {id: mass, className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt, constructorArgs: [[python3, mass.py], [mass]]}
  - {id: out, className: WriteLines, constructorArgs: [masses.txt]}
streams:
  - {from: ds, to: mass, grouping: {type: SHUFFLE}}
  - {from: mass, to: out, grouping: {type: SHUFFLE}}";
    folder.write("t.yaml", topology);
    let (ours, plain) = (folder.json(&["run", "t.yaml"]), folder.json(&["select", "ds.yaml", "tracks.orc"]));
    assert_eq!(ours["selections"], plain["selections"]);
    let (masses, expected) = (folder.lines("masses.txt"), &plain["selections"][0]);
    let mean = masses.iter().map(|mass| mass.parse::<f64>().unwrap()).sum::<f64>() / masses.len() as f64;
    assert_eq!(masses.len(), expected["candidates"]);
    assert!((mean - expected["mean_mass"].as_f64().unwrap()).abs() < 1e-3, "{mean}");

    // Without a bolt that takes them, the candidates become no tuples.
    folder.write("t.yaml", topology.split_once("  - {id: mass").unwrap().0);
    let alone = folder.json(&["run", "t.yaml"]);
    assert_eq!(alone["selections"], plain["selections"]);
    let emitted = |summary| component(summary, "AddPions")["emitted"].as_u64().unwrap();
    assert!(emitted(&alone) + masses.len() as u64 / 2 < emitted(&ours));
}

#[test]
fn a_program_with_its_own_bolt_has_the_same_command_line() {
    let Some(program) = own_components() else { return };
    let mut running = Folder::new().start(&program, &["run", root().join("examples/shout.yaml").to_str().unwrap()]);
    running.child.stdin.as_ref().unwrap().write_all("größe\n".as_bytes()).unwrap();
    assert!(running.wait().success());
    assert_eq!(running.output(), "GRÖSSE!\n");
}
