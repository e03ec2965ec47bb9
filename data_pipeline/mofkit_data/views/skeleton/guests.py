"""Which free molecules of a crystal are solvent. Ions and large guests stay, as they often set the gap."""

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.periodic import Component, Graph
from mofkit_data.crystal.plausibility import MAX_SOLVENT_ATOMS
from mofkit_data.crystal.structure import Structure
from mofkit_data.crystal.valences import C, F, H, N, O

_LONGEST_OXO = 1.95  # Å


def free_solvent(numbers: np.ndarray, graph: Graph, parts: list[Component]) -> np.ndarray:
    """(atoms,) bool. Where such molecules hold all the carbon they are ligands, and none is solvent."""
    solvent = np.zeros(len(numbers), dtype=bool)
    for part in parts:
        if not part.periodicity:
            atoms = list(part.cells)
            solvent[atoms] = _is_solvent(numbers[atoms], np.array([len(graph[atom]) for atom in atoms]))
    return solvent & (C in numbers[~solvent])


def only(structure: Structure, bonds: Pairs, kept: np.ndarray) -> tuple[Structure, Pairs]:
    """The atoms marked `kept`, and the bonds among them."""
    among, renumbered = kept[bonds.centre] & kept[bonds.neighbour], kept.cumsum() - 1
    first, second = renumbered[bonds.centre[among]], renumbered[bonds.neighbour[among]]
    return (
        Structure(structure.cell, structure.fractional[kept], structure.numbers[kept].astype(np.int64)),
        Pairs(first, second, bonds.shift[among], bonds.distance[among]),
    )


def _is_solvent(numbers: np.ndarray, degrees: np.ndarray) -> bool:
    if is_metal(numbers).any() or (numbers > H).sum() > MAX_SOLVENT_ATOMS:
        return False
    elements = set(numbers.tolist())
    if elements <= {H, O}:
        return True
    # With an odd count of electrons it is singly charged, unless its hydrogens were not located.
    odd = numbers.sum() % 2 and (C not in elements or H in elements or F in elements)
    # Diammonium, sulfate and hexafluorosilicate are doubly charged.
    hubs = degrees[numbers == N] if C in elements else degrees
    return not (odd or (hubs >= 4).any())


def bare_water(structure: Structure, bonds: Pairs) -> np.ndarray:
    """(atoms,) bool: lone oxygens that lie too far from their metal to be oxo groups."""
    ends, numbers = bonds.ends, structure.numbers
    lone = (numbers == O) & (np.bincount(ends.ravel(), minlength=len(numbers)) == 1)
    loosely_held = np.zeros(len(numbers), dtype=bool)
    loosely_held[ends[is_metal(numbers[ends[::-1]]) & (bonds.distance > _LONGEST_OXO)]] = True
    return lone & loosely_held
