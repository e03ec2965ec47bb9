"""The cell cut into about one tile for each atom, each with the atoms that can be nearest to a point in it.

An image is an atom in some cell, as one integer: `atom * STEP_ATOM` plus the cell's packed shift.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from mofkit_data.crystal.neighbours import volume
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_CAVITY_DIAMETER, MAX_PORE_NEIGHBOURS
from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.percolation import STEP_A, STEP_B, STEP_C
from mofkit_data.pores.vectors import Sphere, Vector, column, combined, distance, dot, plus, set_column

STEP_ATOM = 2**45
TOO_EMPTY = f"the cell is nearly empty: it has a cavity wider than the limit of {MAX_CAVITY_DIAMETER} Å"
_TOO_OPEN = (
    "the cell is too large and too empty: its pores have more than "
    f"the limit of {MAX_PORE_NEIGHBOURS:,} entries in their lists of nearby atoms"
)
_ATOMS_PER_BIN, _FEWEST_BINS = 8, 16
_USUAL_NEIGHBOURS = 200
_HALF_DIAGONALS = np.array(list(product([0.5], [0.5, -0.5], [0.5, -0.5])))
_LANES = 8
_FULL, _EMPTY = -1, -2


class Bins(NamedTuple):
    """The atoms, sorted into boxes of 2 x 2 x 2 tiles."""

    shape: tuple[int, int, int]
    cell: np.ndarray
    to_bins: np.ndarray
    """From Å to units of bins."""
    starts: np.ndarray
    atoms: np.ndarray
    """(4, atoms) spheres."""
    largest_radius: float


class Tiles(NamedTuple):
    shape: tuple[int, int, int]
    edges: np.ndarray
    to_tiles: np.ndarray
    starts: np.ndarray
    """Where each tile's neighbours begin in `spheres` and `images`."""
    spheres: np.ndarray
    """(4, neighbours), from the tile's centre."""
    images: np.ndarray
    reaches: np.ndarray
    """A tile lists every atom whose surface is this near its centre."""


def sort_into_bins(cell: np.ndarray, fractional: np.ndarray, radii: np.ndarray) -> Bins:
    edge = (volume(cell) / max(len(radii) / _ATOMS_PER_BIN, _FEWEST_BINS)) ** (1 / 3)
    shape = np.maximum(np.rint(np.linalg.norm(cell, axis=1) / edge), 1).astype(np.int64)
    wrapped = fractional % 1
    bins = np.ravel_multi_index(tuple((wrapped * shape).astype(np.int64).T), tuple(shape), mode="clip")
    order = np.argsort(bins, kind="stable")
    starts = np.searchsorted(bins[order], np.arange(shape.prod() + 1))
    atoms = np.ascontiguousarray(np.vstack([(wrapped[order] @ cell).T, radii[order]]))
    return Bins(tuple(shape.tolist()), cell, np.linalg.inv(cell) * shape, starts, atoms, float(radii.max()))


def cut_into_tiles(bins: Bins) -> Tiles:
    na, nb, nc = (2 * count for count in bins.shape)
    count, edges = na * nb * nc, bins.cell / np.array([[na], [nb], [nc]])
    half_diagonal = np.linalg.norm(_HALF_DIAGONALS @ edges, axis=1).max()
    room = min(_USUAL_NEIGHBOURS * count + 1, MAX_PORE_NEIGHBOURS)
    while True:
        tiles = Tiles(
            (na, nb, nc),
            edges,
            2 * bins.to_bins,
            np.zeros(count + 1, np.uint64),
            *room_for(room),
            np.empty(count),
        )
        outcome = _list_neighbours(bins, tiles, half_diagonal, *room_for(room))
        if outcome >= 0:
            return tiles
        if outcome == _EMPTY or room == MAX_PORE_NEIGHBOURS:
            raise InputError(TOO_EMPTY if outcome == _EMPTY else _TOO_OPEN)
        room = min(4 * room + 1, MAX_PORE_NEIGHBOURS)


