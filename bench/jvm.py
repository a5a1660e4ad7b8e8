"""Builds and starts the peers that run on the JVM."""

import json
from functools import cache
from typing import Any

from bench.harness import BENCH, Command, Finished, run

PROJECT = BENCH / "peers/jvm"


@cache
def class_path(module: str) -> str:
    run(["mvn", "--batch-mode", "--quiet", "--file", PROJECT / module, "compile", "dependency:build-classpath"])
    target = PROJECT / module / "target"
    return f"{target / 'classes'}:{(target / 'classpath.txt').read_text()}"


def java(module: str, main: str, arguments: Command, options: Command = ()) -> tuple[Any, Finished]:
    """The JSON that a peer prints after its log. The parallel collector gives both peers their best throughput."""
    finished = run(
        ["java", "-XX:+UseParallelGC", *options, "-cp", class_path(module), f"gale.bench.{main}", *arguments]
    )
    return json.loads(next(line for line in reversed(finished.output.splitlines()) if line.startswith("{"))), finished
