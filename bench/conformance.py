"""Gives Storm and Gale the same seeded inputs, and compares their windows and the fates of their tuples."""

import json
import random
from itertools import accumulate, zip_longest
from typing import Any

from bench.engine import PROBES
from bench.harness import WORK, Report, run
from bench.jvm import java

TUPLES = 200


def window(seeded: random.Random, length: str, slide: str, by_event_time: bool) -> dict[str, Any]:
    """Watermarks come by the wall clock, so no tuple may be late: then the windows do not depend on the timing."""
    times = list(accumulate((seeded.choice([1, 2, 5, 9, 60]) for _ in range(TUPLES)), initial=10_000))
    lag = seeded.randint(5, 40)
    if length == slide == "millis":
        times = [time - seeded.randrange(lag) for time in times]
    most = seeded.randint(1, 50 if length == "millis" else 12)
    case = {"length": {length: most}, "slide": {slide: seeded.choice([most, seeded.randint(1, most)])}, "times": times}
    return case | ({"lag": lag} if by_event_time else {})


def scenario(seed: int) -> dict[str, Any]:
    seeded = random.Random(seed)
    kinds = [("tuples", "tuples", False), ("millis", "millis", True), ("tuples", "tuples", True)]
    kinds += [("millis", "tuples", True), ("tuples", "millis", True)]
    windows = [window(seeded, *kind) for kind in kinds * 4]
    return {"timeout_secs": 2, "trees": [seeded.randrange(10_000) for _ in range(5 * TUPLES)], "windows": windows}


def against_storm(report: Report) -> None:
    WORK.mkdir(parents=True, exist_ok=True)
    for seed in range(report.rounds):
        (path := WORK / "scenario.json").write_text(json.dumps(case := scenario(seed)))
        storm, gale = java("storm", "Conformance", [path])[0], json.loads(run([PROBES, "conformance", path]).output)
        fates = set(storm["trees"]) ^ set(gale["trees"])
        failed = sum(line.startswith("fail") for line in storm["trees"])
        report.at_most(
            f"seed {seed}: other fates, of {len(storm['trees'])} trees with {failed} failed", len(fates), "", 0
        )
        names = [f"window{index}" for index in range(len(case["windows"]))]
        pairs = [(name, *pair) for name in names for pair in zip_longest(storm.get(name, []), gale.get(name, []))]
        differing = [(name, theirs, ours) for name, theirs, ours in pairs if theirs != ours]
        for name, theirs, ours in {name: (name, *pair) for name, *pair in reversed(differing)}.values():
            print(f"    {name}\n      Storm: {theirs}\n      Gale:  {ours}")
        report.at_most(f"seed {seed}: other windows, of {len(pairs)}", len(differing), "", 0)
