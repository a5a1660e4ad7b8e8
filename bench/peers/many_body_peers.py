#!/usr/bin/env python3
"""The three-body and four-body selections of bench/, as numba loops under Apache's ORC reader.

    many_body_peers.py {three,four} FILE... [--threads N]

Tracks are filtered once for each event, nothing is allocated for one, and a partial combination that is already too
heavy is dropped. The output and the timing are those of ds_peers.py.
"""

from typing import Any

import numba
import numpy as np
import pyarrow.orc
from ds_peers import COLUMNS, M_K, M_PI, Found, Pass, main, over_files

LOW, HIGH = 1800.0, 1940.0
# Each selection's least ProbNN, its least pT of a kaon and of a pion, and its least pT of the mother.
CUTS = {"three": (0.3, 250.0, 250.0, 2500.0), "four": (0.5, 500.0, 400.0, 3000.0)}


@numba.njit(nogil=True, cache=True, inline="always")
def keep(lists: Any, rows: Any, sizes: Any, which: int, row: int, x: float, y: float, z: float, mass: float) -> None:
    slot = sizes[which]
    lists[which, slot, 0], lists[which, slot, 1], lists[which, slot, 2] = x, y, z
    lists[which, slot, 3], rows[which, slot] = np.sqrt(x * x + y * y + z * z + mass * mass), row
    sizes[which] = slot + 1


@numba.njit(nogil=True, cache=True, inline="always")
def add(p: Any, tracks: Any, at: int) -> Any:
    x, y, z, e = p[0] + tracks[at, 0], p[1] + tracks[at, 1], p[2] + tracks[at, 2], p[3] + tracks[at, 3]
    return x, y, z, e, e * e - x * x - y * y - z * z


@numba.njit(nogil=True, cache=True)
def combine(bodies: int, cuts: Any, run: Any, event: Any, px: Any, py: Any, pz: Any, q: Any, pi: Any, k: Any) -> Found:
    prob_min, kaon_pt, pion_pt, mother_pt = cuts
    count, total, start = 0, 0.0, 0
    # Positive kaons, negative kaons, positive pions and negative pions.
    lists, rows, sizes = np.empty((4, 4096, 4)), np.empty((4, 4096), np.int64), np.zeros(4, np.int64)
    while start < len(px):
        end, sizes[:] = start, 0
        while end < len(px) and event[end] == event[start] and run[end] == run[start]:
            x, y, z, side = np.float64(px[end]), np.float64(py[end]), np.float64(pz[end]), 0 if q[end] > 0 else 1
            if k[end] > prob_min and x * x + y * y > kaon_pt**2:
                keep(lists, rows, sizes, side, end, x, y, z, M_K)
            if pi[end] > prob_min and x * x + y * y > pion_pt**2:
                keep(lists, rows, sizes, 2 + side, end, x, y, z, M_PI)
            end += 1
        for side in range(2):
            same, other = 2 + side, 3 - side
            for a in range(sizes[side]):
                kaon = add((0.0, 0.0, 0.0, 0.0), lists[side], a)
                for b in range(sizes[other]):
                    two = add(kaon, lists[other], b)
                    if two[4] > (HIGH - (bodies - 2) * M_PI) ** 2:
                        continue
                    for c in range(b + 1, sizes[other]):
                        three = add(two, lists[other], c)
                        if bodies == 3:
                            if LOW**2 <= three[4] <= HIGH**2 and three[0] ** 2 + three[1] ** 2 > mother_pt**2:
                                count, total = count + 1, total + np.sqrt(three[4])
                        elif three[4] <= (HIGH - M_PI) ** 2:
                            for d in range(sizes[same]):
                                four = add(three, lists[same], d)
                                if (
                                    LOW**2 <= four[4] <= HIGH**2
                                    and four[0] ** 2 + four[1] ** 2 > mother_pt**2
                                    and rows[same, d] != rows[side, a]
                                ):
                                    count, total = count + 1, total + np.sqrt(four[4])
        start = end
    return count, total


def with_bodies(bodies: int, name: str, files: list[str], threads: int) -> Pass:
    def one(path: str) -> Found:
        table = pyarrow.orc.ORCFile(pyarrow.memory_map(path)).read(columns=COLUMNS)
        return combine(bodies, CUTS[name], *(table[column].to_numpy() for column in COLUMNS))

    one(files[0])
    return over_files(one, files, threads)


if __name__ == "__main__":
    main({"three": lambda *args: with_bodies(3, "three", *args), "four": lambda *args: with_bodies(4, "four", *args)})
