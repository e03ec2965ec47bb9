"""Which atoms are connected, and whether what they form is endless."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mofkit_data.compiled import helper, kernel
from mofkit_data.crystal.periodic import Lattice, spanned


@dataclass(frozen=True, eq=False)
class Parts:
    first: np.ndarray
    """For each atom, the first atom of its part."""
    cell: np.ndarray
    """For each atom, the packed cell in which it joins that one."""
    endless: np.ndarray
    """(atoms,) bool: those of chains, layers and frameworks."""
    owners: np.ndarray
    cycles: np.ndarray
    """Packed shifts, each of which maps the part of its owner onto itself."""

    @cached_property
    def lattices(self) -> dict[int, Lattice]:
        """By the first atom of each endless part, the shifts that map it onto itself."""
        cycles: dict[int, set[int]] = {}
        for owner, cycle in zip(self.owners.tolist(), np.abs(self.cycles).tolist(), strict=True):
            cycles.setdefault(owner, set()).add(cycle)
        return {owner: spanned(frozenset(own)) for owner, own in cycles.items()}

    @property
    def periodicity(self) -> int:
        """Of the most extended part: 1 for chains, 2 for layers, 3; 0 if there are only molecules."""
        return max(map(len, self.lattices.values()), default=0)

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each atom, the sum of the values of its part's atoms."""
        return np.bincount(self.first, values)[self.first]


def parts_of(atoms: int, one: np.ndarray, other: np.ndarray, shift: np.ndarray) -> Parts:
    """Of bonds from `one` to `other`, which lies in the cell of the packed `shift`."""
    first, cell = _connected(atoms, *map(np.ascontiguousarray, (one, other, shift)))
    cycles = cell[one] + shift - cell[other]
    closing = cycles.nonzero()
    owners, endless = first[one[closing]], np.zeros(atoms, bool)
    endless[owners] = True
    return Parts(first, cell, endless[first], owners, cycles[closing])


@kernel
def _connected(
    atoms: int, one: np.ndarray, other: np.ndarray, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By union and find: each atom's first, and the cell in which it joins that one."""
    leader, cell = np.arange(atoms), np.zeros(atoms, np.int64)
    for bond in range(len(one)):
        root, here = _root(leader, cell, one[bond])
        other_root, there = _root(leader, cell, other[bond])
        if root < other_root:
            leader[other_root], cell[other_root] = root, here + shift[bond] - there
        elif other_root < root:
            leader[root], cell[root] = other_root, there - shift[bond] - here
    for atom in range(atoms):
        leader[atom], cell[atom] = _root(leader, cell, atom)
    return leader, cell


@helper
def _root(leader: np.ndarray, cell: np.ndarray, atom: int) -> tuple[int, int]:
    total = 0
    while leader[atom] != atom:
        above = leader[atom]
        leader[atom], cell[atom] = leader[above], cell[atom] + cell[above]
        total += cell[atom]
        atom = leader[atom]
    return atom, total
