"""The skeleton of a crystal. No hydrogen's position is read, as X-rays place them 0.15 Å too close."""

import numpy as np

from mofkit_data.crystal.bonds import bond_vectors, is_metal
from mofkit_data.crystal.neighbours import Pairs, volume
from mofkit_data.crystal.periodic import pack
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import COVALENT_RADII, GRAMS_PER_CM3, MASSES
from mofkit_data.errors import InputError
from mofkit_data.views.skeleton import geometry
from mofkit_data.views.skeleton.graph import Skeleton, means
from mofkit_data.views.skeleton.guests import bare_water, only
from mofkit_data.views.skeleton.orbitals import orbital_features

# A π bond's coupling is 1 at benzene's stretch, and falls by e over this many Å.
_AROMATIC_STRETCH, _COUPLING_RANGE = 1.4 - 2 * COVALENT_RADII[6], 0.5


def crystal_skeleton(structure: Structure, bonds: Pairs, periodicity: int) -> Skeleton:
    heavy = structure.numbers > 1
    if not heavy.any():
        raise InputError("the structure has no atom but hydrogen")
    ends = np.hstack([bonds.ends, bonds.ends[::-1]])
    hydrogens = np.bincount(ends[0, structure.numbers[ends[1]] == 1], minlength=len(structure))
    hydrogens = (hydrogens + 2 * bare_water(structure, bonds))[heavy]
    bare, bonds = only(structure, bonds, heavy)
    numbers = bare.numbers

    spokes, length = _spokes(bare, bonds)
    ends = np.stack([spokes.centre, spokes.neighbour])
    stretch = length - COVALENT_RADII[numbers[ends]].sum(axis=0)
    angles, twists = geometry.angles(spokes), geometry.twists(spokes)
    valence = hydrogens + np.bincount(ends[0, ~is_metal(numbers[ends[1]])], minlength=len(bare))
    coupling = np.exp((_AROMATIC_STRETCH - stretch) / _COUPLING_RANGE) * np.sqrt(1 - twists[:, 0])
    atom_shape = [
        orbital_features(numbers, valence, ends, spokes.shift, coupling),
        means(spokes.centre, angles, len(bare)),
        geometry.surroundings(bare, hydrogens),
    ]
    return Skeleton(
        numbers=numbers,
        hydrogens=hydrogens,
        colours=np.zeros_like(numbers),
        atom_facts=np.zeros((len(bare), 0)),
        atom_shape=np.hstack(atom_shape),
        centre=spokes.centre,
        neighbour=spokes.neighbour,
        rings=geometry.rings(spokes),
        bond_facts=np.zeros((len(stretch), 0)),
        stretch=stretch,
        bond_shape=np.hstack([angles[:, :4], twists]),
        overall=_overall(bare, hydrogens.sum(), periodicity),
    )


def _spokes(bare: Structure, bonds: Pairs) -> tuple[geometry.Spokes, np.ndarray]:
    first, second, shift, length = bonds
    order = np.concatenate([first, second]).argsort()
    both = Pairs(
        *(
            np.concatenate(halves)[order]
            for halves in ((first, second), (second, first), (shift, -shift), (length, length))
        )
    )
    direction = bond_vectors(bare, both) / both.distance.clip(1e-9)[:, None]
    reverse = np.roll(order.argsort(), len(first))[order]
    packed = np.array(pack(both.shift), np.int64)
    return geometry.Spokes(both.centre, both.neighbour, packed, direction, reverse), both.distance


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
