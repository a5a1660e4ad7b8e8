//! `gale bolt`, under Storm and under Gale.

use gale_test_support::has_python;
use serde_json::json;

use crate::harness::{Folder, GALE, signal};
use crate::multilang::storm;

const SHARDS: &str = r#"import sys, time, pystorm
class Shards(pystorm.Spout):
    due = [[sys.argv[1] + "/tracks.orc", f"{shard}/3"] for shard in range(3)] + [["gone.orc", None]]
    def next_tuple(self):
        self.emit(self.due[-1], tup_id=self.due.pop()[0]) if self.due else time.sleep(0.01)
    def fail(self, name):
        open(sys.argv[1] + "/failed", "a").write(name + "\n")
Shards().run()
"#;
const KEEP: &str = r#"import json, sys, pystorm
class Keep(pystorm.Bolt):
    def process(self, tup):
        open(sys.argv[1] + "/rows.jsonl", "a").write(json.dumps(tup.values._asdict()) + "\n")
Keep().run()
"#;

fn folder() -> Folder {
    let folder = Folder::with_tracks(900);
    let (here, wrappers) = (folder.path("").display().to_string(), "org.apache.storm.flux.wrappers");
    let topology = format!(
        "name: site
spouts:
  - {{id: shards, className: {wrappers}.spouts.FluxShellSpout, constructorArgs: [[python3, {here}shards.py, {here}], [file, shard]]}}
bolts:
  - id: select
    className: {wrappers}.bolts.FluxShellBolt
    constructorArgs:
      - [{GALE}, bolt, {here}ds.yaml, --out, {here}parts/ds.orc]
      - [file, shard, selection, events, candidates, results, outputs]
    parallelism: 2
  - {{id: keep, className: {wrappers}.bolts.FluxShellBolt, constructorArgs: [[python3, {here}keep.py, {here}]]}}
streams:
  - {{from: shards, to: select, grouping: {{type: SHUFFLE}}}}
  - {{from: select, to: keep, grouping: {{type: SHUFFLE}}}}"
    );
    for (name, text) in
        [("t.yaml", &topology[..]), ("shards.py", SHARDS), ("keep.py", KEEP), ("properties", ""), ("parts/.keep", "")]
    {
        folder.write(name, text);
    }
    folder
}

fn is_done(folder: &Folder) -> bool {
    folder.lines("rows.jsonl").len() == 3 && folder.lines("failed") == ["gone.orc"]
}

fn check(folder: &Folder) {
    let (rows, whole) =
        (folder.json_lines("rows.jsonl"), folder.json(&["select", "ds.yaml", "tracks.orc", "--out", "whole.csv"]));
    let sum = |field: &str| rows.iter().map(|row| row[field].as_u64().unwrap()).sum::<u64>();
    assert_eq!(json!([sum("events"), sum("candidates")]), json!([900, whole["selections"][0]["candidates"]]));
    let parts = rows.iter().map(|row| row["outputs"][0].as_str().unwrap());
    let merged = folder.json(&Vec::from_iter(["merge", "--out", "merged.csv"].into_iter().chain(parts)));
    assert_eq!(merged["selections"], whole["selections"]);
}

#[test]
fn shards_that_storm_sends_add_up_to_the_whole() {
    let (Some(()), folder) = (has_python("pystorm"), folder()) else { return };
    let Some(mut storm) = storm(&folder, "t.yaml") else { return };
    storm.until(|| is_done(&folder));
    storm.wait();
    check(&folder);
}

#[test]
fn so_do_those_that_gale_sends() {
    let (Some(()), folder) = (has_python("pystorm"), folder()) else { return };
    let mut gale = folder.start(GALE, &["run", "t.yaml", "--json"]);
    gale.until(|| is_done(&folder));
    signal(&gale.child, "INT");
    gale.results();
    assert!(gale.log().contains("gone.orc"), "{}", gale.log());
    check(&folder);
}
