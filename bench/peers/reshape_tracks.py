"""Rewrites tracks in a shape that nothing was tuned to: reshape_tracks.py SHAPE OUT_DIR FILE..."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.orc

TINY_EVENTS = 20


def doubles(table: pa.Table) -> Iterable[pa.Table]:
    yield table.cast(pa.schema(it.with_type(pa.float64()) if it.type == pa.float32() else it for it in table.schema))


def wide(table: pa.Table) -> Iterable[pa.Table]:
    for number in range(500):
        table = table.add_column(number % table.num_columns, f"unused{number}", table["charge"])
    yield table


def tiny(table: pa.Table) -> Iterable[pa.Table]:
    starts = np.flatnonzero(np.diff(table["eventNumber"].to_numpy(), prepend=-1))[::TINY_EVENTS]
    return (table[start:end] for start, end in zip(starts, [*starts[1:], len(table)], strict=True))


def scattered(table: pa.Table) -> Iterable[pa.Table]:
    yield table.take(np.random.default_rng(1).permutation(len(table)))


SHAPES: dict[str, Callable[[pa.Table], Iterable[pa.Table]]] = {
    it.__name__: it for it in (doubles, wide, tiny, scattered)
}

if __name__ == "__main__":
    shape, folder, *files = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, part in enumerate(part for file in files for part in SHAPES[shape](pa.orc.read_table(file))):
        pa.orc.write_table(part, f"{folder}/{number:05}.orc", compression="uncompressed")
