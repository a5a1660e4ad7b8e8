"""The trials that the tuner needs beside Optuna's, and how near it comes to the best of a live topology."""

import csv
import json
import os
import statistics
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import optuna

from bench.harness import BENCH, GALE, Command, Report, run
from bench.main_job import tracks
from bench.multilang import FLUX, GALE_TUNING, PROPERTIES, write_properties

TABLES = Path(os.environ.get("GALE_LANDSCAPES", BENCH.parent.parent / "shared/landscapes"))
SEEDS = 50
# A median needs only half of the seeds to get there.
TRIALS = {"auto": 40, "genetic": 400, "forest": 150}
TPE_TRIALS = 150
NEAR = 0.95

Table = dict[tuple[float, ...], float]


def read_table(path: Path) -> Table:
    """It is CSV, with the settings and then the columns throughput and latency."""
    _, *rows = csv.reader(path.read_text().splitlines())
    return {tuple(map(float, row[:-2])): float(row[-2]) for row in rows}


def tpe(table: Table, seed: int) -> Iterator[float]:
    """The throughput of each new configuration. A setting is an index into its sorted levels."""
    levels = [sorted(set(column)) for column in zip(*table, strict=True)]
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    seen: set[tuple[float, ...]] = set()
    for _ in range(3 * TPE_TRIALS):
        trial = study.ask()
        row = tuple(own[trial.suggest_int(str(at), 0, len(own) - 1)] for at, own in enumerate(levels))
        study.tell(trial, table.get(row, 0.0))
        if row in table and row not in seen:
            seen.add(row)
            yield table[row]


def gale(path: Path, strategy: str, seed: int) -> list[float]:
    options = [f"--strategy={strategy}", f"--trials={TRIALS[strategy]}", f"--seed={seed}", "--json"]
    outcome = json.loads(run([GALE, "tune", "--replay", path, "--ignore=latency", *options]).output)
    return [trial["metrics"]["throughput"] for trial in outcome["trials"]]


def median_trials(searches: Iterable[Iterable[float]], enough: float) -> float:
    """A search that never gets there counts as endless."""
    return statistics.median(
        next((count for count, rate in enumerate(rates, 1) if rate >= enough), float("inf")) for rates in searches
    )


def landscapes(report: Report) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    ratios = []
    for path in sorted(TABLES.glob("*.csv")):
        table = read_table(path)
        enough = NEAR * max(table.values())
        medians = {"TPE": median_trials((islice(tpe(table, seed), TPE_TRIALS) for seed in range(SEEDS)), enough)}
        for strategy in TRIALS:
            seeds = range(SEEDS if strategy == "auto" else SEEDS // 5)
            medians[strategy] = median_trials((gale(path, strategy, seed) for seed in seeds), enough)
        for name, median in medians.items():
            report.show(f"{path.stem}: {name}", median, "trials")
        ratios.append(medians["auto"] / min(medians["TPE"], TPE_TRIALS))
        report.at_most(f"{path.stem}: auto's over TPE's", ratios[-1], "x", 1)
    if ratios:
        report.at_most("the geometric mean of those", statistics.geometric_mean(ratios), "x", 0.5)
    else:
        print("  skipped: GALE_LANDSCAPES names no folder of tables")


def tune(subject: Command, *options: str) -> tuple[Any, float]:
    finished = run([GALE, "tune", *subject, *options, "--json"])
    return json.loads(finished.output), finished.seconds


def live(report: Report) -> None:
    """The rival is a search of every configuration of a few levels. Both winners are then measured in turn."""
    write_properties(GALE_TUNING)
    blocking = ["join-and-merge", "-cgale.period.ms=0.1", "-cgale.demands.ms=[0.1,20,8]"]
    subjects: dict[str, tuple[Command, list[str], str]] = {
        "the main job": ([BENCH / "ds-phi-pi.yaml", *tracks("orc-zstd")], ["read-tracks", "AddPions"], "1,2,4"),
        "wordcount": (["wordcount"], ["split", "count"], "1,2,4"),
        "blocking bolts": (blocking, ["bolt_2", "bolt_3"], "4,16,64"),
        "skewed bolts": (
            ["faulty", "-cgale.load=[[1,1e6]]", "-cgale.waits.ms=[5,2]", "-cgale.skew=3"],
            ["work", "tally"],
            "4,16,64",
        ),
        "Python": ([FLUX, "--filter", PROPERTIES], ["split", "count"], "1,2,4"),
    }
    for name, (subject, components, levels) in subjects.items():
        first = tune(subject, "--trials=1")[0]["best"]["config"]
        grid = {knob: str(value) for knob, value in first.items()} | {f"{id}.parallelism": levels for id in components}
        knobs = [f"--knob={knob}={own}" for knob, own in grid.items()]
        winners = {"exhaustive": tune(subject, *knobs, "--strategy=random", "--trials=14")[0]["best"]["config"]}
        for start, size in {"ones": 1, "oversized": 16}.items():
            sizes = [f"--parallelism={knob.removesuffix('.parallelism')}={size}" for knob in first if "." in knob]
            outcome, seconds = tune(subject, f"--threads={size}", *sizes)
            winners[start] = outcome["best"]["config"]
            report.at_most(f"{name}: the search from {start}", seconds, "s", 30)
        rates = dict.fromkeys(winners, 0.0)
        for _ in range(report.rounds):
            for who, config in winners.items():
                outcome, _ = tune(subject, "--trials=1", *(f"--knob={knob}={value}" for knob, value in config.items()))
                rates[who] = max(rates[who], outcome["best"]["metrics"]["throughput"])
        for start in ("ones", "oversized"):
            report.at_least(
                f"{name}: its rate from {start}, over the best", rates[start] / rates["exhaustive"], "x", NEAR
            )


def load_steps(report: Report) -> None:
    """The load is steady, rises fourfold, and falls again. The bolts wait, and start with what they need."""
    phases = [[15, 200], [25, 800], [25, 200]]
    for name, skew in {"even keys": 1, "skewed keys": 2}.items():
        options = [f"-cgale.load={phases}", "-cgale.waits.ms=[10,4]", f"-cgale.skew={skew}", "--duration=64s"]
        sizes = ["--parallelism=work=4", "--parallelism=tally=2"]
        outcome = json.loads(run([GALE, "run", "faulty", "--autotune", *options, *sizes, "--json"]).output)
        times = [change["time"] for change in outcome["autotune"]]
        for what, start, end, most in [
            ("at first", 0, 15, 0),
            ("after the rise", 15, 40, 3),
            ("after the fall", 40, 65, 3),
        ]:
            report.at_most(f"{name}: changes {what}", sum(start <= time < end for time in times), "", most)
        report.at_most(
            f"{name}: changes in the last 10 s of either", sum(30 <= it < 40 or it >= 54 for it in times), "", 0
        )
        load, _, tally = outcome["components"]
        report.at_most(f"{name}: tuples lost or repeated", abs(tally["metrics"]["total"] - load["emitted"]), "", 0)
        report.at_least(
            f"{name}: tuples done, of those offered", load["acked"] / (15 * 200 + 25 * 800 + 24 * 200), "", 0.99
        )
