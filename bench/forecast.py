"""What the forecaster announces on live runs, what it prevents, and what it costs."""

import csv
import json
import random
import statistics
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

from bench.harness import BENCH, GALE, WORK, Command, Report, run
from bench.rig import memory_limit

FOLDER = WORK / "forecast"
LEAKY = BENCH.parent / "tests/multilang/resources/leaky.py"
HORIZON = 16
SECONDS = 240
BOLTS = 8
MEMORY = "memory_mb > 0.95 * memory_limit_mb"
# The plain rival warns from this share of the limit on.
THRESHOLD = 0.8

Row = dict[str, str]


def load(low: int, high: int) -> list[list[float]]:
    """Phases of any rate in between, and now and then a burst of five times the highest."""
    return [[random.uniform(1, 8), random.choice([random.uniform(low, high)] * 5 + [5 * high])] for _ in range(60)]


def flux(name: str, phases: list[list[float]], bolts: Iterable[Command]) -> Path:
    """A spout with that load, and a leaky.py with each of these lists of arguments."""
    commands = {f"bolt{number}": [sys.executable, *map(str, [LEAKY, *own])] for number, own in enumerate(bolts)}
    topology = {
        "name": name,
        "config": {"gale.restarts.max": 1000},
        "spouts": [{"id": "load", "className": "ScheduledKeys", "constructorArgs": [phases, 1]}],
        "bolts": [
            {"id": id, "className": "ShellBolt", "constructorArgs": [it, ["key"]]} for id, it in commands.items()
        ],
        "streams": [{"from": "load", "to": id, "grouping": {"type": "SHUFFLE"}} for id in commands],
    }
    FOLDER.mkdir(exist_ok=True)
    (path := FOLDER / f"{name}.yaml").write_text(json.dumps(topology))
    return path


def watched(name: str, seconds: float, *arguments: str | Path, wrapper: Command = ()) -> Any:
    """A run that knows nothing of earlier ones."""
    learnt, samples = FOLDER / f"{name}.json", FOLDER / f"{name}.csv"
    for path in (learnt, samples):
        path.unlink(missing_ok=True)
    own = [f"-cgale.forecast.{it}" for it in (f"file={learnt}", f"record={samples}", f"horizon.secs={HORIZON}")]
    return json.loads(run([*wrapper, GALE, "run", *arguments, *own, f"--duration={seconds:.3f}s", "--json"]).output)


