//! Storm's REST API and Prometheus's endpoint, and what guards them.

use gale_test_support::{eventually, python};
use serde_json::{Value, json};

use super::{MARKUP, Served, lines_topology};
use crate::harness::Folder;

/// Checks that `object` has all of the `texts` and the `numbers`, with these types.
#[track_caller]
fn has(object: &Value, texts: &str, numbers: &str) {
    texts.split_whitespace().for_each(|key| assert!(object[key].is_string(), "{key}: {object}"));
    numbers.split_whitespace().for_each(|key| assert!(object[key].is_number(), "{key}: {object}"));
}

/// All that holds both for one process and for a cluster. It ends with a kill.
fn serves_storms_api(served: &Served) {
    eventually(|| {
        served.get("topology/lines")["spouts"][0]["acked"] == 1000 && served.bolt("lines", MARKUP)["executed"] == 1000
    });
    let slots = "slotsTotal slotsUsed totalMem totalCpu";
    has(
        &served.get("cluster/summary"),
        "stormVersion",
        &format!("{slots} slotsFree supervisors topologies executorsTotal tasksTotal availMem availCpu"),
    );
    has(
        &served.get("supervisor/summary")["supervisors"][0],
        "id host uptime",
        &format!("{slots} uptimeSeconds usedMem usedCpu"),
    );
    let summary = &served.get("topology/summary")["topologies"][0];
    has(
        summary,
        "id name status uptime",
        "uptimeSeconds tasksTotal workersTotal executorsTotal replicationCount assignedTotalMem requestedCpu",
    );
    assert_eq!(served.get("cluster/configuration")["topology.message.timeout.secs"].as_f64(), Some(30.0));
    let (id, path) = (&summary["id"], format!("topology/{}", summary["id"].as_str().unwrap()));

    let page = served.get(&format!("{path}?window=600&sys=false"));
    let windows = page["topologyStats"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["window"], row["emitted"], row["acked"]]));
    assert_eq!(
        Vec::from_iter(windows),
        ["600", "10800", "86400", ":all-time"].map(|window| json!([window, 2000, 1000]))
    );
    has(&page["spouts"][0], "spoutId completeLatency lastError", "executors tasks emitted transferred acked failed");
    has(
        &page["bolts"][0],
        "boltId capacity executeLatency processLatency lastError",
        "executors tasks emitted executed acked failed",
    );
    let count = served.get(&format!("{path}/component/count"));
    let executed =
        count["executorStats"].as_array().unwrap().iter().map(|executor| executor["executed"].as_u64().unwrap());
    assert_eq!((executed.len(), executed.sum::<u64>()), (2, 1000));
    assert_eq!(
        json!([count["componentType"], count["inputStats"][0]["component"], count["outputStats"][0]["emitted"]]),
        json!(["bolt", "read", 1000])
    );
    let encoded = served.bolt("lines", MARKUP)["encodedBoltId"].as_str().unwrap().to_owned();
    assert_eq!(served.get(&format!("{path}/component/{encoded}"))["id"], MARKUP);
    assert_eq!(
        served.get(&format!("{path}/metrics"))["spouts"][0]["acked"],
        json!([{"stream_id": "default", "value": 1000}])
    );
    has(&served.get("topology-workers/lines")["hostPortList"][0], "host", "port");

    served.folder.write("metrics.txt", served.with("GET /metrics", &served.headers(), "").1);
    if let Some(samples) = python("read_prometheus.py", "prometheus_client", &[&served.folder.path("metrics.txt")]) {
        let wanted = json!(["gale_tuples_executed_total", "counter", {"topology": "lines", "component": MARKUP}, 1000]);
        assert!(serde_json::from_str::<Vec<Value>>(&samples).unwrap().contains(&wanted), "{samples}");
    }

    let post = |action: &str, body| served.call(&format!("POST /api/v1/{path}/{action}"), body);
    for (action, status) in [("deactivate", "INACTIVE"), ("activate", "ACTIVE")] {
        assert_eq!(post(action, ""), json!({"topologyOperation": action, "topologyId": id, "status": "success"}));
        eventually(|| served.get(&path)["status"] == status);
    }
    post("rebalance/5", r#"{"rebalanceOptions": {"executors": {"count": 5}}, "callback": "unused"}"#);
    eventually(|| served.bolt("lines", "count")["executors"] == 5);
    served.call("POST /api/gale/topology/lines/knob", r#"{"batch_size": 77}"#);
    assert_eq!(served.get(&path)["configuration"]["topology.producer.batch.size"], 77);
    assert_eq!(served.bolt("lines", "count")["executed"], 1000);
    post("kill/0", "");
}

#[test]
fn a_run_in_one_process_serves_storms_api() {
    let (folder, _pipe) = lines_topology();
    let mut served = Served::local(folder, &["run", "t.yaml", "--json"]);
    serves_storms_api(&served);
    assert_eq!(served.running.results()["components"][0]["acked"], 1000);
}

#[test]
fn a_cluster_serves_storms_api() {
    let (folder, _pipe) = lines_topology();
    let Some(served) = Served::cluster(folder, &[]) else { return };
    served.gale(&["submit", "t.yaml"]);
    assert_eq!(served.get("nimbus/summary")["nimbuses"][0]["status"], "Leader");
    serves_storms_api(&served);
    eventually(|| served.get("topology/summary")["topologies"] == json!([]));

    served.gale(&["submit", "throughput-vs-latency"]);
    let path = "topology/throughput-vs-latency";
    for workers in [1, 2] {
        served.call(
            &format!("POST /api/v1/{path}/rebalance/5"),
            &json!({"rebalanceOptions": {"numWorkers": workers}}).to_string(),
        );
        eventually(|| served.get(path)["workersTotal"] == workers && served.get(path)["status"] == "ACTIVE");
    }
    served.call("POST /api/gale/topology/throughput-vs-latency/knob", r#"{"threads": 1}"#);
    eventually(|| served.call("GET /api/gale/topology/throughput-vs-latency", "")["workers"][0]["threads"] == 1);
}

#[test]
fn bad_requests_get_their_status_and_harm_nothing() {
    let (folder, _pipe) = lines_topology();
    let served = Served::local(folder, &["run", "t.yaml", "-c", "my.password=hunter2"]);
    let (own, host) = (served.headers(), format!("Host: {}\r\n", served.address));
    let (kill, rebalance) = ("POST /api/v1/topology/lines/kill/0", "POST /api/v1/topology/lines/rebalance/0");
    let (knob, large) = ("POST /api/gale/topology/lines/knob", "x".repeat(70_000));
    for (line, headers, body, status, words) in [
        (kill, &host, "", 401, "needs the token"),
        ("GET /metrics", &host, "", 401, "gale.ui.open.reads"),
        ("GET /api/gale/cluster?token=", &host, "", 401, "needs the token"),
        (kill, &own.replace(&served.token, &served.token[1..]), "", 401, "needs the token"),
        (kill, &own.replace("127.0.0.1", "elsewhere.example"), "", 403, "gale.ui.names"),
        (kill, &format!("{own}Origin: http://elsewhere.example\r\n"), "", 403, "other sites"),
        (kill, &format!("{own}Origin: http://127.0.0.1:1\r\n"), "", 403, "other sites"),
        (kill, &format!("{own}Origin: null\r\n"), "", 403, "other sites"),
        (kill, &own.replace(&host, ""), "", 400, "no Host"),
        (kill, &format!("{own}Cookie: {large}\r\n"), "", 431, ""),
        ("GET /api/v1/topology/lines/kill/0", &own, "", 405, ""),
        ("GET /api/v1/nothing", &own, "", 404, "no such endpoint"),
        ("GET /api/v1/topology/line", &own, "", 404, "did you mean"),
        ("GET /api/v1/topology/lines/component/cuont", &own, "", 404, "did you mean"),
        ("GET /api/v1/topology/lines?window=soon", &own, "", 400, "give seconds"),
        ("GET /api/v1/topology/%ff", &own, "", 400, "UTF-8"),
        ("POST /api/v1/topology/lines/kill/-1", &own, "", 400, "whole number"),
        (rebalance, &own, "{", 400, "write it as"),
        (rebalance, &own, &"[".repeat(60_000), 400, "write it as"),
        (rebalance, &own, r#"{"rebalanceOptions": {"workers": 1}}"#, 400, "numWorkers"),
        (rebalance, &own, r#"{"rebalanceOptions": {"numWorkers": 2}}"#, 400, "--cluster"),
        (rebalance, &own, r#"{"rebalanceOptions": {"executors": {"count": 0}}}"#, 400, "count"),
        (rebalance, &own, r#"{"rebalanceOptions": {"executors": {"count": 3, "cuont": 1}}}"#, 400, "cuont"),
        (rebalance, &own, r#"{"rebalanceOptions": {"executors": {"count": 99999999999}}}"#, 400, "count"),
        (rebalance, &own, &large, 413, ""),
        (knob, &own, r#"{"batch_size": 0}"#, 400, "nonzero"),
        (knob, &own, r#"{"threads": 99999999}"#, 400, "threads"),
        (knob, &own, r#"{"ackers": 0}"#, 400, "only at the start"),
    ] {
        let answer = served.with(line, headers, body);
        assert!(answer.0 == status && answer.1.contains(words), "{line} {headers:.200} {body:.80}: {answer:?}");
    }
    assert_eq!(served.raw("\u{16}\u{3}\u{1} not HTTP\r\n\r\n").0, 400);
    assert_eq!(served.with(&format!("GET /metrics?token={}", served.token), &host, "").0, 200);
    let page = served.get("topology/lines");
    assert_eq!(json!([page["status"], page["executorsTotal"]]), json!(["ACTIVE", 4]));
    assert!(!format!("{page}{}", served.get("cluster/configuration")).contains("hunter2"));
}

#[test]
fn an_admin_can_open_what_monitoring_tools_read() {
    let arguments =
        ["run", "throughput-vs-latency", "-c", "gale.ui.open.reads=true", "-c", r#"gale.ui.names=["watch.example"]"#];
    let served = Served::local(Folder::new(), &arguments);
    for (line, status) in [
        ("GET /metrics", 200),
        ("GET /api/v1/topology/throughput-vs-latency", 200),
        ("GET /api/gale/topology/throughput-vs-latency?logs=true", 401),
        ("POST /api/v1/topology/throughput-vs-latency/kill/0", 401),
    ] {
        assert_eq!(served.with(line, "Host: watch.example\r\n", "").0, status, "{line}");
    }
    Folder::new().refuses(&["run", "wordcount", "--ui", "-c", "ui.host=0.0.0.0"], 1, &["plain text", "SSH tunnel"]);
}
