"""Periodic neighbour lists."""

import math
import sys
from typing import NamedTuple

import numpy as np

from mofkit_data.crystal.parts import Parts, parts_of
from mofkit_data.crystal.periodic import packed
from mofkit_data.crystal.structure import Structure

# vesin imports torch if it can, which takes seconds and is of no use for numpy arrays.
if "torch" in sys.modules:
    import vesin
else:
    sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import vesin
    finally:
        del sys.modules["torch"]

_MAX_SKEW = 2.0
_SAME_BASIS = np.eye(3, dtype=np.int64)


class Pairs(NamedTuple):
    """The neighbour lies at `fractional[neighbour] + shift`, seen from `fractional[centre]`."""

    centre: np.ndarray
    neighbour: np.ndarray
    shift: np.ndarray
    """(pairs, 3) integers."""
    distance: np.ndarray
    """In Å."""

    @property
    def ends(self) -> np.ndarray:
        """(2, pairs)."""
        return np.array(self[:2])

    @property
    def both_ways(self) -> np.ndarray:
        """(2, 2 pairs): the `ends`, and then each pair from its other end."""
        return np.concatenate([self[:2], self[1::-1]], axis=1)

    def where(self, chosen: np.ndarray) -> "Pairs":
        rows = chosen.nonzero()[0] if chosen.dtype == bool else chosen
        return Pairs(self.centre[rows], self.neighbour[rows], self.shift.take(rows, 0), self.distance[rows])

    def without(self, spare: np.ndarray) -> "Pairs":
        return self.where(~spare) if spare.any() else self

    def parts(self, atoms: int) -> Parts:
        return parts_of(atoms, self.centre, self.neighbour, packed(self.shift))


def neighbour_pairs(structure: Structure, cutoff: float, *, both_ways: bool = True) -> Pairs:
    """All pairs closer than `cutoff` Å, an atom with its own images included, in no set order."""
    basis = short_basis(structure.cell)
    centre, neighbour, shift, distance = _search(structure, basis, cutoff, both_ways, "ijSd")
    if basis is not _SAME_BASIS:
        shift = shift @ basis.astype(float)  # Products of integers are slow.
    return Pairs(centre, neighbour, shift.astype(np.int64), distance)


def pair_distances(structure: Structure, cutoff: float) -> list[np.ndarray]:
    """The two atoms and the distance of each of the `neighbour_pairs`, listed once."""
    return _search(structure, short_basis(structure.cell), cutoff, False, "ijd")


def _search(
    structure: Structure, basis: np.ndarray, cutoff: float, both_ways: bool, quantities: str
) -> list[np.ndarray]:
    search = vesin.NeighborList(cutoff=cutoff, full_list=both_ways, n_threads=1)
    found = search.compute(structure.positions, basis @ structure.cell, periodic=True, quantities=quantities)
    return [found[0].view(np.int64), found[1].view(np.int64), *found[2:]]


def wrapped(fractional: np.ndarray) -> np.ndarray:
    """Into the cell: `fractional % 1`, which is ten times slower."""
    return fractional - np.floor(fractional)


def volume(cell: np.ndarray) -> float:
    (a, b, c), (d, e, f), (g, h, i) = cell.tolist()  # Faster than numpy, for one small matrix.
    return abs(a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g))


def short_basis(cell: np.ndarray) -> np.ndarray:
    """Whole-number combinations of the cell's rows that span the same lattice and are not badly skewed."""
    if math.prod(math.hypot(*row) for row in cell.tolist()) < _MAX_SKEW * volume(cell):
        return _SAME_BASIS
    basis = _SAME_BASIS.copy()
    shortened = True
    while shortened:
        shortened = False
        for axis in range(3):
            one, other = basis[axis - 1], basis[axis - 2]
            for step in (one, other, one + other, one - other):
                vector = step @ cell
                overlap = (basis[axis] @ cell) @ vector / (vector @ vector)
                if abs(overlap) > 0.501:
                    basis[axis] -= round(overlap) * step
                    shortened = True
    return basis
