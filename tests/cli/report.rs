//! The report and the comparison.

use gale_test_support::skip;
use serde_json::Value;

use crate::harness::Folder;

const MARKUP: &str = "<script>document.title='run'</script><b id=\"injected\">&";

/// The page once a real browser has loaded it.
fn in_browser(folder: &Folder, name: &str) -> Option<String> {
    let quiet =
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update --dump-dom";
    let (profile, address) = (
        format!("--user-data-dir={}", folder.path("profile").display()),
        format!("file://{}", folder.path(name).display()),
    );
    // Chromium will not start as root with its sandbox.
    let sandbox = rustix::process::geteuid().is_root().then_some("--no-sandbox");
    let arguments = Vec::from_iter(quiet.split(' ').chain(sandbox).chain([&profile[..], &address]));
    let Ok(output) = folder.command("chromium", &arguments).output() else { return skip("chromium") };
    Some(String::from_utf8(output.stdout).unwrap())
}

fn value(estimate: &Value) -> (f64, f64) {
    (estimate["value"].as_f64().unwrap(), estimate["error"].as_f64().unwrap())
}

#[test]
fn the_report_fits_both_peaks_of_the_ds_window_and_shows_names_as_text() {
    let folder = Folder::with_tracks(20_000);
    let selection = String::from_utf8(folder.read("ds.yaml"))
        .unwrap()
        .replace("name: ds-phi-pi", &format!("name: {}", Value::from(MARKUP)));
    folder.write("ds.yaml", selection);
    let arguments = ["select", "ds.yaml", "tracks.orc", "--cut", "D_s+: PT > 2 GeV", "--report", "ds.html"];
    let fit = folder.json(&arguments)["selections"][0]["fit"].clone();
    for (peak, (name, mass)) in fit["peaks"].as_array().unwrap().iter().zip([("D_s+", 1968.35), ("D+", 1869.66)]) {
        let ((size, size_error), (mean, mean_error)) = (value(&peak["yield"]), value(&peak["mean"]));
        assert!(peak["name"] == name && size > 8.0 * size_error && (mean - mass).abs() < 4.0 * mean_error, "{peak}");
    }
    folder.refuses(&arguments, 1, &["ds.html", "--force"]);
    let (page, plot) =
        (String::from_utf8(folder.read("ds.html")).unwrap(), String::from_utf8(folder.read("ds.svg")).unwrap());
    assert!(!page.contains("src=") && !page.contains("<link") && plot.contains("<svg") && !plot.contains(MARKUP));
    let Some(shown) = in_browser(&folder, "ds.html") else { return };
    let size = format!("{:.0} ± {:.0}", value(&fit["peaks"][0]["yield"]).0, value(&fit["peaks"][0]["yield"]).1);
    assert!(
        [&size[..], "<polyline", "Pull", "PROBNN_K &gt; 0.3", "<h1>&lt;script&gt;"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    assert!(!shown.contains("<b id"));
    assert!(
        in_browser(&folder, "ds.svg")
            .is_some_and(|shown| shown.contains("<polyline") && !shown.contains("parsererror"))
    );
}

#[test]
fn a_fit_that_does_not_converge_gives_no_yield() {
    let folder = Folder::with_tracks(3);
    let fit =
        folder.json(&["select", "ds-phi-pi", "tracks.orc", "--report", "few.html"])["selections"][0]["fit"].clone();
    assert!(
        fit["converged"] == false && fit["peaks"].as_array().unwrap().is_empty() && fit["background_yield"].is_null()
    );
    assert!(String::from_utf8(folder.read("few.html")).unwrap().contains("did not converge"));
}

#[test]
fn compare_finds_like_samples_alike_and_sees_a_weight() {
    let folder = Folder::with_tracks(6000);
    folder.text(&["generate", "more.orc", "--events", "6000", "--seed", "2"]);
    let selection = "decay: phi -> K+ K-\ncuts: {K+: PROBNN_K > 0.3, phi: M < 1.1 GeV}\nbest: random\n";
    folder.write("data.yaml", selection);
    folder.write("sim.yaml", format!("{selection}weight: PT / GeV\ntruth: {{K+: probNNk > 0.5}}\n"));
    let data = folder.json(&["select", "data.yaml", "tracks.orc", "--out", "data.root"]);
    folder.json(&["select", "data.yaml", "more.orc", "--out", "like.csv"]);
    folder.json(&["select", "sim.yaml", "more.orc", "--out", "weighted.parquet"]);
    let column = |comparison: &Value, name: &str| {
        comparison["columns"].as_array().unwrap().iter().find(|column| column["name"] == name).unwrap().clone()
    };
    let (like, weighted) = (
        folder.json(&["compare", "data.root", "like.csv"]),
        folder.json(&["compare", "data.root", "weighted.parquet", "--report", "c.html"]),
    );
    let chi2 = |comparison: &Value| column(comparison, "phi_1020_PT")["chi2"].as_f64().unwrap();
    assert!((15.0..75.0).contains(&chi2(&like)) && chi2(&weighted) > 300.0, "{} {}", chi2(&like), chi2(&weighted));
    assert!(
        (value(&column(&like, "phi_1020_M")["means"][0]).0 - data["selections"][0]["mean_mass"].as_f64().unwrap())
            .abs()
            < 1e-6
    );
    let (cut, line) = (&like["cuts"][1], &data["selections"][0]["cut_flow"][2]);
    assert_eq!(
        (&cut["cut"], value(&cut["data"]).0),
        (&line["cut"], line["passed"].as_f64().unwrap() / line["reached"].as_f64().unwrap())
    );
    let page = String::from_utf8(folder.read("c.html")).unwrap();
    assert!(["Ratio", "phi_1020_PT", "true candidates are selected"].iter().all(|part| page.contains(part)));
    folder.refuses(
        &["compare", "data.root", "like.csv", "--column", "phi_1020_P_T"],
        1,
        &["did you mean \"phi_1020_PT\"?"],
    );
    folder.refuses(&["compare", "data.root", "tracks.orc"], 1, &["no column in common"]);
}
