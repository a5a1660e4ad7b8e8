"""Saves a table as an Arrow stream whose batches cut events in two: write_stream.py IN.orc OUT ROWS [DROPPED...]"""

import sys

import pyarrow as pa
import pyarrow.orc

table = pa.orc.read_table(sys.argv[1]).drop_columns(sys.argv[4:])
with pa.ipc.new_stream(sys.argv[2], table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as stream:
    stream.write_table(table, max_chunksize=int(sys.argv[3]))
