"""Several workers on one machine: their speed, what a fault costs, and what the daemons take."""

import json
import os
import resource
import signal
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bench.engine import SECONDS, Tuning, fastest, storm
from bench.harness import GALE, WORK, Report, run
from bench.main_job import PAPER_EVENTS, Agreement, tracks
from bench.rig import Cluster, cluster, seconds_until

# The winners of a sweep, with one task of each component.
STORM_TUNINGS = (Tuning(1, 1, 500, 10_000), Tuning(1, 1, 1000, 30_000))
TIMEOUT_SECONDS = 4
SHARES: list[float | None] = [0.9, 0.2, 0.2, 0.2]
STORAGE_BYTES_PER_SECOND = 3e9 / 8
RELAY = """name: relay
spouts: [{id: a, className: PacedSentences, constructorArgs: [2000]}]
bolts: [{id: b, className: CountWords}, {id: c, className: WriteLines, constructorArgs: ["OUT"]}]
streams:
  - {from: a, to: b, grouping: {type: FIELDS, args: [sentence]}}
  - {from: b, to: c, grouping: {type: SHUFFLE}}
"""


def main_job(report: Report) -> None:
    with cluster([None, None]) as two:
        there = ["--cluster", *two.options]
        for name, files in (("23 M", tracks("orc-zstd")), ("172 M", tracks("orc-zstd", PAPER_EVENTS, files=50))):
            agreement = Agreement()
            seconds = report.best(
                {
                    "one process of two threads": agreement.gale_seconds(files, "--threads=2"),
                    "two workers of one": agreement.gale_seconds(files, *there),
                    "the same with --wiring paper": agreement.gale_seconds(files, *there, "--wiring=paper"),
                }
            )
            for case, value in seconds.items():
                report.show(f"{name} tracks: {case}", value, "s")
            alone, together, _ = seconds.values()
            report.at_least(f"{name} tracks: the workers' speed over the process's", alone / together, "x", 0.85)
        for wiring in ("local", "paper"):
            results = json.loads(agreement.gale(files, *there, f"--wiring={wiring}").output)
            sent = sum(component["wire_bytes"] for component in results["components"])
            report.show(f"between the workers, with --wiring {wiring}", sent / results["tracks"], "B/track")
        costs(report, two, files)


def bytes_read(process: int) -> int:
    return int(Path(f"/proc/{process}/io").read_text().split()[1])


def costs(report: Report, two: Cluster, files: list[Path]) -> None:
    """What the projections in the manual are made of."""

    def processor_seconds(*options: str | Path) -> float:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        Agreement().gale(files, *options)
        return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

    before, finished = bytes_read(os.getpid()), Agreement().gale(files, "--threads=1")
    count, there = json.loads(finished.output)["tracks"], ["--cluster", *two.options]
    per_track = (bytes_read(os.getpid()) - before) / count
    report.show("one thread", count / finished.seconds / 1e6, "M tracks/s")
    report.show("read from storage", per_track, "B/track")
    report.show("3 Gbit/s of storage would feed", STORAGE_BYTES_PER_SECOND / per_track / 1e6, "M tracks/s")
    out = WORK / "candidates.orc"
    for name, more in (("without --out", []), ("with --out", [f"--out={out}", "--force"])):
        seconds = min(processor_seconds(*there, *more) for _ in range(report.rounds))
        report.show(f"one core of the client would serve, {name}", count / seconds / 1e6, "M tracks/s")
    report.show("written", out.stat().st_size / count, "B/track")
    out.unlink()


def rate(running: Cluster, topology: str, *options: str) -> Any:
    metrics = running.json("run", topology, "--cluster", f"--duration={SECONDS}s", *options)
    return metrics["components"][-1]["executed"] / metrics["seconds"], metrics


def against_storm(report: Report) -> None:
    def theirs(tuning: Tuning) -> float:
        return float(storm("sol", tuning, 0, "-Dworkers=2")[0]["per_second"])

    def ours() -> float:
        with cluster([None, None]) as two:
            per_second, metrics = rate(two, "sol", "--parallelism=spout=1", "--parallelism=bolt1=1")
        spout = metrics["components"][0]
        assert spout["wire_bytes"] > 100 * spout["acked"] > 0, "every tuple crosses the link"
        return float(per_second)

    peers: dict[str, Callable[[], float]] = {f"Storm, {one}": partial(theirs, one) for one in STORM_TUNINGS}
    rates = fastest(report, {**peers, "Gale": ours})
    for name, value in rates.items():
        report.show(name, value / 1e6, "M/s")
    report.at_least("Gale over Storm", rates["Gale"] / max(rates[name] for name in peers), "x", 5)


