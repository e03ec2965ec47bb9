"""Volumes and areas, from fixed and evenly spread points."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.tiles import STEP_ATOM, Bins, Tiles, atom_of, gather, room_for, tile_centre
from mofkit_data.pores.vectors import column, plus, set_column
from mofkit_data.pores.voronoi import Network, vertex_above

_POINTS_PER_TILE = 128
_PATTERNS = 13
"""Tiles take turns among them, so that a symmetric cell is not sampled at the same places over and over."""
_STRIDES = 1.2207440846057596 ** -np.arange(1, 4)  # The golden ratio's counterpart in three dimensions.
_IN_TILE = (np.arange(_PATTERNS * _POINTS_PER_TILE).reshape(_PATTERNS, 1, -1) * _STRIDES[:, None]) % 1 - 0.5
_SURFACE_POINTS, _POINTS_PER_ATOM = 60_000, 512
"""At least, for each."""
_NEARLY_OPEN = -0.4


class Samples(NamedTuple):
    """Points all over the cell."""

    offsets: np.ndarray
    """(patterns, 3, points), from a tile's centre."""
    clearances: np.ndarray
    """(tiles, points): the distance to the nearest atom's surface."""
    nearest: np.ndarray
    """(tiles, points): that atom's place in the tiles' lists."""


class Access(NamedTuple):
    """Where a probe can come from outside."""

    probe: float
    vertices: np.ndarray
    """Whether each lies in a channel."""
    on_channel: np.ndarray
    """For each atom, as is `on_pocket`."""
    on_pocket: np.ndarray


