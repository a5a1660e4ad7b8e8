"""The main job through each interface beside the command line, and the REST API, on small inputs and on large."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from bench.dashboard import chain
from bench.harness import BENCH, BINARIES, GALE, WORK, Report, run
from bench.main_job import Agreement
from bench.rig import cluster

SELECTION = BENCH / "ds-phi-pi.yaml"
FROM_PYTHON = """import gale, sys, time
start = time.perf_counter()
table = gale.select(*sys.argv[1:])
print(time.perf_counter() - start, len(table))"""


def through_flux(path: Path) -> tuple[float, int]:
    arguments = {"selection": str(SELECTION), "inputs": [str(path)]}
    flux = {"name": "tracks", "spouts": [{"id": "tracks", "className": "ReadTracks", "constructorArgs": [arguments]}]}
    (file := WORK / "tracks.yaml").write_text(json.dumps(flux))
    finished = run([GALE, "run", file, "--json"])
    return finished.seconds, json.loads(finished.output)["selections"][0]["candidates"]


def as_a_bolt(path: Path) -> tuple[float, int]:
    """What Storm would send: a handshake and one tuple."""
    messages = [
        {"conf": {}, "pidDir": str(WORK), "context": {"taskid": 2, "task->component": {"1": "files", "2": "select"}}},
        {"id": "1", "comp": "files", "stream": "default", "task": 1, "tuple": [str(path), None]},
    ]
    start = time.perf_counter()
    with subprocess.Popen([GALE, "bolt", SELECTION], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as bolt:
        assert bolt.stdin and bolt.stdout
        print(*(f"{json.dumps(it)}\nend" for it in messages), sep="\n", file=bolt.stdin, flush=True)
        emitted = next(json.loads(line) for line in bolt.stdout if '"emit"' in line)
        seconds = time.perf_counter() - start
        bolt.communicate()
    (WORK / str(bolt.pid)).unlink(missing_ok=True)
    return seconds, emitted["tuple"][4]


def from_python(path: Path) -> tuple[float, int]:
    places = [f"PYTHONPATH={BENCH.parent / 'python'}", f"PATH={BINARIES}:{os.environ['PATH']}", f"TMPDIR={WORK}"]
    seconds, candidates = run(["env", *places, sys.executable, "-c", FROM_PYTHON, SELECTION, path]).output.split()
    return float(seconds), int(candidates)


def checked(way: Callable[[Path], tuple[float, int]], path: Path, agreement: Agreement) -> float:
    seconds, candidates = way(path)
    if not agreement.first or candidates != agreement.first[0]:
        sys.exit(f"{way.__name__} found {candidates} candidates, but the command line {agreement.first}")
    return seconds


def rest_seconds(components: int, rounds: int) -> float:
    """The median answer for a whole topology, while that runs flat out."""
    command: list[str | Path] = [GALE, "run", chain(components), "--ui", "--json"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as gale:
        assert gale.stderr
        origin, query = gale.stderr.readline().split()[-1].split("?")
        times = []
        for _ in range(3 * rounds):
            time.sleep(0.3)
            start = time.perf_counter()
            build_opener(ProxyHandler({})).open(f"{origin}api/v1/topology/chain?{query}").read()
            times.append(time.perf_counter() - start)
        gale.kill()
    return sorted(times)[len(times) // 2]


def compare(report: Report) -> None:
    """It needs 8 GB of disk, and as much memory for the page cache."""
    path, out = WORK / "interfaces.orc", WORK / "interfaces.arrow"
    with cluster([None, None]) as two:
        for events in (3000, 5_000_000):
            run([GALE, "generate", path, f"--events={events}", "--force", "--json"])
            agreement = Agreement()
            seconds = report.best(
                {
                    "the command line": agreement.gale_seconds([path]),
                    "with --out": agreement.gale_seconds([path], "--out", out, "--force"),
                    "Flux": partial(checked, through_flux, path, agreement),
                    "multilang": partial(checked, as_a_bolt, path, agreement),
                    "Python": partial(checked, from_python, path, agreement),
                    "a cluster": agreement.gale_seconds([path], "--cluster", *two.options),
                }
            )
            for name, value in seconds.items():
                report.show(f"{events:,} events: {name}", value, "s")
    for name in ("Flux", "multilang", "Python", "a cluster"):
        usual = "with --out" if name == "Python" else "the command line"
        report.at_most(f"{name} on the larger, over {usual}", seconds[name] / seconds[usual], "x", 2)
    path.unlink()
    out.unlink()
    few, many = (rest_seconds(components, report.rounds) for components in (100, 1000))
    report.at_most(f"REST: {1000 * many:.0f} ms for 1,000 components, over that for 100", many / few, "x", 13)
