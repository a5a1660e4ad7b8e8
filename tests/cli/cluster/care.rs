//! The tuner and the forecaster, from a client.

use serde_json::Value;

use super::rig::Rig;
use crate::forecast::{QUICK, leaky, stop_after};
use crate::harness::{Folder, component};
use gale_test_support::eventually;

const RESTARTABLE: &str = r#"-cgale.restartable=["load", "work"]"#;

/// Runs `faulty` in one worker until that has been replaced, and returns the nodes of both.
fn replaced(rig: &Rig, options: &[&str]) -> ([String; 2], Value) {
    let mut running = rig.start(
        &[&["run", "faulty", "--cluster", "--json", "-ctopology.workers=1", RESTARTABLE], options, &QUICK].concat(),
    );
    running.until(|| rig.workers().len() == 1);
    let first = rig.workers().remove(0);
    running.until(|| matches!(&rig.workers()[..], [only] if *only != first) && rig.topology()["status"] == "ACTIVE");
    let nodes = [first.0, rig.workers().remove(0).0];
    let (results, _) = stop_after(running, "", 0);
    (nodes, results)
}

#[test]
fn a_worker_that_leaks_or_loops_is_replaced_and_a_slow_node_is_left() {
    let Some(rig) = Rig::new(Folder::new(), 1, 2) else { return };
    let leak = [
        r#"-cgale.fault={"kind": "leak", "after_secs": 0, "mb_per_sec": 15}"#,
        r#"-cgale.forecast.failures=["(worker): memory_mb > 200"]"#,
    ];
    let state = |name| format!("-cgale.state.dir={}", rig.folder.path(name).display());
    let (_, results) = replaced(&rig, &[leak[0], leak[1], &state("leak")]);
    assert_eq!(results["forecast"]["actions"][0]["action"], "it is drained and restarted");
    // The counts are those of the new worker, and the state is that of both.
    let total = component(&results, "tally")["metrics"]["total"].as_f64();
    assert!(total > component(&results, "load")["emitted"].as_f64().map(|emitted| emitted + 400.0), "{results}");

    let ([first, second], _) = replaced(&rig, &[r#"-cgale.fault={"kind": "slow", "after_secs": 5, "each_secs": 2}"#]);
    assert_ne!(first, second);

    let (_, results) = replaced(
        &rig,
        &[r#"-cgale.fault={"kind": "loop", "after_secs": 2}"#, "-ctopology.message.timeout.secs=3", &state("loop")],
    );
    assert_eq!(results["forecast"]["actions"][0]["action"], "its worker is killed and restarted");
}

#[test]
fn a_submitted_topology_is_watched_from_elsewhere() {
    let Some(rig) = leaky("leak, 0, 0, 10, 10, 100").and_then(|folder| Rig::new(folder, 1, 1)) else { return };
    rig.text(&["submit", "t.yaml"]);
    let child = || rig.try_json(&["monitor", "leaky"]).unwrap()["metrics"]["components"][1].take();
    let mut watch = rig.start(&[&["watch", "leaky", "--json", r#"-cgale.restartable=["py"]"#], &QUICK[..]].concat());
    watch.until(|| child()["tasks"][0]["child"]["memory_mb"].as_f64() > Some(35.0));
    watch.until(|| child()["tasks"][0]["child"]["memory_mb"].as_f64().is_some_and(|size| size < 35.0));
    assert_eq!(child()["restarts"], 0);
    rig.text(&["kill", "leaky"]);
    assert_eq!(watch.results()["forecast"]["actions"][0]["subject"], "py on node0");
}

#[test]
fn a_topology_is_tuned_there_and_kept_tuned() {
    let Some(rig) = Rig::new(Folder::with_tracks(500), 1, 2) else { return };
    let subject = ["faulty", "--cluster", "--json", "-cgale.load=[[1, 300]]", "-cgale.waits.ms=[10, 0.1]"];
    let outcome = rig.start(&[&["tune", "--trials=2", "--out=tuned.yaml"], &subject[..]].concat()).results();
    let rate = |trial: usize| outcome["trials"][trial]["metrics"]["throughput"].as_f64().unwrap();
    assert!(rate(1) > 1.5 * rate(0) && outcome["best"]["config"]["work.parallelism"].as_u64() > Some(2), "{outcome}");
    assert!(rig.folder.lines("tuned.yaml").contains(&"\"topology.workers\": 2".to_owned()));
    eventually(|| rig.topology().is_null());
    let outcome = rig.start(&["tune", "ds.yaml", "tracks.orc", "--cluster", "--json", "--trials=1"]).results();
    assert!(outcome["best"]["metrics"]["throughput"].as_f64() > Some(0.0));

    let running =
        rig.start(&[&["run", "--autotune", "--parallelism=work=2", "-ctopology.workers=1"], &subject[..]].concat());
    let (results, _) = stop_after(running, "autotune has changed", 1);
    assert_eq!(results["autotune"][0]["executors"]["work"][0], 2);
}
