//! `gale forecast`, and `--forecast` in one process.

use gale_test_support::{has_python, root};
use serde_json::{Value, json};

use crate::harness::{Folder, GALE, Running, component, signal};

/// Short, so that a test need not wait long, and with nothing kept outside its folder.
pub const QUICK: [&str; 4] = [
    "--forecast",
    "-cgale.forecast.horizon.secs=8",
    "-cgale.forecast.pause.secs=1",
    "-cgale.forecast.file=learnt.json",
];

/// A folder whose `t.yaml` has a `leaky.py` with these arguments.
pub fn leaky(arguments: &str) -> Option<Folder> {
    has_python("pystorm")?;
    let folder = Folder::new();
    folder.write("resources/leaky.py", std::fs::read(root().join("tests/multilang/resources/leaky.py")).unwrap());
    let flux = format!(
        "name: leaky
spouts: [{{id: load, className: ScheduledKeys, constructorArgs: [[[1, 50]], 1]}}]
bolts: [{{id: py, className: ShellBolt, constructorArgs: [[python3, leaky.py, {arguments}], [key]]}}]
streams: [{{from: load, to: py, grouping: {{type: SHUFFLE}}}}]"
    );
    folder.write("t.yaml", flux);
    Some(folder)
}

/// Ends a run once its log has had some `words` so many times.
pub fn stop_after(mut running: Running, words: &str, times: usize) -> (Value, String) {
    gale_test_support::eventually(|| {
        running.log().matches(words).count() >= times || running.child.try_wait().unwrap().is_some()
    });
    signal(&running.child, "INT");
    (running.results(), running.log())
}

fn start(folder: &Folder, arguments: &[&str]) -> Running {
    folder.start(GALE, &[&["run", "--json"], arguments, &QUICK].concat())
}

fn run_until(folder: &Folder, arguments: &[&str], words: &str, times: usize) -> (Value, String) {
    stop_after(start(folder, arguments), words, times)
}

#[test]
fn recorded_metrics_are_replayed_however_they_were_saved() {
    let (folder, replay) = (Folder::new(), ["forecast", "--replay=m.csv", "--failure=memory_mb > 900"]);
    let rows = (0..2400).map(|time| {
        format!(
            "{time},a,{:.1},{}\n",
            200.5 + 2.0 * f64::from(0.max(time % 800 - 400)),
            if time % 7 == 0 { "" } else { "3" }
        )
    });
    let table = format!("time,host,memory_mb,queue\n{}", String::from_iter(rows));
    for saved in
        [table.clone(), format!("\u{feff}{}\n;;;\n", table.replace(',', ";").replace('.', ",")).replace('\n', "\r\n")]
    {
        folder.write("m.csv", saved);
        let forecast = folder.json(&replay);
        assert_eq!(
            (&forecast["detection_rate"], &forecast["false_alarm_rate"], &forecast["totals"]["alerts"]),
            (&json!(1.0), &json!(0.0), &json!(3))
        );
        let (time, left) =
            (forecast["alerts"][0]["time"].as_f64().unwrap(), forecast["alerts"][0]["seconds_left"].as_f64().unwrap());
        assert!(
            left > 60.0 && (time + left - 750.0).abs() < 1.0 && forecast["failures"][0]["time"] == 750.0,
            "{forecast}"
        );
    }
    assert!(folder.text(&replay).contains("3 failures, 100% of them announced"));
    for (saved, words) in [
        (table.replace("memory_mb", "memory_MB"), &["m.csv", "did you mean \"memory_MB\""]),
        (table.replace("\n5,", "\n2,"), &["line 7", "time goes back"]),
        (table.replace("\n5,", "\n00:05,"), &["line 7", "a number of seconds"]),
        (table.replace("\n5,a,200.5", "\n5,a,200 MB"), &["line 7", "memory_mb is \"200 MB\""]),
    ] {
        folder.write("m.csv", saved);
        folder.refuses(&replay, 1, words);
    }
}

#[test]
fn a_leaking_child_dies_unless_it_may_be_restarted_in_time() {
    let Some(folder) = leaky("leak, 0, 0, 12, 12, 100") else { return };
    let running = start(&folder, &["t.yaml", "-cgale.forecast.record=m.csv"]);
    // The crash is in the samples a little later than in the log.
    gale_test_support::eventually(|| running.log().contains("py restarts in"));
    let samples = folder.lines("m.csv").len();
    gale_test_support::eventually(|| folder.lines("m.csv").len() > samples + 9);
    let (results, log) = stop_after(running, "py restarts in", 1);
    assert!(log.contains("py: a failure is expected") && log.contains("name it in gale.restartable"), "{log}");
    assert!(results["forecast"]["actions"] == json!([]) && component(&results, "load")["failed"] != 0);
    let replayed = folder.json(&["forecast", "--replay=m.csv", "--failure=restarts > 0"]);
    assert_eq!(replayed["failures"][0]["subject"], "py");
    assert!(folder.read("learnt.json").starts_with(b"{\"gale_forecast\":1,\"forecast\":{\"py\""));

    let (results, _) =
        run_until(&folder, &["t.yaml", r#"-cgale.restartable=["py"]"#], "py: it is drained and restarted", 2);
    let (load, py) = (component(&results, "load"), component(&results, "py"));
    assert_eq!([&load["failed"], &py["restarts"], &results["forecast"]["totals"]["failures"]], [0; 3]);
    assert!(load["acked"] == load["emitted"] && py["executed"] == load["emitted"]);
}

#[test]
fn an_endless_loop_is_noticed_and_a_child_in_one_is_killed() {
    let fault = r#"-cgale.fault={"kind": "loop", "after_secs": 1}"#;
    let (results, _) = run_until(
        &Folder::new(),
        &["faulty", fault, "-ctopology.message.timeout.secs=2"],
        "only a cluster can start",
        1,
    );
    assert!(
        results["forecast"]["failures"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["subject"] == "work" && it["rule"] == "stall_secs > stall_limit_secs")
    );
    let Some(folder) = leaky("loop, 2, 2, 0, 0") else { return };
    let options = [
        "t.yaml",
        r#"-cgale.restartable=["py"]"#,
        "-ctopology.message.timeout.secs=2",
        "-cgale.subprocess.busy.secs=5",
        "-ctopology.subprocess.timeout.secs=2",
    ];
    let (results, _) = run_until(&folder, &options, "py: its process is killed and restarted", 1);
    assert_eq!(results["forecast"]["actions"][0]["subject"], "py");
}

#[test]
fn wrong_settings_are_refused_before_the_run() {
    let folder = Folder::new();
    let refuses = |setting, words| folder.refuses(&[&["run", "faulty", setting][..], &QUICK].concat(), 1, words);
    refuses(
        r#"-cgale.forecast.failures=["work: memory > 3"]"#,
        &["gale.forecast.failures", "did you mean \"memory_mb\""],
    );
    refuses(r#"-cgale.forecast.failures=["wor: memory_mb > 3"]"#, &["did you mean \"work\""]);
    refuses(r#"-cgale.restartable=["taly"]"#, &["gale.restartable", "did you mean \"tally\""]);
    folder.write("learnt.json", r#"{"gale_forecast": 2}"#);
    refuses("--threads=1", &["learnt.json", "format 2"]);
}
