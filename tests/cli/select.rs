use gale_test_support::{python, shared};
use serde_json::{Value, json};

use crate::harness::{Folder, GALE};

pub fn count_and_mean(summary: &Value) -> (u64, f64) {
    let selection = &summary["selections"][0];
    (selection["candidates"].as_u64().unwrap(), selection["mean_mass"].as_f64().unwrap())
}

#[test]
fn real_and_simulated_data_give_the_independent_answers() {
    let Some(folder) = shared("") else { return };
    let file = |name: &str| vec![folder.join(format!("selections/{name}.yaml")).to_str().unwrap().to_owned()];
    let window = |decay: &str, cut: &str| vec![decay.to_owned(), format!("--cut={cut}")];
    let z = || window("Z0 -> mu+ mu-", "Z0: in_range(81 GeV, M, 101 GeV)");
    let cases = [
        ("pythia_charm_tracks.orc", file("ds-phi-pi"), "MeV", 16840, 1933.0222),
        ("pythia_charm_tracks.orc", file("d0-k-pi"), "MeV", 746, 1863.4524),
        ("pythia_charm_tracks.orc", file("dplus-k-pi-pi"), "MeV", 494, 1869.3283),
        ("cms_dimuon_tracks.orc", file("jpsi-mu-mu"), "GeV", 9223, 3093.3733),
        ("cms_dimuon_tracks.csv.gz", file("jpsi-mu-mu"), "GeV", 9223, 3093.3733),
        (
            "cms_dimuon_phi.csv",
            window("phi(1020) -> mu+ mu-", "phi: in_range(990 MeV, M, 1050 MeV)"),
            "GeV",
            3108,
            1018.8660,
        ),
        ("cms_zmumu_2010.root", z(), "GeV", 1773, 90768.0409),
        ("hzz_simulation_zstd.root", [z(), vec!["--collection=Muon".to_owned()]].concat(), "GeV", 1218, 90837.4344),
        ("cms_muons_2012_rntuple.root", z(), "GeV", 101, 90508.4142),
        (
            "lhcb_b2hhh_simulation.root",
            window("[B+ -> K+ K+ K-]CC", "B+: in_range(5229 MeV, M, 5329 MeV)"),
            "MeV",
            48187,
            5278.4969,
        ),
    ];
    for (name, selection, units, candidates, mean) in cases {
        let data = folder.join("data").join(name);
        for options in
            [&[][..], &["--wiring", "paper", "--parallelism", "group-events=120", "-c", "gale.select.split.rows=9000"]]
        {
            let selection = Vec::from_iter(selection.iter().map(String::as_str));
            let arguments =
                [&["select"], &selection[..], &[data.to_str().unwrap(), "--units", units], options].concat();
            let found = count_and_mean(&Folder::new().json(&arguments));
            assert!(found.0 == candidates && (found.1 - mean).abs() < 0.001, "{name}: {found:?}");
        }
    }
}

#[test]
fn every_ready_selection_runs_by_name_and_from_its_printed_file() {
    let (folder, Some(muons)) = (Folder::with_tracks(3000), shared("data/cms_dimuon_tracks.orc")) else { return };
    let listed = folder.json(&["selections"]);
    let names =
        Vec::from_iter(listed["selections"].as_array().unwrap().iter().map(|ready| ready["name"].as_str().unwrap()));
    // The toy tracks have only two ProbNN columns.
    let options = ["tracks.orc", "--column", "probNNp=probNNk", "--column", "probNNmu=probNNpi"];
    let together = folder.json(&[&["select", &names.join(",")], &options[..]].concat());
    assert!(names.len() >= 12);
    for (number, name) in names.iter().enumerate() {
        folder.write(&format!("{name}.yaml"), folder.text(&["selections", name]));
        let alone = folder.json(&[&["select", &format!("{name}.yaml")], &options[..]].concat());
        assert_eq!(alone["selections"][0], together["selections"][number], "{name}");
    }
    let found = folder.json(&["select", "jpsi-mu-mu,upsilon-mu-mu,z-mu-mu", muons.to_str().unwrap(), "--units", "GeV"]);
    for (selection, mass) in found["selections"].as_array().unwrap().iter().zip([3096.9, 9460.4, 91_187.9]) {
        assert!(
            (selection["fit"]["peaks"][0]["mean"]["value"].as_f64().unwrap() / mass - 1.0).abs() < 0.003,
            "{}",
            selection["fit"]
        );
    }
}

