"""Seeded columns of every numeric type, plain and as lists, for the scripts that write them in each format."""

import numpy as np

ROWS = 3000
TYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
random = np.random.default_rng(7)


def values(kind, count):
    if kind == "bool":
        return random.random(count) < 0.3
    if kind.startswith("float"):
        return random.normal(0, 1e3, count).astype(kind)
    return random.integers(np.iinfo(kind).min, min(np.iinfo(kind).max, 2**63 - 1), count, dtype=kind)


lengths = random.poisson(6, ROWS).astype(np.int32) * (random.random(ROWS) < 0.9)
plain = {f"one_{kind}": values(kind, ROWS) for kind in TYPES}
plain["keys"] = np.repeat(2**33 + np.arange(ROWS), random.integers(1, 90, ROWS))[:ROWS]
plain["charge"] = random.choice(np.array([-1, 1], np.int8), ROWS)
plain["run"] = np.full(ROWS, 170_000, np.int32)
items = {f"many_{kind}": values(kind, lengths.sum()) for kind in TYPES}
