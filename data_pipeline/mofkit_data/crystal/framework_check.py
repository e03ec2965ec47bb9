"""Whether a crystal is a framework of metals and ligands."""

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs
from mofkit_data.crystal.parts import Parts
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import COVALENT_RADII
from mofkit_data.errors import InputError

# Å past the covalent radii. Many chains of copper, mercury and lead hold together by such contacts alone.
_LONG_CONTACT, _LONG_CONTACT_TO_CARBON = 1.1, 0.6
NO_METAL = "not a MOF: it has no metal"
MOLECULES = "not a MOF: its atoms bond into separate molecules, not into a framework"
METAL_OUTSIDE = "not a MOF: its metal is not part of its framework"
NO_LINKER = "not a MOF: it has no linker, only single atoms between its metals"


def check_crystal(structure: Structure, bonds: Pairs, parts: Parts) -> str | None:
    """Raises an `InputError` for what is no MOF. Gives a note if it is one only by long contacts."""
    numbers = structure.numbers
    metal = is_metal(numbers)
    if not metal.any():
        raise InputError(NO_METAL)
    if 6 not in numbers and not _has_complex_ion(numbers, bonds):
        raise InputError(NO_LINKER)
    if parts.endless[metal].any():
        return None
    if _with_long_contacts(structure, bonds).parts(len(structure)).endless[metal].any():
        return "it is a framework only by long contacts of its metals"
    raise InputError(METAL_OUTSIDE if parts.endless.any() else MOLECULES)


def _has_complex_ion(numbers: np.ndarray, bonds: Pairs) -> bool:
    """Such as phosphate or azide, which published MOFids count as linkers."""
    ends = numbers[bonds.ends]
    return bool(((~is_metal(ends) & (ends != 1)).all(axis=0) & (ends != 8).any(axis=0)).any())


def _with_long_contacts(structure: Structure, bonds: Pairs) -> Pairs:
    radii = COVALENT_RADII[structure.numbers]
    pairs = neighbour_pairs(structure, 2 * radii.max() + _LONG_CONTACT)
    other = structure.numbers[pairs.neighbour]
    limit = np.where(other == 6, _LONG_CONTACT_TO_CARBON, _LONG_CONTACT)
    close = pairs.distance < radii[pairs.centre] + radii[pairs.neighbour] + limit
    contacts = pairs.where(close & is_metal(structure.numbers[pairs.centre]) & (other != 1))
    return Pairs(*map(np.concatenate, zip(bonds, contacts, strict=True)))