#[test]
fn the_demo_shows_both_peaks() {
    let folder = Folder::new();
    let text = folder.text(&["demo", "--events", "20000"]);
    assert!(["↑ D+", "↑ D_s+", "PROBNN_K > 0.3", "█"].iter().all(|part| text.contains(part)), "{text}");
    let histogram = &folder.json(&["demo", "--events", "20000"])["selections"][0]["histogram"];
    let around = |mass: f64| {
        let bin = ((mass - histogram["low"].as_f64().unwrap()) / histogram["bin_width"].as_f64().unwrap()) as usize;
        (bin - 3..=bin + 3).map(|bin| histogram["counts"][bin].as_u64().unwrap()).sum::<u64>()
    };
    assert!(around(1869.66) > 2 * around(1920.0) && around(1968.35) > 3 * around(1920.0), "{histogram}");
}

#[test]
fn the_summary_names_the_papers_components_and_accounts_for_every_track() {
    let folder = Folder::with_tracks(2000);
    let summary = folder.json(&["select", "ds.yaml", "tracks.orc", "--threads", "3", "--parallelism", "AddPions=5"]);
    let components = summary["components"].as_array().unwrap();
    let shape = Vec::from_iter(
        components.iter().map(|component| json!([component["id"], component["parallelism"], component["failed"]])),
    );
    let expected = json!([
        ["read-tracks", 3, 0],
        ["group-events", 3, 0],
        ["CombineKaons", 3, 0],
        ["AddPions", 5, 0],
        ["write-candidates", 3, 0]
    ]);
    assert_eq!(json!(shape), expected);
    let rows = &folder.json(&["inspect", "tracks.orc"])["rows"];
    assert_eq!([&summary["tracks"], &components[0]["acked"], &components[1]["executed"]], [rows; 3]);
    assert_eq!([&summary["events"], &components[2]["executed"]], [2000; 2]);
}

#[test]
fn a_quoted_decay_with_cuts_equals_the_file() {
    let folder = Folder::with_tracks(2000);
    let cuts = [
        "K-: PROBNN_K > 0.3",
        "K-:PT > 0.25 GeV",
        "pi+: PROBNN_PI > 0.3 & PT > 250 MeV",
        "phi: 1007.5 MeV <= M <= 1031.5 MeV",
        "D_s+: ADMASS(1935 MeV) <= 115 MeV",
    ];
    let mut arguments = vec!["select", "[D_s+ -> pi+ (phi(1020) -> K- K+)]cc", "tracks.orc"];
    arguments.extend(cuts.iter().flat_map(|cut| ["--cut", cut]));
    assert_eq!(
        count_and_mean(&folder.json(&arguments)),
        count_and_mean(&folder.json(&["select", "ds.yaml", "tracks.orc"]))
    );
}

#[test]
fn other_writers_layouts_give_the_same_candidates() {
    let folder = Folder::with_tracks(1000);
    let Some(_) = python("rewrite_tracks.py", "numpy, pyarrow", &[&folder.path("tracks.orc"), &folder.path("")]) else {
        return;
    };
    let select = |name: &str| {
        folder.json(&["select", "ds.yaml", name, "-c", "gale.select.split.rows=7000"])["selections"].clone()
    };
    let (expected, names) = (select("tracks.orc"), folder.names());
    assert_eq!(names.len(), 12);
    for (name, way_out) in [("rounded", "as an integer"), ("flag", "1 or -1"), ("no-run", "runNumber=none")] {
        folder.refuses(&["select", "ds.yaml", &format!("unusable/{name}.orc")], 1, &[name, way_out]);
    }
    names.iter().filter(|name| name.ends_with(".orc")).for_each(|name| assert_eq!(select(name), expected, "{name}"));
}

