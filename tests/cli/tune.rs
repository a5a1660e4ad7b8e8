//! `gale tune`, on tables, commands, topologies and selections.

use gale_test_support::{eventually, shared};
use serde_json::{Value, json};

use crate::harness::{Folder, GALE, component, is_alive, signal_id};

const TABLE: &str =
    "jobs,codec,rate,latency\n1,lz4,10.5,1\n2,lz4,19,2\n4,lz4,30,9\n1,zstd,8,1\n2,zstd,21,3\n2,zstd,23,3\n4,zstd,,\n";
const REPLAY: [&str; 4] = ["tune", "--replay=t.csv", "--maximize=rate", "--ignore=latency"];

fn trials(outcome: &Value) -> &Vec<Value> {
    outcome["trials"].as_array().unwrap()
}

#[test]
fn a_table_is_replayed_however_it_was_saved() {
    let folder = Folder::new();
    let limited = [&REPLAY[..], &["--limit=latency <= 3"]].concat();
    let european = format!("\u{feff}\n{}\n;;;\n", TABLE.replace(',', ";").replace('.', ",")).replace('\n', "\r\n");
    let wide =
        Vec::from_iter(format!("\u{feff}{}", TABLE.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [TABLE.into(), european.into_bytes(), wide] {
        folder.write("t.csv", saved);
        let outcome = folder.json(&limited);
        assert_eq!(
            outcome["best"],
            json!({"config": {"jobs": 2, "codec": "zstd"}, "metrics": {"latency": 3.0, "rate": 22.0}, "trials": 1})
        );
        assert_eq!(
            (trials(&outcome).len(), trials(&outcome).iter().filter(|it| it["failure"].is_string()).count()),
            (6, 1)
        );
        assert!(trials(&outcome).iter().any(|it| it["metrics"]["rate"] == 10.5));
    }
    folder.write("t.csv", TABLE.replace("lz4", "<blink>"));
    assert!(
        folder
            .text(&[&REPLAY[..], &["--out=best.yaml", "--report=r.html"]].concat())
            .contains("6 trials, of which 1 failed")
    );
    assert_eq!(folder.lines("best.yaml"), ["\"jobs\": 4", "\"codec\": \"<blink>\""]);
    let page = String::from_utf8(folder.read("r.html")).unwrap();
    assert!(page.contains("&lt;blink&gt;") && !page.contains("<blink>") && page.contains("<svg"));
    folder.refuses(&["tune", "--replay=t.csv", "--maximize=rat"], 1, &["t.csv", "no column \"rat\"", "rate"]);
    folder.refuses(&[&REPLAY[..], &["--constraint=job < 3"]].concat(), 1, &["job is no setting"]);
    let mut vague = folder.start(GALE, &[&REPLAY[..], &["--limit=latency"]].concat());
    assert!(vague.wait().code() == Some(2) && vague.log().contains("compare with"));
    folder.write("t.csv", TABLE.replace("lz4", "1.1").replace("zstd", "1.10"));
    folder.refuses(&REPLAY, 1, &["line 5", "codec is 1.10, and 1.1 above"]);
    folder.write("t.csv", TABLE.replace("19,", ""));
    folder.refuses(&REPLAY, 1, &["t.csv", "line 3"]);
}

#[test]
fn auto_needs_far_fewer_trials_than_chance_on_storms_measurements() {
    let Some(table) = shared("landscapes/wc-6d-c1.csv") else { return };
    let best = std::fs::read_to_string(&table)
        .unwrap()
        .lines()
        .filter_map(|row| row.split(',').nth(6)?.parse().ok())
        .fold(0.0, f64::max);
    let found = |seed: u32| {
        let outcome = Folder::new().json(&[
            "tune",
            "--replay",
            table.to_str().unwrap(),
            "--ignore=latency",
            &format!("--seed={seed}"),
        ]);
        outcome["best"]["metrics"]["throughput"].as_f64().unwrap() >= 0.95 * best
    };
    // Thirty trials by chance find one in 8% of the searches.
    assert!((0..8).filter(|&seed| found(seed)).count() >= 5);
}

#[test]
fn a_trial_that_crashes_hangs_or_prints_nonsense_fails_alone() {
    let folder = Folder::new();
    let script = r#"case $1 in 1) kill -SEGV $$;; 2) sleep 100 & echo $! > sleeper; wait;; 3) head -c 9000000 /dev/urandom;; 4) echo rate=nan;; 5) yes;;
        6) echo 'rate: 6 tuples/s';; *) printf '%s\n' "$TUNE_A_TEXT$2" > got; printf '{\n"rate": 7}\n';; esac"#;
    let words = [
        "tune",
        "--knob=x=1..7",
        "--knob=a.text=$(touch hacked) {x}",
        "--maximize=rate",
        "--timeout=1s",
        "--json",
        "--command",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "{x}",
        "/{a.text}",
    ];
    let outcome = folder.start(GALE, &words).results();
    for trial in trials(&outcome) {
        let cause = ["SIGSEGV", "not ended", "no number for rate", "no number for rate", "not ended"]
            .get(trial["config"]["x"].as_u64().unwrap() as usize - 1);
        assert!(
            cause.map_or(trial["failure"].is_null(), |cause| trial["failure"].as_str().unwrap().contains(cause)),
            "{trial}"
        );
    }
    assert!(trials(&outcome).len() >= 7 && outcome["best"]["metrics"]["rate"] == 7.0);
    assert_eq!(folder.lines("got"), ["$(touch hacked) {x}/$(touch hacked) {x}"]);
    assert!(!folder.path("hacked").exists() && !is_alive(&folder.lines("sleeper")[0]));
    folder
        .start(GALE, &["tune", "--knob=x=1..99", "--command", "--", "./missing"])
        .fails(&["every trial has failed", "./missing"]);
}

