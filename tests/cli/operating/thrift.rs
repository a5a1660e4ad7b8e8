//! Nimbus's Thrift API, with streamparse.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use gale_cluster::dev::reserve_port;
use gale_test_support::{eventually, has_namespaces, has_python, python, root};
use serde_json::{Value, json};

use super::{Served, lines_topology};
use crate::harness::{Folder, Running};

/// A cluster, and its port for Thrift.
fn cluster(folder: Folder, more: &[&str]) -> Option<(Served, u16)> {
    has_python("streamparse")?;
    let port = reserve_port([127, 0, 0, 1].into()).unwrap().port();
    Served::cluster(folder, &[&["-c", &format!("nimbus.thrift.port={port}")], more].concat()).zip(Some(port))
}

/// What each of the `calls`, in Python, gives. The `user` is this one unless given.
fn call(served: &Served, port: u16, user: Option<u32>, calls: &[&str]) -> Vec<Value> {
    let folder = served.folder.path("");
    let (port, user) = (port.to_string(), user.unwrap_or(folder.metadata().unwrap().uid()).to_string());
    let mut arguments: Vec<&dyn AsRef<OsStr>> = vec![&port, &folder, &user];
    arguments.extend(calls.iter().map(|call| call as &dyn AsRef<OsStr>));
    let output = python("call_nimbus.py", "streamparse", &arguments).unwrap();
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn streamparse_submits_lists_shows_and_kills_a_word_count() {
    let Some((served, port)) = cluster(Folder::new(), &["-c", "gale.ui.open.reads=true"]) else { return };
    let (folder, project) = (&served.folder, root().join("tests/streamparse"));
    let word = |line: usize, position: usize| format!("wörd{}", (line * line + position * 7) % 41);
    let sentences = Vec::from_iter((0..300).map(|line| Vec::from_iter((0..6).map(|position| word(line, position)))));
    folder.write("input.txt", String::from_iter(sentences.iter().map(|words| words.join(" ") + "\n")));
    let config = json!({
        "serializer": "json", "topology_specs": "topologies/",
        "envs": {"dev": {
            "nimbus": format!("127.0.0.1:{port}"), "ui.port": served.address.port(), "use_ssh_for_nimbus": false, "use_virtualenv": false,
            "options": {"words.input": folder.path("input.txt"), "words.output": folder.path("counts.txt")},
        }},
    });
    folder.write("config.json", config.to_string());
    for file in ["src/words.py", "topologies/wordcount.py"] {
        folder.write(file, std::fs::read(project.join(file)).unwrap());
    }
    folder.write("resources/words.py", folder.read("src/words.py"));
    assert!(folder.command("python3", &["-m", "zipfile", "-c", "words.jar", "resources"]).status().unwrap().success());
    // `sparse stats` asks Leiningen which Storm the user's project is built for, which has nothing to do with the cluster.
    folder.write("bin/lein", "#!/bin/sh\necho '[org.apache.storm/storm-core \"2.8.3\"]'\n");
    std::fs::set_permissions(folder.path("bin/lein"), PermissionsExt::from_mode(0o755)).unwrap();
    // It also parses "0.9.2-incubating" as a version, which no pkg_resources for this Python allows.
    let mended = "import streamparse.cli.stats as stats, streamparse.cli.sparse as sparse; parse = stats.parse_version
stats.parse_version = lambda version: parse(version.split('-')[0]); sparse.main()";
    let sparse = |arguments: &[&str]| {
        let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
        let mut sparse = Running::start(
            folder
                .command("python3", &[&["-c", mended], arguments].concat())
                .env("PATH", path)
                .envs([("PYTHONDONTWRITEBYTECODE", "1"), ("LEIN_ROOT", "1")]),
        );
        assert!(sparse.wait().success(), "{arguments:?}");
        sparse.output().replace(' ', "")
    };

    sparse(&["submit", "-j", "words.jar"]);
    eventually(|| {
        served.get("topology/wordcount")["spouts"][0]["acked"] == 300
            && served.bolt("wordcount", "count")["acked"] == 1800
    });
    let (mut expected, lines) = (BTreeMap::<&str, u64>::new(), folder.lines("counts.txt"));
    sentences.iter().flatten().for_each(|word| *expected.entry(word).or_default() += 1);
    let counted =
        lines.iter().map(|line| line.split_once(' ').map(|(word, count)| (word, count.parse().unwrap())).unwrap());
    assert_eq!((lines.len(), BTreeMap::from_iter(counted)), (1800, expected));

    for (arguments, words) in [
        (&["list"][..], "|5|5|2|"),
        (&["stats"], "|node2|"),
        (&["stats", "-n", "wordcount"], "|split|2|2|1800|1800|"),
        (&["stats", "-n", "wordcount", "-c", "count"], "|split|default|"),
        (&["stats", "-n", "wordcount", "-c", "sentences"], "|default|300|300|"),
    ] {
        let output = sparse(arguments);
        assert!(output.contains(words), "{arguments:?}: {output}");
    }
    let id = served.get("topology/wordcount")["id"].clone();
    sparse(&["submit", "-j", "words.jar", "--force", "--wait", "1"]);
    assert_ne!(served.get("topology/wordcount")["id"], id);
    sparse(&["kill", "--wait", "1"]);
    eventually(|| served.get("topology/summary")["topologies"] == json!([]));
}

#[test]
fn the_other_calls_work_and_bad_ones_harm_nothing() {
    let (folder, _pipe) = lines_topology();
    let Some((served, port)) = cluster(folder, &[]) else { return };
    served.gale(&["submit", "t.yaml"]);
    eventually(|| served.bolt("lines", "count")["executed"] == 1000);
    let nested = [&b"\x80\x01\0\x01\0\0\0\x08activate\0\0\0\0"[..], &b"\x0c\0\x01".repeat(100_000)].concat();
    for bytes in [
        b"GET / HTTP/1.1\r\n\r\n".to_vec(),
        b"\0\0\0\x04\x7f\xff\xff\xff".to_vec(),
        [&(nested.len() as u32).to_be_bytes(), &nested[..]].concat(),
    ] {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.write_all(&bytes).unwrap();
        assert_eq!(socket.read(&mut [0]).unwrap_or(0), 0);
    }
    let cases = [
        ("[it.name for it in client.getClusterInfo().topologies]", r#"["lines"]"#),
        ("client.getLeader().isLeader", "true"),
        ("json.loads(client.getTopologyConf('lines'))['topology.name']", "lines"),
        (
            "sum(it.stats.emitted[':all-time']['default'] for it in client.getTopologyInfo('lines').executors if it.component_id == 'count')",
            "1000",
        ),
        ("client.deactivate('lines') or client.getTopologyInfo('lines').status", "INACTIVE"),
        ("client.activate('lines')", "null"),
        ("client.rebalance('lines', storm.RebalanceOptions(wait_secs=5, num_executors={'count': 3}))", "null"),
        ("client.rebalance('lines', storm.RebalanceOptions(num_executors={'cuont': 3}))", "InvalidTopologyException"),
        ("client.killTopology('line')", "NotAliveException: no topology"),
        ("client.isTopologyNameAllowed('')", "false"),
        ("client.getTopologyHistory('me')", "does not serve the call getTopologyHistory"),
        ("submit('lines', upload('resources/a'), shell=SHELL)", "AlreadyAliveException"),
        ("submit('t', upload('resources/a'), serialized_java=b'x')", "s: a serialised Java object cannot run here"),
        ("submit('t', upload('resources/../../a'), shell=SHELL)", "InvalidTopologyException"),
        ("submit('t', folder + '/upload.jar', shell=SHELL)", "no jar has been uploaded"),
    ];
    let answers = call(&served, port, None, &cases.map(|case| case.0));
    assert_eq!(answers.len(), cases.len());
    cases
        .iter()
        .zip(answers)
        .for_each(|((call, words), answer)| assert!(answer.to_string().contains(words), "{call}: {answer}"));
    eventually(|| served.bolt("lines", "count")["executors"] == 3);
    assert_eq!(served.get("cluster/summary")["topologies"], 1);
}

#[test]
fn thrift_is_for_allowed_users_only() {
    // Whoever can make namespaces can take another user's id too.
    let Some((served, port)) =
        has_namespaces().and_then(|()| cluster(Folder::new(), &["-c", r#"nimbus.users=["4001"]"#]))
    else {
        return;
    };
    let answer = |user| call(&served, port, Some(user), &["len(client.getClusterInfo().supervisors)"]).remove(0);
    assert_eq!(answer(4001), 2);
    assert!(answer(4002).as_str().unwrap().starts_with("AuthorizationException: 4002 may not use this cluster"));
}
