"""Periodic neighbour lists."""

import sys
from itertools import permutations
from typing import NamedTuple

import numpy as np

from mofkit_data.structure import Structure

# vesin imports torch if it can, which takes seconds and is of no use for numpy arrays.
if "torch" in sys.modules:
    import vesin
else:
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import vesin
    finally:
        del sys.modules["torch"]

_MAX_SKEW = 3.0


class Pairs(NamedTuple):
    """The neighbour lies at `fractional[neighbour] + shift`, seen from `fractional[centre]`."""

    centre: np.ndarray
    neighbour: np.ndarray
    shift: np.ndarray
    distance: np.ndarray

    def where(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


def neighbour_pairs(structure: Structure, cutoff: float, *, both_ways: bool = True) -> Pairs:
    """All pairs closer than `cutoff` Å, an atom with its own images included, in no set order."""
    basis = _short_basis(structure.cell)
    search = vesin.NeighborList(cutoff=cutoff, full_list=both_ways, n_threads=1)
    box = structure.cell if basis is None else basis @ structure.cell
    centre, neighbour, shift, distance = search.compute(structure.positions, box, True, "ijSd")
    return Pairs(centre, neighbour, shift if basis is None else shift @ basis, distance)


def volume(cell: np.ndarray) -> float:
    return abs(float(np.linalg.det(cell)))


def _short_basis(cell: np.ndarray) -> np.ndarray | None:
    """Whole-number combinations of a skewed cell's rows that are quicker to search; None if it is fine."""
    if np.prod((cell * cell).sum(axis=1)) < (_MAX_SKEW * volume(cell)) ** 2:
        return None
    basis = np.eye(3, dtype=np.int64)
    shortened = True
    while shortened:
        shortened = False
        for long, short in permutations(range(3), 2):
            step = basis[short] @ cell
            overlap = (basis[long] @ cell) @ step / (step @ step)
            if abs(overlap) > 0.501:
                basis[long] -= round(overlap) * basis[short]
                shortened = True
    return basis