def thinned(rows: Iterable[Row], seconds: float) -> list[Row]:
    return [next(group) for _, group in groupby(rows, lambda row: (row["subject"], float(row["time"]) // seconds))]


def threshold(rows: list[Row]) -> tuple[float, float]:
    """Its shares of failures announced and of false alarms, counted as Gale counts its own."""
    warned, alarms = [], []
    for _, group in groupby(rows, lambda row: row["subject"]):
        own = [
            (float(it["time"]), float(it["memory_mb"]) / float(it["memory_limit_mb"]), it["restarts"]) for it in group
        ]
        failing = [time for time, share, restarts in own if share > 0.95 or float(restarts)]
        for (before, share, _), (now, *_) in zip(own, own[1:], strict=False):
            if not any(0 <= before - time <= HORIZON / 8 for time in failing):
                warned += [share > THRESHOLD] if now in failing else []
                if not any(0 < time - before <= 2 * HORIZON for time in failing) and before < own[-1][0] - 2 * HORIZON:
                    alarms.append(share > THRESHOLD)
    return statistics.mean(warned), statistics.mean(alarms)


def by_sampling(report: Report, samples: Path) -> None:
    """The paper's figure, from the samples of the live run."""
    with samples.open() as file:
        rows = [row for row in csv.DictReader(file) if row["subject"].startswith("bolt") and row["memory_limit_mb"]]
    rows.sort(key=lambda row: row["subject"])
    for seconds in (0.5, 1, 2):
        own = thinned(rows, seconds)
        with (path := FOLDER / "thinned.csv").open("w") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(own)
        failures = [f"--failure={MEMORY}", "--failure=restarts > 0", f"--horizon={HORIZON}s"]
        forecast = json.loads(run([GALE, "forecast", "--replay", path, *failures, "--json"]).output)
        rivals = {"Gale": forecast} | {f"the tree of {interval:g} s": rates for interval, rates in forecast["trees"]}
        figures = {name: (rates["detection_rate"], rates["false_alarm_rate"]) for name, rates in rivals.items()}
        for name, (found, alarms) in (figures | {"a threshold": threshold(own)}).items():
            report.show(
                f"a sample in {seconds} s: {name} announces", 100 * found, "%", f"{100 * alarms:.2f}% false alarms"
            )


def faulty(name: str, seconds: float, fault: dict[str, object], *options: str) -> Any:
    return watched(name, seconds, "faulty", "--forecast", f"-cgale.fault={json.dumps(fault)}", *options)["forecast"]


def accuracy(report: Report) -> None:
    """All is drawn anew each time, and nothing is restartable. The runs mostly sleep, so they go side by side."""
    leaks = flux("leaks", load(10, 40), [["leak", 0, 50, 3, 20, random.randint(60, 150)] for _ in range(BOLTS)])
    healthy = flux("healthy", load(10, 100), [["none", 0, 0, 0, 0, 60]] * 2)
    limit, varied = '-cgale.forecast.failures=["(worker): memory_mb > 150"]', f"-cgale.load={load(50, 120)}"

    def in_rust(lane: int) -> list[Any]:
        kinds: list[Callable[[], dict[str, object]]] = [
            lambda: {"kind": "leak", "mb_per_sec": random.uniform(5, 20)},
            lambda: {"kind": "buffer", "kb_per_tuple": random.uniform(20, 50)},
            lambda: {"kind": "slow", "each_secs": random.uniform(2, 3)},
        ]
        faults = (kinds[lane]() | {"after_secs": random.uniform(3, 10)} for _ in range(SECONDS // 40))
        return [faulty(f"lane{lane}", 39, fault, limit, varied) for fault in faults]

    with ThreadPoolExecutor(6) as pool:
        python, calm = (pool.submit(watched, path.stem, SECONDS, path, "--forecast") for path in (leaks, healthy))
        bursts = pool.submit(watched, "bursts", SECONDS, "faulty", "--forecast", f"-cgale.load={load(50, 300)}")
        runs = dict(zip(("Rust leaks", "Rust buffers", "slowing bolts"), pool.map(in_rust, range(3)), strict=True))
    runs["Python leaks"] = [python.result()["forecast"]]
    for name, forecasts in runs.items():
        # What fails later in a run that has failed is no new failure.
        failures = (
            forecasts[0]["failures"] if len(forecasts) == 1 else [f for it in forecasts for f in it["failures"][:1]]
        )
        leads = [failure["warned_secs"] for failure in failures if failure["warned_secs"]]
        report.at_least(f"{name}: announced, of {len(failures)}", 100 * len(leads) / len(failures), "%", 95)
        report.show(f"{name}: the median warning", statistics.median(leads or [0]), "s")
    forecast = runs["Python leaks"][0]
    report.at_most(
        f"false alarms, of {forecast['healthy_samples']} samples", 100 * forecast["false_alarm_rate"], "%", 1
    )
    totals = [it.result()["forecast"]["totals"] for it in (calm, bursts)]
    report.at_most("alerts and failures in healthy bursts", sum(it["alerts"] + it["failures"] for it in totals), "", 0)
    delays = []
    for _ in range(report.rounds):
        forecast = faulty("loop", (onset := random.uniform(1, 2)) + 2.5, {"kind": "loop", "after_secs": onset})
        delays.append(min((failure["time"] - onset for failure in forecast["failures"]), default=float("inf")))
    report.at_most("until an endless loop is noticed, at worst", max(delays), "s", 2)
    by_sampling(report, FOLDER / "leaks.csv")


def prevention(report: Report) -> None:
    """The kernel kills what outgrows a control group of 200 MB."""
    path = flux("prevented", [[1, 100]], [["leak", 0, 2, 8, 14]])
    for name, options in {"without": [], "with": ["--forecast", '-cgale.restartable=["bolt0"]']}.items():
        with memory_limit(200) as wrapper:
            outcome = watched("prevented", 60, path, *options, wrapper=wrapper)
        spout, bolt = outcome["components"]
        if options:
            report.show("restarts in time", outcome["forecast"]["totals"]["actions"], "")
            report.at_most("kills and failed tuples with the forecaster", bolt["restarts"] + spout["failed"], "", 0)
        else:
            report.at_least(f"kills {name} it", bolt["restarts"], "", 2)
            report.show(f"failed tuples {name} it", spout["failed"], "")


def cost(report: Report) -> None:
    """A difference of 1% drowns in the noise, so this is the time of the forecaster's own thread."""
    script = '"$@" >/dev/null & sleep 20; cat /proc/$!/task/*/comm /proc/$!/task/*/schedstat; wait'
    command: Command = [GALE, "run", "wordcount", "--forecast", "--autotune", "--duration=21s"]
    lines = run(["sh", "-c", script, "sh", *command]).output.splitlines()
    times = [(name, int(stat.split()[0])) for name, stat in zip(lines, lines[len(lines) // 2 :], strict=False)]
    share = sum(nanos for name, nanos in times if name == "gale-care") / sum(nanos for _, nanos in times)
    report.at_most("its share of a word count's processor time, with autotune", 100 * share, "%", 1)
    peaks = []
    for days in (1, 10):
        with (path := FOLDER / "long.csv").open("w") as file:
            file.write("time,memory_mb,noise\n")
            file.writelines(f"{at},{max(100, at % 5000 - 4000)},{random.random()}\n" for at in range(86_400 * days))
        peaks.append(run([GALE, "forecast", "--replay", path, "--failure=memory_mb > 950"]).peak_megabytes)
    report.at_most("its memory after ten days of samples, over that after one", peaks[1] / peaks[0], "x", 1.1)
