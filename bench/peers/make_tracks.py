#!/usr/bin/env python3
"""Write toy LHCb-like tracks with third-party writers (ORC C++, Parquet C++, uproot).

    make_tracks.py OUT_DIR --events 500000 --files 4 --formats orc-none,orc-zstd,parquet,root

Events hold about 46.5 tracks, as in the ELPACO data set. Some carry Ds or D+ -> phi pi,
an inclusive phi, or D0 -> K pi. Momenta are in MeV; `energy` uses the pion mass, as a
reconstruction that does not know the species would.
"""

import argparse
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.orc
import pyarrow.parquet

M_PI, M_K, M_PHI, M_DS, M_DPLUS, M_D0 = 139.57039, 493.677, 1019.461, 1968.35, 1869.66, 1864.84
PION, KAON, PROTON = 0, 1, 2


@numba.njit(cache=True)
def launch(mass: float, pt_scale: float) -> Any:
    pt = 50.0 + np.random.gamma(2.0, pt_scale)
    azimuth = np.random.uniform(-np.pi, np.pi)
    pz = pt * np.sinh(np.random.uniform(2.0, 5.0))
    return np.array([pt * np.cos(azimuth), pt * np.sin(azimuth), pz, np.sqrt(pt * pt + pz * pz + mass * mass)])


@numba.njit(cache=True)
def decay(parent: Any, mass: float, m1: float, m2: float) -> tuple[Any, Any]:
    """Isotropic two-body decay, boosted to the laboratory."""
    q = np.sqrt((mass**2 - (m1 + m2) ** 2) * (mass**2 - (m1 - m2) ** 2)) / (2 * mass)
    cos, azimuth = np.random.uniform(-1, 1), np.random.uniform(-np.pi, np.pi)
    sin = np.sqrt(1 - cos * cos)
    rest = q * np.array([sin * np.cos(azimuth), sin * np.sin(azimuth), cos])
    e_rest = np.sqrt(q * q + m1 * m1)
    energy = (parent[3] * e_rest + (parent[:3] * rest).sum()) / mass
    first = np.empty(4)
    first[:3] = rest + parent[:3] * (e_rest + energy) / (parent[3] + mass)
    first[3] = energy
    return first, parent - first


@numba.njit(cache=True)
def phi_mass() -> float:
    while True:
        mass = M_PHI + 0.5 * 4.249 * np.random.standard_cauchy()
        if 990.0 < mass < 1100.0:
            return mass


@numba.njit(cache=True)
def put(out: Any, row: int, p4: Any, charge: int, species: int) -> None:
    out[row, :3] = p4[:3] * (1 + 0.005 * np.random.normal())
    out[row, 3] = charge
    out[row, 4] = np.random.beta(5, 1) if species == PION else np.random.beta(0.6, 4)
    out[row, 5] = np.random.beta(4, 1) if species == KAON else np.random.beta(0.4, 6)


@numba.njit(cache=True)
def generate(events: int, seed: int, mean_tracks: float) -> tuple[Any, Any]:
    np.random.seed(seed)
    sizes = np.array([3 + np.random.poisson(np.random.gamma(4.0, (mean_tracks - 3) / 4.0)) for _ in range(events)])
    out = np.empty((sizes.sum(), 6), np.float32)
    start = 0
    for size in sizes:
        row, kind, sign = start, np.random.random(), 1 if np.random.random() < 0.5 else -1
        if kind < 0.045:
            m_phi = phi_mass()
            if kind < 0.015:
                m_d = M_DS if kind < 0.010 else M_DPLUS
                phi, pion = decay(launch(m_d, 1500.0), m_d, m_phi, M_PI)
                put(out, row, pion, sign, PION)
                row += 1
            else:
                phi = launch(m_phi, 600.0)
            plus, minus = decay(phi, m_phi, M_K, M_K)
            put(out, row, plus, 1, KAON)
            put(out, row + 1, minus, -1, KAON)
            row += 2
        elif kind < 0.065:
            kaon, pion = decay(launch(M_D0, 1500.0), M_D0, M_K, M_PI)
            put(out, row, kaon, -sign, KAON)
            put(out, row + 1, pion, sign, PION)
            row += 2
        for rest in range(row, start + size):
            draw = np.random.random()
            species = PION if draw < 0.80 else KAON if draw < 0.93 else PROTON
            put(out, rest, launch(M_PI, 280.0), 1 if np.random.random() < 0.5 else -1, species)
        out[start : start + size] = out[start : start + size][np.random.permutation(size)]
        start += int(size)
    return sizes, out


