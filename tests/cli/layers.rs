//! The crates depend on each other only as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use serde_json::Value;

#[test]
fn dependencies_point_towards_the_engine_the_physics_and_the_hardware() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(gale_test_support::root());
    let all: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let needs = BTreeMap::from_iter(all["packages"].as_array().unwrap().iter().map(|package| {
        let used = package["dependencies"].as_array().unwrap().iter().filter(|it| it["kind"].is_null());
        (package["name"].as_str().unwrap(), BTreeSet::from_iter(used.map(|it| it["name"].as_str().unwrap())))
    }));
    let own = |name| Vec::from_iter(needs[name].iter().filter_map(|used| used.strip_prefix("gale-"))).join(" ");
    assert_eq!(["gale-engine", "gale-physics", "gale-hw", "gale-scheduler"].map(own), [""; 4]);
    assert_eq!(["gale-cluster", "gale-control"].map(own), ["engine hw scheduler", "cluster engine hw scheduler"]);
    let topologies = ["formats", "elpaco", "report", "multilang", "connectors", "flux", "reference"];
    for name in topologies.into_iter().chain(["engine", "physics", "scheduler"]) {
        let used = &needs[&format!("gale-{name}")[..]];
        assert!(["gale-cluster", "gale-control", "tokio", "tonic"].iter().all(|other| !used.contains(other)), "{name}");
    }
    assert!(!needs["gale-formats"].contains("gale-physics"));
}
