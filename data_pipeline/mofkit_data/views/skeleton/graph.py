"""The graph that both sources give, and its quotient by the atoms that are bonded alike."""

import math
from typing import NamedTuple

import numpy as np

from mofkit_data.compiled import helper, kernel
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.refinement import ranks, refine

RING_SIZES = (3, 4, 5, 6)
ATOM_FACTS, ATOM_SHAPE, BOND_FACTS, BOND_SHAPE, OVERALL = 16, 42, 6, 7, 28
"""The widths of a skeleton's tables. A source leaves at zero the columns that it cannot fill."""

_RING_BITS = 2 ** np.arange(len(RING_SIZES))
# Before a source's own facts, an atom has columns for its hydrogens, its degree and its rings.
_HYDROGENS, _DEGREES, _RINGS = 3, 9, len(RING_SIZES)
_COUNTED = _HYDROGENS + _DEGREES + _RINGS


class Skeleton(NamedTuple):
    """Hydrogens are counts on their atoms. Each bond is listed from both ends."""

    numbers: np.ndarray
    hydrogens: np.ndarray
    colours: np.ndarray
    """Whole numbers that part atoms which the element and the hydrogens would not."""
    atom_facts: np.ndarray
    atom_shape: np.ndarray
    """What an experiment would measure a little differently, unlike the facts."""
    centre: np.ndarray
    neighbour: np.ndarray
    rings: np.ndarray
    """(bonds, RING_SIZES) bool."""
    bond_facts: np.ndarray
    stretch: np.ndarray
    """A bond's length less its atoms' covalent radii, in Å."""
    bond_shape: np.ndarray
    overall: np.ndarray


def classes_of(skeleton: Skeleton) -> np.ndarray:
    """They follow from the bonds alone, so a distorted crystal has as few as a symmetric one."""
    colours = (skeleton.colours * 128 + skeleton.numbers) * 16 + skeleton.hydrogens
    return refine(colours, skeleton.centre, skeleton.neighbour, skeleton.rings @ _RING_BITS)


def merged(skeleton: Skeleton) -> dict[str, np.ndarray]:
    """One node for each class of atoms and one edge for each pair of classes, with mean features."""
    numbers, hydrogens, centre, rings = skeleton.numbers, skeleton.hydrogens, skeleton.centre, skeleton.rings
    classes = classes_of(skeleton)
    members = np.bincount(classes)
    elements = np.empty(len(members), np.uint8)
    elements[classes] = numbers
    metals = members * is_metal(elements)
    atom_facts = _atom_facts(classes, len(members), hydrogens, centre, rings, skeleton.atom_facts)
    kind, ends, weight, stretch = _edges(classes, members, centre, skeleton.neighbour, skeleton.stretch)
    bond_facts = np.concatenate([rings, skeleton.bond_facts], axis=1, dtype=float)
    measures = {
        "share": members / len(numbers),
        "metal_share": metals / max(metals.sum(), 1),
        "atom_facts": atom_facts,
        "atom_shape": means(classes, skeleton.atom_shape, len(members), ATOM_SHAPE),
        "weight": weight,
        "bond_facts": means(kind, bond_facts, len(weight), _RINGS + BOND_FACTS),
        "stretch": stretch,
        "bond_shape": means(kind, skeleton.bond_shape, len(weight), BOND_SHAPE),
        "overall": np.concatenate([skeleton.overall, np.zeros(OVERALL - len(skeleton.overall))]),
    }
    tables = {name: table.astype(np.float32).ravel() for name, table in measures.items()}
    return tables | {"numbers": elements, "centre": ends[0], "neighbour": ends[1]}


@helper
def _means(groups: np.ndarray, table: np.ndarray, count: int, width: int) -> np.ndarray:
    """The mean of a table's rows in each of `count` groups, with zeros up to `width`."""
    found, members = np.zeros((count, width)), np.zeros(count)
    for row in range(len(groups)):
        members[groups[row]] += 1
        for column in range(table.shape[1]):
            found[groups[row], column] += table[row, column]
    for group in range(count):
        if members[group] > 1:
            for column in range(table.shape[1]):
                found[group, column] /= members[group]
    return found


means = kernel(_means)


@kernel
def _atom_facts(
    classes: np.ndarray,
    count: int,
    hydrogens: np.ndarray,
    centre: np.ndarray,
    rings: np.ndarray,
    own: np.ndarray,
) -> np.ndarray:
    table, degree = np.zeros((len(classes), _COUNTED + own.shape[1])), np.zeros_like(classes)
    for bond in range(len(centre)):
        degree[centre[bond]] += 1
        for size in range(_RINGS):
            if rings[bond, size]:
                table[centre[bond], _HYDROGENS + _DEGREES + size] = 1
    for atom in range(len(classes)):
        for step in range(min(hydrogens[atom], _HYDROGENS)):
            table[atom, step] = 1
        if degree[atom]:
            table[atom, _HYDROGENS + min(degree[atom], _DEGREES) - 1] = 1
        for column in range(own.shape[1]):
            table[atom, _COUNTED + column] = own[atom, column]
    return _means(classes, table, count, _COUNTED + ATOM_FACTS)


@kernel
def _edges(
    classes: np.ndarray, members: np.ndarray, centre: np.ndarray, neighbour: np.ndarray, stretch: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The edge of each bond; and each edge's classes, its weight, and the mean and spread of its stretch."""
    pairs = np.empty(len(centre), np.uint64)
    for bond in range(len(centre)):
        pairs[bond] = classes[centre[bond]] * len(members) + classes[neighbour[bond]]
    kind, count = ranks(pairs)
    ends, weight, moments = np.empty((2, count), np.int32), np.zeros(count), np.zeros((count, 2))
    for bond in range(len(centre)):
        ends[0, kind[bond]], ends[1, kind[bond]] = classes[centre[bond]], classes[neighbour[bond]]
        weight[kind[bond]] += 1
        moments[kind[bond], 0] += stretch[bond]
    for bond in range(len(centre)):
        deviation = stretch[bond] - moments[kind[bond], 0] / weight[kind[bond]]
        moments[kind[bond], 1] += deviation * deviation
    for edge in range(count):
        moments[edge, 0] /= weight[edge]
        moments[edge, 1] = math.sqrt(moments[edge, 1] / weight[edge])
        weight[edge] /= members[ends[0, edge]]
    return kind, ends, weight, moments
