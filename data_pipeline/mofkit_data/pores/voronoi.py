"""The Voronoi network of atoms of unequal size, in the empty space, traced edge by edge.

A vertex is an empty sphere that touches four atoms, and an edge is the path of one that touches three. The
largest cavities are vertices and the widest ways between them are edges, so its diameters are exact.
"""

from typing import NamedTuple

import numpy as np

from mofkit_data.errors import InputError
from mofkit_data.pores.compiling import inlined, kernel
from mofkit_data.pores.percolation import unpacked
from mofkit_data.pores.rolling import NO_IMAGE, away_from, between_three, between_two, growing, leaving, roll
from mofkit_data.pores.tiles import STEP_ATOM, Bins, Tiles, atom_of
from mofkit_data.pores.vectors import Sphere, Vector, column, combined, distance, plus, set_column

Corners = tuple[int, int, int, int]
_VERTICES_PER_TILE = (12, 96)
"""Room for them, and for a second try. MOFs have about five."""
_SAME_PLACE = 1e-3


class Network(NamedTuple):
    spheres: np.ndarray
    """(4, vertices)."""
    corners: np.ndarray
    """(4, vertices): the images that each touches, the least of which lies in the home cell."""
    edges: np.ndarray
    """(edges, 3): two vertices and the packed cell of the second."""
    waists: np.ndarray
    """The least radius along each edge."""
    table: np.ndarray
    """The vertices, hashed by their corners."""
    scratch: np.ndarray


def trace_network(bins: Bins, tiles: Tiles, seeds: np.ndarray, nearest: np.ndarray) -> Network:
    """All that the (4, n) `seeds` lead to; `nearest` is the image next to each."""
    scratch = np.full(int(np.diff(tiles.starts).max()) + 1, tiles.reaches.max())
    for share in _VERTICES_PER_TILE:
        room = share * len(tiles.reaches) + 1
        table = np.full(2 ** (2 * room).bit_length(), -1, np.int32)
        edges, waists = np.empty((4 * room, 3), np.int64), np.empty(4 * room)
        network = Network(np.empty((4, room)), np.empty((4, room), np.int64), edges, waists, table, scratch)
        vertices, count = _trace(bins, tiles, network, seeds, nearest)
        if vertices < room:
            spheres, corners = (part[:, :vertices].copy() for part in network[:2])
            return Network(spheres, corners, edges[:count], waists[:count], table, scratch)
    raise InputError("the pores are too intricate to trace")


@kernel
def vertex_above(bins: Bins, tiles: Tiles, network: Network, point: Vector, nearest: int) -> int:
    """The vertex that a sphere at the point comes to as it grows, or -1."""
    corners, sphere = _climb(bins, tiles, network.scratch, point, nearest)
    if corners[3] == NO_IMAGE:
        return -1
    corners, sphere, _ = _brought_home(bins, corners, sphere)
    return network.table[_slot(network, corners, sphere)]


@kernel
def _trace(
    bins: Bins, tiles: Tiles, network: Network, seeds: np.ndarray, nearest: np.ndarray
) -> tuple[int, int]:
    room = network.spheres.shape[1]
    followed = np.zeros((room, 4), np.bool_)
    vertices = edges = vertex = 0
    for seed in range(len(nearest)):
        corners, sphere = _climb(bins, tiles, network.scratch, column(seeds, seed), nearest[seed])
        if corners[3] != NO_IMAGE and sphere[3] > 0:
            vertices = max(vertices, _enter(bins, network, vertices, corners, sphere)[0] + 1)
        while vertex < vertices < room:
            for left in range(4):
                if followed[vertex, left] or vertices == room:
                    continue
                corners, sphere, waist = _follow(bins, tiles, network, vertex, left)
                if corners[3] == NO_IMAGE or sphere[3] <= 0:
                    continue
                other, shift = _enter(bins, network, vertices, corners, sphere)
                vertices = max(vertices, other + 1)
                for corner in range(4):
                    followed[other, corner] |= network.corners[corner, other] == corners[3] - shift
                network.edges[edges, 0], network.edges[edges, 1], network.edges[edges, 2] = (
                    vertex,
                    other,
                    shift,
                )
                network.waists[edges] = waist
                edges += 1
            vertex += 1
        if vertices == room:
            break
    return vertices, edges


