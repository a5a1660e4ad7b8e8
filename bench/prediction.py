"""How near a profile of one configuration comes to real runs of ten others, and how long the model takes."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from bench.harness import BENCH, BINARIES, GALE, WORK, Command, Report, run
from bench.main_job import PAPER_EVENTS, tracks
from bench.multilang import FLUX, GALE_TUNING, PROPERTIES, write_properties

# The relative error of a smaller utilisation says nothing.
UTILISATION_MIN = 0.05

Profile = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """Another configuration, as a run and as the model are told it."""

    run: Sequence[str]
    model: Sequence[str]


def sized(threads: int, **tasks: int) -> Change:
    options = [f"--threads={threads}", *(f"--parallelism={name}={count}" for name, count in tasks.items())]
    return Change(options, options)


def paced(period_millis: int, **tasks: int) -> Change:
    options = sized(2, **tasks).run
    return Change([*options, f"-cgale.period.ms={period_millis}"], [*options, f"--set=rate={4000 / period_millis}"])


def jobs() -> dict[str, tuple[Command, list[Change]]]:
    write_properties(GALE_TUNING)
    read, group = "read-tracks", "group-events"
    return {
        "the paper's": (
            ["run", "join-and-merge", "--duration=4s", "-cgale.period.ms=10", "-cgale.demands.ms=[6,9,12]"],
            [paced(5), paced(7), paced(15), paced(20), paced(2), paced(3, bolt_2=4), paced(10, bolt_1=3)]
            + [paced(10, bolt_2=1), paced(5, bolt_2=1), paced(5, bolt_2=3, bolt_3=1)],
        ),
        "the main job": (
            ["select", BENCH / "ds-phi-pi.yaml", *tracks("orc-zstd", PAPER_EVENTS, files=50)[:25]],
            [sized(1), sized(1, AddPions=3), sized(1, **{read: 2}), sized(2, **{read: 1}), sized(2, **{read: 4})]
            + [sized(2, CombineKaons=1), sized(2, CombineKaons=4, AddPions=4), sized(2, AddPions=1)]
            + [sized(2, **{group: 1}), sized(2, **{read: 3, group: 6, "AddPions": 3})],
        ),
        "wordcount": (
            ["run", "wordcount", "--duration=1.8s"],
            [sized(1), sized(1, count=3), sized(1, split=2, sentences=2), sized(2, count=1), sized(2, count=4)]
            + [sized(2, split=1), sized(2, split=4), sized(2, sentences=1), sized(2, sentences=1, split=1, count=1)]
            + [sized(2, sentences=3, split=3, count=6)],
        ),
        "Python": (
            ["run", FLUX, "--filter", PROPERTIES, "--duration=2.5s"],
            [sized(1), sized(1, count=1), sized(2, count=1), sized(2, count=3), sized(2, count=4), sized(2, split=2)]
            + [
                sized(2, split=2, count=1),
                sized(2, split=3, count=3),
                sized(2, sentences=2),
                sized(1, split=2, count=3),
            ],
        ),
    }


def record(command: Command) -> Profile:
    (path := WORK / "profile.json").unlink(missing_ok=True)
    run([GALE, *command, "--record", path])
    return dict(json.loads(path.read_text()))


def rate(profile: Profile) -> float:
    """That of the last component, since what a spout has emitted may only wait in a queue."""
    return float(profile["components"][-1]["measured"]["throughput"])


def errors_of(base: Profile, change: Change, truth: Profile) -> list[tuple[float, float]]:
    """In percent, each with the true figure: that of the rate, and then of each component's utilisation."""
    (path := WORK / "base.json").write_text(json.dumps(base))
    predicted = json.loads(run([GALE, "predict", path, *change.model, "--json"]).output)
    ours = [predicted["components"][-1]["throughput"], *(figures["utilisation"] for figures in predicted["components"])]
    theirs = [rate(truth), *(role["measured"]["utilisation"] for role in truth["components"])]
    return [(100 * (one / max(other, 1e-9) - 1), other) for one, other in zip(ours, theirs, strict=True)]


def accuracy(report: Report) -> None:
    """The machine's speed drifts, so each run is predicted from a profile next to it, and has its rounds' median."""
    for name, (command, changes) in jobs().items():
        rounds: list[list[list[tuple[float, float]]]] = [[] for _ in changes]
        rates = []
        for _ in range(report.rounds):
            for first in range(0, len(changes), 2):
                before, base, after = (
                    record([*command, *it]) for it in (changes[first].run, (), changes[first + 1].run)
                )
                rates.append(rate(base))
                for position, truth in enumerate((before, after), first):
                    rounds[position].append(errors_of(base, changes[position], truth))
        errors: dict[str, list[float]] = {"throughput": [], "utilisation": []}
        for change, each in zip(changes, rounds, strict=True):
            (of_rate, _), *rest = (
                map(statistics.median, zip(*figure, strict=True)) for figure in zip(*each, strict=True)
            )
            own = [error for error, utilisation in rest if utilisation >= UTILISATION_MIN]
            errors["throughput"].append(of_rate)
            errors["utilisation"] += own
            label = " ".join(change.run).replace("--parallelism=", "").replace("--", "")
            report.show(f"{name}: {label}", of_rate, "%", " ".join(f"{error:+.0f}" for error in own))
        noise = [100 * abs(one / other - 1) for one, other in pairwise(rates)]
        report.show(
            f"{name}: from one run to the next of the same", statistics.median(noise), "%", f"worst {max(noise):.0f}"
        )
        for figure, signed in errors.items():
            report.at_most(f"{name}: median error of the {figure}", statistics.median(map(abs, signed)), "%", 5)
            report.at_most(f"{name}: worst error of the {figure}", max(map(abs, signed)), "%", 15)


def speed(report: Report) -> None:
    millis = json.loads(run([BINARIES / "gale-probes", "model"]).output)
    report.at_most("the slowest row of Table III, simulated", millis["row"], "ms", 100)
    report.at_most("the flow of 100 components with back-pressure", millis["bounded"], "ms", 1)
    report.at_most("the flow of 100 components that are overloaded, without", millis["unbounded"], "ms", 1)
