"""Which free molecules of a crystal are solvent. Ions and large guests stay, as they often set the gap."""

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.parts import Parts
from mofkit_data.crystal.plausibility import MAX_SOLVENT_ATOMS
from mofkit_data.crystal.structure import Structure
from mofkit_data.crystal.valences import C, F, H, N, O

_LONGEST_OXO = 1.95  # Å


def free_solvent(numbers: np.ndarray, bonds: Pairs, parts: Parts) -> np.ndarray:
    """(atoms,) bool. Where such molecules hold all the carbon they are ligands, and none is solvent."""
    if parts.endless.all():
        return ~parts.endless

    def has(atoms: np.ndarray) -> np.ndarray:
        return parts.totals(atoms) > 0

    small = ~parts.endless & ~has(is_metal(numbers)) & (parts.totals(numbers > H) <= MAX_SOLVENT_ATOMS)
    water, inorganic = ~has((numbers != H) & (numbers != O)), ~has(numbers == C)
    # With an odd count of electrons it is singly charged, unless its hydrogens were not located.
    odd = (parts.totals(numbers) % 2 == 1) & (inorganic | has((numbers == H) | (numbers == F)))
    # Diammonium, sulfate and hexafluorosilicate are doubly charged.
    hubs = (np.bincount(bonds.ends.ravel(), minlength=len(numbers)) >= 4) & (inorganic | (numbers == N))
    solvent = small & (water | ~(odd | has(hubs)))
    return solvent & (C in numbers[~solvent])


def only(structure: Structure, bonds: Pairs, kept: np.ndarray) -> tuple[Structure, Pairs]:
    """The atoms marked `kept`, and the bonds among them."""
    if kept.all():
        return structure, bonds
    bonds, renumbered = bonds.where(kept[bonds.centre] & kept[bonds.neighbour]), kept.cumsum() - 1
    return (
        Structure(structure.cell, structure.fractional.compress(kept, axis=0), structure.numbers[kept]),
        bonds._replace(centre=renumbered[bonds.centre], neighbour=renumbered[bonds.neighbour]),
    )


def bare_water(structure: Structure, bonds: Pairs) -> np.ndarray:
    """(atoms,) bool: lone oxygens that lie too far from their metal to be oxo groups."""
    ends, numbers = bonds.ends, structure.numbers
    lone = (numbers == O) & (np.bincount(ends.ravel(), minlength=len(numbers)) == 1)
    loosely_held = np.zeros(len(numbers), dtype=bool)
    loosely_held[ends[is_metal(numbers[ends[::-1]]) & (bonds.distance > _LONGEST_OXO)]] = True
    return lone & loosely_held
