"""An exact key for a periodic net, whatever its cell and numbering.

With every vertex at the centre of its neighbours, a net has one shape, up to an affine map (the idea behind
Systre). That shape gives the primitive cell and an order in which to visit the edges. The key is the graph
written in that order, in integers, so nets with one key are the same net.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

from mofkit_data.crystal.periodic import (
    Component,
    Graph,
    Lattice,
    components,
    graph_of,
    lattice_basis,
    pack,
    unpack,
)
from mofkit_data.crystal.refinement import refine
from mofkit_data.identify.edges import columns

# Weights with no rational relation, so that different vectors have different weighted sums.
_GENERIC = np.array([1.0, 0.3183098861837907, 0.13533528323661270])
_TOLERANCE = 1e-8
_DENSE_VERTICES = 300


@dataclass(frozen=True, eq=False)
class PlacedNet:
    """A connected net in a basis of its own lattice. Every edge is listed in both directions."""

    size: int
    tail: np.ndarray
    head: np.ndarray
    shift: np.ndarray
    vector: np.ndarray

    @property
    def periodicity(self) -> int:
        return self.shift.shape[1]


@dataclass(frozen=True, eq=False)
class Walk:
    key: str
    edges: list[int]
    """In the order visited. Two walks with one key differ by a symmetry of the net."""


def primitive_net(graph: Graph) -> PlacedNet | None:
    """A connected net in its smallest cell, or None if its shape does not tell its vertices apart."""
    (whole,) = components(graph)
    tail, head, shift = _edges(graph, whole)
    position = _balance(len(graph), tail, head, shift)
    reached = position.take(head, 0) + shift
    net = PlacedNet(len(graph), tail, head, shift, reached - position.take(tail, 0))
    direction = dense_ranks(net.vector @ _GENERIC[: net.periodicity])
    if len(set((tail * len(direction) + direction).tolist())) < len(direction):
        return None
    # Like vertices have edges in the same directions, to like neighbours.
    kind = refine(np.zeros(net.size, np.int64), tail, head, direction)
    if (size := int(kind.max()) + 1) == net.size:
        return net
    cells, example = net.size // size, np.empty(size, np.int64)
    example[kind] = np.arange(net.size)
    kept = (example[kind[tail]] == tail).nonzero()[0]
    tail, head = kind[tail[kept]], kind[head[kept]]
    # Translations of the small cell are whole multiples of 1 / cells of the large one.
    shift = np.rint(cells * (reached.take(kept, 0) - position.take(example[head], 0))).astype(np.int64)
    lattice = tuple(map(tuple, lattice_basis({*map(tuple, shift.tolist())})))
    if len(lattice) < net.periodicity or abs(prod(np.diag(lattice).tolist())) != cells ** (
        net.periodicity - 1
    ):
        return None  # Two like vertices lie on one point, as in a ladder.
    to_small = _to_basis(lattice)
    shift, vector = np.rint(shift @ to_small).astype(np.int64), cells * net.vector.take(kept, 0) @ to_small
    return PlacedNet(size, tail, head, shift, vector)


def walks(net: PlacedNet) -> Iterator[Walk]:
    """A walk from each of a few frames of edges, which the net's shape alone selects."""
    isotropic = net.vector @ np.linalg.cholesky(np.linalg.inv(net.vector.T @ net.vector / len(net.vector)))
    for frame in _frames(isotropic, isotropic, 0, []):
        height = isotropic @ np.linalg.solve(isotropic.take(frame, 0), _GENERIC[: net.periodicity])
        yield _walk(net, int(net.tail[frame[0]]), np.lexsort((height, net.tail)))


def net_from_edges(edges: np.ndarray) -> Graph:
    """The graph of rows `first, second, shift...`."""
    triples = zip(edges[:, 0].tolist(), edges[:, 1].tolist(), pack(edges[:, 2:]), strict=True)
    return graph_of(np.unique(edges[:, :2]).tolist(), triples)


def barycentric(graph: Graph, whole: Component) -> np.ndarray:
    """Where each vertex lies at the centre of its neighbours, in the cell and basis that `whole` gives it."""
    return _balance(len(graph), *_edges(graph, whole))


