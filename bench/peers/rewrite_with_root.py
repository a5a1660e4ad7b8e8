#!/usr/bin/env python3
"""Has ROOT write files again with its own defaults and zstd: rewrite_with_root.py {ttree,rntuple} FOLDER FILE..."""

import sys
from pathlib import Path

import ROOT


def main() -> None:
    form, folder, *files = sys.argv[1:]
    Path(folder).mkdir(exist_ok=True)
    options = ROOT.RDF.RSnapshotOptions()
    options.fCompressionAlgorithm, options.fCompressionLevel = ROOT.RCompressionSetting.EAlgorithm.kZSTD, 5
    if form == "rntuple":
        options.fOutputFormat = ROOT.RDF.ESnapshotOutputFormat.kRNTuple
    for file in files:
        ROOT.RDataFrame("Events", file).Snapshot("Events", f"{folder}/{Path(file).name}", "", options)


if __name__ == "__main__":
    main()
