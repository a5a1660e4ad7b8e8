//! The same tracks in every format and layout, as other programs write them.

use gale_test_support::{python, shared};

use crate::harness::Folder;
use crate::select::count_and_mean;

pub const MODULES: &str = "awkward, numpy, pyarrow, uproot";

#[test]
fn every_format_and_layout_gives_the_same_candidates_and_an_ambiguous_one_lists_its_choices() {
    let folder = Folder::with_tracks(1500);
    let Some(_) = python("write_layouts.py", MODULES, &[&folder.path("tracks.orc"), &folder.path("")]) else { return };
    let loose = ["[D+ -> K- pi+ pi+]CC", "--cut", "pi+: PROBNN_PI > 0.3", "--cut", "K-: PROBNN_K < 0.9"];
    for (kind, selection, reference, files) in
        [("same", &["ds.yaml"][..], "tracks.orc", 24), ("tuples", &loose, "tuples/tracks.csv", 9)]
    {
        let select = |input: &str| {
            let summary =
                folder.json(&[&["select"], selection, &[input, "-c", "gale.select.split.rows=9000"]].concat());
            (count_and_mean(&summary), summary["tracks"].clone(), summary["events"].clone())
        };
        let (expected, paths) = (select(reference), Vec::from_iter(folder.path(kind).read_dir().unwrap()));
        assert!(paths.len() == files && expected.0.0 > 500, "{} files, {expected:?}", paths.len());
        for path in paths.into_iter().map(|entry| entry.unwrap().path()) {
            let ((candidates, mean), tracks, events) = select(path.to_str().unwrap());
            assert_eq!((candidates, &tracks, &events), (expected.0.0, &expected.1, &expected.2), "{path:?}");
            assert!((mean - expected.0.1).abs() < 1e-6, "{path:?}");
        }
    }
    let choices: [(&str, &str, &[&str]); 3] = [
        ("lists.parquet", "--collection=Down", &["--collection Long (a row for each event)", "--collection Down"]),
        ("trees.root", "--tree=Other", &["--tree", "Other/DecayTree, Tuple/DecayTree"]),
        ("refitted.root", "--collection=H1,H2,H3", &["--collection H1,H2,H3 (a row for each candidate)", "H1_DTF"]),
    ];
    for (name, option, words) in choices {
        let arguments = ["select", "ds.yaml", &format!("ambiguous/{name}")];
        folder.refuses(&arguments, 1, words);
        assert_eq!(folder.json(&[&arguments[..], &[option]].concat())["events"], 1500);
    }
}

#[test]
fn inspect_shows_the_layout_of_root_files() {
    let Some(data) = shared("data") else { return };
    let cases: [(&str, &[&str]); 3] = [
        (
            "cms_muons_2012_rntuple.root",
            &["ROOT RNTuple 1.0 Events", "a row for each event", "pt=Muon_pt", "--units GeV"],
        ),
        ("lhcb_b2hhh_simulation.root", &["ROOT TTree", "a row for each candidate", "px=H1_PX|H2_PX|H3_PX", "like MeV"]),
        ("hzz_simulation_zstd.root", &["zstd", "float[]", "--collection Muon", "--collection Electron"]),
    ];
    for (name, parts) in cases {
        let text = Folder::new().text(&["inspect", data.join(name).to_str().unwrap()]);
        assert!(parts.iter().all(|part| text.contains(part)), "{text}");
    }
}

#[test]
fn a_damaged_file_of_any_format_is_one_line_that_names_it() {
    let folder = Folder::with_tracks(300);
    for ending in ["root", "parquet", "csv.gz"] {
        let name = format!("bad.{ending}");
        folder.text(&["generate", &name, "--events", "300", "--compression", "zlib"]);
        let mut bytes = folder.read(&name);
        folder.write(&format!("short.{ending}"), &bytes[..bytes.len() / 2]);
        bytes[20_000..120_000].fill(0x55);
        folder.write(&name, bytes);
        folder.refuses(&["select", "ds.yaml", &name], 1, &[&name, "damaged"]);
        folder.refuses(&["select", "ds.yaml", &format!("short.{ending}")], 1, &["short", "truncated"]);
    }
}

#[test]
fn a_selection_file_may_be_saved_in_any_usual_way_and_a_mistake_in_a_list_has_its_line() {
    let folder = Folder::with_tracks(300);
    let text = String::from_utf8(folder.read("ds.yaml")).unwrap();
    let expected = folder.json(&["select", "ds.yaml", "tracks.orc"])["selections"].clone();
    let wide = Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes));
    for saved in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
        format!("---\n{}", text.replace('\n', "  \n\n")).into_bytes(),
        wide,
    ] {
        folder.write("saved.yaml", saved);
        assert_eq!(folder.json(&["select", "saved.yaml", "tracks.orc"])["selections"], expected);
    }
    let list = "input: {units: MeV}\nselections:\n  - d0-k-pi\n  - name: mine\n    decay: phi -> K+ K-\n";
    folder.write(
        "list.yaml",
        format!("{list}    best: random\n    fit: {{peaks: [{{name: phi, shape: breit-wigner}}]}}\n"),
    );
    let found = folder.json(&["select", "list.yaml", "tracks.orc", "--cut", "phi: M < 1.1 GeV"]);
    assert_eq!([&found["selections"][0]["name"], &found["selections"][1]["name"]], ["d0-k-pi", "mine"]);
    let mistakes: [(&str, &[&str]); 7] = [
        ("    cuts:\n      K+: PT > 2\n", &["list.yaml:7:", "needs its unit"]),
        ("    truth:\n      K+: ALL\n      K-: PT >\n", &["list.yaml:8:", "truth K-"]),
        ("    output: {Kplus_PT: M}\n", &["list.yaml:6:", "does not have yet"]),
        ("    fit: {range: [990, 1050]}\n", &["list.yaml:6:", "with its unit"]),
        ("    wieght: w\n", &["line 6", "wieght"]),
        ("  - name: mine\n    decay: KS0 -> pi+ pi-\n", &["one name in the output"]),
        (
            "    input: {tree: a}\n  - {decay: KS0 -> pi+ pi-, input: {tree: b}}\n",
            &["list.yaml:4:", "their `input:` differs"],
        ),
    ];
    for (more, words) in mistakes {
        folder.write("list.yaml", format!("{list}{more}"));
        folder.refuses(&["select", "list.yaml", "tracks.orc"], 1, words);
    }
}
