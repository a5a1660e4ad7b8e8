"""A physicist's whole task: other formats, harder decays, many lines at once, and memory."""

import json
import shutil
import sys
from functools import partial
from pathlib import Path

from bench.harness import BENCH, GALE, WORK, Report, run
from bench.lines import LINES
from bench.main_job import Agreement, tracks

# CSV takes 90 bytes for a track, so it gets fewer.
CSV_EVENTS = 100_000
TIMES_EACH_PEER = {
    "root": {"rdataframe": 2.0},
    "ttree": {"rdataframe": 2.0},
    "rntuple": {"rdataframe": 2.0},
    "parquet": {"duckdb": 3.0, "polars": 3.0, "numba": 1.7},
    "csv": {"polars": 1.0},
}


def against(report: Report, what: str, agreement: Agreement, files: list[Path], peers: dict[str, float]) -> None:
    script = "many_body_peers.py" if agreement.selection.stem.endswith("-body") else "ds_peers.py"
    contestants = {name: partial(agreement.peer_seconds, name, files, script) for name in peers}
    seconds = report.best({"Gale": agreement.gale_seconds(files), **contestants})
    report.show(f"{what}: Gale, whole process", seconds["Gale"], "s")
    for name, target in peers.items():
        report.show(f"{what}: {name}, warm", seconds[name], "s")
        report.at_least(f"{what}: Gale's speed over {name}'s", seconds[name] / seconds["Gale"], "x", target)


def formats(report: Report) -> None:
    agreement = Agreement()
    for form, peers in TIMES_EACH_PEER.items():
        if form == "csv":
            against(report, form, Agreement(), tracks(form, CSV_EVENTS), peers)
        else:
            against(report, form, agreement, tracks(form), peers)


def many_bodies(report: Report) -> None:
    for name in ("three", "four"):
        against(report, f"{name} bodies", Agreement(BENCH / f"{name}-body.yaml"), tracks("orc-none"), {name: 4.0})
    against(report, "250 tracks", Agreement(), tracks("orc-none", 100_000, mean_tracks=250), {"numba": 4.0})


def many_lines(report: Report) -> None:
    files, folder = tracks("orc-zstd", more_columns=True), WORK / "lines"
    folder.mkdir(exist_ok=True)
    found: dict[str, list[object]] = {}

    def select(how: str, lists: list[list[dict[str, object]]]) -> float:
        seconds, found[how] = 0.0, []
        for selections in lists:
            # JSON is YAML too.
            (folder / f"{how}.yaml").write_text(json.dumps({"selections": selections}))
            finished = run([GALE, "select", folder / f"{how}.yaml", *files, "--json"])
            seconds, found[how] = seconds + finished.seconds, found[how] + json.loads(finished.output)["selections"]
        return seconds

    seconds = report.best(
        {
            "together": partial(select, "together", [LINES]),
            "apart": partial(select, "apart", [[line] for line in LINES]),
        }
    )
    if found["together"] != found["apart"]:
        sys.exit("the lines give other results together than apart")
    report.show(f"{len(LINES)} lines in one pass", seconds["together"], "s")
    report.show("one after another", seconds["apart"], "s")
    report.at_least("the one pass's speed over that", seconds["apart"] / seconds["together"], "x", 5.0)


def memory(report: Report) -> None:
    """Each input and each output, on some files and on four times as many."""
    folder = WORK / "outputs"
    cases = [(form, [""]) for form in ("root", "ttree", "rntuple", "parquet", "arrow", "csv")]
    cases += [("ttree", [option, f"x.{ending}"]) for option in ("--out", "--skim") for ending in ("root", "parquet")]
    for form, (option, *name) in [*cases, ("parquet", ["--out", "x.csv"]), ("parquet", ["--skim", "x.orc"])]:
        files, peaks = tracks(form, CSV_EVENTS if form == "csv" else 500_000), []
        for copies in (1, 4):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            # A link would be read once.
            inputs = [shutil.copy(file, folder / f"{copy}-{file.name}") for copy in range(copies) for file in files]
            options: list[str | Path] = [option, folder / name[0]] if option else []
            peaks.append(run([GALE, "select", BENCH / "ds-phi-pi.yaml", *inputs, "--json", *options]).peak_megabytes)
        what = " ".join([form, option, *name]).strip()
        report.show(f"{what}: peak memory", peaks[0], "MB")
        report.at_most(f"{what}: with four times the input", peaks[1], "MB", 200)
    shutil.rmtree(folder)