@inlined
def _follow(
    bins: Bins, tiles: Tiles, network: Network, vertex: int, left: int
) -> tuple[Corners, Sphere, float]:
    """Along the edge that leaves one corner of a vertex."""
    corners = network.corners
    first, second, third = corners[left ^ 1, vertex], corners[left ^ 2, vertex], corners[left ^ 3, vertex]
    pivot = _atom(bins, first)
    path = between_three(pivot, _atom(bins, second), _atom(bins, third), column(network.spheres, vertex))
    path = leaving(path, pivot, _atom(bins, corners[left, vertex]))
    fourth, sphere, waist = roll(tiles, pivot, path, (first, second, third), network.scratch)
    return (first, second, third, fourth), sphere, waist


@inlined
def _climb(
    bins: Bins, tiles: Tiles, scratch: np.ndarray, point: Vector, first: int
) -> tuple[Corners, Sphere]:
    """Grows a sphere until it touches a second atom, a third and a fourth. `NO_IMAGE` if it finds none."""
    pivot, sphere, second, third, met = _atom(bins, first), point, first, first, NO_IMAGE
    for touched in range(1, 4):
        if touched == 1:
            path = away_from(pivot, sphere)
        elif touched == 2:
            second, path = met, between_two(pivot, _atom(bins, met), sphere)
        else:
            third, path = met, growing(between_three(pivot, _atom(bins, second), _atom(bins, met), sphere))
        met, sphere, _ = roll(tiles, pivot, path, (first, second, third), scratch)
        if met == NO_IMAGE:
            break
    return (first, second, third, met), sphere


@inlined
def _enter(bins: Bins, network: Network, new: int, corners: Corners, sphere: Sphere) -> tuple[int, int]:
    """The vertex's number, which is `new` unless it is known, and the packed cell in which it lies."""
    corners, sphere, shift = _brought_home(bins, corners, sphere)
    slot = _slot(network, corners, sphere)
    if network.table[slot] < 0:
        network.table[slot] = new
        set_column(network.spheres, new, sphere)
        set_column(network.corners, new, corners)
    return int(network.table[slot]), shift


@inlined
def _slot(network: Network, corners: Corners, sphere: Sphere) -> int:
    """Where the table has the vertex, or has room for it. Four atoms can share two vertices."""
    mark, last = _mark(corners), len(network.table) - 1
    slot = (mark >> 32) & last
    while network.table[slot] >= 0:
        known = network.table[slot]
        is_near = distance(column(network.spheres, known), sphere) < _SAME_PLACE
        if is_near and _mark(column(network.corners, known)) == mark:
            break
        slot = (slot + 1) & last
    return slot


@inlined
def _mark(corners: Corners) -> int:
    """A hash that ignores their order."""
    mark = 0
    for image in corners:
        mixed = (image ^ (image >> 37)) * 0x2545F4914F6CDD1D
        mark += (mixed ^ (mixed >> 29)) * 0x5851F42D4C957F2D
    return mark


@inlined
def _brought_home(bins: Bins, corners: Corners, sphere: Sphere) -> tuple[Corners, Sphere, int]:
    a, b, c, d = corners
    least = min(a, b, c, d)
    shift = least - atom_of(least) * STEP_ATOM
    return (a - shift, b - shift, c - shift, d - shift), plus(sphere, -1.0, _moved(bins, shift)), shift


@inlined
def _atom(bins: Bins, image: int) -> Sphere:
    atom = atom_of(image)
    return plus(column(bins.atoms, atom), 1.0, _moved(bins, image - atom * STEP_ATOM))


@inlined
def _moved(bins: Bins, shift: int) -> Vector:
    a, b, c = unpacked(shift)
    return combined(float(a), float(b), float(c), bins.cell)
