use crate::harness::Folder;

#[test]
fn every_built_in_topology_runs_and_drains() {
    for name in gale_reference::NAMES {
        let metrics = Folder::new().json(&["run", name, "--duration", "300ms", "-c", "gale.queue.bytes=65536"]);
        let [spout, next] = [0, 1].map(|index| &metrics["components"][index]);
        let emitted = spout["emitted"].as_u64().unwrap();
        assert!(emitted > 0, "{name}: {metrics}");
        // Its two spouts track nothing, and both feed one bolt.
        if name == "join-and-merge" {
            let executed = &crate::harness::component(&metrics, "bolt_2")["executed"];
            assert_eq!(*executed, emitted + next["emitted"].as_u64().unwrap());
            continue;
        }
        assert_eq!([&spout["acked"], &next["executed"], &spout["failed"]], [emitted, emitted, 0], "{name}");
    }
}

#[test]
fn every_word_crosses_to_a_counter() {
    let metrics = Folder::new().json(&["run", "wordcount", "--duration", "200ms", "--parallelism", "count=5"]);
    let [sentences, _, count] = [0, 1, 2].map(|index| &metrics["components"][index]);
    assert_eq!(count["executed"], 10 * sentences["emitted"].as_u64().unwrap());
    assert_eq!(count["tasks"].as_array().unwrap().iter().filter(|task| task["executed"] != 0).count(), 5);
}

#[test]
fn mistyped_names_get_the_nearest() {
    let folder = Folder::new();
    folder.refuses(&["run", "wordcont"], 2, &["wordcount"]);
    folder.refuses(&["run", "wordcount", "--parallelism", "cuont=2"], 2, &["cuont", "count"]);
    folder.refuses(&["run", "sol", "-c", "topology.level=1"], 2, &["topology.level"]);
}

#[test]
fn bash_completes_verbs_and_options() {
    let folder = Folder::new();
    folder.write("gale.bash", folder.text(&["completions", "bash"]));
    for (line, last, whole) in [("gale", "sele", "select selections"), ("gale run", "--autot", "--autotune")] {
        let script = format!(
            ". ./gale.bash; COMP_WORDS=({line} {last}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _gale gale {last} x; echo ${{COMPREPLY[@]}}"
        );
        assert_eq!(
            String::from_utf8_lossy(&folder.command("bash", &["-c", &script]).output().unwrap().stdout).trim(),
            whole
        );
    }
}
