"""AuToGraFS's libraries of nets and building blocks.

Its own loader takes seconds to import pymatgen and to parse every net, so its files are read here as needed.
"""

import gzip
import json
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution
from typing import Any

import numpy as np

from mofkit_data.elements import ATOMIC_NUMBERS


def _read(name: str) -> bytes:
    return distribution("autografs").locate_file(f"autografs/data/{name}").read_bytes()  # type: ignore[attr-defined]


@cache
def _nets() -> bytes:
    return gzip.decompress(_read("topologies.json.gz"))


def blueprint(name: str) -> dict[str, Any] | None:
    """The net's `cell`, and its `slots`: the points at which blocks meet, around each vertex and edge."""
    nets, opening = _nets(), b':{"cell"'
    if (found := nets.find(json.dumps(name).encode() + opening)) < 0:
        return None
    start = nets.index(b"{", found)
    return json.JSONDecoder().raw_decode(nets[start : nets.find(opening, start)].decode())[0]


def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The atomic numbers and positions of the blocks that came from PORMAKE. A connection point is 0."""
    lines = iter(_read("pormake.xyz").decode().splitlines())
    for count in filter(str.strip, lines):
        _, *rows = (next(lines).split() for _ in range(int(count) + 1))
        yield (
            np.array([ATOMIC_NUMBERS.get(row[0], 0) for row in rows]),
            np.array([row[1:4] for row in rows], float),
        )