#[test]
fn a_search_that_was_killed_goes_on_from_its_history() {
    let folder = Folder::new();
    let script = "echo $1 >> runs; if [ $(wc -l < runs) = 5 ]; then echo $PPID $$ > ids; sleep 100; fi; echo rate=$1";
    let words = [
        "tune",
        "--knob=x=0..1000",
        "--start=x=3",
        "--maximize=rate",
        "--trials=6",
        "--json",
        "--command",
        "--",
        "sh",
        "-c",
        script,
        "sh",
        "{x}",
    ];
    let mut first = folder.start(GALE, &words);
    first.until(|| folder.path("ids").exists() && !folder.lines("ids").is_empty());
    let (ids, history) =
        (folder.lines("ids"), folder.names().into_iter().find(|name| name.ends_with(".jsonl")).unwrap());
    let (tuner, trial) = ids[0].split_once(' ').unwrap();
    folder.refuses(&words, 1, &["another search"]);
    assert!(signal_id(tuner, "KILL") && !first.wait().success());
    eventually(|| !is_alive(trial));
    folder.write(&history, [folder.read(&history), b"{\"config\": {\"x".into()].concat());
    let outcome = folder.start(GALE, &words).results();
    assert_eq!((folder.lines("runs").len(), &folder.json_lines(&history)[1..]), (7, &trials(&outcome)[..]));
    assert_eq!(trials(&outcome)[0]["config"]["x"], 3);
    // A slip in a metric's name costs none of them.
    folder
        .start(GALE, &words.map(|word| if word == "--maximize=rate" { "--maximize=rat" } else { word }))
        .fails(&["no number for rat"]);
    assert_eq!(folder.start(GALE, &words).results()["best"]["config"], outcome["best"]["config"]);
    folder.write(&history, "{\"gale_tuning_history\": 2}\n");
    folder.refuses(&words, 1, &[&history, "format 2"]);
}

#[test]
fn a_bolt_that_waits_gets_more_executors_and_the_settings_can_be_kept() {
    let folder = Folder::new();
    let costs = ["-cgale.period.ms=1", "-cgale.demands.ms=[0.1,40,0.1]"];
    let outcome = folder.json(
        &[&["tune", "join-and-merge", "--trials=2", "--out=tuned.yaml", "--parallelism=bolt_2=1"], &costs[..]].concat(),
    );
    let (first, best) = (&trials(&outcome)[0], &outcome["best"]);
    assert!(
        first["config"]["bolt_2.parallelism"] == 1 && best["config"]["bolt_2.parallelism"].as_u64() > Some(1),
        "{outcome}"
    );
    let metrics = folder.json(&["run", "join-and-merge", "--duration=100ms", "--config=tuned.yaml"]);
    assert_eq!(component(&metrics, "bolt_2")["parallelism"], best["config"]["bolt_2.parallelism"]);
    folder.refuses(&["tune", "wordcount", "--minimize=latency"], 2, &["latency_ms"]);
    folder.refuses(&["tune", "wordcount", "--knob=ackers=0..1"], 2, &["ackers is no knob"]);
}

#[test]
fn finite_inputs_are_looped_and_nothing_is_written() {
    let folder = Folder::with_tracks(2000);
    let (clean, flux) = (
        folder.json(&["select", "ds.yaml", "tracks.orc"]),
        "name: copy
spouts: [{id: in, className: ReadLines, constructorArgs: [in.txt]}]
bolts: [{id: out, className: WriteLines, constructorArgs: [out.txt]}]
streams: [{from: in, to: out, grouping: {type: SHUFFLE}}]",
    );
    folder.write("in.txt", "a\nb\n".repeat(100));
    folder.write("t.yaml", flux);
    let before = folder.names();
    for subject in [&["t.yaml"][..], &["ds.yaml", "tracks.orc", "--out=tuned.yaml"]] {
        assert_eq!(folder.names(), before);
        let outcome = folder.json(&[&["tune", "--trials=3"], subject].concat());
        assert!(
            trials(&outcome).len() == 3
                && trials(&outcome).iter().all(|it| it["metrics"]["throughput"].as_f64() > Some(0.0)),
            "{outcome}"
        );
    }
    assert_eq!(
        folder.json(&["select", "ds.yaml", "tracks.orc", "--config=tuned.yaml"])["selections"],
        clean["selections"]
    );
    for stream in ["'-'", "/dev/null"] {
        folder.write("t.yaml", flux.replace("in.txt", stream));
        folder.refuses(&["tune", "t.yaml"], 1, &["in: trials read their input again"]);
    }
}