def find_access(bins: Bins, network: Network, in_channel: np.ndarray, probe: float) -> Access:
    beside = np.zeros((2, bins.atoms.shape[1]), bool)
    for atoms, vertices in zip(beside, (in_channel, ~in_channel & (network.spheres[3] > probe)), strict=True):
        atoms[(network.corners[:, vertices] + STEP_ATOM // 2) // STEP_ATOM] = True
    return Access(probe, in_channel, *beside)


def sample_cell(tiles: Tiles) -> Samples:
    shape = len(tiles.reaches), _POINTS_PER_TILE
    offsets = (tiles.edges.T @ _IN_TILE).astype(np.float32)
    samples = Samples(offsets, np.full(shape, np.inf, np.float32), np.zeros(shape, np.int32))
    _measure_clearances(tiles, samples)
    return samples


def roomiest_points(tiles: Tiles, samples: Samples) -> tuple[np.ndarray, np.ndarray]:
    """One for each tile that is not solid, (4, n), and the image nearest to it."""
    best = samples.clearances.argmax(axis=1)
    chosen = np.flatnonzero(samples.clearances[np.arange(len(best)), best] > _NEARLY_OPEN)
    best = best[chosen]
    return _positions(tiles, samples, chosen, best), tiles.images[samples.nearest[chosen, best]]


def reachable_share(bins: Bins, tiles: Tiles, network: Network, samples: Samples, access: Access) -> float:
    """Of the cell's volume, for the probe's centre."""
    if not access.vertices.any():
        return 0.0
    return _reachable_points(bins, tiles, network, samples, access) / samples.clearances.size


def reachable_area(bins: Bins, tiles: Tiles, network: Network, access: Access) -> float:
    """In Å², of the surface on which the probe's centre rolls."""
    directions = _directions(
        _POINTS_PER_ATOM * -(-_SURFACE_POINTS // (_POINTS_PER_ATOM * len(access.on_pocket)))
    )
    room = 1_001
    while (area := _area(bins, tiles, network, access, directions, *room_for(room))) < 0:
        room *= 7
    return area


@cache
def _directions(count: int) -> np.ndarray:
    """(3, count), on a Fibonacci spiral."""
    height, turn = (2 * np.arange(count) + 1) / count - 1, np.pi * (3 - 5**0.5) * np.arange(count)
    width = np.sqrt(1 - height**2)
    return np.array([width * np.cos(turn), width * np.sin(turn), height], np.float32)


@kernel
def _measure_clearances(tiles: Tiles, samples: Samples) -> None:
    for tile in range(len(tiles.reaches)):
        offsets, least, nearest = (
            samples.offsets[tile % _PATTERNS],
            samples.clearances[tile],
            samples.nearest[tile],
        )
        for index in range(tiles.starts[tile], tiles.starts[tile + 1]):
            x, y, z, radius = _single(column(tiles.spheres, index))
            for point in range(_POINTS_PER_TILE):
                dx, dy, dz = offsets[0, point] - x, offsets[1, point] - y, offsets[2, point] - z
                clearance = np.sqrt(dx * dx + dy * dy + dz * dz) - radius
                nearest[point] = np.int32(index) if clearance < least[point] else nearest[point]
                least[point] = min(clearance, least[point])


@inlined
def _single(vector: tuple[float, float, float, float]) -> tuple[np.float32, ...]:
    return np.float32(vector[0]), np.float32(vector[1]), np.float32(vector[2]), np.float32(vector[3])


@inlined
def _position(tiles: Tiles, samples: Samples, tile: int, point: int) -> tuple[float, float, float, float]:
    offsets, pattern = samples.offsets, tile % _PATTERNS
    x, y, z, _ = tile_centre(tiles, tile)
    return x + offsets[pattern, 0, point], y + offsets[pattern, 1, point], z + offsets[pattern, 2, point], 0.0


@kernel
def _positions(tiles: Tiles, samples: Samples, chosen: np.ndarray, points: np.ndarray) -> np.ndarray:
    positions = np.empty((4, len(chosen)))
    for index in range(len(chosen)):
        set_column(positions, index, _position(tiles, samples, chosen[index], points[index]))
    return positions


@kernel
def _reachable_points(bins: Bins, tiles: Tiles, network: Network, samples: Samples, access: Access) -> int:
    count = 0
    for tile in range(len(tiles.reaches)):
        for point in range(_POINTS_PER_TILE):
            image = tiles.images[np.uint32(samples.nearest[tile, point])]
            atom = np.uint64(atom_of(image))
            is_reached = (samples.clearances[tile, point] > access.probe) & access.on_channel[atom]
            if access.on_pocket[atom] and is_reached:
                vertex = vertex_above(bins, tiles, network, _position(tiles, samples, tile, point), image)
                is_reached = vertex >= 0 and access.vertices[vertex]
            count += is_reached
    return count


@kernel
def _area(
    bins: Bins,
    tiles: Tiles,
    network: Network,
    access: Access,
    directions: np.ndarray,
    spheres: np.ndarray,
    images: np.ndarray,
) -> float:
    """Negative if an atom's neighbours do not fit in `spheres` and `images`."""
    points, area = directions.shape[1], 0.0
    depth = np.empty(points, np.float32)
    for atom in range(len(access.on_channel)):
        if not access.on_channel[atom]:
            continue
        x, y, z, radius = centre = column(bins.atoms, atom)
        radius += access.probe
        neighbours = gather(bins, (x, y, z, radius + access.probe), spheres, images)
        if neighbours < 0:
            return -1.0
        depth.fill(-1)
        for index in range(neighbours):
            if images[index] == atom * STEP_ATOM:
                continue
            x, y, z, other = column(spheres, index)
            rim = (radius**2 + x**2 + y**2 + z**2 - (other + access.probe) ** 2) / (2 * radius)
            a, b, c, d = _single((x, y, z, rim))
            for point in range(points):
                cover = directions[0, point] * a + directions[1, point] * b + directions[2, point] * c - d
                depth[point] = max(cover, depth[point])
        exposed = 0
        for point in range(points):
            is_reached = depth[point] < 0
            if access.on_pocket[atom] and is_reached:
                outward = directions[0, point], directions[1, point], directions[2, point], np.float32(0)
                place = plus(centre, radius, outward)
                vertex = vertex_above(bins, tiles, network, place, atom * STEP_ATOM)
                is_reached = vertex >= 0 and access.vertices[vertex]
            exposed += is_reached
        area += 4 * np.pi * radius**2 * exposed / points
    return area
