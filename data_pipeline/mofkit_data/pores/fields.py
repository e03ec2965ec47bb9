"""The energy of each probe site, and the electrostatic potentials, on a grid over the cell."""

import numpy as np

from mofkit_data.crystal.structure import Structure
from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.ewald import COULOMB_SERIES, DISPERSION_SERIES, NEAR, Waves
from mofkit_data.pores.force_field import COULOMB, Site, lennard_jones
from mofkit_data.pores.vectors import Vector, combined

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
_ROW, _LANES = 5, 32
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
    turned = np.linalg.cholesky(cell[::-1] @ cell[::-1].T)[::-1].copy()  # With c along x.
    corners = np.array([[1, 1, 0], [1, -1, 0]]) * (_ROW - 1) / 2 / shape @ cell
    radius = float(np.linalg.norm(corners, axis=1).max())
    reach = NEAR * np.linalg.norm(np.linalg.inv(cell), axis=0) + (_ROW - 1) / 2 / np.array(shape)
    atoms = np.column_stack([fractional, np.arange(len(fractional))])
    _add_near_parts(fields, turned, atoms, table, radius, reach)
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
    """For a row of lines along c at a time. With its atoms sorted along it, a point reads one stretch."""
    _, na, nb, nc = fields.shape
    middle, spacing, in_wall = (_ROW - 1) / 2, cell[2, 0] / nc, np.empty(nc, np.bool_)
    for a in range(0, na, _ROW):
        slab = _images(atoms, 0, (a + middle) / na, reach[0], 1.0)
        for b in range(0, nb, _ROW):
            row = _images(slab, 1, (b + middle) / nb, reach[1], 1.0)
            around, cores = _around_row(row, cell, table, radius)
            near, starts = _sorted_along(around, table, cell[2, 0], spacing, NEAR + radius)
            for i in range(a, min(a + _ROW, na)):
                for j in range(b, min(b + _ROW, nb)):
                    line = combined((i - a - middle) / na, (j - b - middle) / nb, 0.0, cell)
                    _mark_walls(in_wall, cores, line, spacing)
                    for k in range(nc):
                        if in_wall[k]:
                            for site in range(5):
                                fields[site, i, j, k] = WALL
                            continue
                        x = line[0] + k * spacing
                        first = starts[int((x + radius) / spacing)]
                        last = starts[int((x + radius + 2 * NEAR) / spacing) + 1]
                        last += (first - last) % _LANES  # Atoms beyond `NEAR` add nothing.
                        sums = _near_sums(near, first, last, (x, line[1], line[2]))
                        for field in range(7):
                            fields[field, i, j, k] += sums[field]


@kernel
def _images(atoms: np.ndarray, axis: int, centre: float, reach: float, period: float) -> np.ndarray:
    """The copies along one axis that lie within reach of the centre, measured from it."""
    images, count = np.empty((len(atoms) * (int(2 * reach / period) + 1), 4)), 0
    for atom in range(len(atoms)):
        place = atoms[atom, axis] - centre
        place += period * np.ceil((-reach - place) / period)
        while place < reach:
            for column in range(4):
                images[count, column] = atoms[atom, column]
            images[count, axis] = place
            place, count = place + period, count + 1
    return images[:count]


@kernel
def _around_row(
    atoms: np.ndarray, cell: np.ndarray, table: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """The atoms near a row, in Å with their indices; and the cores that reach it, with squared radii."""
    around, cores = np.empty_like(atoms), np.empty_like(atoms)
    count = closest = 0
    for atom in range(len(atoms)):
        x, y, z, _ = combined(atoms[atom, 0], atoms[atom, 1], atoms[atom, 2], cell)
        core = table[int(atoms[atom, 3]), 0]
        around[count, 0], around[count, 1], around[count, 2], around[count, 3] = x, y, z, atoms[atom, 3]
        cores[closest, 0], cores[closest, 1], cores[closest, 2], cores[closest, 3] = x, y, z, core
        count += y * y + z * z < (NEAR + radius) ** 2
        closest += y * y + z * z < (np.sqrt(core) + radius) ** 2
    return around[:count], cores[:closest]


@kernel
def _sorted_along(
    atoms: np.ndarray, table: np.ndarray, period: float, spacing: float, margin: float
) -> tuple[np.ndarray, np.ndarray]:
    """Columns of the atoms' copies along a row and its margins; and where each `spacing` of x begins."""
    images = _images(atoms, 0, period / 2, period / 2 + margin, period)
    starts = np.zeros(int((period + 2 * margin) / spacing) + 4, np.int64)
    slices = np.empty(len(images), np.int64)
    for atom in range(len(images)):
        slices[atom] = int((images[atom, 0] + period / 2 + margin) / spacing)
        starts[slices[atom] + 2] += 1
    for step in range(1, len(starts)):
        starts[step] += starts[step - 1]
    near = np.zeros((2 + table.shape[1], len(images) + _LANES), np.float32)
    near[1, len(images) :] = 10 * margin
    for atom in range(len(images)):
        place, owner = np.uint64(starts[slices[atom] + 1]), np.uint64(images[atom, 3])
        starts[slices[atom] + 1] += 1
        near[0, place], near[1, place], near[2, place] = (
            images[atom, 0] + period / 2,
            images[atom, 1],
            images[atom, 2],
        )
        for column in range(1, table.shape[1]):
            near[2 + column, place] = table[owner, column]
    return near, starts


@inlined
def _mark_walls(in_wall: np.ndarray, cores: np.ndarray, line: Vector, spacing: float) -> None:
    for point in range(len(in_wall)):
        in_wall[point] = False
    for atom in range(len(cores)):
        square = cores[atom, 3] - (cores[atom, 1] - line[1]) ** 2 - (cores[atom, 2] - line[2]) ** 2
        if square > 0:
            x, half = cores[atom, 0] - line[0], np.sqrt(square)
            first, last = int(np.floor((x - half) / spacing)), int(np.floor((x + half) / spacing))
            point = first % len(in_wall)
            for _ in range(last - first):
                point = point + 1 if point + 1 < len(in_wall) else 0
                in_wall[point] = True


@inlined
def _near_sums(
    near: np.ndarray, start: int, stop: int, point: tuple[float, float, float]
) -> tuple[np.float32, ...]:
    """Each sum is a variable of its own, so that all stay in vector registers."""
    carbon = oxygen = nitrogen = methane = xenon = first = second = _ZERO
    c, d = _COULOMB_SERIES, _DISPERSION_SERIES
    x, y, z = np.float32(point[0]), np.float32(point[1]), np.float32(point[2])
    for atom in range(np.uint64(start), np.uint64(stop)):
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
