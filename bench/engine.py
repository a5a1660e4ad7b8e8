"""The engine's per-tuple API, at its default settings, beside Storm, Flink and timely."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from bench.harness import BINARIES, GALE, THREADS, WORK, Finished, Report, run
from bench.jvm import java

PROBES = BINARIES / "gale-probes"
SECONDS = 3
# On two cores the JIT compiler competes with the work, and the peers still speed up after 5 s.
WARM_SECONDS = 15
WORDS_PER_SENTENCE = 10
TOPOLOGIES = ("const-null", "const-id-null", "sol", "wordcount")
# Storm's own default for a worker. Left alone, a JVM takes a quarter of the machine.
STORM_WORKER_HEAP = "-Xmx768m"


@dataclass(frozen=True)
class Tuning:
    ackers: int
    tasks: int
    batch: int
    pending: int


# The winners of a sweep. Which one wins depends on the topology, so Storm tries each and keeps its best.
STORM_ACKED = (Tuning(1, 1, 500, 10_000), Tuning(THREADS, THREADS, 100, 2000))
STORM_UNACKED = (Tuning(0, 1, 500, 0), Tuning(0, THREADS, 500, 0))


@cache
def messages(topology: str) -> Path:
    """What a topology's spout emits, as a file for the peers."""
    others = {"sol": [f"{number:0100}" for number in range(100)]}.get(topology, ["some data"])
    lines = json.loads(run([PROBES, "sentences"]).output) if topology == "wordcount" else others
    WORK.mkdir(parents=True, exist_ok=True)
    (path := WORK / f"{topology}.txt").write_text("\n".join(lines))
    return path


def storm(topology: str, tuning: Tuning, rate: int = 0, *options: str) -> tuple[Any, Finished]:
    arguments = [topology, *astuple(tuning), rate, WARM_SECONDS, SECONDS, messages(topology)]
    return java("storm", "Throughput", arguments, options)


def storm_rate(topology: str, tuning: Tuning) -> float:
    return float(storm(topology, tuning)[0]["per_second"])


def gale(topology: str, *settings: str) -> tuple[Any, Finished]:
    finished = run([GALE, "run", topology, "--json", f"--duration={SECONDS}s", *(f"-c{pair}" for pair in settings)])
    return json.loads(finished.output), finished


def gale_rate(topology: str, acked: bool = True) -> float:
    """Tuples a second at the last bolt, with the start and the drain counted in."""
    metrics, _ = gale(topology, *([] if acked else ["topology.acker.executors=0"]))
    return float(metrics["components"][-1]["executed"] / metrics["seconds"])


def fastest(report: Report, rates: dict[str, Callable[[], float]]) -> dict[str, float]:
    costs = report.best({name: partial(lambda rate: 1 / rate(), rate) for name, rate in rates.items()})
    return {name: 1 / cost for name, cost in costs.items()}


def storm_best(report: Report, topology: str, acked: bool) -> tuple[Tuning, float, float]:
    """Storm's best tuning, its rate with that, and Gale's rate."""
    tunings = STORM_ACKED if acked else STORM_UNACKED
    peers: dict[str, Callable[[], float]] = {str(one): partial(storm_rate, topology, one) for one in tunings}
    rates = fastest(report, {**peers, "Gale": partial(gale_rate, topology, acked)})
    best = max(tunings, key=lambda tuning: rates[str(tuning)])
    return best, rates[str(best)], rates["Gale"]


def against_storm(report: Report) -> None:
    for topology in TOPOLOGIES:
        for acked, target in ((True, 10), (False, 5)):
            tuning, theirs, ours = storm_best(report, topology, acked)
            case = f"{topology}, {'acked' if acked else 'not acked'}"
            report.show(f"{case}: Storm", theirs / 1e6, "M/s", str(tuning))
            report.show(f"{case}: Gale", ours / 1e6, "M/s")
            report.at_least(f"{case}: Gale over Storm", ours / theirs, "x", target)


def latency_and_memory(report: Report) -> None:
    tuning, words, _ = storm_best(report, "wordcount", acked=True)
    latency(report, round(words / WORDS_PER_SENTENCE / 2), tuning)
    theirs, ours = storm("wordcount", tuning, 0, STORM_WORKER_HEAP)[1], gale("wordcount")[1]
    report.show("wordcount, acked: peak memory of Storm", theirs.peak_megabytes, "MB")
    report.show("wordcount, acked: peak memory of Gale", ours.peak_megabytes, "MB")
    report.at_least("Storm's memory over Gale's", theirs.peak_megabytes / ours.peak_megabytes, "x", 10)


def latency(report: Report, rate: int, tuning: Tuning) -> None:
    """From when a sentence is due to its ack. Small batches wait less, if Storm can keep up with them."""

    def storm_p99(batch: int) -> float:
        return float(storm("wordcount", replace(tuning, batch=batch), rate)[0]["p99_us"])

    def gale_p99() -> float:
        metrics, _ = gale("throughput-vs-latency", f"gale.rate={rate}")
        return float(metrics["components"][0]["metrics"]["latency_us"]["p99"])

    peers: dict[str, Callable[[], float]] = {f"Storm, batch {size}": partial(storm_p99, size) for size in (1, 10, 100)}
    # One hiccup of the machine spoils a p99, so Gale gets as many tries as Storm.
    p99 = report.best({**peers, "Gale": lambda: min(gale_p99() for _ in peers)})
    for name, value in p99.items():
        report.show(f"p99 latency at {rate} sentences a second: {name}", value / 1e3, "ms")
    report.at_least("Storm's best p99 over Gale's", min(p99[name] for name in peers) / p99["Gale"], "x", 10)


def word_count(report: Report) -> None:
    """The peers track no tuples, so the like of their work is Gale without acking."""

    def timely(build: str) -> float:
        return float(run([BINARIES / f"timely-{build}", THREADS, SECONDS]).output)

    def flink(tasks: int) -> float:
        return float(java("flink", "WordCount", [tasks, WARM_SECONDS, SECONDS, messages("wordcount")])[0]["per_second"])

    # The native contestants need no warm-up, so they can take more turns.
    rates = fastest(
        replace(report, rounds=3 * report.rounds),
        {
            "Gale, acked": partial(gale_rate, "wordcount"),
            "Gale": partial(gale_rate, "wordcount", False),
            "timely": partial(timely, "usual"),
            "timely with mimalloc and foldhash": partial(timely, "tuned"),
        },
    )
    rates |= fastest(
        report, {"Flink, a task per thread": partial(flink, THREADS), "Flink, one task": partial(flink, 1)}
    )
    for name, rate in rates.items():
        report.show(name, rate / 1e6, "M words/s")
    report.at_least("Gale over timely as it is usually written", rates["Gale"] / rates["timely"], "x", 2)
    for peer, target in (("timely", 2), ("Flink", 4)):
        best = max(rate for name, rate in rates.items() if name.startswith(peer))
        report.at_least(f"Gale over the best {peer}", rates["Gale"] / best, "x", target)


def live(report: Report) -> None:
    pause = max(float(run([PROBES, "rescale"]).output) for _ in range(report.rounds))
    report.at_most("longest pause of a million keys, 1 to 8 to 3 tasks, worst round", pause, "ms", 20)
    report.at_most("200 idle executors", float(run([PROBES, "idle", SECONDS]).output), "% core", 0.5)
    short, long = (run([PROBES, "stall", seconds]).peak_megabytes for seconds in (2, 8))
    report.show("peak memory behind a stalled sink", long, "MB")
    report.at_most("its growth from 2 s to 8 s", long / short, "x", 1.5)
