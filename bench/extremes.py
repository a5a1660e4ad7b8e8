"""Inputs that nothing was tuned to, each beside a peer or a usual case, and at two sizes that are ten times apart."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.harness import BENCH, GALE, WORK, Command, Report, peer, run
from bench.main_job import Agreement, tracks

# Noise, and the logarithm of a sort.
GROWTH_MAX = 13


def reshaped(shape: str, events: int) -> list[Path]:
    if not (folder := WORK / "data" / f"{shape}-{events}").exists():
        peer("reshape_tracks.py", shape, folder, *tracks("orc-none", events, files=2))
    return sorted(folder.iterdir())


def selections(report: Report) -> None:
    cases: dict[str, tuple[Callable[[int], list[Path]], int]] = {
        "5 tracks an event": (partial(tracks, "orc-none", files=2, mean_tracks=5), 200_000),
        "500 tracks an event": (partial(tracks, "orc-none", files=2, mean_tracks=500), 1000),
        "doubles": (partial(reshaped, "doubles"), 20_000),
        "10,000 tiny files": (partial(reshaped, "tiny"), 20_000),
        "500 unused columns": (partial(reshaped, "wide"), 2000),
    }
    for name, (make, events) in cases.items():
        agreement, files = Agreement(), make(10 * events)
        seconds = report.best(
            {
                "small": Agreement().gale_seconds(make(events)),
                "large": agreement.gale_seconds(files),
                "peer": partial(agreement.peer_seconds, "numba", files),
            }
        )
        report.at_least(
            f"{name}: {seconds['large']:.3f} s, and numba's over that", seconds["peer"] / seconds["large"], "x", 2
        )
        report.at_most(f"{name}: the time of ten times the input", seconds["large"] / seconds["small"], "x", GROWTH_MAX)
    agreement, usual = Agreement(), tracks("orc-none", 200_000, files=2)
    out: list[str | Path] = ["--out", WORK / "loose.arrow", "--force"]
    loose = Agreement(BENCH / "loose.yaml")
    seconds = report.best(
        {
            "sorted": agreement.gale_seconds(usual),
            "peer": partial(agreement.peer_seconds, "sorting", reshaped("scattered", 200_000)),
            "scattered": agreement.gale_seconds(reshaped("scattered", 200_000)),
            "fewer scattered": Agreement().gale_seconds(reshaped("scattered", 20_000)),
            "loose": loose.gale_seconds(usual, *out),
            "copy": lambda: (
                run(["dd", f"if={out[1]}", f"of={WORK}/copy", "bs=4M", "conv=fdatasync", "status=none"]).seconds
            ),
            "fewer loose": Agreement(loose.selection).gale_seconds(tracks("orc-none", 20_000, files=2), *out),
        }
    )
    report.show(
        f"scattered rows: {seconds['scattered']:.3f} s, over the sorted", seconds["scattered"] / seconds["sorted"], "x"
    )
    report.at_most("scattered rows: over numba's, in memory", seconds["scattered"] / seconds["peer"], "x", 2)
    report.at_most(
        f"loose cuts: {seconds['loose']:.3f} s, over a copy of the output", seconds["loose"] / seconds["copy"], "x", 2
    )
    for name in ("scattered", "loose"):
        report.at_most(
            f"{name}: the time of ten times the input", seconds[name] / seconds[f"fewer {name}"], "x", GROWTH_MAX
        )


def one_large_file(report: Report) -> None:
    """It needs 11 GB of disk, and as much memory for the page cache."""
    rates = []
    for events in (860_000, 8_600_000):
        run([GALE, "generate", path := WORK / "large.orc", f"--events={events}", "--force", "--json"])
        finished = min((Agreement().gale([path]) for _ in range(report.rounds)), key=lambda it: it.seconds)
        rates.append(json.loads(finished.output)["tracks"] / finished.seconds)
        report.show(
            f"one file of {path.stat().st_size / 1e9:.1f} GB",
            rates[-1] / 1e6,
            "M tracks/s",
            f"{finished.peak_megabytes:.0f} MB",
        )
        path.unlink()
    report.at_most("the time of ten times the input", 10 * rates[0] / rates[1], "x", GROWTH_MAX)


def executed(*topology: str | Path) -> float:
    """The tuples that all its bolts take in a second."""
    outcome = json.loads(run([GALE, "run", *topology, "--duration=2s", "--json"]).output)
    return float(sum(it["executed"] for it in outcome["components"]) / outcome["seconds"])


def after_keys(name: str, bolt: dict[str, Any], grouping: dict[str, Any], skew: int = 1, **more: Any) -> Command:
    spout = {"id": "keys", "className": "ScheduledKeys", "constructorArgs": [[[1, 1e9]], skew]}
    streams = [{"from": "keys", "to": "bolt", "grouping": grouping}]
    flux = {"name": name, "spouts": [spout], "bolts": [{"id": "bolt", **bolt}], "streams": streams, **more}
    (path := WORK / f"{name}.yaml").write_text(json.dumps(flux))
    return [path]


def windows(tuples: int) -> Command:
    count = {
        "id": "count",
        "className": "org.apache.storm.topology.base.BaseWindowedBolt$Count",
        "constructorArgs": [tuples],
    }
    bolt = {"className": "SlidingSum", "configMethods": [{"name": "withTumblingWindow", "args": [{"ref": "count"}]}]}
    return after_keys(f"window-{tuples}", bolt, {"type": "SHUFFLE"}, components=[count])


def topologies(report: Report) -> None:
    """Each is a rate beside that of a usual case."""
    counter, by_key = (
        {"className": "RollingCount", "constructorArgs": [1], "parallelism": 2},
        {"type": "FIELDS", "args": ["key"]},
    )
    pairs: dict[str, tuple[Command, Command, float]] = {
        "bytes in strings of 1 MB, and of 1 kB": (
            ["sol", "-cmessage.size=1000000"],
            ["sol", "-cmessage.size=1000"],
            1000,
        ),
        "one hot key, and 1,000": (after_keys("hot", counter, by_key, 10**9), after_keys("even", counter, by_key), 1),
        "hops through 1,000 components, and 10": (["sol", "-ctopology.level=1000"], ["sol", "-ctopology.level=10"], 1),
        "windows of a million tuples, and of 1,000": (windows(1_000_000), windows(1000), 1),
    }
    for name, (extreme, usual, factor) in pairs.items():
        costs = report.best(
            {key: partial(lambda it: 1 / executed(*it), it) for key, it in (("extreme", extreme), ("usual", usual))}
        )
        report.at_least(
            f"{name} ({1e-6 / costs['usual']:.3g} M/s)", factor * costs["usual"] / costs["extreme"], "x", 0.5
        )
    peak = run([GALE, "run", *pairs["hops through 1,000 components, and 10"][0], "--duration=2s"]).peak_megabytes
    report.at_most("the peak memory of 1,000 components, whose queues may hold 1,049", peak, "MB", 1049)
