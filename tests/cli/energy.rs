//! `--energy` and `gale energy`, with meters of known wattage.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use gale_test_support::has_namespaces;
use serde_json::{Value, json};

use crate::harness::{Folder, GALE, check_refusal};

const RANGE_JOULES: f64 = 150.0;

#[track_caller]
fn is_near(figure: &Value, expected: f64, tolerance: f64) {
    assert!((figure.as_f64().unwrap() / expected - 1.0).abs() <= tolerance, "{figure}, not {expected}");
}

fn sysfs(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    files.iter().for_each(|(path, text)| folder.write(&format!("sys/{path}"), format!("{text}\n")));
    folder
}

/// The JSON of a run of `seconds` with these `meters`, and its log.
fn metered(folder: &Folder, meters: Value, seconds: &str) -> (Value, String) {
    let arguments = [
        "run",
        "throughput-vs-latency",
        "--json",
        "--energy",
        "--sysfs=sys",
        "--duration",
        seconds,
        "-c",
        &format!("gale.meters={meters}"),
    ];
    let mut running = folder.start(GALE, &arguments);
    (running.results(), running.log())
}

#[track_caller]
fn is_unavailable((results, log): (Value, String), words: &str) {
    assert!(results.get("energy") == Some(&Value::Null) && log.contains(words), "{words}: {log}");
}

/// Serves `answer` at `path` so many times, and then closes. Returns its URL.
fn serve(path: &'static str, answer: Value, times: usize) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten().take(times) {
            let head = Vec::from_iter(
                BufReader::new(&socket).lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
            );
            let status = if head[0] == format!("GET {path} HTTP/1.1") { "200 OK" } else { "404 Not Found" };
            _ = write!(
                socket,
                "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{answer}",
                answer.to_string().len()
            );
        }
    });
    url
}

