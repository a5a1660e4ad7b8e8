//! Children that are slow, die, hang or break the protocol.

use gale_test_support::{eventually, has_python, root};
use serde_json::json;

use crate::harness::{Folder, GALE, Running, component, is_alive, signal};

/// Five lines, through a bolt that behaves as `tests/multilang/resources/child.py` is told to, into `out.jsonl`.
fn start(behaviour: &str, methods: &str, settings: &[&str]) -> Option<(Folder, Running)> {
    has_python("json")?;
    let folder = Folder::new();
    folder.write("in.txt", "a\nb\nc\nd\ne\n");
    folder.write("resources/child.py", std::fs::read(root().join("tests/multilang/resources/child.py")).unwrap());
    let topology = format!(
        "name: children
spouts: [{{id: in, className: ReadLines, constructorArgs: [in.txt]}}]
bolts:
  - id: child
    className: org.apache.storm.flux.wrappers.bolts.FluxShellBolt
    constructorArgs: [[python3, child.py, {behaviour}], [value]]
    configMethods: [{methods}]
  - {{id: out, className: WriteJsonLines, constructorArgs: [out.jsonl]}}
streams:
  - {{from: in, to: child, grouping: {{type: SHUFFLE}}}}
  - {{from: child, to: out, grouping: {{type: SHUFFLE}}}}"
    );
    folder.write("t.yaml", topology);
    let settings = settings.iter().flat_map(|setting| ["-c", setting]);
    let gale = folder.start(GALE, &Vec::from_iter(["run", "t.yaml", "--json"].into_iter().chain(settings)));
    Some((folder, gale))
}

#[test]
fn one_that_dies_or_hangs_is_replaced_and_one_that_computes_is_not() {
    for (behaviour, busy_secs, cause) in [
        ("busy", 60, None),
        ("dies-once", 60, Some("signal: 9")),
        ("hangs-once", 60, Some("hangs")),
        ("loops-once", 2, Some("has computed for")),
    ] {
        let settings = ["topology.subprocess.timeout.secs=1", &format!("gale.subprocess.busy.secs={busy_secs}")];
        let Some((folder, mut gale)) = start(behaviour, "", &settings) else { return };
        let (metrics, log) = (gale.results(), gale.log());
        let mut values = Vec::from_iter(folder.json_lines("out.jsonl").iter().map(|line| line["value"].to_string()));
        values.sort();
        assert_eq!(values.concat(), r#""a""b""c""d""e""#, "{behaviour}");
        assert_eq!(component(&metrics, "in")["failed"] != 0, cause.is_some(), "{behaviour}: {log}");
        assert!(cause.map_or(log.is_empty(), |cause| log.contains(cause)), "{behaviour}: {log}");
    }
}

#[test]
fn one_that_breaks_the_protocol_gets_an_error_with_the_cause() {
    for (behaviour, words) in [
        ("dies", &["exit status: 1", "its last words were `no such table`"][..]),
        ("garbage", &["`debugging output", "no multilang message", "standard error"]),
        ("bad-json", &["{'command': 1}", "no multilang message"]),
        ("endless-line", &["over the limit of 64 MiB"]),
        ("floods-logs", &["floods", "over 1000000 messages"]),
        ("floods-emits", &["floods", "gale.subprocess.flood.messages"]),
        ("floods-errors", &["floods"]),
        ("wrong-stream", &["\"other\"", "is not declared"]),
        ("wrong-width", &["[\"value\"]", "2 values"]),
        ("wrong-id", &["nonsense", "never sent"]),
    ] {
        let Some((_folder, mut gale)) = start(behaviour, "", &["gale.restarts.max=2"]) else { return };
        gale.fails(&[&["child", behaviour], words].concat());
    }
}

#[test]
fn neither_a_child_nor_its_own_children_outlive_gale() {
    for signals in [&["KILL"][..], &["INT", "INT"], &["TERM", "TERM"]] {
        let Some((folder, mut gale)) = start("stubborn", "", &[]) else { return };
        gale.until(|| !folder.lines("resources/pids").is_empty());
        let ids = folder.lines("resources/pids").remove(0);
        assert!(ids.split(' ').all(is_alive));
        for name in signals {
            signal(&gale.child, name);
            std::thread::sleep(std::time::Duration::from_millis(300));
        }
        gale.wait();
        eventually(|| !ids.split(' ').any(is_alive));
    }
}

#[test]
fn a_child_has_its_folder_its_environment_and_the_settings() {
    let methods = "{name: setEnv, args: [{B: own}]}, {name: addComponentConfig, args: [app.key, [1, two]]}";
    let settings = [r#"topology.environment={"A": "all", "B": "all"}"#, "topology.message.timeout.secs=45"];
    let Some((folder, mut gale)) = start("surroundings", methods, &settings) else { return };
    gale.results();
    let conf = json!({"app.key": [1, "two"], "topology.name": "children", "topology.message.timeout.secs": 45});
    assert_eq!(folder.json_lines("out.jsonl")[0]["value"], json!(["resources", "all", "own", conf]));
}

#[test]
fn a_program_that_is_not_there_is_named() {
    let folder = Folder::new();
    let spout = "{id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[pyhton, s.py], [x]]}";
    folder.write("t.yaml", format!("spouts: [{spout}]"));
    folder.refuses(&["run", "t.yaml"], 1, &["cannot start `pyhton`", "PATH"]);
}
