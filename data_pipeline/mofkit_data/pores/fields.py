"""The energy of each probe site, and the electrostatic potentials, on a grid over the cell."""

import numpy as np

from mofkit_data.crystal.structure import Structure
from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.ewald import COULOMB_SERIES, DISPERSION_SERIES, NEAR, Waves
from mofkit_data.pores.force_field import COULOMB, Site, lennard_jones

# TraPPE's sites of CO2, N2 and methane, and xenon. The loops are written out for five, and two potentials.
SITES = {
    "carbon": Site(2.80, 27.0),
    "oxygen": Site(3.05, 79.0),
    "nitrogen": Site(3.31, 36.0),
    "methane": Site(3.73, 148.0),
    "xenon": Site(4.10, 221.0),
}
WALL = 1e5
"""K: the energy of every site inside an atom."""
# Å. Off the symmetry elements through the origin, on which a grid would meet the same surroundings often.
_OFFSET = np.array([0.131, 0.217, 0.173])
# A point is in the wall where one atom repels the smallest site by this many kelvin.
_HARD_CORE = 4_000
_BLOCK, _LANES = 5, 32
_CUTOFF_SQUARED = np.float32(NEAR**2)
_COULOMB_SERIES, _DISPERSION_SERIES = COULOMB_SERIES.astype(np.float32), DISPERSION_SERIES.astype(np.float32)
_ZERO, _ONE = np.float32(0), np.float32(1)


def site_fields(
    structure: Structure, charges: np.ndarray, waves: Waves, shape: tuple[int, ...]
) -> np.ndarray:
    """(sites + 2, *shape) float32, in kelvin: each site's energy, then that of a unit charge in both sets."""
    cell = structure.cell
    fractional = (structure.fractional - _OFFSET @ np.linalg.inv(cell)) % 1
    repulsion, attraction = lennard_jones(structure.numbers, list(SITES.values()))
    amplitudes = waves.structure_factors(fractional, np.vstack([-attraction, COULOMB * charges]))
    amplitudes[: len(SITES)] *= waves.dispersion
    amplitudes[len(SITES) :] *= waves.coulomb
    fields = waves.on_grid(amplitudes, shape)
    cores = (repulsion[0] / _HARD_CORE) ** (1 / 6)
    table = np.column_stack([cores, *repulsion, *attraction, *COULOMB * charges]).astype(np.float32)
    corners = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]]) * (_BLOCK - 1) / 2 / shape @ cell
    radius = float(np.linalg.norm(corners, axis=1).max())
    reach = NEAR * np.linalg.norm(np.linalg.inv(cell), axis=0) + (_BLOCK - 1) / 2 / np.array(shape)
    atoms = np.column_stack([fractional, np.arange(len(fractional))])
    _add_near_parts(fields, np.ascontiguousarray(cell), atoms, table, radius, reach)
    return fields


@kernel
def _add_near_parts(
    fields: np.ndarray,
    cell: np.ndarray,
    atoms: np.ndarray,
    table: np.ndarray,
    radius: float,
    reach: np.ndarray,
) -> None:
    """Block by block. The atoms around a block are narrowed down from those of its slab and its row."""
    _, na, nb, nc = fields.shape
    middle = (_BLOCK - 1) / 2
    for a in range(0, na, _BLOCK):
        slab = _images(atoms, 0, (a + middle) / na, reach[0])
        for b in range(0, nb, _BLOCK):
            row = _images(slab, 1, (b + middle) / nb, reach[1])
            for c in range(0, nc, _BLOCK):
                around = _images(row, 2, (c + middle) / nc, reach[2])
                near, close = _gathered(around, cell, table, radius)
                for i in range(a, min(a + _BLOCK, na)):
                    for j in range(b, min(b + _BLOCK, nb)):
                        for k in range(c, min(c + _BLOCK, nc)):
                            u, v, w = (i - a - middle) / na, (j - b - middle) / nb, (k - c - middle) / nc
                            x, y, z = _cartesian(cell, u, v, w)
                            if _is_in_wall(close, x, y, z):
                                for site in range(5):
                                    fields[site, i, j, k] = WALL
                            else:
                                sums = _near_sums(near, x, y, z)
                                for field in range(7):
                                    fields[field, i, j, k] += sums[field]