def track_table(events: int, seed: int, run: int, mean_tracks: float) -> tuple[pa.Table, np.ndarray]:
    sizes, raw = generate(events, seed, mean_tracks)
    px, py, pz, charge, prob_pi, prob_k = np.ascontiguousarray(raw.T)
    event_numbers = np.cumsum(np.random.default_rng(seed).integers(1, 2000, events))
    p2 = sum(axis.astype(np.float64) ** 2 for axis in (px, py, pz))
    table = pa.table(
        {
            "runNumber": np.full(len(px), run, np.int32),
            "eventNumber": np.repeat(event_numbers, sizes),
            "eventSize": np.repeat(sizes, sizes).astype(np.int32),
            "px": px,
            "py": py,
            "pz": pz,
            "energy": np.sqrt(p2 + M_PI**2).astype(np.float32),
            "charge": charge.astype(np.int8),
            "probNNpi": prob_pi,
            "probNNk": prob_k,
        }
    )
    return table, sizes


def with_more_columns(table: pa.Table, seed: int) -> pa.Table:
    """Adds what real lines cut on too. Of the tracks, 10% are displaced, 7% look like protons and 2% like muons."""
    random, rows = np.random.default_rng(seed), len(table)
    ip_chi2 = np.where(random.random(rows) < 0.1, random.lognormal(4, 1.5, rows), random.chisquare(2, rows))
    table = table.append_column("ipChi2", pa.array(ip_chi2.astype(np.float32)))
    for name, share in {"probNNp": 0.07, "probNNmu": 0.02}.items():
        values = np.where(random.random(rows) < share, random.beta(4, 1, rows), random.beta(0.3, 12, rows))
        table = table.append_column(name, pa.array(values.astype(np.float32)))
    return table


def write_root(path: Path, table: pa.Table, sizes: np.ndarray) -> None:
    """One entry per event, tracks as variable-length branches."""
    import awkward as ak
    import uproot

    first = np.cumsum(sizes) - sizes
    names = ["px", "py", "pz", "energy", "charge", "probNNpi", "probNNk"]
    columns = {name: table[name].to_numpy()[first] for name in ("runNumber", "eventNumber")}
    columns["Track"] = ak.unflatten(ak.zip({name: table[name].to_numpy() for name in names}), sizes)
    with uproot.recreate(path, compression=uproot.ZSTD(3)) as file:
        tree = file.mktree("Events", {k: v.type.content if k == "Track" else v.dtype for k, v in columns.items()})
        for at in range(0, len(sizes), 10_000):
            tree.extend({k: v[at : at + 10_000] for k, v in columns.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--events", type=int, default=100_000)
    parser.add_argument("--files", type=int, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mean-tracks", type=float, default=46.5)
    parser.add_argument("--formats", default="orc-zstd", help="orc-CODEC, parquet, root, arrow, csv")
    parser.add_argument("--more-columns", action="store_true", help="add ipChi2, probNNp and probNNmu")
    args = parser.parse_args()
    for index in range(args.files):
        table, sizes = track_table(
            args.events // args.files, args.seed * 1000 + index, 170_000 + index, args.mean_tracks
        )
        if args.more_columns:
            table = with_more_columns(table, args.seed * 1000 + index)
        for form in args.formats.split(","):
            kind, _, codec = form.partition("-")
            path = args.out / form / f"tracks-{index:03}.{kind}"
            path.parent.mkdir(parents=True, exist_ok=True)
            if kind == "orc":
                pa.orc.write_table(table, path, compression=codec.replace("none", "uncompressed"), batch_size=8192)
            elif kind == "parquet":
                pa.parquet.write_table(table, path, compression="zstd", use_dictionary=["runNumber", "charge"])
            elif kind == "arrow":
                pa.feather.write_feather(table, path)
            elif kind == "csv":
                pa.csv.write_csv(table, path)
            else:
                write_root(path, table, sizes)


if __name__ == "__main__":
    main()
