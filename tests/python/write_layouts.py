"""Writes a file of toy tracks again in each format and layout, as others would: write_layouts.py TRACKS.orc FOLDER

`same/` has all the tracks, `tuples/` has three tracks of each event, and `ambiguous/` needs an option.
"""

import gzip
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet
import uproot

table = pa.orc.read_table(sys.argv[1])
rows = {name: table[name].to_numpy() for name in table.column_names}
rows |= {name: values.astype(np.float64) for name, values in rows.items() if values.dtype == np.float32}
firsts = np.flatnonzero(np.diff(rows["eventNumber"], prepend=-1))
keys = {"run": rows["runNumber"][firsts], "event": rows["eventNumber"][firsts].astype(np.uint64)}
pt = np.hypot(rows["px"], rows["py"])
polar = {"pt": pt, "eta": np.arcsinh(rows["pz"] / pt), "phi": np.arctan2(rows["py"], rows["px"])}
cartesian = {axis: rows[axis] for axis in ["px", "py", "pz"]}
pdg = np.where(rows["probNNk"] > 0.5, 321, -13).astype(np.int32) * rows["charge"]


def lists(prefix, columns):
    return {prefix + name: ak.unflatten(values, rows["eventSize"][firsts]) for name, values in columns.items()}


def write(name, columns, endings, others=()):
    path = Path(sys.argv[2]) / name
    path.parent.mkdir(exist_ok=True)
    arrow = pa.table({name: ak.to_arrow(values, extensionarray=False) for name, values in columns.items()})
    for ending in endings.split():
        if ending.endswith("root"):
            with uproot.recreate(f"{path}.{ending}") as file:
                file.mktree("Runs", {"run": np.int32})
                for tree in ["Tuple/DecayTree", *others]:
                    if ending == "root":
                        types = {name: ak.type(ak.Array(values)).content for name, values in columns.items()}
                        file.mktree(tree, types).extend(columns)
                    else:
                        file.mkrntuple("Events", ak.Array(columns))
        elif ending == "csv.gz":
            with gzip.open(f"{path}.{ending}", "wb") as file:
                pa.csv.write_csv(arrow, file)
        elif ending == "orc":
            signed = [field.with_type(pa.int64()) if field.type == pa.uint64() else field for field in arrow.schema]
            pa.orc.write_table(arrow.cast(pa.schema(signed)), f"{path}.orc")
        else:
            writers = {"parquet": pa.parquet.write_table, "arrow": pa.feather.write_feather, "csv": pa.csv.write_csv}
            writers[ending](arrow, f"{path}.{ending}")


NESTED = "root ntuple.root parquet arrow orc"
ALL = f"{NESTED} csv csv.gz"
write("same/tracks", rows, ALL)
identities = {"PROBNN_K": rows["probNNk"], "ProbPi": rows["probNNpi"]}
by_row = {"Run": rows["runNumber"], "Event": rows["eventNumber"]}
write("same/polar-tracks", by_row | polar | identities | {"pdgId": pdg}, "parquet csv")
write("same/lists", keys | lists("Track_", cartesian | identities | {"Charge": rows["charge"]}), NESTED)
write("same/polar-lists", keys | lists("Track_", polar | identities | {"pdgId": pdg}) | lists("Jet_", polar), NESTED)
records = ak.zip(lists("", cartesian | identities | {"q": rows["charge"]}))
write("same/records", keys | {"tracks": records}, "ntuple.root parquet arrow orc")
write("same/bare-lists", lists("", cartesian | identities | {"q": rows["charge"]}), "parquet")

three = cartesian | identities | {"Charge": rows["charge"]}
first_three = (firsts[:, None] + np.arange(3)).ravel()
write("tuples/tracks", {name: values[first_three] for name, values in (by_row | three).items()}, "csv")
named = {f"H{n + 1}_{name.upper()}": values[firsts + n] for n in range(3) for name, values in three.items()}
mother = {f"B_{name.upper()}": sum(values[firsts + n] for n in range(3)) for name, values in three.items()}
truth = {f"H1_TRUE{name.upper()}": values[firsts] for name, values in (cartesian | {"ID": pdg}).items()}
write("tuples/prefixes", keys | mother | named | truth, ALL)
write(
    "tuples/suffixes", {f"{name}{n + 1}": values[firsts + n] for n in range(3) for name, values in three.items()}, "csv"
)

write("ambiguous/lists", lists("Long_", three) | lists("Down_", three), "parquet")
write("ambiguous/trees", lists("Long_", three), "root", others=["Other/DecayTree"])
write(
    "ambiguous/refitted", named | {f"H1_DTF_{name.upper()}": values[firsts] for name, values in three.items()}, "root"
)
