"""Reads every file of a folder with uproot or pyarrow: read_columns.py FOLDER OUT

For each numeric column of each file, OUT/FILE/COLUMN holds 64-bit words: whether it has integers, the number of its
lists, their lengths, and then for each value whether it is null and its bits.
"""

import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet
import uproot


def root_columns(path):
    file = uproot.open(path)
    name = next(name for name, kind in file.classnames(cycle=False).items() if kind in ("TTree", "ROOT::RNTuple"))
    if file.classname_of(name) != "TTree":
        arrays = file[name].arrays()
        return {field: arrays[field] for field in arrays.fields if not field.startswith("_collection")}
    leaves = [b for b in file[name].itervalues() if not b.branches and not b.name.endswith("fBits")]
    return {branch.name: branch.array() for branch in leaves}


def arrow_columns(path):
    table = {
        ".parquet": pa.parquet.read_table,
        ".orc": pa.orc.read_table,
        ".arrow": lambda path: pa.ipc.open_file(path).read_all(),
        ".arrows": lambda path: pa.ipc.open_stream(path).read_all(),
    }.get(path.suffix, pa.csv.read_csv)(path)
    names = [name for name in table.column_names if name not in ("view", "category")]
    return {name: ak.from_arrow(table[name].combine_chunks()) for name in names}


def save(folder, name, array):
    for field in array.fields:
        save(folder, f"{name}.{field}", array[field])
    if array.fields or array.ndim > 2 or "string" in str(array.type):
        return
    lengths = ak.to_numpy(ak.fill_none(ak.num(array), 0)) if array.ndim == 2 else np.empty(0, np.int64)
    values = ak.to_numpy(ak.flatten(array) if array.ndim == 2 else array)
    is_integer = values.dtype.kind != "f"
    bits = np.ma.getdata(values).astype(np.int64 if is_integer else np.float64).view(np.int64)
    pairs = np.stack([np.ma.getmaskarray(values), bits], axis=1).ravel()
    np.concatenate([[is_integer, len(lengths)], lengths, pairs]).astype(np.int64).tofile(folder / name)


for path in Path(sys.argv[1]).iterdir():
    folder = Path(sys.argv[2]) / path.name
    folder.mkdir()
    for name, array in (root_columns if path.suffix == ".root" else arrow_columns)(path).items():
        save(folder, name, array)
