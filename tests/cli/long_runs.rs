//! Resuming and merging, through the binary.

use std::process::Stdio;
use std::time::Duration;

use crate::harness::{Folder, GALE, signal};

const SMALL_SPLITS: &str = "-cgale.select.split.rows=3000";

#[test]
fn a_killed_run_resumes_and_leaves_nothing_behind() {
    let folder = Folder::with_tracks(4000);
    let slow = [
        "select",
        "[D0 -> K- pi+ pi+ pi-]CC",
        "tracks.orc",
        "--cut=D0: ADMASS('D0') < 0.02 MeV",
        SMALL_SPLITS,
        "--threads=1",
    ];
    let arguments = [&slow[..], &["--out=out.parquet", "-cgale.select.resume.after.secs=0"]].concat();
    let mut child = folder.command(GALE, &arguments).stdout(Stdio::null()).spawn().unwrap();
    let has_recorded = |_: &u32| {
        std::thread::sleep(Duration::from_millis(2));
        folder.path(".out.parquet.gale-resume").metadata().is_ok_and(|journal| journal.len() > 20_000)
    };
    (0..30_000).find(has_recorded).expect("the journal grows");
    signal(&child, "STOP");
    folder.refuses(&arguments, 1, &["another run is writing it"]);
    child.kill().and_then(|()| child.wait()).unwrap();
    let resumed = folder.json(&arguments);
    assert!(resumed["splits"]["reused"].as_u64() > Some(0), "{}", resumed["splits"]);
    assert_eq!(folder.names(), ["ds.yaml", "out.parquet", "tracks.orc"]);
    folder.json(&[&slow[..], &["--out=whole.parquet"]].concat());
    assert!(folder.read("out.parquet") == folder.read("whole.parquet"));
}

#[test]
fn merge_joins_shards_and_refuses_any_that_do_not_make_one_job() {
    let folder = Folder::with_tracks(1000);
    folder.text(&["generate", "other.orc", "--events", "1000", "--seed", "2"]);
    let shard = |share: &str, name: &str, input: &str, more: &[&str]| {
        folder.json(&[&["select", "ds.yaml", input, "--shard", share, "--out", name, SMALL_SPLITS], more].concat())
    };
    let parts = [("1/3", "a.root"), ("2/3", "b.csv"), ("3/3", "c.orc")]
        .map(|(share, name)| shard(share, name, "tracks.orc", &[]));
    let whole = folder.json(&["select", "ds.yaml", "tracks.orc", "--out", "whole.root", "--report", "whole.html"]);
    assert!(parts.iter().all(|part| (250..420).contains(&part["events"].as_u64().unwrap())));
    let merged = folder.json(&[
        "merge",
        "c.orc",
        "b.csv",
        "b.csv.json",
        "b.csv.shard",
        "a.root.shard",
        "--out",
        "all.root",
        "--report",
        "all.html",
    ]);
    assert_eq!([&merged["selections"], &merged["tracks"]], [&whole["selections"], &whole["tracks"]]);
    assert!(folder.read("all.root") == folder.read("whole.root"));

    shard("0/3", "again.orc", "tracks.orc", &[]);
    shard("3/3", "cut.orc", "tracks.orc", &["--cut", "K+: PT > 1 GeV"]);
    shard("3/3", "input.orc", "other.orc", &[]);
    shard("3/4", "count.orc", "tracks.orc", &[]);
    folder.write("short.orc.shard", &folder.read("c.orc.shard")[..20_000]);
    let cases: [(&[&str], &[&str]); 9] = [
        (&[], &["1 of the 3 shards", "0/3 (or 3/3)"]),
        (&["c.orc", "a.root"], &["shard 1/3 is repeated"]),
        (&["c.orc", "again.orc"], &["again.orc", "repeated"]),
        (&["cut.orc"], &["cut.orc", "differs from a.root in the selections"]),
        (&["input.orc"], &["in the inputs"]),
        (&["count.orc"], &["number of shards"]),
        (&["short.orc.shard"], &["short.orc.shard", "cut short"]),
        (&["whole.root"], &["not the output of a shard"]),
        (&["c.orc", "--out", "all.root"], &["--force"]),
    ];
    cases.iter().for_each(|(more, words)| folder.refuses(&[&["merge", "a.root", "b.csv"], *more].concat(), 1, words));
}

#[test]
fn options_that_would_lose_work_or_join_parts_of_events_are_refused() {
    let folder = Folder::with_tracks(10);
    let refuses = |options: &[&str], words| {
        folder.refuses(&[&["select", "ds.yaml", "tracks.orc"], options].concat(), 2, &[words])
    };
    refuses(&["--out", "a.orc", "--checkpoint", "./a.orc"], "another output goes there");
    refuses(&["--checkpoint", "a.orc.shard"], "another output goes there");
    refuses(&["--shard", "1/2", "--events", "scattered"], "pass --out");
}
