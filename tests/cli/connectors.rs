//! Sources and sinks for files.

use serde_json::json;

use crate::harness::{Folder, GALE};

/// Writes `t.yaml`, in which one source feeds one sink. Each is a class and its argument.
fn connect(folder: &Folder, (source, from): (&str, &str), (sink, to): (&str, &str)) {
    let topology = format!(
        "spouts: [{{id: in, className: {source}, constructorArgs: [{from}]}}]
bolts: [{{id: out, className: {sink}, constructorArgs: [{to}]}}]
streams: [{{from: in, to: out, grouping: {{type: SHUFFLE}}}}]"
    );
    folder.write("t.yaml", topology);
}

#[test]
fn lines_come_from_globs_however_they_were_saved() {
    let folder = Folder::new();
    folder.write("a.txt", "\u{feff}größe\r\n\r\nno end");
    folder.write("b.txt", Vec::from_iter("\u{feff}φ\n".encode_utf16().flat_map(u16::to_le_bytes)));
    folder.write("out.txt", "cut sho");
    connect(&folder, ("ReadLines", "'?.txt'"), ("WriteLines", "out.txt"));
    folder.text(&["run", "t.yaml"]);
    assert_eq!(folder.lines("out.txt"), ["cut sho", "größe", "", "no end", "φ"]);
}

#[test]
fn json_lines_keep_their_values() {
    let (folder, line) = (Folder::new(), r#"{"a":123456789012345678901234567890,"b":[1.5,{"c":"\"φ\n"},null,true]}"#);
    folder.write("in.jsonl", format!("{line}\n\n{{\"b\": -0.0, \"other\": 1}}\n"));
    connect(&folder, ("ReadJsonLines", "{path: in.jsonl, fields: [a, b]}"), ("WriteJsonLines", "'-'"));
    assert_eq!(folder.text(&["run", "t.yaml"]), format!("{line}\n{{\"a\":null,\"b\":-0.0}}\n"));
}

#[test]
fn a_sink_ends_the_run_when_its_pipe_has_no_reader_any_more() {
    let folder = Folder::new();
    folder.write("in.txt", "a line\n".repeat(100_000));
    for (sink, script) in [("/dev/stdout", "$0 run t.yaml | head -1"), ("p", "mkfifo p; head -1 p & $0 run t.yaml")] {
        connect(&folder, ("ReadLines", "in.txt"), ("WriteLines", sink));
        let mut shell = folder.start("sh", &["-c", script, GALE]);
        shell.wait();
        assert!(shell.log().contains("Broken pipe") && shell.output() == "a line\n", "{}", shell.log());
    }
}

#[test]
fn files_are_written_even_if_nobody_reads_the_results() {
    let (folder, (reader, writer)) = (Folder::new(), std::io::pipe().unwrap());
    drop(reader);
    folder.write("table.csv", "tasks,rate\n1,5\n2,7\n3,6\n");
    for arguments in [
        &["run", "wordcount", "--duration=0.3s", "--record", "profile.json"][..],
        &["tune", "--replay=table.csv", "--maximize=rate", "--report", "search.html"],
    ] {
        assert!(folder.command(GALE, arguments).stdout(writer.try_clone().unwrap()).status().unwrap().success());
        assert!(folder.path(arguments[4]).exists(), "{arguments:?}");
    }
}

#[test]
fn a_bad_line_is_named() {
    for (text, words) in [
        (&b"{}\n{\"a\": oops}\n"[..], ["in.jsonl:2", "one JSON object on each line"]),
        (b"{}\n{}\n{\"a\": \"\xfc\"}\n", ["in.jsonl:3", "UTF-8"]),
        (&vec![b' '; 17 << 20], ["in.jsonl:1", "16 MiB"]),
    ] {
        let folder = Folder::new();
        folder.write("in.jsonl", text);
        connect(&folder, ("ReadJsonLines", "{path: in.jsonl, fields: [a]}"), ("WriteJsonLines", "out.jsonl"));
        folder.start(GALE, &["run", "t.yaml"]).fails(&words);
    }
}

#[test]
fn tracks_give_the_same_candidates_after_a_trip_through_every_format() {
    let (folder, mut from) = (Folder::with_tracks(300), "tracks.orc");
    let expected = folder.json(&["select", "ds.yaml", from])["selections"].clone();
    for to in ["1.root", "2.parquet", "3.orc", "4.csv.gz"] {
        connect(&folder, ("ReadTable", from), ("WriteTable", to));
        folder.text(&["run", "t.yaml"]);
        let found = &folder.json(&["select", "ds.yaml", to])["selections"][0];
        assert_eq!(found["cut_flow"], expected[0]["cut_flow"], "{to}");
        folder.refuses(&["run", "t.yaml"], 1, &[to, "replace: true"]);
        from = to;
    }
}

#[test]
fn json_lines_become_a_table_and_come_back() {
    let (folder, rows) =
        (Folder::new(), [json!({"n": 1, "x": 2.0, "list": [1, 2]}), json!({"n": -5, "x": 0.25, "list": []})]);
    folder.write("in.jsonl", format!("{}\n{}\n", rows[0], rows[1]));
    connect(&folder, ("ReadJsonLines", "{path: in.jsonl, fields: [n, x, list]}"), ("WriteTable", "t.parquet"));
    folder.text(&["run", "t.yaml"]);
    connect(&folder, ("ReadTable", "t.parquet"), ("WriteJsonLines", "out.jsonl"));
    folder.text(&["run", "t.yaml"]);
    assert_eq!(folder.json_lines("out.jsonl"), rows);
}
