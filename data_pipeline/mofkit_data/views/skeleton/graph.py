"""The graph that both sources give, and its quotient by the atoms that are bonded alike."""

from dataclasses import dataclass

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.refinement import refine

RING_SIZES = (3, 4, 5, 6)
ATOM_FACTS, ATOM_SHAPE, BOND_FACTS, BOND_SHAPE, OVERALL = 16, 42, 6, 7, 28
"""The widths of a skeleton's tables. A source leaves at zero the columns that it cannot fill."""

_HYDROGENS, _DEGREES = np.arange(1, 4), np.arange(1, 10)


@dataclass(frozen=True, eq=False)
class Skeleton:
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


def sums(groups: np.ndarray, table: np.ndarray, count: int) -> np.ndarray:
    """The rows of a table, added up by group."""
    width = table.shape[1]
    cells = (groups[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, table.ravel(), count * width).reshape(count, width)


def means(groups: np.ndarray, table: np.ndarray, count: int) -> np.ndarray:
    return sums(groups, table, count) / np.bincount(groups, minlength=count).clip(1)[:, None]


def widened(table: np.ndarray, width: int) -> np.ndarray:
    return np.concatenate([table, np.zeros((*table.shape[:-1], width - table.shape[-1]))], axis=-1)


def merged(skeleton: Skeleton) -> dict[str, np.ndarray]:
    """One node for each class of atoms and one edge for each pair of classes, with mean features.

    The classes follow from the bonds alone, so a distorted crystal has as few as a symmetric one.
    """
    numbers, centre, neighbour = skeleton.numbers, skeleton.centre, skeleton.neighbour
    colours = (skeleton.colours * 128 + numbers) * 16 + skeleton.hydrogens
    classes = refine(colours, centre, neighbour, skeleton.rings @ 2 ** np.arange(len(RING_SIZES)))
    members = np.bincount(classes)
    count = len(members)
    elements = np.empty(count, np.uint8)
    elements[classes] = numbers
    pairs, kind, bonds = np.unique(
        classes[centre] * count + classes[neighbour], return_inverse=True, return_counts=True
    )
    stretch = means(kind, skeleton.stretch[:, None], len(pairs))
    spread = np.sqrt(means(kind, (skeleton.stretch[:, None] - stretch[kind]) ** 2, len(pairs)))
    metals = members * is_metal(elements)
    atom_facts = [
        skeleton.hydrogens[:, None] >= _HYDROGENS,
        np.bincount(centre, minlength=len(numbers)).clip(max=_DEGREES[-1])[:, None] == _DEGREES,
        sums(centre, skeleton.rings, len(numbers)) > 0,
        widened(skeleton.atom_facts, ATOM_FACTS),
    ]
    bond_facts = [skeleton.rings, widened(skeleton.bond_facts, BOND_FACTS)]
    measures = {
        "share": members / len(numbers),
        "metal_share": metals / max(metals.sum(), 1),
        "atom_facts": means(classes, np.hstack(atom_facts), count),
        "atom_shape": widened(means(classes, skeleton.atom_shape, count), ATOM_SHAPE),
        "weight": bonds / members[pairs // count],
        "bond_facts": means(kind, np.hstack(bond_facts), len(pairs)),
        "stretch": np.hstack([stretch, spread]),
        "bond_shape": widened(means(kind, skeleton.bond_shape, len(pairs)), BOND_SHAPE),
        "overall": widened(skeleton.overall, OVERALL),
    }
    return {name: table.astype(np.float32).ravel() for name, table in measures.items()} | {
        "numbers": elements,
        "centre": (pairs // count).astype(np.int32),
        "neighbour": (pairs % count).astype(np.int32),
    }