#[test]
fn files_folders_and_globs_read_each_file_once_and_never_the_output() {
    let folder = Folder::with_tracks(100);
    let bytes = folder.read("tracks.orc");
    for name in ["data/a.orc", "data/deep/B.ORC", "data/000000_0", "data/.hidden.orc", "data/_temporary/c.orc"] {
        folder.write(name, &bytes);
    }
    folder.write("data/README", "notes");
    std::os::unix::fs::symlink(folder.path("data"), folder.path("data/loop")).unwrap();
    let files = |inputs: &[&str]| folder.json(&[&["select", "ds.yaml"], inputs].concat())["files"].as_u64().unwrap();
    assert_eq!(files(&["data", "--out", "data/out.orc"]), 3);
    assert_eq!(files(&["data", "data/a.orc", "data/loop/a.orc", "tracks.orc"]), 4);
    assert_eq!(files(&["data", "--out", "data/out.csv", "--skim", "data/skim.root"]), 3);
    assert_eq!([files(&["data"]), files(&["data/*.orc"])], [3, 1]);
    folder.write("data/files.txt", "\u{feff}# two of them\r\n\r\n tracks.orc \r\ndeep/*\r\n");
    assert_eq!(files(&["@data/files.txt"]), 2);
}

#[test]
fn inspect_says_how_select_would_read_a_file() {
    let Some((tracks, other)) = shared("data/cms_dimuon_tracks.orc").zip(shared("orc-examples/TestOrcFile.test1.orc"))
    else {
        return;
    };
    let text = Folder::new().text(&["inspect", tracks.to_str().unwrap()]);
    assert!(
        ["ORC 0.12", "zstd", "200,000 rows", "eventNumber=event", "--units GeV"].iter().all(|part| text.contains(part)),
        "{text}"
    );
    let found = Folder::new().json(&["inspect", other.to_str().unwrap()]);
    assert_eq!(
        (&found["rows"], &found["fields"][10]),
        (&json!(2), &json!({"name": "middle.list.string1", "type": "string[]"}))
    );
    assert!(found["problem"].as_str().unwrap().contains("no column \"px\""));
}

#[test]
fn a_cut_option_adds_to_the_files_cuts_whichever_charge_it_names() {
    let folder = Folder::with_tracks(2000);
    let with = |cut| count_and_mean(&folder.json(&["select", "ds.yaml", "tracks.orc", "--cut", cut]));
    assert_eq!(with("K-: ALL"), count_and_mean(&folder.json(&["select", "ds.yaml", "tracks.orc"])));
    assert_eq!(with("pi-: PT > 600 MeV"), with("pi+: PT > 600 MeV"));
}

#[test]
fn folders_as_hive_leaves_them_are_read_once_each() {
    let folder = Folder::with_tracks(100);
    for name in ["table/000000_0.snappy", "table/sub/000001_0.snappy"] {
        folder.write(name, folder.read("tracks.orc"));
    }
    folder.write("table/_SUCCESS", "");
    for inputs in [&["table"][..], &["table/*"], &["table/sub", "table/000000_0.snappy", "table"]] {
        assert_eq!(folder.json(&[&["select", "ds.yaml"], inputs].concat())["events"], 200, "{inputs:?}");
    }
}

#[test]
fn files_whose_event_numbers_overlap_are_pointed_out() {
    let folder = Folder::with_tracks(100);
    folder.write("copy.orc", folder.read("tracks.orc"));
    let arguments = ["select", "ds.yaml", "tracks.orc", "copy.orc", "--column", "eventSize=none"];
    let warning = String::from_utf8(folder.command(GALE, &arguments).output().unwrap().stderr).unwrap();
    assert!(warning.contains("tracks.orc and copy.orc overlap") && warning.contains("--events scattered"), "{warning}");
    assert_eq!(folder.json(&arguments)["events"], 200);
}
