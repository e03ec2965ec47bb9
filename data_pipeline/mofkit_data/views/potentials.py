"""The partial charge of each class of atoms in the bond graph, and the electrostatic potential at it.

The potential shifts an atom's orbitals, and so sets which parts of a MOF hold its band edges.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import erfc

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import Pairs, pair_distances, volume
from mofkit_data.crystal.refinement import refine
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_POTENTIAL_VOLUME
from mofkit_data.mof import MOF
from mofkit_data.pores.charges import EV_ANGSTROM, fitted_charges
from mofkit_data.pores.ewald import COULOMB_SERIES, NEAR, Waves, near_coulomb
from mofkit_data.views.base import Row
from mofkit_data.views.bond_graph import BondGraph
from mofkit_data.views.skeleton.graph import Skeleton, means
from mofkit_data.views.skeleton.guests import free_solvent, only
from mofkit_data.views.skeleton.molecules import molecular_skeleton

_CLOUD_WIDTH = 1.0  # Å


@dataclass(frozen=True)
class Potentials(BondGraph):
    """From the file's charges, or else mofkit's own. Classes are those of the bond graph of `source`."""

    fields = {
        # Charge in e and potential in V of each class. NaN for a MOFid's atom that the structure lacks.
        "potentials": pa.list_(pa.float32()),
    }

    def compute(self, mof: MOF) -> Row:
        kept = ~free_solvent(mof.structure.numbers, mof.bonds, mof.parts)
        structure, bonds = only(mof.structure, mof.bonds, kept)
        given = mof.structure.charges
        charges = fitted_charges(structure.numbers, bonds) if given is None else given[kept]
        heavy = structure.numbers > 1
        table = np.column_stack([charges, site_potentials(structure, charges)])[heavy]
        table[:, 1] -= table[:, 1].mean()  # A crystal's potential has no zero of its own.
        if not self.reads_structure(mof):
            table = _in_molecules(table, *only(structure, bonds, heavy), molecular_skeleton(mof.mofid))
        classes = self.atom_classes(mof)
        table = means(classes[classes >= 0], table, classes.max() + 1, table.shape[1])
        return {"potentials": table.astype(np.float32).ravel(), "size": len(table), "traits": []}


def site_potentials(structure: Structure, charges: np.ndarray) -> np.ndarray:
    """In V, of Gaussian clouds of charge, each atom's own too. All atoms share out any net charge."""
    if (size := volume(structure.cell)) > MAX_POTENTIAL_VOLUME:
        raise InputError(f"its cell has {size:,.0f} Å³; the limit for potentials is {MAX_POTENTIAL_VOLUME:,}")
    charges, waves = charges - charges.mean(), Waves.of(structure.cell)
    [factors] = waves.structure_factors(structure.fractional, charges[None])
    total = waves.at(structure.fractional, factors * waves.coulomb)
    total += charges * (2 / (np.sqrt(np.pi) * _CLOUD_WIDTH) - COULOMB_SERIES.sum())
    first, second, distance = pair_distances(structure, NEAR)
    near = near_coulomb(distance) - erfc(distance / _CLOUD_WIDTH) / distance
    for centre, neighbour in ((first, second), (second, first)):
        total += np.bincount(centre, near * charges[neighbour], len(charges))
    return EV_ANGSTROM * total


def _in_molecules(table: np.ndarray, crystal: Structure, bonds: Pairs, molecules: Skeleton) -> np.ndarray:
    """Each atom gets the mean row of the crystal's atoms that are bonded alike, with the metals cut off."""
    count, numbers = len(crystal), np.concatenate([crystal.numbers, molecules.numbers])
    ends = np.hstack([bonds.both_ways, np.add([molecules.centre, molecules.neighbour], count)])
    classes = refine(numbers, *ends[:, ~is_metal(numbers)[ends].any(axis=0)])
    own, wanted = classes[:count], classes[count:]
    found = means(own, table, classes.max() + 1, table.shape[1])[wanted]
    return np.where(np.isin(wanted, own)[:, None], found, np.nan)
