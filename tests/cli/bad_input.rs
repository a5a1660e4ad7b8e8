use std::process::Stdio;
use std::time::Duration;

use gale_test_support::shared;

use crate::harness::{Folder, GALE, check_refusal, signal};

#[test]
fn bad_files_are_named_with_the_cause_and_the_way_out() {
    let folder = Folder::with_tracks(500);
    folder.text(&["generate", "packed.orc", "--events", "500", "--compression", "zlib"]);
    let mut corrupt = folder.read("packed.orc");
    corrupt[100_000..200_000].fill(0xfe);
    folder.write("corrupt.orc", corrupt);
    folder.write("short.orc", &folder.read("tracks.orc")[..50_000]);
    folder.write("empty.orc", "");
    folder.write("list.txt", "tracks.orc\nabsent.orc\n");
    folder.write("text.orc", "px,py,pz\n1,2,3\n");
    folder.write("mixed/a.orc", folder.read("tracks.orc"));
    folder.write("mixed/b.parquet", "PAR1");
    folder.write("bare/notes.txt", "");
    folder.write("odd/a.orc", folder.read("tracks.orc"));
    folder.write("odd/b.orc.1", folder.read("tracks.orc"));
    let cases: [(&str, &[&str]); 14] = [
        ("odd", &["b.orc.1", "glob"]),
        ("corrupt.orc", &["corrupt.orc: column \"p", "rows 0 to", "damaged"]),
        ("short.orc", &["short.orc", "truncated", "copy or write it again"]),
        ("empty.orc", &["empty.orc", "is empty"]),
        ("text.orc", &["text.orc", "this is not ORC"]),
        ("absent.orc", &["absent.orc", "check the name"]),
        ("/dev/null", &["/dev/null", "not a regular file"]),
        ("mixed", &["mixes formats", "b.parquet", "glob"]),
        ("bare", &["bare", "holds no"]),
        ("*.root", &["no file matches"]),
        ("root://eos.example//a.root", &["xrdcp root://eos.example//a.root", "mount"]),
        ("@absent.txt", &["absent.txt"]),
        ("@list.txt", &["list.txt:2: absent.orc"]),
        ("list.txt", &["not a table", "@"]),
    ];
    for (input, words) in cases {
        folder.refuses(&["select", "ds.yaml", "tracks.orc", input, "--out", "out.orc"], 1, words);
    }
}

#[test]
fn bad_selections_and_options_are_pointed_at() {
    let folder = Folder::with_tracks(100);
    folder.write("unit.yaml", "decay: D0 -> K- pi+\ncuts:\n  K-: PT > 1 GeV\n  pi+: PT > 250\n");
    folder.write("bare.yaml", "decay: [D0 -> K- pi+]CC\n");
    folder.write("key.yaml", "decay: D0 -> K- pi+\ncut:\n  K-: PT > 1 GeV\n");
    folder.write("twice.yaml", "decay: D0 -> K- pi+\ncuts:\n  K-: PT > 1 GeV\n  K-: P > 1 GeV\n");
    folder.write("tag.yaml", "decay: D0 -> K- pi+\ncuts:\n  K-: ! PT > 1 GeV\n");
    let cases: [(&str, &[&str], i32, &[&str]); 27] = [
        ("tag.yaml", &[], 1, &["tag.yaml:3:", "needs quotes"]),
        ("ds-phi-py", &[], 1, &["did you mean \"ds-phi-pi\"?"]),
        ("ds.yaml", &["--cut", "phi: mass > 1 GeV"], 1, &["The functor is MASS"]),
        ("ds.yaml", &["--cut", "phi: probNNk > 0 | px > 0"], 1, &["tracks.orc: row 0", "its tracks differ in"]),
        ("ds.yaml", &["--skim", "out.orc"], 2, &["another output goes there"]),
        ("ds.yaml", &["--skim", "skim.txt"], 1, &["end it in .root"]),
        ("ds.yaml", &["--collection", "Muon"], 1, &["no \"Muon\" has momenta"]),
        ("tracks.orc", &[], 2, &["selection first"]),
        ("D0 K- pi+", &[], 1, &["->"]),
        ("ds.yaml", &["--column", "probNNkk=px"], 2, &["did you mean \"probNNk\"?"]),
        ("unit.yaml", &[], 1, &["unit.yaml:4:", "PT > »250«", "250 MeV"]),
        ("bare.yaml", &[], 1, &["bare.yaml", "line 1", "needs quotes"]),
        ("key.yaml", &[], 1, &["key.yaml", "line 2", "cuts"]),
        ("twice.yaml", &[], 1, &["twice.yaml", "line 4"]),
        ("absent.yaml", &[], 1, &["absent.yaml"]),
        ("D0 -> K- py+", &[], 1, &["»py+«", "did you mean"]),
        (
            "ds.yaml",
            &["--cut", "K+: probNk > 0.1"],
            1,
            &["tracks.orc", "did you mean \"probNNk\"?", "--column probNk=NAME"],
        ),
        ("ds.yaml", &["--cut", "K+: pt > 1 GeV"], 1, &["The functor is PT"]),
        ("ds.yaml", &["--column", "px=pxx"], 1, &["tracks.orc", "did you mean \"px\"?"]),
        ("ds.yaml", &["--column", "eventNumber=px"], 1, &["column \"px\"", "whole numbers"]),
        ("ds.yaml", &["--units", "GeV"], 1, &["tracks.orc", "--units MeV"]),
        ("ds.yaml", &["--column", "chrage=px"], 2, &["did you mean \"charge\"?"]),
        ("ds.yaml", &["--parallelism", "AddPion=2"], 2, &["did you mean \"AddPions\"?"]),
        ("ds.yaml", &["--parallelism", "AddPions=0"], 2, &["parallelism is 0"]),
        ("ds.yaml", &["-c", "gale.thread=2"], 2, &["did you mean \"gale.threads\"?"]),
        ("ds.yaml", &["-c", "topology.message.timeout.secs=soon"], 2, &["topology.message.timeout.secs", "soon"]),
        ("ds.yaml", &["-c", "topology.acker.executors=0"], 2, &["needs acking"]),
    ];
    for (selection, options, status, words) in cases {
        folder.refuses(&[&["select", selection, "tracks.orc", "--out", "out.orc"], options].concat(), status, words);
    }
}

