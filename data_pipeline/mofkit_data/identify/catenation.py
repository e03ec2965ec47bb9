"""Count a crystal's frameworks, whatever the size of its cell."""

import os
import warnings

import numpy as np
import spglib

from mofkit_data.crystal.bonds import Frameworks
from mofkit_data.crystal.structure import Structure

os.environ.setdefault("SPGLIB_WARNING", "OFF")  # Or it prints each retry.

_SAME_PLACE = 0.02  # Å


def count_frameworks(structure: Structure, found: Frameworks) -> int:
    """Interpenetrating frameworks, or (as published) layers per primitive cell. Chains count as one."""
    if found.periodicity == 1:
        return 1
    if found.periodicity == 3 or found.count == 1:
        return found.count
    layers = [first for first, lattice in found.parts.lattices.items() if len(lattice) == 2]
    parts = [np.flatnonzero((found.parts.first == first) & (structure.numbers != 1)) for first in layers]
    atoms = np.concatenate(parts)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        crystal = (
            structure.cell.tolist(),
            structure.fractional[atoms].tolist(),
            structure.numbers[atoms].tolist(),
        )
        symmetry = spglib.get_symmetry_dataset(crystal, symprec=_SAME_PLACE)
    if symmetry is None:  # Atoms overlap.
        return found.count
    sites = np.split(symmetry.mapping_to_primitive, np.cumsum([len(part) for part in parts[:-1]]))
    return len({part.min() for part in sites})
