"""What it costs a run to be watched."""

import json
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from bench.engine import fastest
from bench.harness import GALE, WORK, Report

SECONDS = 5
SERVING_THREADS = ("gale-http", "gale-sampler")


def chain(components: int) -> Path:
    """A word count of so many components, whose spout runs flat out."""
    bolts = [{"id": f"b{number}", "className": "CountWords"} for number in range(1, components)]
    streams = [
        {"from": f"b{number - 1}", "to": f"b{number}", "grouping": {"type": "FIELDS", "args": [field]}}
        for number, field in enumerate(["sentence"] + ["word"] * (components - 2), 1)
    ]
    spouts = [{"id": "b0", "className": "PacedSentences", "constructorArgs": [1e9]}]
    (path := WORK / "chain.yaml").write_text(
        json.dumps({"name": "chain", "spouts": spouts, "bolts": bolts, "streams": streams})
    )
    return path


def serving_share(process: int) -> float:
    times = [
        ((thread / "comm").read_text().strip(), int((thread / "schedstat").read_text().split()[0]))
        for thread in Path(f"/proc/{process}/task").iterdir()
    ]
    return sum(time for name, time in times if name in SERVING_THREADS) / sum(time for _, time in times)


def rate(topology: str | Path, shares: list[float] | None) -> float:
    """With `shares`, it is asked each second for what the dashboard shows and for Prometheus's page."""
    command = [GALE, "run", topology, "--json", f"--duration={SECONDS}s", *([] if shares is None else ["--ui"])]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as gale:
        if shares is not None and gale.stderr:
            origin, query = gale.stderr.readline().split()[-1].split("?")
            for _ in range(SECONDS - 1):
                time.sleep(1)
                for path in (f"api/gale/topology/{Path(topology).stem}", "metrics"):
                    build_opener(ProxyHandler({})).open(f"{origin}{path}?{query}").read()
            with suppress(FileNotFoundError):
                shares.append(serving_share(gale.pid))
        metrics = json.loads(gale.communicate()[0])
    return float(metrics["components"][-1]["executed"] / metrics["seconds"])


def cost(report: Report) -> None:
    """Rates differ by more than the target from run to run, so it is the serving threads' time that is judged."""
    cases: dict[str, str | Path] = {"wordcount": "wordcount", "200 components": chain(200)}
    for name, topology in cases.items():
        shares: list[float] = []
        rates = fastest(report, {"alone": partial(rate, topology, None), "watched": partial(rate, topology, shares)})
        report.show(f"{name}: its rate when watched, over that alone", rates["watched"] / rates["alone"], "x")
        report.at_most(f"{name}: the serving threads' share of the time, worst round", 100 * max(shares), "%", 2)