/// Counters of these watts run, and wrap, while `test` does.
fn with_zones(folder: &Folder, zones: &[(&str, &str, f64)], test: impl FnOnce() + Send) {
    let (start, is_done) = (Instant::now(), AtomicBool::new(false));
    let write = || {
        for (zone, _, watts) in zones {
            folder
                .write("next", format!("{}\n", (1e6 * (watts * start.elapsed().as_secs_f64() % RANGE_JOULES)) as u64));
            std::fs::rename(folder.path("next"), folder.path(format!("sys/class/powercap/{zone}/energy_uj"))).unwrap();
        }
    };
    for (zone, name, _) in zones {
        folder.write(&format!("sys/class/powercap/{zone}/name"), format!("{name}\n"));
        folder.write(&format!("sys/class/powercap/{zone}/max_energy_range_uj"), format!("{}\n", 1e6 * RANGE_JOULES));
    }
    write();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                write();
                std::thread::sleep(Duration::from_millis(2));
            }
        });
        let outcome = scope.spawn(test).join();
        is_done.store(true, Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn rapl_adds_packages_and_memory_once_each_across_wraps() {
    let intel = [
        ("intel-rapl:0", "package-0-die-0", 40.0),
        ("intel-rapl:0:0", "core", 30.0),
        ("intel-rapl:0:1", "dram", 9.0),
        ("intel-rapl:1", "psys", 99.0),
        ("intel-rapl:2", "package-0-die-1", 20.0),
        ("intel-rapl-mmio:0", "package-0", 40.0),
    ];
    let amd = [
        ("intel-rapl:0", "package-0-die-0", 40.0),
        ("intel-rapl:1", "package-0-die-1", 40.0),
        ("intel-rapl:2", "package-1-die-0", 25.0),
    ];
    for (vendor, zones, scope, watts) in [("0000", &intel[..], "package+dram", 69.0), ("0002", &amd, "package", 65.0)] {
        let folder =
            sysfs(&[("devices/system/cpu/modalias", &format!("cpu:type:x86,ven{vendor}fam0019mod0001:feature:,0000"))]);
        with_zones(&folder, zones, || {
            let energy = &metered(&folder, Value::Null, "5s").0["energy"];
            assert_eq!(json!([energy["source"], energy["scope"]]), json!(["rapl", scope]));
            // The test's own counters lag when the machine is busy. Counting a wrong zone is off by 13% or more.
            is_near(&energy["watts"], watts, 0.06);
        });
    }
}

#[test]
fn counters_that_are_for_root_alone_say_so() {
    let Some(()) = has_namespaces() else { return };
    let zone = |file| format!("class/powercap/intel-rapl:0/{file}");
    let folder =
        sysfs(&[(&zone("name"), "package-0"), (&zone("max_energy_range_uj"), "1000"), (&zone("energy_uj"), "1")]);
    std::fs::set_permissions(folder.path("sys").join(zone("energy_uj")), PermissionsExt::from_mode(0o000)).unwrap();
    let without_rights = ["--bounding-set=-all", "--inh-caps=-all", GALE, "energy", "--sysfs=sys", "--", "true"];
    check_refusal(
        &folder.command("setpriv", &without_rights).output().unwrap(),
        1,
        &["energy_uj is for root alone", "udev"],
    );
}

#[test]
fn a_boards_sensors_give_the_papers_figures() {
    let folder = sysfs(&[
        ("class/hwmon/hwmon0/name", "cpu_thermal"),
        ("class/hwmon/hwmon1/name", "ina226"),
        ("class/hwmon/hwmon1/power1_input", "3200000"),
        ("class/hwmon/hwmon2/name", "ina3221"),
        ("class/hwmon/hwmon2/in2_input", "5000"),
        ("class/hwmon/hwmon2/curr2_input", "400"),
        ("bus/iio/devices/iio:device0/name", "ads1015"),
        ("bus/iio/devices/iio:device0/in_voltage_scale", "2.0"),
        ("bus/iio/devices/iio:device0/in_voltage3_raw", "1324"),
    ]);
    let (monitor, hall) = (
        json!({"type": "hwmon", "name": "ina226"}),
        json!({"type": "iio", "name": "ads1015", "channel": 3, "offset_mv": 2500, "mv_per_amp": 185, "volts": 5}),
    );
    let (results, _) =
        metered(&folder, json!([monitor, {"type": "hwmon", "name": "ina3221", "channel": 2}, hall, monitor]), "3s");
    let (watts, tuples) = (3.2 + 2.0 + 4.0, results["components"][0]["emitted"].as_f64().unwrap());
    is_near(&results["energy"]["idle_watts"], watts, 1e-9);
    for figures in [&results["energy"], &results["energy"]["processing"]] {
        let seconds = figures["seconds"].as_f64().unwrap();
        assert!(seconds > 2.9);
        for (name, expected) in [
            ("watts", watts),
            ("joules", watts * seconds),
            ("edp", watts * seconds * seconds),
            ("tuples_per_joule", tuples / watts / seconds),
        ] {
            is_near(&figures[name], expected, 1e-9);
        }
    }
    let command = json!({"type": "command", "command": ["echo", "5"]});
    for (meters, words) in [
        (Value::Null, "has no package"),
        (json!([monitor]), "of the 10 updates"),
        (json!([{"type": "hwmon", "name": "ina219"}]), r#"it has ["cpu_thermal", "ina226", "ina3221"]"#),
        (json!([{"type": "hwmon", "name": "ina3221"}]), "several channels"),
        (json!([monitor, command]), "scopes board and wall cannot be added"),
        (json!([{"type": "command", "command": ["echo", "12,5 W"]}]), "printed 12,5 where"),
        (json!([{"type": "command", "command": ["echo", "0"]}]), "reads 0 W"),
        (json!([{"type": "command", "command": ["echo", "power=12.5 230 V"]}]), "printed power=12.5 where"),
        (json!([{"type": "command", "command": ["sleep", "600"]}]), "has not ended"),
    ] {
        is_unavailable(metered(&folder, meters, "10ms"), words);
    }
}

#[test]
fn outside_meters_are_added_and_one_that_stops_gives_no_figure() {
    let meter = |kind: &str, url: String| json!({"type": kind, "url": url, "interval_secs": 0.05});
    let (chassis, folder) = ("/redfish/v1/Chassis/1/Power", Folder::new());
    let meters = json!([
        meter("tasmota", serve("/cm?cmnd=Status%2010", json!({"StatusSNS": {"ENERGY": {"Power": 1}}}), usize::MAX)),
        meter("shelly", serve("/rpc/Switch.GetStatus?id=0", json!({"apower": 2.5}), usize::MAX) + "/"),
        meter("shelly", serve("/status", json!({"meters": [{"power": 4}]}), usize::MAX) + "/status"),
        meter("redfish", serve(chassis, json!({"PowerControl": [{"PowerConsumedWatts": 8}]}), usize::MAX) + chassis),
        {"type": "http", "url": serve("/", json!({"a": [0, 16]}), usize::MAX), "pointer": "/a/1", "interval_secs": 0.05},
        {"type": "command", "command": ["echo", "Instantaneous power reading: 32 Watts"], "interval_secs": 0.1},
    ]);
    is_near(&metered(&folder, meters, "3s").0["energy"]["watts"], 63.5, 1e-9);
    let url = serve("/rpc/Switch.GetStatus?id=0", json!({"apower": 2.5}), 25).replace("//", "//admin:hunter2@");
    let outcome = metered(&folder, json!([meter("shelly", url)]), "3s");
    assert!(!outcome.1.contains("hunter2"));
    is_unavailable(outcome, "is incomplete");
}

#[test]
fn a_selection_keeps_its_results_without_a_meter() {
    let folder = Folder::with_tracks(200);
    let [plain, results] = [&[][..], &["--energy", "--sysfs=none"]]
        .map(|more| folder.json(&[&["select", "ds.yaml", "tracks.orc"], more].concat()));
    assert_eq!(
        (plain.get("energy"), results.get("energy"), &results["selections"]),
        (None, Some(&Value::Null), &plain["selections"])
    );
}

#[test]
fn a_meters_password_reaches_no_message_and_no_child() {
    let folder = Folder::new();
    folder.write("t.yaml", "name: t\nspouts: [{id: s, className: org.apache.storm.flux.wrappers.spouts.FluxShellSpout, constructorArgs: [[cat], [x]]}]");
    for (meters, is_valid) in
        [(r#"[{"type": "shelly", "url": "http://a:hunter2@plug"}]"#, true), ("[{url: http://a:hunter2@plug}]", false)]
    {
        let output = folder
            .command(GALE, &["run", "t.yaml", "--dry-run", "--json", "-c", &format!("gale.meters={meters}")])
            .output()
            .unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() == is_valid && !text.contains("hunter2"), "{text}");
    }
}

#[test]
fn any_command_is_repeated_and_metered() {
    let folder = sysfs(&[("class/hwmon/hwmon0/name", "ina226"), ("class/hwmon/hwmon0/power1_input", "4000000")]);
    folder.write("m.yaml", "gale.meters: [{type: hwmon, name: ina226}]");
    let energy = |more: &[&str]| folder.command(GALE, &[&["energy", "--config=m.yaml", "--sysfs=sys"], more].concat());
    let output = energy(&[
        "--json",
        "--warm",
        "--min-time=12s",
        "--tuples=1000",
        "--",
        "sh",
        "-c",
        "echo run | tee -a runs; sleep 0.1",
    ])
    .output()
    .unwrap();
    let results: Value = serde_json::from_slice(&output.stdout).unwrap();
    let seconds = results["energy"]["seconds"].as_f64().unwrap();
    assert_eq!(results["runs"], folder.lines("runs").len() - 1);
    assert!(
        seconds >= 0.1
            && seconds * results["runs"].as_f64().unwrap() >= 11.9
            && results["joules_margin"].as_f64() > Some(0.0),
        "{results}"
    );
    is_near(&results["energy"]["tuples_per_joule"], 1000.0 / 4.0 / seconds, 1e-9);
    check_refusal(&energy(&["--warm", "--", "false"]).output().unwrap(), 1, &["false ended with", "no figure"]);
    folder.refuses(&["energy", "--sysfs=sys", "--", "true"], 1, &["unavailable", "gale.meters"]);
}
