"""Uses the Python module as a physicist would, and prints what it has found: use_module.py GALE FOLDER"""

import json
import os
import signal
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.orc

command, folder = map(Path, sys.argv[1:])
os.chdir(folder)
os.environ["PATH"] = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
tempfile.tempdir = str(folder)
import gale  # noqa: E402

before = sorted(os.listdir())
found = gale.select("ds.yaml", Path("tracks.orc"))
assert pa.total_allocated_bytes() < found.nbytes / 100
assert gale.select("ds.yaml", pa.orc.read_table("tracks.orc"), threads=1).equals(found)
assert 0 < len(gale.select("ds.yaml", ["tracks.orc"], cuts={"D_s+": "PT > 3 GeV"})) < len(found)
assert gale.select("ds.yaml", "tracks.orc", cuts={"D_s+": "PT < 0"}).schema.names == found.schema.names
both = gale.select_all("d0-k-pi,ds-phi-pi", "tracks.orc")
assert "D0_M" in both["d0-k-pi"].schema.names and "D_splus_M" in both["ds-phi-pi"].schema.names
try:
    gale.select("ds.yaml", "-absent.orc")
    sys.exit("a missing file was not refused")
except gale.GaleError as error:
    assert "-absent.orc" in str(error), error
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.5)
try:
    gale.select("ds.yaml", "tracks.orc", options=["--watch"])
    sys.exit("it was not interrupted")
except KeyboardInterrupt:
    assert sorted(os.listdir()) == before
print(json.dumps({"rows": len(found), "summary": json.loads(found.schema.metadata[b"gale.summary"])}))
