//! Annotated Flux files, nodes, sweeps and exports.

use gale_test_support::python;
use serde_json::Value;

use super::figure;
use crate::harness::Folder;
use crate::meters::is_near;

/// Its classes are Java's, and cannot run here.
const TOPOLOGY: &str = "name: words
config:
  gale.model:
    lines: {rate: 100}
    split: {cpu_ms: 2, emits: 10, bytes: 500}
    '=<count>': {cpu_ms: 0.5, keys: [6, 2, 1, 1]}
spouts: [{id: lines, className: com.example.Lines}]
bolts: [{id: split, className: com.example.Split}, {id: '=<count>', className: com.example.Count, parallelism: 4}]
streams:
  - {from: lines, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: '=<count>', grouping: {type: FIELDS, args: [word]}}";
const COUNT: &str = "=<count>";

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("t.yaml", TOPOLOGY);
    folder
}

fn predict<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["predict", "t.yaml", "--set=cores=8"], more].concat()
}

#[test]
fn annotations_give_the_figures_and_the_bottleneck() {
    let folder = folder();
    let prediction = folder.json(&predict(&[]));
    [("split", 0.2), (COUNT, 0.125)]
        .iter()
        .for_each(|(id, share)| is_near(&figure(&prediction, id, "utilisation").into(), *share, 0.04));
    is_near(&prediction["rate_max"], 1000.0 / 3.0, 1e-9);
    assert_eq!(prediction["bottleneck"]["component"], COUNT);
    let slower = folder.json(&predict(&["--flow", "--set=split.cpu_ms=20", "--parallelism=split=3", "--set=rate=900"]));
    is_near(&slower["rate"], 150.0, 1e-9);
    folder.write("t.yaml", TOPOLOGY.replace("id: split,", "id: split, parallelism: 8,"));
    let capped = ["--flow", "--set=split.cpu_ms=20", "--set=rate=900", "-ctopology.max.task.parallelism=2"];
    is_near(&folder.json(&predict(&capped))["rate"], 100.0, 1e-9);
    folder.refuses(&predict(&["--set=splt.cpu_ms=1"]), 2, &["no component \"splt\"", "split"]);
    folder.refuses(&predict(&["--set=split.cpu=1"]), 2, &["split.cpu", "cpu_ms"]);
    folder.refuses(&predict(&["--set=split.cpu_ms=-1"]), 2, &["split.cpu_ms", "from 0"]);
    folder.write("t.yaml", TOPOLOGY.replace("cpu_ms: 2, ", ""));
    folder.refuses(&predict(&[]), 1, &["t.yaml", "split has no time", "--record"]);
}

#[test]
fn it_finds_the_fewest_nodes_that_meet_a_rate() {
    let folder = Folder::new();
    // A thread of a board has a tenth of this speed, and so does 2,500 messages a second.
    let costs =
        r#"-cgale.model={"spout": {"cpu_ms": 0.015, "read_bytes": 100}, "bolt1": {"cpu_ms": 0.025, "batch": 1000}}"#;
    let fit = [
        "predict",
        "sol",
        costs,
        "--set=speed=170",
        "--set=spout.batch=1000",
        "--set=flush_ms=1000",
        "--nodes=odroid-c2",
        "--flow",
    ];
    let prediction = folder.json(&[&fit[..], &["--fit=95000"]].concat());
    assert_eq!((&prediction["nodes"], prediction["hosts"].as_array().unwrap().len()), (&10.into(), 10));
    is_near(&prediction["hosts"][3]["utilisation"], 0.95, 0.001);
    folder.refuses(&[&fit[..], &["--fit=95000", "--storage=5MB"]].concat(), 1, &["50,000", "the storage"]);
}

#[test]
fn a_sweep_has_a_row_for_each_value_and_keeps_names_as_text() {
    let folder = folder();
    assert_eq!(folder.text(&predict(&["--flow", "--sweep=rate=100..500:100", "--report=s.html"])).lines().count(), 6);
    let (table, page) = (folder.lines("s.csv"), String::from_utf8(folder.read("s.html")).unwrap());
    assert!(table.len() == 1 + 5 * 4 && table[7].starts_with("200,component,'=<count>,0.25"), "{table:?}");
    assert!(page.matches("<svg").count() == 4 && !page.contains(COUNT));
    folder.refuses(&predict(&["--sweep=rate=1,2", "--report=s.html"]), 1, &["s.csv", "--force"]);
}

#[test]
fn the_exported_net_has_the_simulated_figures_by_stormpys_exact_solution() {
    let folder = folder();
    let small = [
        "split.queue=1",
        "split.emits=1.5",
        "split.parallelism=2",
        "split.cpu_ms=9",
        "lines.queue=1",
        "cores=2",
        "batch_size=1",
    ]
    .map(|pair| format!("--set={pair}"));
    folder.write(
        "t.yaml",
        TOPOLOGY
            .replace(COUNT, "count")
            .replace("cpu_ms: 0.5, keys: [6, 2, 1, 1]", "cpu_ms: 6, queue: 2, keys: [3, 1]")
            .replace("parallelism: 4", "parallelism: 2"),
    );
    for variation in ["--set=split.variation=1", "--set=split.variation=0.7071"] {
        let options = [variation, "--accuracy=0.4", "--force", "--export=n.pnpro", "--export=n.pnml", "--export=n.dot"];
        let prediction = folder.json(&predict(&[&small.each_ref().map(String::as_str)[..], &options].concat()));
        let Some(exact) = python(
            "solve_net.py",
            "stormpy",
            &[&folder.path("n.pnpro"), &"split_idle", &"count_0_idle", &"count_1_idle"],
        ) else {
            return;
        };
        let idle = |place: &str| {
            serde_json::from_str::<Value>(exact.lines().next_back().unwrap()).unwrap()[place].as_f64().unwrap()
        };
        is_near(&figure(&prediction, "split", "utilisation").into(), 1.0 - idle("split_idle") / 2.0, 0.006);
        is_near(
            &figure(&prediction, "count", "utilisation").into(),
            1.0 - (idle("count_0_idle") + idle("count_1_idle")) / 2.0,
            0.006,
        );
        assert!(prediction["rate"].as_f64() < Some(95.0), "the short queues hold it back, which a flow would not show");
    }
    let count = |name: &str, word: &str| folder.lines(name).iter().filter(|line| line.contains(word)).count();
    let expected = ["<place", "<transition", "<arc"].map(|word| count("n.pnpro", word).to_string()).join(" ");
    assert_eq!(python("read_pnml.py", "xml", &[&folder.path("n.pnml")]).unwrap().trim(), expected);
    assert!(count("n.dot", "arrowhead=odot") == count("n.pnpro", "INHIBITOR") && count("n.dot", "shape=circle") > 5);
}
