"""Open metal sites, by the rule of CoRE MOF 2019 (Chung et al., J. Chem. Eng. Data 64, 5985)."""

import numpy as np

from mofkit_data.crystal.bonds import SLACK, bond_vectors, is_metal, stretch
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.structure import Structure
from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.vectors import column, cross, distance, dot, plus, unit

_IN_PLANE = np.sin(np.radians(15))
"""An atom lies in the plane of three others if each sees it less than this far out of it."""
_MOST_NEIGHBOURS = 24
"""Only overlapping disorder gives a metal more, and it leaves no side bare."""


def open_metals(structure: Structure, bonds: Pairs) -> np.ndarray:
    """(atoms,) bool: the metals that have all their neighbours on one side of a plane, or in it."""
    metal = is_metal(structure.numbers)
    bonds = bonds.where(metal[bonds.centre] | metal[bonds.neighbour])
    bonds = bonds.where(stretch(structure.numbers, bonds) < SLACK)
    ends, vectors = bonds.ends.ravel(), bond_vectors(structure, bonds)
    order = ends.argsort()
    arms = np.zeros((4, len(ends)))
    arms[:3] = np.vstack([vectors, -vectors])[order].T
    return _have_bare_sides(metal, np.searchsorted(ends[order], np.arange(len(metal) + 1)), arms)


@kernel
def _have_bare_sides(metal: np.ndarray, starts: np.ndarray, arms: np.ndarray) -> np.ndarray:
    bare = np.zeros(len(metal), np.bool_)
    site = np.zeros((4, _MOST_NEIGHBOURS + 1))  # The metal comes first, at the origin.
    for atom in range(len(metal)):
        count = starts[atom + 1] - starts[atom]
        if metal[atom] and count <= _MOST_NEIGHBOURS:
            for arm in range(count):
                for axis in range(3):
                    site[axis, arm + 1] = arms[axis, starts[atom] + arm]
            bare[atom] = count < 4 or _has_bare_side(site, count + 1)
    return bare


@inlined
def _has_bare_side(site: np.ndarray, atoms: int) -> bool:
    for first in range(atoms):
        for second in range(first):
            for third in range(second):
                if _is_bare_beyond(site, atoms, first, second, third):
                    return True
    return False


@inlined
def _is_bare_beyond(site: np.ndarray, atoms: int, first: int, second: int, third: int) -> bool:
    """Whether the plane of these three has a side with no neighbour, and the metal in it or on that side."""
    a, b, c = column(site, first), column(site, second), column(site, third)
    normal = cross(plus(b, -1.0, a), plus(c, -1.0, a))
    if dot(normal, normal) < 0.01:  # In a line, to within a file's rounding.
        return False
    normal, bare_above, bare_below = unit(normal), True, True
    for atom in range(atoms):
        place = column(site, atom)
        height = dot(plus(place, -1.0, a), normal) * (1 if atom else -1)
        tolerance = _IN_PLANE * min(distance(place, a), distance(place, b), distance(place, c)) + 1e-6
        bare_above &= height < tolerance
        bare_below &= height > -tolerance
    return bare_above or bare_below
