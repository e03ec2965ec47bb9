"""The terms of a small force field: what holds a block in shape."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

BOND, SPRING, ANGLE, PLANAR, STAGGERED, CONTACT = range(6)
"""A spring is no chemical bond. The two torsions have minima at 0 and 180°, and at 60, 180 and 300°."""
_ATOMS_OF_KIND = (2, 2, 3, 4, 4, 2)
TERM = np.dtype([("atoms", np.int64, 4), ("kind", np.int64), ("rest", float), ("stiffness", float)])
"""The last atom is repeated to fill four places. Energies are roughly in kcal/mol, with Å and radians."""


def terms(kind: int, atoms: ArrayLike, stiffness: ArrayLike, rest: ArrayLike = 0.0) -> np.ndarray:
    width = _ATOMS_OF_KIND[kind]
    rows = np.asarray(atoms, np.int64).reshape(-1, width)
    table = np.empty(len(rows), TERM)
    table["atoms"] = rows[:, np.minimum(np.arange(4), width - 1)]
    table["kind"], table["rest"], table["stiffness"] = kind, rest, stiffness
    return table


def held(kind: int, atoms: ArrayLike, stiffness: ArrayLike, positions: np.ndarray) -> np.ndarray:
    """Lengths or angles that rest where `positions` have them."""
    table = terms(kind, atoms, stiffness)
    table["rest"] = (angles if kind == ANGLE else lengths)(table["atoms"], positions)
    return table


def combined(tables: list[np.ndarray], starts: ArrayLike = 0) -> np.ndarray:
    """Each table's atoms are counted from its start."""
    table = np.frombuffer(bytearray().join(tables), TERM)  # type: ignore[arg-type]  # Far faster than numpy's.
    table["atoms"] += np.repeat(np.broadcast_to(starts, len(tables)), list(map(len, tables)))[:, None]
    return table


def lengths(atoms: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.linalg.norm(positions[atoms[:, 0]] - positions[atoms[:, 1]], axis=1)


def angles(atoms: np.ndarray, positions: np.ndarray) -> np.ndarray:
    one, other = (unit(positions[atoms[:, end]] - positions[atoms[:, 1]]) for end in (0, 2))
    return np.arccos(np.clip((one * other).sum(1), -1, 1))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(-1, keepdims=True)), 1e-9)


def neighbour_lists(count: int, bonds: list[tuple[int, int]]) -> list[list[int]]:
    around: list[list[int]] = [[] for _ in range(count)]
    for one, other in bonds:
        around[one].append(other)
        around[other].append(one)
    return around


def corners(around: list[list[int]]) -> list[tuple[int, int, int]]:
    """The atoms of each angle."""
    return [(a, centre, b) for centre, near in enumerate(around) for a, b in combinations(near, 2)]


def chains(around: list[list[int]], one: int, other: int) -> list[tuple[int, int, int, int]]:
    """The atoms of each torsion about a bond."""
    return [(a, one, other, d) for a in around[one] for d in around[other] if other != a != d != one]
