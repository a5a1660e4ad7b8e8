"""A cluster on loopback for the benchmarks, and nodes that are throttled."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.harness import GALE, WORK, run

FOLDER = WORK / "cluster"
PERIOD_MICROS = 10_000


def seconds_until(holds: Callable[[], object]) -> float:
    start = time.perf_counter()
    while not holds():
        if time.perf_counter() - start > 120:
            sys.exit("the cluster has not got there in two minutes")
        time.sleep(0.002)
    return time.perf_counter() - start


@contextmanager
def background(*command: str | Path) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def quota(name: str, share: float) -> Iterator[Path]:
    """The file that puts a process in a control group with this share of one core. It needs root."""
    top, micros = Path("/sys/fs/cgroup"), round(share * PERIOD_MICROS)
    is_unified = (top / "cgroup.controllers").exists()
    (group := (top if is_unified else top / "cpu") / f"gale-bench-{os.getpid()}-{name}").mkdir()
    limits = {"cpu.cfs_period_us": PERIOD_MICROS, "cpu.cfs_quota_us": micros}
    for file, value in ({"cpu.max": f"{micros} {PERIOD_MICROS}"} if is_unified else limits).items():
        (group / file).write_text(str(value))
    try:
        yield group / "cgroup.procs"
    finally:
        seconds_until(lambda: not (group / "cgroup.procs").read_text())
        with suppress(OSError):
            group.rmdir()


@dataclass
class Cluster:
    config: Path
    supervisors: list[subprocess.Popen[bytes]]

    @property
    def options(self) -> list[str | Path]:
        return ["--config", self.config]

    def json(self, *arguments: str | Path) -> Any:
        return json.loads(run([GALE, *arguments, *self.options, "--json"]).output)

    def order(self, *arguments: str | Path) -> float:
        return run([GALE, *arguments, *self.options]).seconds


@contextmanager
def cluster(shares: list[float | None], *settings: str) -> Iterator[Cluster]:
    """Nodes of one thread, called n0, n1 and so on. Each has a share of a core, or else all that it can get."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    with ExitStack() as stack:
        options = [f"-c{setting}" for setting in settings]
        stack.enter_context(background(GALE, "dev-cluster", "--supervisors=1", "--dir", FOLDER, *options))
        seconds_until((config := FOLDER / "gale.yaml").exists)
        (running := Cluster(config, [])).order("drain", "node1")
        for number, share in enumerate(shares):
            own = [f"-cgale.node.name=n{number}", f"-cstorm.local.dir={FOLDER}/n{number}"]
            command: list[str | Path] = [GALE, "supervisor", *running.options, *own, "-csupervisor.cpu.capacity=100"]
            if share is not None:
                command = [
                    "sh",
                    "-c",
                    'echo $$ >"$0"; exec "$@"',
                    stack.enter_context(quota(str(number), share)),
                    *command,
                ]
            running.supervisors.append(stack.enter_context(background(*command)))
            # One at a time, since each measures its speed.
            seconds_until(lambda: len(running.json("list")["nodes"]) > len(running.supervisors))
        yield running