#[test]
fn gev_data_is_not_read_as_mev() {
    let Some(tracks) = shared("data/cms_dimuon_tracks.orc") else { return };
    let arguments = ["select", "J/psi -> mu+ mu-", tracks.to_str().unwrap(), "--out", "out.orc"];
    let folder = Folder::new();
    folder.refuses(&arguments, 1, &["cms_dimuon_tracks.orc", "--units GeV"]);
    folder.write("mev.yaml", "decay: J/psi -> mu+ mu-\ninput: {units: MeV}\n");
    folder.refuses(&["select", "mev.yaml", arguments[2]], 1, &["--units GeV"]);
    assert_eq!(folder.json(&["select", "mev.yaml", arguments[2], "--units", "MeV"])["files"], 1);
}

#[test]
fn no_file_is_replaced_unasked_and_no_input_ever() {
    let folder = Folder::with_tracks(100);
    folder.write("old.orc", "precious");
    let refuses = |options: &[&str], words| {
        folder.refuses(&[&["select", "ds.yaml", "tracks.orc", "--out"], options].concat(), 1, words)
    };
    refuses(&["old.orc"], &["old.orc", "--force"]);
    refuses(&["tracks.orc", "--force"], &["one of the inputs"]);
    refuses(&["nowhere/out.orc"], &["folder does not exist"]);
    refuses(&["old.orc", "--force", "--units", "GeV"], &["--units"]);
    folder.refuses(&["generate", "old.orc"], 1, &["--force"]);
    assert_eq!(folder.read("old.orc"), b"precious");
}

#[test]
fn a_write_that_finds_no_room_leaves_no_output() {
    let folder = Folder::with_tracks(3000);
    for staging in ["gale.select.staging.bytes=0", "gale.select.staging.bytes=100000000"] {
        let arguments = [
            "-c",
            "ulimit -f 64 && exec \"$@\"",
            "sh",
            GALE,
            "select",
            "ds.yaml",
            "tracks.orc",
            "--out",
            "out.orc",
            "-c",
            staging,
        ];
        check_refusal(&folder.command("sh", &arguments).output().unwrap(), 1, &["File too large", "free some space"]);
        assert_eq!(folder.names(), ["ds.yaml", "tracks.orc"]);
    }
}

#[test]
fn ctrl_c_or_a_batch_systems_warning_stops_a_long_search_and_leaves_no_output() {
    ["INT", "TERM", "USR2", "XCPU"].into_iter().for_each(stop_with);
}

fn stop_with(name: &str) {
    let folder = Folder::with_tracks(3000);
    let arguments =
        ["select", "B0 -> K+ K- pi+ pi- p+ p~-", "tracks.orc", "--cut", "B0: M > 1 TeV", "--out", "out.orc"];
    let child = folder.command(GALE, &arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let has_started = |_: &u32| {
        std::thread::sleep(Duration::from_millis(10));
        folder.names().len() > 2
    };
    (0..3000).find(has_started).expect("the partial output appears");
    signal(&child, name);
    check_refusal(&child.wait_with_output().unwrap(), 1, &["interrupted; nothing was written"]);
    assert_eq!(folder.names(), ["ds.yaml", "tracks.orc"]);
}