def room_for(neighbours: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((4, neighbours)), np.empty(neighbours, np.int64)


@inlined
def atom_of(image: int) -> int:
    return (image + STEP_ATOM // 2) // STEP_ATOM


@inlined
def tile_index(shape: tuple[int, int, int], a: int, b: int, c: int) -> int:
    """The eight tiles of a bin follow each other."""
    return (
        ((a // 2 * (shape[1] // 2) + b // 2) * (shape[2] // 2) + c // 2) * 8 + a % 2 * 4 + b % 2 * 2 + c % 2
    )


@inlined
def tile_centre(tiles: Tiles, tile: int) -> Vector:
    rest, c = divmod(tile // 8, tiles.shape[2] // 2)
    a, b = divmod(rest, tiles.shape[1] // 2)
    return combined(
        2 * a + tile // 4 % 2 + 0.5, 2 * b + tile // 2 % 2 + 0.5, 2 * c + tile % 2 + 0.5, tiles.edges
    )


@inlined
def tile_at(tiles: Tiles, point: Vector) -> tuple[int, int, Vector]:
    """The tile that holds any point in space, the packed cell that it lies in, and its centre there."""
    x, y, z, _ = combined(point[0], point[1], point[2], tiles.to_tiles)
    x, y, z, (na, nb, nc) = np.floor(x) + 0.5, np.floor(y) + 0.5, np.floor(z) + 0.5, tiles.shape
    a, b, c = np.floor(x / na), np.floor(y / nb), np.floor(z / nc)
    tile = tile_index(tiles.shape, int(x - a * na), int(y - b * nb), int(z - c * nc))
    return tile, int(a * STEP_A + b * STEP_B + c * STEP_C), combined(x, y, z, tiles.edges)


@inlined
def gather(bins: Bins, ball: Sphere, spheres: np.ndarray, images: np.ndarray) -> int:
    """Lists the atoms that reach into the ball, as seen from its centre. Negative if they do not fit."""
    (na, nb, nc), to_bins = bins.shape, bins.to_bins
    x, y, z, _ = combined(ball[0], ball[1], ball[2], to_bins)
    count, reach = 0, ball[3] + bins.largest_radius
    for a in _bins_within(x, reach, to_bins, 0):
        for b in _bins_within(y, reach, to_bins, 1):
            row, along = (a % na * nb + b % nb) * nc, _bins_within(z, reach, to_bins, 2)
            for cell_c in range(along.start // nc, (along.stop - 1) // nc + 1):
                first = bins.starts[row + max(along.start - cell_c * nc, 0)]
                last = bins.starts[row + min(along.stop - cell_c * nc, nc)]
                if count + last - first > len(images):
                    return _FULL
                shift = a // na * STEP_A + b // nb * STEP_B + cell_c * STEP_C
                moved = combined(float(a // na), float(b // nb), float(cell_c), bins.cell)
                moved = plus(moved, -1.0, (ball[0], ball[1], ball[2], 0.0))
                for atom in range(np.uint64(first), np.uint64(last)):
                    sphere = plus(column(bins.atoms, atom), 1.0, moved)
                    set_column(spheres, np.uint64(count), sphere)
                    images[np.uint64(count)] = np.int64(atom) * STEP_ATOM + shift
                    count += dot(sphere, sphere) < (ball[3] + sphere[3]) ** 2
    return count


@inlined
def _bins_within(middle: float, reach: float, to_bins: np.ndarray, axis: int) -> range:
    width = reach * np.sqrt(to_bins[0, axis] ** 2 + to_bins[1, axis] ** 2 + to_bins[2, axis] ** 2)
    return range(int(np.floor(middle - width)), int(np.floor(middle + width)) + 1)


@inlined
def _clearances(point: Vector, spheres: np.ndarray, count: int, clearances: np.ndarray) -> float:
    """Fills in the distance to each atom's surface, and gives the least."""
    for index in range(count):
        clearances[index] = distance(point, column(spheres, index)) - spheres[3, index]
    least = np.inf
    for index in range(count):  # Apart, since a minimum keeps a loop from using SIMD.
        least = min(least, clearances[index])
    return least


@kernel
def _list_neighbours(
    bins: Bins, tiles: Tiles, half_diagonal: float, spheres: np.ndarray, images: np.ndarray
) -> int:
    """A clearance changes no faster than the point moves, which bounds how far the nearest atom can be."""
    clearances, chosen = np.empty(len(images)), np.empty(len(images) + _LANES, np.uint32)
    listed = 0
    for first in range(0, len(tiles.reaches), 8):
        x, y, z, _ = middle = plus(tile_centre(tiles, first), 1.0, combined(0.5, 0.5, 0.5, tiles.edges))
        count, reach = 0, 1.0
        while count == 0:
            if reach == MAX_CAVITY_DIAMETER / 2:
                return _EMPTY
            reach = min(1.5 * reach + 1, MAX_CAVITY_DIAMETER / 2)
            count = gather(bins, (x, y, z, reach), spheres, images)
        if count > 0:
            reach = _clearances((0.0, 0.0, 0.0, 0.0), spheres, count, clearances) + 4 * half_diagonal
            count = gather(bins, (x, y, z, reach), spheres, images)
        if count < 0:
            return _FULL
        for tile in range(first, first + 8):
            centre = plus(tile_centre(tiles, tile), -1.0, middle)
            reach = _clearances(centre, spheres, count, clearances) + 2 * half_diagonal
            kept = 0
            for index in range(count):
                chosen[np.uint64(kept)] = index
                kept += clearances[index] <= reach
            while kept % _LANES:  # Repeats spare each loop over the list its slow, scalar end.
                chosen[kept] = chosen[0]
                kept += 1
            if listed + kept > len(tiles.images):
                return _FULL
            for index in range(kept):
                sphere = plus(column(spheres, chosen[index]), -1.0, centre)
                set_column(tiles.spheres, np.uint64(listed + index), sphere)
                tiles.images[np.uint64(listed + index)] = images[chosen[index]]
            listed += kept
            tiles.starts[tile + 1], tiles.reaches[tile] = listed, reach
    return listed
