//! Input that comes while the job runs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use gale_test_support::{eventually, python};
use serde_json::Value;

use crate::harness::{Folder, GALE, check_refusal, signal};

fn start(folder: &Folder, arguments: &[&str]) -> Child {
    let mut command = folder.command(GALE, &[&["select", "ds.yaml", "--json"], arguments].concat());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Waits for a line of standard error that has `words`.
fn wait_for(lines: &mut impl Iterator<Item = String>, words: &str) {
    assert!(lines.any(|line| line.contains(words)), "no line has {words:?}");
}

fn results(child: Child) -> Value {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn a_watched_folder_gives_results_as_files_come_and_everything_at_ctrl_c() {
    let folder = Folder::with_tracks(400);
    folder.text(&["generate", "second.orc", "--events", "300", "--seed", "2"]);
    std::fs::create_dir(folder.path("incoming")).unwrap();
    let mut child = start(&folder, &["incoming", "--watch", "--out", "incoming/out.orc", "--report", "live.html"]);
    let lines = &mut BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let (first, second) = (folder.read("tracks.orc"), folder.read("second.orc"));
    folder.write("incoming/b.orc", &second[..second.len() / 2]);
    folder.write("incoming/a.orc", &first);
    wait_for(lines, "400 events from 1 file");
    folder.write("incoming/b.orc", &second);
    std::fs::rename(folder.path("incoming/a.orc"), folder.path("incoming/renamed.orc")).unwrap();
    wait_for(lines, "700 events from 2 files");
    // Neither a new copy in a file's place nor a bad file changes the results.
    folder.write("incoming/.b.orc.part", &second);
    std::fs::rename(folder.path("incoming/.b.orc.part"), folder.path("incoming/b.orc")).unwrap();
    wait_for(lines, "b.orc changed after it was read");
    folder.write("incoming/old.orc.gz", "");
    folder.write("incoming/bad.csv", "event,px,py,pz,charge,probNNk,probNNpi\n1,900,1,1,1,1,1\n1,oops,1,1,1,1,1\n");
    wait_for(lines, "bad.csv: line 3");
    let rows = "event,px,py,pz,charge,probNNk,probNNpi\n1,900,1,1,1,1,1\n2,900,1,1,1,1,1\n1,900,1,1,1,1,1\n";
    folder.write("incoming/cut.csv", rows);
    wait_for(lines, "cut.csv: row 2: event 1 comes back");
    assert!(folder.path("live.html").exists() && !folder.path("incoming/out.orc").exists());
    signal(&child, "INT");
    let (live, whole) =
        (results(child), folder.json(&["select", "ds.yaml", "tracks.orc", "second.orc", "--report", "whole.html"]));
    assert_eq!(live["selections"], whole["selections"]);
    assert_eq!(folder.json(&["inspect", "incoming/out.orc"])["rows"], whole["selections"][0]["candidates"]);
}

#[test]
fn a_watched_file_is_not_blamed_for_a_skim_that_cannot_be_written() {
    let folder = Folder::with_tracks(50);
    folder.write("busy/.keep", "");
    folder.write("incoming/bad.csv", "no table");
    let mut gale = folder.start(GALE, &["select", "ds.yaml", "incoming", "--watch", "--skim", "busy/skim.orc"]);
    eventually(|| gale.log().contains("passed over"));
    std::fs::remove_dir_all(folder.path("busy")).unwrap();
    folder.write("incoming/a.orc", folder.read("tracks.orc"));
    gale.fails(&["busy/skim.orc"]);
}

#[test]
fn an_arrow_stream_gives_results_before_its_end_and_the_files_results_at_it() {
    let folder = Folder::with_tracks(1000);
    let expected = folder.json(&["select", "ds.yaml", "tracks.orc"])["selections"].clone();
    for (rows, dropped) in [("17", "energy"), ("5000", "eventSize"), ("33", "eventSize")] {
        let Some(_) = python(
            "write_stream.py",
            "pyarrow",
            &[&folder.path("tracks.orc"), &folder.path("s.arrows"), &rows, &dropped],
        ) else {
            return;
        };
        let (stream, mut child) = (folder.read("s.arrows"), start(&folder, &["-"]));
        let (mut pipe, (early, late)) = (child.stdin.take().unwrap(), stream.split_at(stream.len() / 2));
        pipe.write_all(early).unwrap();
        let lines = &mut BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        wait_for(lines, "candidate");
        pipe.write_all(late).unwrap();
        drop(pipe);
        assert_eq!(results(child)["selections"], expected, "{rows} rows without {dropped}");

        let mut child = start(&folder, &["-"]);
        child.stdin.take().unwrap().write_all(&early[..early.len() / 8 * 8 - 3]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("breaks off"),
            "{output:?}"
        );
    }
    let stream = folder.read("s.arrows");
    for (sent, status, words) in [
        (stream[..stream.len() - 8].to_vec(), 0, "without the mark"),
        ([&stream[..], &[0xff]].concat(), 1, "goes on after"),
    ] {
        let mut child = start(&folder, &["-"]);
        child.stdin.take().unwrap().write_all(&sent).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(
            output.status.code() == Some(status) && String::from_utf8_lossy(&output.stderr).contains(words),
            "{output:?}"
        );
    }
    folder.write("twice.arrows", stream.repeat(2));
    folder.refuses(&["select", "ds.yaml", "twice.arrows"], 1, &["goes on after"]);
    folder.refuses(
        &["select", "ds.yaml", "tracks.orc", "--watch", "--out", "tracks.orc", "--force"],
        1,
        &["one of the inputs"],
    );
    let mut child = start(&folder, &["-"]);
    child.stdin.take().unwrap().write_all(b"px,py,pz\n").unwrap();
    check_refusal(&child.wait_with_output().unwrap(), 1, &["standard input", "not an Arrow stream"]);
}
