"""Writes a file of tracks again as other people's writers would: rewrite_tracks.py TRACKS.orc FOLDER"""

import os
import sys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.orc

table = pa.orc.read_table(sys.argv[1])


def cast(table, types):
    return table.cast(pa.schema([(field.name, types.get(field.name, field.type)) for field in table.schema]))


def write(name, table, **options):
    pa.orc.write_table(table, f"{sys.argv[2]}/{name}.orc", row_index_stride=2000, **options)


floats = [field.name for field in table.schema if pa.types.is_floating(field.type)]
write("doubles", cast(table, dict.fromkeys(floats, pa.float64())), compression="zstd")
write("one-double", cast(table, {"py": pa.float64()}), compression="lz4")
write(
    "widths", cast(table, {"charge": pa.int64(), "eventSize": pa.int16(), "runNumber": pa.int8()}), compression="zlib"
)
write("real-keys", cast(table, {"charge": pa.float32(), "eventNumber": pa.float64()}))
write("old-version", table, file_version="0.11", compression="snappy", stripe_size=100_000)
backwards = table.select(table.column_names[::-1]).append_column("note", pa.array(["x"] * len(table)))
write("upper-case-backwards", backwards.rename_columns([name.upper() for name in backwards.column_names]))
write("no-size-no-run", table.drop_columns(["eventSize", "runNumber"]))
write("large-numbers", table.set_column(1, "eventNumber", pc.subtract(2**62, table["eventNumber"])))
os.mkdir(f"{sys.argv[2]}/unusable")
rounded = pc.add(table["eventNumber"], 2**25).cast(pa.float32(), safe=False)
write("unusable/rounded", table.set_column(1, "eventNumber", rounded))
write("unusable/flag", table.drop_columns("charge").append_column("charge", pc.greater(table["charge"], 0)))
write("unusable/no-run", table.set_column(0, "runNumber", pa.nulls(len(table), pa.int32())))
write("shuffled", table.take(np.random.default_rng(1).permutation(len(table))))
