"""Runs Gale and its peers in turn, checks that they agree, and prints each ratio beside its target."""

import argparse
import sys
from collections.abc import Callable

from bench import (
    analysis,
    cluster,
    conformance,
    dashboard,
    energy,
    engine,
    extremes,
    forecast,
    interfaces,
    main_job,
    multilang,
    papers,
    prediction,
    soak,
    tuning,
)
from bench.harness import Report

SUITES: dict[str, Callable[[Report], None]] = {
    "select": main_job.against_peers,
    "scaling": main_job.scaling,
    "output": main_job.output,
    "memory": main_job.memory,
    "formats": analysis.formats,
    "bodies": analysis.many_bodies,
    "lines": analysis.many_lines,
    "footprint": analysis.memory,
    "storm": engine.against_storm,
    "latency": engine.latency_and_memory,
    "wordcount": engine.word_count,
    "conformance": conformance.against_storm,
    "live": engine.live,
    "multilang": multilang.word_count,
    "workers": cluster.main_job,
    "link": cluster.against_storm,
    "mixed": cluster.mixed_nodes,
    "recovery": cluster.recovery,
    "daemons": cluster.daemons,
    "dashboard": dashboard.cost,
    "cpu": energy.processor_time,
    "metering": energy.metering,
    "limited": energy.little_memory,
    "static": energy.static_binary,
    "accuracy": prediction.accuracy,
    "model": prediction.speed,
    "landscapes": tuning.landscapes,
    "tuning": tuning.live,
    "autotune": tuning.load_steps,
    "papers": papers.compare,
    "forecast": forecast.accuracy,
    "prevention": forecast.prevention,
    "vigilance": forecast.cost,
    "shapes": extremes.selections,
    "large": extremes.one_large_file,
    "extremes": extremes.topologies,
    "interfaces": interfaces.compare,
    "soak": soak.soak,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; the default is all")
    parser.add_argument("--rounds", type=int, default=5, help="how often each contestant takes its turn")
    args = parser.parse_args()
    if unknown := set(args.suites) - set(SUITES):
        parser.error(f"no suite {', '.join(sorted(unknown))}")
    report = Report(args.rounds)
    for name in args.suites or SUITES:
        print(f"\n{name}", flush=True)
        SUITES[name](report)
    print(f"\n{len(report.missed)} targets missed", *report.missed, sep="\n  ")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main())
