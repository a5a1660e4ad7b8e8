"""The comparisons of the tuner's papers, on Forecaster's seven topologies.

Every configuration of a few levels is measured once, live. The searches then replay that table, so that they all meet
the same figures.
"""

import csv
import json
import math
import shutil
import statistics
from itertools import islice
from pathlib import Path
from typing import Any

import optuna

from bench.harness import GALE, THREADS, WORK, Command, Report, run
from bench.tuning import read_table, tpe

TOPOLOGIES: dict[str, Command] = {
    "WC": ["wordcount"],
    "SOL": ["sol", "-ctopology.level=3"],
    "RC": ["rolling-count"],
    "CSIBNBT": ["const-id-null"],
    "CSNBT": ["const-null"],
    "RAWC": ["resource-aware-wordcount"],
    "STT": ["sliding-tuple-ts"],
}
TRAINING = ("WC", "SOL", "RC")
# It stands for the paper's second cluster.
ONE_CORE: Command = ["taskset", "--cpu-list", "0"]
CORPUS_SIZES = (5, 10, 25, 100)
RETRAINING_TRIALS = 15
TRIALS = 30
FOLDER = WORK / "papers"


def tune(name: str, *options: str | Path, machine: Command = ()) -> Any:
    return json.loads(run([*machine, GALE, "tune", *TOPOLOGIES[name], *options, "--json"]).output)


def table(name: str, machine: Command = ()) -> Path:
    """It is measured once, and then kept."""
    if not (path := FOLDER / f"{name}{'-one-core' if machine else ''}.csv").exists():
        cores = 1 if machine else THREADS
        levels = {"threads": {1, cores}, "batch_size": {16, 4096}}
        knobs = tune(name, "--trials=1", machine=machine)["best"]["config"]
        levels = {knob: levels.get(knob, {1, 2, 8}) for knob in knobs}
        options = [f"--knob={knob}={','.join(map(str, own))}" for knob, own in levels.items()]
        count = math.prod(map(len, levels.values()))
        trials = tune(name, *options, "--strategy=random", f"--trials={count * 7 // 6}", machine=machine)["trials"]
        rows = [[*trial["config"].values(), trial["metrics"].get("throughput", 0), 0] for trial in trials[:count]]
        with path.open("w") as file:
            csv.writer(file).writerows([[*knobs, "throughput", "latency"], *rows])
    return path


def replay(name: str, strategy: str, trials: int, seed: int, *options: str | Path, machine: Command = ()) -> Any:
    search = [f"--strategy={strategy}", f"--trials={trials}", f"--seed={seed}", "--ignore=latency"]
    return tune(name, "--replay", table(name, machine), *search, *options, machine=machine)


def train(path: Path, trials: int, seed: int, machine: Command = (), start: Path | None = None) -> Path:
    path.unlink(missing_ok=True)
    if start:
        shutil.copy(start, path)
    for name in TRAINING:
        replay(name, "random", trials, seed, "--train", "--classifiers", path, machine=machine)
    return path


def lent(classifiers: Path) -> list[str | Path]:
    """A search teaches the classifiers that it is given, so it gets a copy."""
    return ["--classifiers", shutil.copy(classifiers, FOLDER / "lent.json")]


def compare(report: Report) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    FOLDER.mkdir(exist_ok=True)
    seeds = range(report.rounds)
    own, other = (train(FOLDER / f"{len(it)}.json", CORPUS_SIZES[-1], 0, it) for it in ((), ONE_CORE))
    retrained = train(FOLDER / "retrained.json", RETRAINING_TRIALS, 0, start=other)
    searches: dict[str, tuple[str, int, Path | None]] = {
        "baseline": ("baseline", 2, None),
        "GA": ("genetic", 300, None),
        "GA with classifiers": ("genetic", 300, own),
        "GA with another machine's": ("genetic", 300, other),
        "GA with those retrained": ("genetic", 300, retrained),
        "forest with RRS": ("forest", TRIALS, None),
        "auto": ("auto", TRIALS // 2, None),
    }
    for name in TOPOLOGIES:
        rates = read_table(table(name))
        found = {"Optuna's TPE": [list(islice(tpe(rates, seed), TRIALS)) for seed in seeds]}
        for label, (strategy, trials, classifiers) in searches.items():
            outcomes = (
                replay(name, strategy, trials, seed, *(lent(classifiers) if classifiers else [])) for seed in seeds
            )
            found[label] = [[trial["metrics"]["throughput"] for trial in outcome["trials"]] for outcome in outcomes]
        # The baseline is its second trial, whatever the first has given.
        found["baseline"] = [each[-1:] * len(each) for each in found["baseline"]]
        for label, each in found.items():
            share = statistics.median(map(max, each)) / max(rates.values())
            report.show(f"{name}: {label}", share, "of best", f"{statistics.median(map(len, each)):g} trials")
    for size in CORPUS_SIZES:
        scores = []
        for seed in seeds:
            classifiers = train(FOLDER / "corpus.json", size, seed)
            tests = (replay(name, "random", 300, 0, *lent(classifiers)) for name in TOPOLOGIES if name not in TRAINING)
            scores.append(statistics.mean(test["classifiers"]["f1"] or 0 for test in tests))
        report.show(f"F1 on the other four, after {size} trials of each of three", statistics.median(scores), "")
