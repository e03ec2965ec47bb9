"""The skeleton of a crystal. No hydrogen's position is read, as X-rays place them 0.15 Å too close."""

import numpy as np

from mofkit_data.crystal.bonds import hydrogen_counts, is_metal
from mofkit_data.crystal.neighbours import Pairs, volume
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import COVALENT_RADII, GRAMS_PER_CM3, MASSES
from mofkit_data.errors import InputError
from mofkit_data.views.skeleton import geometry
from mofkit_data.views.skeleton.graph import Skeleton, means
from mofkit_data.views.skeleton.guests import only
from mofkit_data.views.skeleton.orbitals import orbital_features

# A π bond's coupling is 1 at benzene's stretch, and falls by e over this many Å.
_AROMATIC_STRETCH, _COUPLING_RANGE = 1.4 - 2 * COVALENT_RADII[6], 0.5


def crystal_skeleton(structure: Structure, bonds: Pairs, water: np.ndarray, periodicity: int) -> Skeleton:
    """`water` marks the oxygens that lack its two hydrogens."""
    heavy = structure.numbers > 1
    if not heavy.any():
        raise InputError("the structure has no atom but hydrogen")
    hydrogens = (hydrogen_counts(structure.numbers, bonds) + 2 * water)[heavy]
    bare, bonds = only(structure, bonds, heavy)
    numbers, spokes = bare.numbers.astype(np.int64), geometry.spokes_of(bare, bonds)
    centre, neighbour, radii = spokes.centre, spokes.neighbour, COVALENT_RADII[numbers]
    stretch = spokes.length - (radii[centre] + radii[neighbour])
    angles, twists = geometry.angles(spokes), geometry.twists(spokes)
    valence = hydrogens + np.bincount(centre[~is_metal(numbers)[neighbour]], minlength=len(bare))
    coupling = np.exp((_AROMATIC_STRETCH - stretch) / _COUPLING_RANGE) * np.sqrt(1 - twists[:, 0])
    atom_shape = [
        orbital_features(numbers, valence, centre, neighbour, spokes.shift, coupling),
        means(centre, angles, len(bare), angles.shape[1]),
        geometry.surroundings(bare, hydrogens),
    ]
    return Skeleton(
        numbers=numbers,
        hydrogens=hydrogens,
        colours=np.zeros_like(numbers),
        atom_facts=np.zeros((len(bare), 0)),
        atom_shape=np.hstack(atom_shape),
        centre=centre,
        neighbour=neighbour,
        rings=geometry.rings(spokes),
        bond_facts=np.zeros((len(stretch), 0)),
        stretch=stretch,
        bond_shape=np.hstack([angles[:, :4], twists]),
        overall=_overall(bare, hydrogens.sum(), periodicity),
    )


def _overall(bare: Structure, hydrogens: int, periodicity: int) -> np.ndarray:
    """A mark that there is a geometry, three measures of how open it is, and its dimensions."""
    space, mass = volume(bare.cell), MASSES[bare.numbers].sum() + hydrogens * MASSES[1]
    # Each is near 1 for a typical MOF.
    openness = [
        space / (len(bare) + hydrogens) / 15,
        space / (mass * GRAMS_PER_CM3) * 1.3,
        space / len(bare) / 22,
    ]
    return np.array([1, *(2 * np.log(openness)), periodicity >= 2, periodicity == 3])
