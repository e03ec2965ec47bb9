"""The free energy of one gas molecule at each point of the grid, in units of kT."""

from itertools import product
from typing import NamedTuple

import numpy as np

from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.fields import SITES

Grids = dict[str, np.ndarray]

ROOM, LIQUID_NITROGEN = 298.0, 77.0
HIGHEST = 60.0
"""kT. Also that of the walls."""
# Deeper wells come from atoms that overlap, or that are missing.
_DEEPEST = -40.0
# A centre is tried below this energy, and a bond from it may be about this many Å off.
_HIGHEST_CENTRE, _BOND_SLACK = 12.0, 0.12
_MOST_ORIENTATIONS, _POINTS_AT_ONCE = 30, 1_024
_MARGIN = 3
# One of each pair of opposite grid vectors.
_BONDS = np.array([bond for bond in product(range(-_MARGIN, _MARGIN + 1), repeat=3) if bond > (0, 0, 0)])
_TWO, _EXPONENTS = np.float32(2), (np.float32(-HIGHEST), np.float32(-_DEEPEST))
_HYDROGEN_EPSILON, _DIOXYGEN_EPSILON = 34.2, 49.0


class Linear(NamedTuple):
    """A symmetric molecule of three sites."""

    bond: float
    """Å from the centre to each end."""
    end_charge: float


CARBON_DIOXIDE, NITROGEN, OXYGEN = Linear(1.16, -0.35), Linear(0.55, -0.482), Linear(0.605, -0.113)


def free_energies(fields: np.ndarray, cell: np.ndarray) -> Grids:
    """H2 is at 77 K, and the others at 298 K. H2 and O2 borrow CO2's oxygen, which has about their size."""
    fields = fields / np.float32(ROOM)
    carbon, oxygen, _, methane, xenon, *_ = fields
    steps = cell / np.array(carbon.shape)[:, None]
    lengths = np.linalg.norm(_BONDS @ steps, axis=1)
    points = np.flatnonzero(carbon < _HIGHEST_CENTRE)
    oxygens, nitrogens, potentials = (_wrapped(fields[rows]) for rows in (1, 2, slice(len(SITES), None)))
    strides = np.array(oxygens.strides) // oxygens.itemsize
    centres = _wrapped_places(points, *carbon.shape)

    def averaged(molecule: Linear, ends: np.ndarray, potentials: np.ndarray) -> np.ndarray:
        """Over orientations: without charges, then in each potential. The ends lie on grid points."""
        bonds, weights, charges = _orientations(molecule, lengths)
        averages = np.full((1 + len(potentials), carbon.size), 2 * HIGHEST, np.float32)
        potentials = potentials.reshape(-1, ends.size)
        for start in range(0, len(points), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            factors = _exponents(ends.ravel(), potentials, centres[part], bonds @ strides, charges)
            averages[:, points[part]] = -np.log(weights @ np.exp(factors, out=factors))
        return averages.reshape(-1, *carbon.shape)

    depth = SITES["oxygen"].epsilon
    energies = {"CH4": methane, "Xe": xenon}
    energies["H2"] = oxygen * (ROOM / LIQUID_NITROGEN * (_HYDROGEN_EPSILON / depth) ** 0.5)
    energies["O2"] = averaged(OXYGEN, oxygens * (_DIOXYGEN_EPSILON / depth) ** 0.5, potentials[:0])[0]
    for gas, averages in (
        ("CO2", carbon + averaged(CARBON_DIOXIDE, oxygens, potentials)),
        ("N2", averaged(NITROGEN, nitrogens, potentials)),
    ):
        energies |= zip((f"{gas}_uncharged", f"{gas}_eqeq", f"{gas}_ddec"), averages, strict=True)
    return {name: grid.clip(_DEEPEST, HIGHEST, out=grid) for name, grid in energies.items()}


def _orientations(molecule: Linear, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Grid vectors about as long as the bond; their weights; and end charges that keep the quadrupole."""
    misfits = ((lengths - molecule.bond) / _BOND_SLACK) ** 2 / 2
    # The weights fall to zero at the limit, so that equally long vectors stay or go together.
    limit = min(max(np.sort(misfits)[_MOST_ORIENTATIONS], misfits.min() + 0.5), misfits.min() + 3)
    kept = misfits < limit
    weights = np.expm1(limit - misfits[kept])
    charges = molecule.end_charge * (molecule.bond / lengths[kept]) ** 2
    return _BONDS[kept], (weights / weights.sum()).astype(np.float32), charges.astype(np.float32)


def _wrapped(grid: np.ndarray) -> np.ndarray:
    """With a margin of its periodic images, so that a bond is one step in the flattened grid."""
    for axis in (-1, -2, -3):
        grid = grid.take(np.arange(-_MARGIN, grid.shape[axis] + _MARGIN), axis, mode="wrap")
    return grid


def _wrapped_places(points: np.ndarray, *shape: int) -> np.ndarray:
    a, b, c = (np.arange(size, dtype=np.int32) + _MARGIN for size in shape)
    return ((a[:, None, None] * (len(b) + 2 * _MARGIN) + b[:, None]) * (len(c) + 2 * _MARGIN) + c).take(
        points
    )


@kernel
def _exponents(
    ends: np.ndarray, potentials: np.ndarray, centres: np.ndarray, bonds: np.ndarray, charges: np.ndarray
) -> np.ndarray:
    """(1 + potentials, bonds, centres): the negative energies of both ends, and with the charges in each."""
    exponents = np.empty((1 + len(potentials), len(bonds), len(centres)), np.float32)
    plain, middles = np.empty(len(centres), np.float32), np.empty((len(potentials), len(centres)), np.float32)
    for number in range(len(potentials)):
        for point in range(len(centres)):
            middles[number, point] = _TWO * potentials[number, np.uint32(centres[point])]
    for bond in range(len(bonds)):
        step, charge = bonds[bond], charges[bond]
        for point in range(len(centres)):
            plain[point] = _at_ends(ends, centres[point], step)
        for point in range(len(centres)):
            exponents[0, bond, point] = _exponent(plain[point])
        for number in range(len(potentials)):
            potential, row = potentials[number], exponents[1 + number, bond]
            for point in range(len(centres)):
                row[point] = _at_ends(potential, centres[point], step)
            for point in range(len(centres)):  # Apart, as the scattered reads keep a loop from using SIMD.
                row[point] = _exponent(plain[point] + charge * (row[point] - middles[number, point]))
    return exponents


@inlined
def _at_ends(field: np.ndarray, centre: int, step: int) -> np.float32:
    return field[np.uint32(centre + step)] + field[np.uint32(centre - step)]


@inlined
def _exponent(energy: np.float32) -> np.float32:
    return min(max(-energy, _EXPONENTS[0]), _EXPONENTS[1])