def _edges(graph: Graph, whole: Component) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    index, cell = {vertex: i for i, vertex in enumerate(graph)}, whole.cells
    rows = [(index[v], index[w], cell[v] + shift - cell[w]) for v in graph for w, shift in graph[v]]
    tail, head, shift = columns(rows)
    return tail, head, np.rint(unpack(shift) @ _to_basis(whole.lattice)).astype(np.int64)


@lru_cache(maxsize=2**12)
def _to_basis(lattice: Lattice) -> np.ndarray:
    """From a vector in the lattice's span to its coordinates."""
    return np.linalg.pinv(np.array(lattice, float))


def _balance(size: int, tail: np.ndarray, head: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Solve the graph Laplacian, with vertex 0 pinned to the origin."""
    pull = np.array([np.bincount(tail, along, size) for along in shift.T]).T
    rows, places = np.concatenate([tail, tail, [0]]), np.concatenate([tail, head, [0]])
    values = np.ones(len(rows))
    values[len(tail) : -1] = -1
    if size > _DENSE_VERTICES:
        from scipy.sparse import csc_array, linalg  # Slow to import, and few nets are this large.

        return linalg.spsolve(csc_array((values, (rows, places))), pull)
    laplacian = np.bincount(rows * size + places, values, size * size)
    return np.linalg.solve(laplacian.reshape(size, size), pull)


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """Dense ranks, equal for values that differ by rounding alone."""
    order, ranks = values.argsort(), np.zeros(len(values), dtype=int)
    ranks[order[1:]] = (values[order[1:]] - values[order[:-1]] > _TOLERANCE).cumsum()
    return ranks


def _frames(
    vectors: np.ndarray, rest: np.ndarray, leaning: np.ndarray | int, chosen: list[int]
) -> Iterator[list[int]]:
    """`rest` is what the chosen edges leave of each vector, and `leaning` a sum of its overlaps with them."""
    outside = np.einsum("ij,ij->i", rest, rest)
    score = np.where(outside > 0.01, outside + leaning, -np.inf)
    best = (score > score.max() - _TOLERANCE).nonzero()[0]
    while len(best):
        frame = [*chosen, edge := int(best[0])]
        if len(frame) == vectors.shape[1]:
            yield frame
        else:
            left = rest - (rest @ rest[edge] / outside[edge])[:, None] * rest[edge]
            yield from _frames(vectors, left, leaning + vectors @ vectors[edge] * _GENERIC[len(frame)], frame)
        # Only the first edge says where the walk starts; of the others, the vector is all that counts.
        best = best[abs(vectors[best] - vectors[edge]).max(axis=1) > _TOLERANCE] if chosen else best[1:]


def _walk(net: PlacedNet, start: int, by_tail: np.ndarray) -> Walk:
    """Breadth first. Each edge is written as the numbers of its ends, and the cycle that it closes."""
    bounds = net.tail[by_tail].searchsorted(np.arange(net.size + 1)).tolist()
    edges, heads, shifts = by_tail.tolist(), net.head.tolist(), pack(net.shift)
    queue, number, cell, met, rows = [start], {start: 0}, {start: 0}, [], []
    for vertex in queue:
        met += (own := edges[bounds[vertex] : bounds[vertex + 1]])
        for edge in own:
            head, there = heads[edge], cell[vertex] + shifts[edge]
            if head not in number:
                number[head], cell[head] = len(queue), there
                queue.append(head)
            rows.append((number[vertex], number[head], there - cell[head]))
    tails, ends, cycles = columns(rows)
    table = np.empty((len(rows), 2 + net.periodicity), "<i8")
    table[:, 0], table[:, 1], table[:, 2:] = (
        tails,
        ends,
        _in_first_basis(unpack(cycles)[:, : net.periodicity]),
    )
    return Walk(hashlib.blake2b(table.tobytes(), digest_size=10).hexdigest(), met)


def _in_first_basis(cycles: np.ndarray) -> np.ndarray:
    """Coordinates in the first independent rows, scaled to integers, which no change of cell alters."""
    basis: list[list[int]] = []
    for cycle in cycles[cycles.any(axis=1)].tolist():
        if len(lattice_basis([*basis, cycle])) > len(basis):
            basis.append(cycle)
        if len(basis) == cycles.shape[1]:
            break
    return np.rint(cycles @ np.linalg.inv(basis) * abs(np.linalg.det(basis)))
