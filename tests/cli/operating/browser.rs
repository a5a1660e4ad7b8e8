//! The dashboard in Chromium. The steps are in `cluster/control/dashboard/tests`.

use std::process::Command;

use gale_test_support::{has_node, root, skip};

use super::{MARKUP, Served, lines_topology};
use crate::harness::{Folder, Running};

const DASHBOARD: &str = "cluster/control/dashboard";
const METER: &str = r#"-cgale.meters=[{"type": "command", "command": ["echo", "12.5"], "interval_secs": 0.2}]"#;

fn has_browser() -> Option<()> {
    has_node(DASHBOARD, "playwright-core")?;
    Command::new("chromium").arg("--version").output().ok().map(drop).or_else(|| skip("chromium"))
}

fn costs() -> String {
    format!(
        "-cgale.model={}",
        serde_json::json!({"read": {"rate": 300}, "count": {"wait_ms": 4}, MARKUP: {"cpu_ms": 0.01}})
    )
}

fn browse(served: &Served, visit: &str) {
    let mut node = Running::start(
        Command::new("node").args(["tests/visit.js", visit, &served.link, MARKUP]).current_dir(root().join(DASHBOARD)),
    );
    assert!(node.wait().success());
}

#[test]
fn the_dashboard_changes_a_parallelism_by_keyboard_and_keeps_text_as_text() {
    let (Some(()), (folder, _pipe)) = (has_browser(), lines_topology()) else { return };
    let served = Served::local(folder, &["run", "t.yaml", METER, &costs()]);
    browse(&served, "topology");
    assert_eq!(served.bolt("lines", "count")["tasks"], 5);
}

#[test]
fn the_dashboard_does_the_same_on_a_cluster() {
    let (folder, _pipe) = lines_topology();
    let Some(served) = has_browser().and_then(|()| Served::cluster(folder, &[METER])) else { return };
    served.gale(&["submit", "t.yaml", &costs()]);
    browse(&served, "cluster");
    let metrics = served.with("GET /metrics", &served.headers(), "").1;
    assert_eq!(
        metrics
            .lines()
            .filter(|line| line.starts_with("gale_power_watts{") && line.contains(r#"scope="wall"} 12."#))
            .count(),
        1
    );
    assert_eq!(served.bolt("lines", "count")["tasks"], 5);
}

#[test]
fn the_dashboard_shows_a_selection_as_it_grows() {
    let (Some(()), folder) = (has_browser(), Folder::with_tracks(3000)) else { return };
    folder.write("live/first.orc", folder.read("tracks.orc"));
    let candidates = folder.json(&["select", "ds.yaml", "live"])["selections"][0]["candidates"].as_u64().unwrap();
    let served = Served::local(folder, &["select", "ds.yaml", "live", "--watch"]);
    browse(&served, &candidates.to_string());
    served.folder.text(&["generate", "live/second.orc", "--events", "3000"]);
    browse(&served, &(2 * candidates).to_string());
}

#[test]
fn the_dashboard_and_prometheus_show_an_alert_and_a_search() {
    let Some(()) = has_browser() else { return };
    let leak = [
        r#"-cgale.fault={"kind": "leak", "after_secs": 0, "mb_per_sec": 8}"#,
        r#"-cgale.forecast.failures=["memory_mb > 200"]"#,
    ];
    let watched = Served::local(
        Folder::new(),
        &[&["run", "faulty", "--forecast", "--autotune", "-cgale.forecast.file=learnt.json"], &leak[..]].concat(),
    );
    browse(&watched, "forecast");
    let metrics = watched.with("GET /metrics", &watched.headers(), "").1;
    assert!(
        metrics
            .contains(r#"gale_forecast_seconds_left{topology="faulty",subject="(worker)",rule="memory_mb > 200 draws"#),
        "{metrics}"
    );
    drop(watched);
    browse(&Served::local(Folder::new(), &["tune", "faulty", "--trials=100"]), "tuning");
}
