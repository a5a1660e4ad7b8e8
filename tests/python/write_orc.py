"""Writes the same seeded numbers as ORC in many ways, with Apache's C++ writer: write_orc.py FOLDER"""

import itertools
import sys

import numpy as np
import pyarrow as pa
import pyarrow.orc

ROWS = 30_000
random = np.random.default_rng(5)


def runs(values, longest):
    return np.repeat(values, random.integers(1, longest, ROWS))[:ROWS]


outliers = np.where(random.random(ROWS) < 0.02, random.integers(0, 2**40, ROWS), random.integers(-50, 200, ROWS))
columns = {
    "single": random.normal(0, 1e3, ROWS).astype(np.float32),
    "double": random.normal(0, 1e3, ROWS),
    "flag": random.random(ROWS) < 0.3,
    "charge": random.choice(np.array([-1, 1], np.int8), ROWS),
    "long_bytes": runs(random.integers(-128, 128, ROWS).astype(np.int8), 400),
    "any_bytes": random.integers(-128, 128, ROWS).astype(np.int8),
    "short": random.integers(-(2**15), 2**15, ROWS).astype(np.int16),
    "wide_charge": random.choice(np.array([-1, 1], np.int32), ROWS),
    "keys": runs(2**33 + np.cumsum(random.integers(1, 2000, ROWS)), 90),
    "huge_keys": runs(random.integers(-(2**63), 2**63 - 1, ROWS), 700),
    "rising": np.cumsum(random.integers(1, 9, ROWS)),
    "falling": -3 * np.arange(ROWS),
    "patched": outliers,
}
table = pa.table(
    {
        **columns,
        **{f"{name}_nulls": pa.array(v, mask=runs(random.random(ROWS) < 0.2, 30)) for name, v in columns.items()},
        "late_nulls": pa.array(columns["single"], mask=np.arange(ROWS) > ROWS - 50),
        "text": ["x"] * ROWS,
    }
)
for codec, version in itertools.product(["uncompressed", "zlib", "zstd", "snappy", "lz4"], ["0.11", "0.12"]):
    pa.orc.write_table(
        table,
        f"{sys.argv[1]}/{codec}-{version}.orc",
        compression=codec,
        file_version=version,
        row_index_stride=1000 if version == "0.12" else 3001,
        stripe_size=700_000,
        compression_strategy="speed" if codec == "zstd" else "compression",
    )