@inlined
def _cartesian(cell: np.ndarray, u: float, v: float, w: float) -> tuple[np.float32, np.float32, np.float32]:
    return (
        np.float32(u * cell[0, 0] + v * cell[1, 0] + w * cell[2, 0]),
        np.float32(u * cell[0, 1] + v * cell[1, 1] + w * cell[2, 1]),
        np.float32(u * cell[0, 2] + v * cell[1, 2] + w * cell[2, 2]),
    )


@kernel
def _images(atoms: np.ndarray, axis: int, centre: float, reach: float) -> np.ndarray:
    """The copies along one axis that lie within reach of the centre, measured from it."""
    images, count = np.empty((len(atoms) * (int(2 * reach) + 1), 4)), 0
    for atom in range(len(atoms)):
        place = atoms[atom, axis] - centre
        place += np.ceil(-reach - place)
        while place < reach:
            for column in range(4):
                images[count, column] = atoms[atom, column]
            images[count, axis] = place
            place, count = place + 1, count + 1
    return images[:count]


@kernel
def _gathered(
    atoms: np.ndarray, cell: np.ndarray, table: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Columns of the atoms near a block, filled up to whole vectors; and those whose cores may reach it."""
    places, owners = np.empty((len(atoms), 4), np.float32), np.empty(len(atoms), np.int64)
    count = closest = 0
    for atom in range(len(atoms)):
        x, y, z = _cartesian(cell, atoms[atom, 0], atoms[atom, 1], atoms[atom, 2])
        places[count, 0], places[count, 1], places[count, 2] = x, y, z
        places[count, 3], owners[count] = x * x + y * y + z * z, int(atoms[atom, 3])
        count += places[count, 3] < (NEAR + radius) ** 2
    near = np.zeros((2 + table.shape[1], count + -count % _LANES), np.float32)
    close = np.empty((count, 4), np.float32)
    near[0, count:] = 10 * NEAR
    for atom in range(count):
        for axis in range(3):
            near[axis, atom] = close[closest, axis] = places[atom, axis]
        for column in range(1, table.shape[1]):
            near[2 + column, atom] = table[owners[atom], column]
        close[closest, 3] = table[owners[atom], 0]
        closest += places[atom, 3] < (np.sqrt(close[closest, 3]) + radius) ** 2
    return near, close[:closest]


@inlined
def _is_in_wall(close: np.ndarray, x: np.float32, y: np.float32, z: np.float32) -> bool:
    for atom in range(len(close)):
        if (close[atom, 0] - x) ** 2 + (close[atom, 1] - y) ** 2 + (close[atom, 2] - z) ** 2 < close[atom, 3]:
            return True
    return False


@inlined
def _near_sums(near: np.ndarray, x: np.float32, y: np.float32, z: np.float32) -> tuple[np.float32, ...]:
    """Each sum is a variable of its own, so that all stay in vector registers."""
    carbon = oxygen = nitrogen = methane = xenon = first = second = _ZERO
    c, d = _COULOMB_SERIES, _DISPERSION_SERIES
    for atom in range(near.shape[1]):
        dx, dy, dz = near[0, atom] - x, near[1, atom] - y, near[2, atom] - z
        square = min(dx * dx + dy * dy + dz * dz, _CUTOFF_SQUARED)
        inverse, t = _ONE / square, _ONE - square * (_ONE / _CUTOFF_SQUARED)
        sixth = inverse * inverse * inverse
        twelfth = sixth * sixth if square < _CUTOFF_SQUARED else _ZERO
        sixth -= d[0] + t * (d[1] + t * d[2])
        coulomb = np.sqrt(inverse) - (c[0] + t * (c[1] + t * (c[2] + t * c[3])))
        carbon += near[3, atom] * twelfth - near[8, atom] * sixth
        oxygen += near[4, atom] * twelfth - near[9, atom] * sixth
        nitrogen += near[5, atom] * twelfth - near[10, atom] * sixth
        methane += near[6, atom] * twelfth - near[11, atom] * sixth
        xenon += near[7, atom] * twelfth - near[12, atom] * sixth
        first += near[13, atom] * coulomb
        second += near[14, atom] * coulomb
    return carbon, oxygen, nitrogen, methane, xenon, first, second
