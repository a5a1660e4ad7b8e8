"""Half an hour of jobs on a cluster, under random faults and changes. GALE_SOAK_MINUTES sets another time."""

import json
import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from bench.cluster import resident_megabytes
from bench.harness import BENCH, GALE, WORK, Command, Report, run
from bench.main_job import tracks
from bench.rig import FOLDER, Cluster, cluster, seconds_until

LINES = 3000
FAULTS_IN_A_JOB = 3
# Slow nodes leave a job time to be harmed in.
SHARES: list[float | None] = [0.1] * 3


def topologies(running: Cluster) -> dict[bool, Any]:
    """By whether it is the one that runs all the time."""
    return {it["name"] == "faulty": it for it in running.json("list")["topologies"]}


def harm(running: Cluster, component: str) -> str:
    """A job may end at any moment, so an order may be refused."""

    def order(*words: str) -> None:
        subprocess.run([GALE, *words, *running.options], capture_output=True, check=False)

    all_of_them, kind = topologies(running), random.choice(["kill", "drain", "rebalance"])
    order("rebalance", "faulty", f"-ework={random.randint(1, 8)}", f"-etally={random.randint(1, 8)}")
    job = all_of_them.get(False, {"workers": []})
    workers = [it for it in job["workers"] if it["pid"] and it["node"] != all_of_them[True]["workers"][0]["node"]]
    if not workers:
        return "none"
    worker = random.choice(workers)
    if kind == "kill":
        with suppress(ProcessLookupError):
            os.kill(worker["pid"], signal.SIGKILL)
    elif kind == "drain":
        order("drain", worker["node"])
        order("drain", worker["node"], "--undo")
    else:
        order("rebalance", job["name"], f"-e{component}={random.randint(1, 6)}")
    return kind


def harmed(running: Cluster, job: Command, component: str, faults: list[str]) -> Any:
    command = [str(word) for word in [GALE, *job, "--cluster", "--json", *running.options]]
    with (WORK / "soak.json").open("w+") as output, subprocess.Popen(command, stdout=output) as process:
        for _ in range(FAULTS_IN_A_JOB):
            time.sleep(random.uniform(0.2, 2))
            faults += [harm(running, component)] if process.poll() is None else []
        return json.loads((WORK / "soak.json").read_text()) if process.wait() == 0 else None


def holdings(running: Cluster) -> dict[str, float]:
    """Of the supervisors, and of the worker that runs all the time."""
    seconds_until(lambda: len(topologies(running)) == 1)
    time.sleep(15)
    folders = [Path(f"/proc/{it.pid}") for it in running.supervisors]
    children = [pid for it in folders for own in it.glob("task/*/children") for pid in own.read_text().split()]
    folders.append(Path(f"/proc/{topologies(running)[True]['workers'][0]['pid']}"))
    return {
        "megabytes": sum(resident_megabytes(int(it.name), with_files=False) for it in folders),
        "threads": sum(len(list(it.glob("task/*"))) for it in folders),
        "open files": sum(len(list(it.glob("fd/*"))) for it in folders),
        "children": len(children),
        "files on the nodes": sum(it.is_file() for it in FOLDER.glob("n[0-9]/**/*")),
    }


def soak(report: Report) -> None:
    """The topology's state is the set of the lines that it has written, which a replay does not change."""
    select: Command = ["select", BENCH / "ds-phi-pi.yaml", *tracks("orc-zstd")]
    right = json.loads(run([GALE, *select, "--json"]).output)["selections"]
    lines, out, flux = (WORK / name for name in ("soak.in", "soak.out", "soak.yaml"))
    lines.write_text("".join(f"{number}\n" for number in range(LINES)))
    flux.write_text(f"""name: lines
config: {{gale.state.dir: {FOLDER}/state, topology.workers: 3}}
spouts: [{{id: read, className: ReadLines, constructorArgs: [{lines}]}}]
bolts:
  - {{id: work, className: Faulty, constructorArgs: [2, null], parallelism: 2}}
  - {{id: count, className: CountWords, parallelism: 3}}
  - {{id: write, className: WriteLines, constructorArgs: [{out}]}}
streams:
  - {{from: read, to: work, grouping: {{type: SHUFFLE}}}}
  - {{from: work, to: count, grouping: {{type: FIELDS, args: [key]}}}}
  - {{from: count, to: write, grouping: {{type: SHUFFLE}}}}
""")
    with cluster(SHARES) as running:
        running.order("submit", "faulty", "-ctopology.workers=1", "-cgale.load=[[1,20]]")
        start, seconds = time.monotonic(), 60 * float(os.environ.get("GALE_SOAK_MINUTES", 30))
        outcomes: list[bool] = []
        faults: list[str] = []
        early: dict[str, float] = {}
        while time.monotonic() - start < seconds:
            found = harmed(running, select, "AddPions", faults)
            outcomes.append(found is not None and found["selections"] == right)
            out.write_text("")
            has_ended = harmed(running, ["run", flux], "count", faults) is not None
            written = {line.split("\t")[0] for line in out.read_text().splitlines()}
            outcomes.append(has_ended and written == set(lines.read_text().split()))
            early = early or (holdings(running) if time.monotonic() - start > seconds / 4 else {})
        counts = ", ".join(f"{faults.count(kind)} {kind}s" for kind in ("kill", "drain", "rebalance"))
        report.at_most(f"wrong or failed, of {len(outcomes)} jobs with {counts}", outcomes.count(False), "", 0)
        for name, late in holdings(running).items():
            report.at_most(f"{name}: {late:.0f} at the end, over those after a quarter", late / early[name], "x", 1.2)
