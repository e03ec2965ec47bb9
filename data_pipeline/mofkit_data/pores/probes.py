"""The free energy of one gas molecule at each point of the grid, in units of kT."""

from itertools import product
from typing import NamedTuple

import numpy as np

from mofkit_data.pores.compiling import kernel
from mofkit_data.pores.fields import SITES

ROOM, LIQUID_NITROGEN = 298.0, 77.0
HIGHEST = 60.0
"""kT. Also that of the walls."""
# Deeper wells come from atoms that overlap, or that are missing.
_DEEPEST = -40.0
# A centre is tried below this energy, and a bond from it may be about this many Å off.
_HIGHEST_CENTRE, _BOND_SLACK = 12.0, 0.12
_MOST_ORIENTATIONS, _POINTS_AT_ONCE = 30, 2_048
_MARGIN = 3
# One of each pair of opposite grid vectors.
_BONDS = np.array([bond for bond in product(range(-_MARGIN, _MARGIN + 1), repeat=3) if bond > (0, 0, 0)])
_NO_CENTRE, _TWO = np.float32(0), np.float32(2)
_HYDROGEN_EPSILON, _DIOXYGEN_EPSILON = 34.2, 49.0


class Linear(NamedTuple):
    """A symmetric molecule of three sites."""

    bond: float
    """Å from the centre to each end."""
    end_charge: float


CARBON_DIOXIDE, NITROGEN, OXYGEN = Linear(1.16, -0.35), Linear(0.55, -0.482), Linear(0.605, -0.113)


def free_energies(fields: np.ndarray, cell: np.ndarray) -> dict[str, np.ndarray]:
    """H2 is at 77 K, and the others at 298 K. H2 and O2 borrow CO2's oxygen, which has about their size."""
    fields = fields / np.float32(ROOM)
    carbon, oxygen, _, methane, xenon, *_ = fields
    steps = cell / np.array(carbon.shape)[:, None]
    lengths = np.linalg.norm(_BONDS @ steps, axis=1)
    points = np.flatnonzero(carbon < _HIGHEST_CENTRE)
    oxygens, nitrogens, *potentials = (_wrapped(fields[number]) for number in (1, 2, 5, 6))
    strides = np.array(oxygens.strides) // oxygens.itemsize
    centres = _wrapped_places(points, *carbon.shape)

    def averaged(molecule: Linear, ends: np.ndarray, potentials: list[np.ndarray]) -> np.ndarray:
        """Over orientations: without charges, then in each potential. The ends lie on grid points."""
        bonds, weights, charges = _orientations(molecule, lengths)
        averages = np.full((1 + len(potentials), carbon.size), 2 * HIGHEST, np.float32)
        for start in range(0, len(points), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            plain = _at_ends(ends.ravel(), centres[part], bonds @ strides, _NO_CENTRE)
            curvatures = (_at_ends(one.ravel(), centres[part], bonds @ strides, _TWO) for one in potentials)
            for number, energies in enumerate([plain, *(plain + charges * one for one in curvatures)]):
                averages[number, points[part]] = -np.log(weights @ np.exp(-energies.clip(_DEEPEST, HIGHEST)))
        return averages.reshape(-1, *carbon.shape)

    depth = SITES["oxygen"].epsilon
    energies = {"CH4": methane, "Xe": xenon}
    energies["H2"] = oxygen * (ROOM / LIQUID_NITROGEN * (_HYDROGEN_EPSILON / depth) ** 0.5)
    energies["O2"] = averaged(OXYGEN, oxygens * (_DIOXYGEN_EPSILON / depth) ** 0.5, [])[0]
    for gas, averages in (
        ("CO2", carbon + averaged(CARBON_DIOXIDE, oxygens, potentials)),
        ("N2", averaged(NITROGEN, nitrogens, potentials)),
    ):
        energies |= zip((f"{gas}_uncharged", f"{gas}_eqeq", f"{gas}_ddec"), averages, strict=True)
    return {name: grid.clip(_DEEPEST, HIGHEST) for name, grid in energies.items()}


def _orientations(molecule: Linear, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Grid vectors about as long as the bond; their weights; and end charges that keep the quadrupole."""
    misfits = ((lengths - molecule.bond) / _BOND_SLACK) ** 2 / 2
    # The weights fall to zero at the limit, so that equally long vectors stay or go together.
    limit = min(max(np.sort(misfits)[_MOST_ORIENTATIONS], misfits.min() + 0.5), misfits.min() + 3)
    kept = misfits < limit
    weights = np.expm1(limit - misfits[kept])
    charges = molecule.end_charge * (molecule.bond / lengths[kept, None]) ** 2
    return _BONDS[kept], (weights / weights.sum()).astype(np.float32), charges.astype(np.float32)


def _wrapped(grid: np.ndarray) -> np.ndarray:
    """With a margin of its periodic images, so that a bond is one step in the flattened grid."""
    for axis in (2, 1, 0):
        grid = grid.take(np.arange(-_MARGIN, grid.shape[axis] + _MARGIN), axis, mode="wrap")
    return grid


def _wrapped_places(points: np.ndarray, *shape: int) -> np.ndarray:
    a, b, c = (np.arange(size, dtype=np.int32) + _MARGIN for size in shape)
    return ((a[:, None, None] * (len(b) + 2 * _MARGIN) + b[:, None]) * (len(c) + 2 * _MARGIN) + c).take(
        points
    )


@kernel
def _at_ends(field: np.ndarray, centres: np.ndarray, bonds: np.ndarray, of_centre: np.float32) -> np.ndarray:
    """(bonds, centres): the field at both ends, less so many times that at the centre."""
    sums = np.empty((len(bonds), len(centres)), np.float32)
    for bond in range(len(bonds)):
        for point in range(len(centres)):
            centre = centres[point]
            ends = field[np.uint32(centre + bonds[bond])] + field[np.uint32(centre - bonds[bond])]
            sums[bond, point] = ends - of_centre * field[np.uint32(centre)]
    return sums