#[test]
fn a_trial_gives_its_tail_latency_its_memory_and_its_joules() {
    let (folder, meter) =
        (Folder::new(), r#"-cgale.meters=[{"type": "command", "command": ["echo", "20"], "interval_secs": 0.1}]"#);
    let search = [
        "tune",
        "faulty",
        "--trials=1",
        "-cgale.load=[[1, 40]]",
        "-cgale.waits.ms=[10, 5]",
        "--maximize=tuples_per_joule",
    ];
    let metrics = folder.json(&[&search[..], &[meter]].concat())["best"]["metrics"].take();
    let figure = |name: &str| metrics[name].as_f64().unwrap();
    crate::meters::is_near(&metrics["tuples_per_joule"], figure("throughput") / 20.0, 0.01);
    assert!(figure("latency_ms") >= 15.0 && figure("p99_ms") > 0.9 * figure("latency_ms"), "{metrics}");
    assert!((0.0..0.5).contains(&figure("cpu")) && figure("busy") > 0.5 && figure("memory_mb") > 1.0, "{metrics}");
    folder.refuses(&[&search[..], &["-cgale.sysfs=."]].concat(), 1, &["tuples_per_joule needs a meter"]);
}

#[test]
fn classifiers_are_trained_kept_and_used() {
    let folder = Folder::new();
    let rows = [1, 2]
        .into_iter()
        .flat_map(|threads| [16, 64, 256, 4096].map(|batch| format!("{threads},{batch},{}\n", threads * batch)));
    folder.write("t.csv", format!("threads,batch_size,throughput\n{}", String::from_iter(rows)));
    let search =
        |name, more: &[&str]| folder.json(&[&["tune", name, "--replay=t.csv", "--classifiers=c.json"], more].concat());
    assert_eq!(search("sol", &["--strategy=random", "--train"])["classifiers"]["f1"], Value::Null);
    let outcome = search("const-null", &["--strategy=genetic"]);
    assert!(outcome["classifiers"]["discarded"].as_u64() > Some(0) && trials(&outcome).len() < 8, "{outcome}");
    folder.refuses(&["tune", "--replay=t.csv", "--strategy=baseline"], 2, &["for topologies"]);
}

#[test]
fn a_failed_trial_shows_no_secret() {
    let folder = Folder::new();
    folder.write("p.properties", "db.password=hunter2hunter2");
    folder.write(
        "t.yaml",
        "name: t\nspouts: [{id: s, className: ShellSpout, constructorArgs: [['./no-${db.password}'], [x]]}]",
    );
    let mut running =
        folder.start(GALE, &["tune", "t.yaml", "--filter=p.properties", "--trials=1", "--history=h.jsonl"]);
    running.fails(&["cannot start `./no-"]);
    assert!(!(running.log() + &running.output() + &folder.lines("h.jsonl").concat()).contains("hunter2"));
}

#[test]
fn autotune_follows_a_rise_of_the_load_and_loses_nothing() {
    let load = ["-cgale.load=[[1, 100], [1000, 400]]", "-cgale.waits.ms=[5, 5]"];
    let folder = Folder::new();
    let running = folder.start(GALE, &[&["run", "faulty", "--autotune", "--json"], &load[..]].concat());
    let (results, _) = crate::forecast::stop_after(running, "autotune has changed", 1);
    let (load, tally) = (component(&results, "load"), component(&results, "tally"));
    assert!(
        tally["parallelism"].as_u64() > Some(1)
            && load["parallelism"] == 1
            && results["autotune"][0]["motive"] == "grow"
    );
    assert_eq!((tally["metrics"]["total"].as_f64(), &load["failed"]), (load["emitted"].as_f64(), &json!(0)));
}

#[test]
fn autotune_sizes_only_what_is_known_to_have_no_state_of_its_own() {
    let folder = Folder::new();
    let bolts =
        ["told", "unknown", "global"].map(|id| format!("{{id: {id}, className: Faulty, constructorArgs: [10, null]}}"));
    let streams = ["told", "unknown", "global"].map(|id| {
        format!("{{from: load, to: {id}, grouping: {{type: {}}}}}", if id == "global" { "GLOBAL" } else { "SHUFFLE" })
    });
    let spout = "{id: load, className: ScheduledKeys, constructorArgs: [[[1, 300]], 1]}";
    folder.write(
        "t.yaml",
        format!("name: t\nspouts: [{spout}]\nbolts: [{}]\nstreams: [{}]", bolts.join(", "), streams.join(", ")),
    );
    let options = [
        "run",
        "t.yaml",
        "--autotune",
        "--json",
        r#"-cgale.stateless=["told", "global"]"#,
        "-ctopology.max.task.parallelism=3",
    ];
    let (results, log) = crate::forecast::stop_after(folder.start(GALE, &options), "autotune has changed", 1);
    assert!(
        results["autotune"][0]["executors"] == json!({"told": [1, 3]}) && log.contains("leaves unknown alone"),
        "{results}"
    );
}
