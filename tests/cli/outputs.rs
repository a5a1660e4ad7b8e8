//! What is written, as other programs read it.

use gale_test_support::{python, root_python};
use serde_json::{Value, json};

use crate::formats::MODULES;
use crate::harness::Folder;
use crate::select::count_and_mean;

#[test]
fn each_format_opens_elsewhere_records_what_made_it_and_can_be_cut_again() {
    let folder = Folder::with_tracks(3000);
    for (name, codec) in [
        ("out.orc", "none"),
        ("out.root", "zstd"),
        ("out.parquet", "snappy"),
        ("out.arrow", "lz4"),
        ("out.csv", "none"),
        ("out.csv.gz", "none"),
    ] {
        let summary = folder.json(&["select", "ds.yaml", "tracks.orc", "--out", name, "--compression", codec]);
        let Some(read) = python("check_candidates.py", MODULES, &[&folder.path(name)]) else { return };
        let (read, (candidates, mean)): (Value, _) = (serde_json::from_str(&read).unwrap(), count_and_mean(&summary));
        assert_eq!(
            [&read["rows"], &read["events"]],
            [&json!(candidates), &summary["selections"][0]["events_with_candidates"]]
        );
        assert!((read["mean_mass"].as_f64().unwrap() - mean).abs() < 1e-6);
        let note = |name: &str| read["notes"][name].as_str().unwrap();
        assert_eq!(
            ["gale.candidates.format", "gale.inputs", "gale.version"].map(note),
            ["1", r#"["tracks.orc"]"#, env!("CARGO_PKG_VERSION")]
        );
        assert!(note("gale.selection").contains("PROBNN_K > 0.3") && note("gale.summary").contains("cut_flow"));
        folder.refuses(&["select", "ds.yaml", "tracks.orc", "--out", name], 1, &["--force"]);
        let again = folder.json(&["select", "ds.yaml", name]);
        assert!(count_and_mean(&again).0 == candidates && again["layout"] == "candidates", "{name}");
    }
}

#[test]
fn several_selections_are_directories_of_one_root_file_or_else_files_of_their_own() {
    let folder = Folder::with_tracks(1000);
    let summary = folder.json(&["select", "ds-phi-pi,d0-k-pi", "tracks.orc", "--out", "both.root"]);
    let written = folder.json(&["select", "ds-phi-pi,d0-k-pi", "tracks.orc", "--out", "both.csv.gz"]);
    assert_eq!(written["outputs"], json!(["both.ds-phi-pi.csv.gz", "both.d0-k-pi.csv.gz"]));
    for (number, name) in ["ds-phi-pi", "d0-k-pi"].into_iter().enumerate() {
        let candidates = &summary["selections"][number]["candidates"];
        assert_eq!(&folder.json(&["inspect", &format!("both.{name}.csv.gz")])["rows"], candidates);
        let Some(read) = root_python("read_with_root.py", &[&folder.path("both.root"), &format!("{name}/DecayTree")])
        else {
            return;
        };
        assert_eq!(&serde_json::from_str::<Value>(&read).unwrap()["entries"], candidates);
    }
    folder.refuses(
        &["select", "ds-phi-pi,d0-k-pi", "tracks.orc", "--out", "both.csv.gz"],
        1,
        &["both.ds-phi-pi.csv.gz", "--force"],
    );
}

#[test]
fn a_skim_keeps_the_other_collections_and_says_what_it_cannot_hold() {
    let (folder, Some(data)) = (Folder::new(), gale_test_support::shared("data/hzz_simulation_zstd.root")) else {
        return;
    };
    let select = [
        "select",
        "z-mu-mu",
        data.to_str().unwrap(),
        "--collection=Muon",
        "--units=GeV",
        "--cut=event: triggerIsoMu24 & NJet > 0",
    ];
    folder.refuses(&[&select[..], &["--skim=skim.csv"]].concat(), 1, &["CSV cannot hold lists"]);
    let summary = folder.json(&[&select[..], &["--skim=skim.parquet"]].concat());
    let (skim, input) = (folder.json(&["inspect", "skim.parquet"]), folder.json(&["inspect", select[2]]));
    let names =
        |file: &Value| Vec::from_iter(file["fields"].as_array().unwrap().iter().map(|field| field["name"].clone()));
    assert_eq!((names(&skim), &skim["rows"]), (names(&input), &summary["selections"][0]["events_with_candidates"]));
    assert!((300..1200).contains(&skim["rows"].as_u64().unwrap()));
}

#[test]
fn the_python_module_returns_the_same_candidates_and_answers_an_interrupt() {
    let folder = Folder::with_tracks(2000);
    let Some(found) = python("use_module.py", "pyarrow", &[&crate::harness::GALE, &folder.path("")]) else { return };
    let selection = folder.json(&["select", "ds.yaml", "tracks.orc"])["selections"][0].take();
    assert_eq!(
        serde_json::from_str::<Value>(&found).unwrap(),
        json!({"rows": selection["candidates"], "summary": selection})
    );
}
