"""Finds particle decays in files of tracks, or in an Arrow table, with the gale command that comes with this module."""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import pyarrow as pa

__all__ = ["GaleError", "select", "select_all"]

type Name = str | os.PathLike[str]
type Tracks = Name | Iterable[Name] | pa.Table | pa.RecordBatch | pa.RecordBatchReader


class GaleError(RuntimeError):
    """Gale has refused its input, or has failed. The message names the place, the cause and the way out."""


def _command() -> str:
    """The one that was installed with this module, even if its environment is not active."""
    folders = [sysconfig.get_path("scripts"), sysconfig.get_path("scripts", "posix_user"), *os.get_exec_path()]
    if command := shutil.which("gale", path=os.pathsep.join(folders)):
        return command
    raise GaleError("the gale command is missing; install this package again")


def _inputs(tracks: Tracks, folder: Path) -> list[str]:
    if hasattr(tracks, "__arrow_c_stream__"):
        batches = pa.RecordBatchReader.from_stream(tracks)
        with pa.ipc.new_file(path := str(folder / "table.arrow"), batches.schema) as file:
            for batch in batches:
                file.write_batch(batch)
        return [path]
    return [os.fspath(name) for name in ([tracks] if isinstance(tracks, str | os.PathLike) else tracks)]


def select_all(selections: Name, tracks: Tracks, options: Sequence[str] = ()) -> dict[str, pa.Table]:
    """The candidates of each selection of a file, by name. The options are those of `gale select`."""
    with tempfile.TemporaryDirectory(prefix="gale-") as name:
        (out := Path(name, "out")).mkdir()
        words = [
            f"--out={out / 'candidates.arrow'}",
            "--json",
            *options,
            "--",
            selections,
            *_inputs(tracks, Path(name)),
        ]
        # Ctrl-C raises KeyboardInterrupt here, upon which the command is ended.
        done = subprocess.run([_command(), "select", *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
        if done.returncode:
            raise GaleError(done.stderr.strip().removeprefix("gale: ") or f"it has ended with status {done.returncode}")
        for line in done.stderr.splitlines():
            if line.startswith(" WARN "):
                warnings.warn(line.removeprefix(" WARN "), stacklevel=2)
        summary, tables = json.loads(done.stdout), {}
        for found, path in zip(summary["selections"], summary["outputs"], strict=True):
            # The table is a view of the file's pages, which outlast its name.
            table = pa.ipc.open_file(pa.memory_map(path)).read_all()
            tables[found["name"]] = table.replace_schema_metadata({"gale.summary": json.dumps(found)})
        return tables


def select(
    selection: Name,
    tracks: Tracks,
    *,
    cuts: Mapping[str, str] | None = None,
    units: Literal["MeV", "GeV"] | None = None,
    tree: str | None = None,
    collection: str | None = None,
    columns: Mapping[str, str] | None = None,
    threads: int | None = None,
    options: Sequence[str] = (),
) -> pa.Table:
    """The candidates of one selection: a file, the name of a ready one, or a decay descriptor.

    The tracks are files, folders or globs, or anything that gives an Arrow stream, as the tables of pyarrow, pandas and
    Polars do. The cut flow, the histogram and the fit are JSON in the schema's metadata, under `gale.summary`.
    """
    named = {"units": units, "tree": tree, "collection": collection, "threads": threads}
    words = [f"--{name}={value}" for name, value in named.items() if value is not None]
    words += [f"--cut={particle}: {cut}" for particle, cut in (cuts or {}).items()]
    words += [f"--column={role}={name}" for role, name in (columns or {}).items()]
    first, *others = select_all(selection, tracks, [*words, *options]).values()
    if others:
        raise GaleError(f"{selection} has several selections; use select_all")
    return first
