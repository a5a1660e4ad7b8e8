"""Writes the sample columns in many ways with Apache's writers and uproot: write_columns.py FOLDER"""

import sys

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet as pq
import uproot
from sample_columns import ROWS, items, lengths, plain, random

folder = sys.argv[1]
offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)


def nulls(count):
    return random.random(count) < 0.2


flat = {**plain, "text": [f"row {row}" for row in range(ROWS)]}
flat |= {f"{name}_nulls": pa.array(plain[name], mask=nulls(ROWS)) for name in ["one_float32", "one_int32", "one_bool"]}
nested = {name: pa.ListArray.from_arrays(offsets, values) for name, values in items.items()}
holes = pa.array(items["many_float64"], mask=nulls(offsets[-1]))
nested["holes"] = pa.ListArray.from_arrays(offsets, holes, mask=pa.array((lengths == 0) & nulls(ROWS)))
members = pa.StructArray.from_arrays([items["many_float32"], items["many_int8"]], ["pt", "q"])
nested["Muon"] = pa.ListArray.from_arrays(offsets, members)
nested["deep"] = pa.array([[[1.0], []]] * ROWS)
nested["met"] = pa.StructArray.from_arrays([plain["one_float64"], nested["many_int32"]], ["x", "hits"])
tables = {"flat": pa.table(flat), "nested": pa.table(flat | nested)}

for name, table in tables.items():
    small = {"row_group_size": 1100, "data_page_size": 700, "write_batch_size": 50}
    for codec in ["none", "snappy", "gzip", "brotli", "lz4", "zstd"]:
        pq.write_table(table, f"{folder}/{name}-{codec}.parquet", compression=codec, **small)
    pq.write_table(table, f"{folder}/{name}-v2.parquet", data_page_version="2.0", write_page_checksum=True, **small)
    pq.write_table(table, f"{folder}/{name}-plain.parquet", use_dictionary=False, **small)
    pq.write_table(table, f"{folder}/{name}-full-dictionary.parquet", dictionary_pagesize_limit=2000, **small)
    encodings = dict.fromkeys(["one_float32", "one_float64", "one_int16"], "BYTE_STREAM_SPLIT")
    encodings |= dict.fromkeys(["keys", "one_int32", "one_uint32", "one_int32_nulls"], "DELTA_BINARY_PACKED")
    pq.write_table(table, f"{folder}/{name}-rare.parquet", use_dictionary=False, column_encoding=encodings, **small)

odd = {
    "view": pa.array(["a text that is longer than twelve bytes"] * ROWS, pa.string_view()),
    "category": pa.array(["a", "b"] * (ROWS // 2)).dictionary_encode(),
    "half": plain["one_float32"].astype(np.float16),
    "fixed": pa.FixedSizeListArray.from_arrays(items["many_float32"][: 3 * ROWS], 3),
    "large": pa.LargeListArray.from_arrays(offsets.astype(np.int64), items["many_int16"]),
}
table = pa.table(odd | flat | nested)
for codec in ["uncompressed", "lz4", "zstd"]:
    pa.feather.write_feather(table, f"{folder}/{codec}.arrow", compression=codec, chunksize=1300)
with pa.ipc.new_stream(f"{folder}/stream.arrows", table.schema) as stream:
    stream.write_table(table, max_chunksize=777)

signed = tables["nested"].select([name for name in tables["nested"].column_names if "uint" not in name])
for codec, version in [("uncompressed", "0.12"), ("zstd", "0.12"), ("zlib", "0.11")]:
    options = {"compression": codec, "file_version": version, "row_index_stride": 500, "stripe_size": 300_000}
    pa.orc.write_table(signed, f"{folder}/{codec}.orc", batch_size=500, **options)

arrays = plain | {name: ak.unflatten(values, lengths) for name, values in items.items()}
for codec in [uproot.ZLIB(1), uproot.LZMA(1), uproot.LZ4(1), uproot.ZSTD(1), None]:
    with uproot.recreate(f"{folder}/uproot-{codec.name if codec else 'none'}.root", compression=codec) as file:
        tree = file.mktree("a/b/Events", {name: ak.type(ak.Array(values)).content for name, values in arrays.items()})
        for start in range(0, ROWS, 1100):
            tree.extend({name: values[start : start + 1100] for name, values in arrays.items()})
with uproot.recreate(f"{folder}/uproot-rntuple.root") as file:
    file.mkrntuple("Events", ak.Array(arrays))
# One basket of several compressed blocks, whose ends cut numbers in two.
with uproot.recreate(f"{folder}/uproot-long.root", compression=uproot.ZSTD(1)) as file:
    long = ak.unflatten(np.arange(2_200_000.0) % 1000, 220)
    file.mktree("Events", {"x": long.type.content}).extend({"x": long})
