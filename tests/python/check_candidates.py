"""Reads Ds candidates with Apache's readers or uproot, and checks their kinematics: check_candidates.py FILE"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.orc
import pyarrow.parquet
import uproot

path = Path(sys.argv[1])
if path.suffix == ".root":
    folder = uproot.open(path)["ds-phi-pi"]
    table = pa.table(folder["DecayTree"].arrays(library="np"))
    notes = {name: str(folder[name]) for name in folder.keys(cycle=False, filter_name="gale.*")}
elif path.suffix == ".parquet":
    table = pa.parquet.read_table(path)
    notes = {key.decode(): value.decode() for key, value in pa.parquet.read_metadata(path).metadata.items()}
elif path.suffix == ".arrow":
    file = pa.ipc.open_file(path)
    table, notes = file.read_all(), {key.decode(): value.decode() for key, value in file.metadata.items()}
elif path.suffix == ".orc":
    table = pa.orc.read_table(path)
    notes = {key.decode(): value.decode() for key, value in table.schema.metadata.items()}
else:
    table, notes = pa.csv.read_csv(path), json.loads(Path(f"{path}.json").read_text())
c = {name: table[name].to_numpy() for name in table.column_names}
for mother, daughters in {"phi_1020": ["Kplus", "Kminus"], "D_splus": ["phi_1020", "piplus"]}.items():
    for axis in ["PX", "PY", "PZ", "PE"]:
        np.testing.assert_allclose(c[f"{mother}_{axis}"], sum(c[f"{d}_{axis}"] for d in daughters), atol=1e-6)
for p in ["D_splus", "phi_1020", "Kplus", "Kminus", "piplus"]:
    np.testing.assert_allclose(c[f"{p}_PT"], np.hypot(c[f"{p}_PX"], c[f"{p}_PY"]))
    np.testing.assert_allclose(c[f"{p}_P"], np.hypot(c[f"{p}_PT"], c[f"{p}_PZ"]))
    np.testing.assert_allclose(c[f"{p}_M"], np.sqrt(c[f"{p}_PE"] ** 2 - c[f"{p}_P"] ** 2), atol=1e-4)
sign = np.sign(c["D_splus_ID"])
assert set(sign) == {-1, 1}
for p, pdg in {"D_splus": 431, "Kplus": 321, "Kminus": -321, "piplus": 211}.items():
    assert (c[f"{p}_ID"] == sign * pdg).all()
assert (c["Kplus_ProbNNk"] > 0.3).all() and (c["piplus_ProbNNpi"] > 0.3).all()
events, firsts, counts = np.unique(c["eventNumber"], return_index=True, return_counts=True)
assert (c["totCandidates"] == np.repeat(counts, counts)).all()
assert (c["nCandidate"] == np.arange(len(table)) - np.repeat(firsts, counts)).all()
print(json.dumps({"rows": len(table), "events": len(events), "mean_mass": c["D_splus_M"].mean(), "notes": notes}))
