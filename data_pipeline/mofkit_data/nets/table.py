"""What is known of each of the RCSR's nets, as `make_table.py` computes it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

TABLE = Path(__file__).with_name("rcsr_vertices.npz")


class NetTable(NamedTuple):
    """A set of coordination numbers is an integer, with the bit of each set."""

    names: np.ndarray
    """Sorted."""
    periodicity: np.ndarray
    vertex_kinds: np.ndarray
    edge_kinds: np.ndarray
    coordinations: np.ndarray
    """The set of each net."""
    sides: np.ndarray
    """(nets, 2): if every edge joins two sides, as of nodes and linkers, the set of each. Otherwise 0."""
    vertex_starts: np.ndarray
    """Where each net's rows begin in the next four, which have one for each figure of its vertices."""
    degrees: np.ndarray
    neighbours: np.ndarray
    """The set of a vertex's neighbours."""
    shares: np.ndarray
    figures: np.ndarray

    def any_vertex(self, marks: np.ndarray) -> np.ndarray:
        """For each net: whether any of its vertices is marked, or the union of their sets."""
        return np.bitwise_or.reduceat(marks, self.vertex_starts)


@cache
def net_table() -> NetTable:
    with np.load(TABLE) as arrays:
        return NetTable(**arrays)


@cache
def net_numbers() -> dict[str, int]:
    return {name: number for number, name in enumerate(net_table().names.tolist())}