def mixed_nodes(report: Report) -> None:
    """The summed speed is that of each node with the others drained."""
    files, agreement, nodes = tracks("orc-zstd", PAPER_EVENTS, files=50), Agreement(), range(len(SHARES))
    with cluster(SHARES) as mixed:
        tasks = [f"--parallelism={component}=15" for component in ("sentences", "split", "count")]
        jobs: dict[str, Callable[..., float]] = {
            "select": lambda *more: 1 / agreement.gale(files, "--cluster", *mixed.options, *more).seconds,
            "wordcount": lambda *more: float(rate(mixed, "wordcount", *tasks, *more)[0]),
        }

        def alone(job: Callable[[], float], node: int) -> float:
            others = [f"n{other}" for other in nodes if other != node]
            for other in others:
                mixed.order("drain", other)
            speed = job()
            for other in others:
                mixed.order("drain", other, "--undo")
            return speed

        for name, job in jobs.items():
            cases: dict[str, Callable[[], float]] = {
                "fast": partial(alone, job, 0),
                "slow": partial(alone, job, 1),
                **{scheduler: partial(job, f"-cstorm.scheduler={scheduler}") for scheduler in ("slots", "even")},
            }
            rates = fastest(report, cases)
            summed = rates["fast"] + (len(SHARES) - 1) * rates["slow"]
            judge = partial(report.at_least, target=0.85) if name == "select" else report.show
            judge(f"{name}: the slot scheduler, over the nodes' summed speed", rates["slots"] / summed, "x")
            report.show(f"{name}: the even scheduler", rates["even"] / summed, "x")


def longest_gap(out: Path, action: Callable[[], object], seconds: float) -> float:
    """In the growth of `out`, from `action` on and for at least so long."""
    start = last = time.perf_counter()
    size, gap = out.stat().st_size, 0.0
    action()
    while last < start + seconds:
        seconds_until(partial(lambda known: out.stat().st_size > known, size))
        size, now = out.stat().st_size, time.perf_counter()
        gap, last = max(gap, now - last), now
    return gap


def submit_relay(running: Cluster) -> tuple[Path, float]:
    """Its output, and the time from the start of `gale submit` to the first line of that."""
    (out := WORK / "relay.txt").write_text("")
    (flux := WORK / "relay.yaml").write_text(RELAY.replace("OUT", str(out)))
    return out, running.order("submit", flux) + seconds_until(lambda: out.stat().st_size)


def recovery(report: Report) -> None:
    """A chain of three tasks on three nodes, of which the middle one is harmed."""
    gaps: dict[str, list[float]] = {"move": [], "worker": [], "node": []}
    for _ in range(report.rounds):
        with cluster([None] * 3, f"storm.zookeeper.session.timeout={1000 * TIMEOUT_SECONDS}") as three:
            out, _ = submit_relay(three)

            def middle() -> Any:
                return next(one for one in three.json("list")["topologies"][0]["workers"] if "b" in one["tasks"])

            gaps["worker"].append(longest_gap(out, partial(os.kill, middle()["pid"], signal.SIGKILL), 1))
            drain = [str(GALE), "drain", middle()["node"], *map(str, three.options)]
            gaps["move"].append(longest_gap(out, partial(subprocess.Popen, drain, stdout=subprocess.DEVNULL), 1))
            three.order("drain", drain[2], "--undo")
            gaps["node"].append(longest_gap(out, three.supervisors[int(middle()["node"][1:])].kill, 1))
    report.show("longest pause while a node is drained, worst round", 1000 * max(gaps["move"]), "ms")
    report.at_most("after kill -9 of a worker, worst round", max(gaps["worker"]), "s", 2)
    report.at_most("after a node is lost, beyond the session timeout", max(gaps["node"]) - TIMEOUT_SECONDS, "s", 2)


def resident_megabytes(process: int, with_files: bool = True) -> float:
    resident, of_files = map(int, Path(f"/proc/{process}/statm").read_text().split()[1:3])
    return (resident if with_files else resident - of_files) * os.sysconf("SC_PAGE_SIZE") / 1e6


def daemons(report: Report) -> None:
    with cluster([None] * 3) as three:
        times = []
        for _ in range(report.rounds):
            times.append(submit_relay(three)[1])
            three.order("kill", "relay")
        report.at_most("from the start of gale submit to the first tuple, worst round", max(times), "s", 1)
        submit_relay(three)
        three.order("deactivate", "relay")
        time.sleep(5)
        workers = [worker["pid"] for worker in three.json("list")["topologies"][0]["workers"]]
        report.at_most("an idle supervisor", max(resident_megabytes(one.pid) for one in three.supervisors), "MB", 20)
        report.show(
            "the same without the files that it maps", resident_megabytes(three.supervisors[0].pid, False), "MB"
        )
        report.at_most("an idle worker", max(map(resident_megabytes, workers)), "MB", 30)
    kinds = [
        {"name": f"k{n}-", "count": 100, "threads": 4 + 4 * n, "memory_mb": 2048, "speed": 1 + n} for n in range(10)
    ]
    (nodes := WORK / "nodes.yaml").write_text(json.dumps(kinds))
    tasks = [f"--parallelism={name}" for name in ("sentences=4000", "split=5000", "count=1000")]
    for scheduler in ("slots", "even", "resource-aware"):
        plan: list[str | Path] = [GALE, "plan", "wordcount", "--nodes", nodes, *tasks, f"-cstorm.scheduler={scheduler}"]
        seconds = min(run(plan).seconds for _ in range(report.rounds))
        report.at_most(f"gale plan for 10,000 executors on 1,000 nodes: {scheduler}", 1000 * seconds, "ms", 100)
