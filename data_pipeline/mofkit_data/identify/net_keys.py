"""An exact key for a periodic net, whatever its cell and numbering.

With every vertex at the centre of its neighbours, a net has one shape, up to an affine map (the idea behind
Systre). That shape gives the primitive cell and an order in which to visit the edges. The key is the graph
written in that order, in integers, so nets with one key are the same net.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mofkit_data.crystal.periodic import Component, Graph, components, graph_of, lattice_basis, pack, unpack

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
    edges: np.ndarray
    """In the order visited. Two walks with one key differ by a symmetry of the net."""


def primitive_net(graph: Graph) -> PlacedNet | None:
    """A connected net in its smallest cell, or None if its shape does not tell its vertices apart."""
    net = _place(graph)
    direction = dense_ranks(net.vector @ _GENERIC[: net.periodicity])
    if len(set((net.tail * len(direction) + direction).tolist())) < len(direction):
        return None
    kind = _translation_classes(net, direction)
    if (cells := net.size // int(kind.max() + 1)) == 1:
        return net
    first = np.unique(kind, return_index=True)[1]
    position = np.zeros((net.size, net.periodicity))
    for edge in _spanning_edges(net, 0, np.lexsort((direction, net.tail)))[1]:
        position[net.head[edge]] = position[net.tail[edge]] + net.vector[edge]
    kept = first[kind[net.tail]] == net.tail
    tail, head = net.tail[kept], net.head[kept]
    # Translations of the small cell are whole multiples of 1 / cells of the large one.
    shift = np.rint(cells * (position[tail] + net.vector[kept] - position[first[kind[head]]])).astype(int)
    volume = np.prod(np.diag(lattice_basis(shift.tolist())))
    if abs(volume) != cells ** (net.periodicity - 1):
        return None  # Two like vertices lie on one point, as in a ladder.
    small: Graph = {vertex: [] for vertex in range(len(first))}
    for start, end, step in zip(kind[tail].tolist(), kind[head].tolist(), pack(shift), strict=True):
        small[start].append((end, step))
    return _place(small)


def walks(net: PlacedNet) -> Iterator[Walk]:
    """A walk from each of a few frames of edges, which the net's shape alone selects."""
    values, axes = np.linalg.eigh(net.vector.T @ net.vector / len(net.vector))
    isotropic = net.vector @ axes / np.sqrt(values)
    for frame in _frames(isotropic, []):
        height = isotropic @ np.linalg.solve(isotropic[frame], _GENERIC[: net.periodicity])
        yield _walk(net, int(net.tail[frame[0]]), np.lexsort((height, net.tail)))


def net_from_edges(edges: np.ndarray) -> Graph:
    """The graph of rows `first, second, shift...`."""
    triples = zip(edges[:, 0].tolist(), edges[:, 1].tolist(), pack(edges[:, 2:]), strict=True)
    return graph_of(np.unique(edges[:, :2]).tolist(), triples)


def barycentric(graph: Graph, whole: Component) -> np.ndarray:
    """Where each vertex lies at the centre of its neighbours, in the cell and basis that `whole` gives it."""
    return _balance(len(graph), *_edges(graph, whole))


def _place(graph: Graph) -> PlacedNet:
    (whole,) = components(graph)
    tail, head, shift = _edges(graph, whole)
    position = _balance(len(graph), tail, head, shift)
    return PlacedNet(len(graph), tail, head, shift, position[head] + shift - position[tail])


def _edges(graph: Graph, whole: Component) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    index, cell = {vertex: i for i, vertex in enumerate(graph)}, whole.cells
    rows = [(index[v], index[w], cell[v] + shift - cell[w]) for v in graph for w, shift in graph[v]]
    tail, head, packed = np.array(rows).T
    lattice = np.array(whole.lattice)
    pivots = (lattice != 0).argmax(axis=1)
    shift = np.rint(unpack(packed)[:, pivots] @ np.linalg.inv(lattice[:, pivots])).astype(int)
    return tail, head, shift


def _balance(size: int, tail: np.ndarray, head: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Solve the graph Laplacian, with vertex 0 pinned to the origin."""
    pull = np.zeros((size, shift.shape[1]))
    np.add.at(pull, tail, shift)
    rows, columns = np.concatenate([tail, tail, [0]]), np.concatenate([tail, head, [0]])
    values = np.concatenate([np.ones(len(tail)), -np.ones(len(tail)), [1.0]])
    if size > _DENSE_VERTICES:
        from scipy.sparse import csc_array, linalg  # Slow to import, and few nets are this large.

        return linalg.spsolve(csc_array((values, (rows, columns))), pull)
    laplacian = np.bincount(rows * size + columns, values, size * size)
    return np.linalg.solve(laplacian.reshape(size, size), pull)


def dense_ranks(values: np.ndarray) -> np.ndarray:
    """Dense ranks, equal for values that differ by rounding alone."""
    order, ranks = values.argsort(), np.zeros(len(values), dtype=int)
    ranks[order[1:]] = (values[order[1:]] - values[order[:-1]] > _TOLERANCE).cumsum()
    return ranks


def _translation_classes(net: PlacedNet, direction: np.ndarray) -> np.ndarray:
    """Split the vertices until like ones have edges in the same directions, to like neighbours."""
    edges: list[list[tuple[int, int]]] = [[] for _ in range(net.size)]
    order = np.argsort(direction)
    for tail, way, head in np.stack([net.tail, direction, net.head], axis=1)[order].tolist():
        edges[tail].append((way, head))
    kind, kinds = [0] * net.size, 1
    while True:
        seen: dict[tuple[tuple[int, int], ...], int] = {}
        kind = [seen.setdefault(tuple((way, kind[head]) for way, head in out), len(seen)) for out in edges]
        if len(seen) == kinds:
            return np.array(kind)
        kinds = len(seen)


def _frames(vectors: np.ndarray, chosen: list[int]) -> Iterator[list[int]]:
    if len(chosen) == vectors.shape[1]:
        yield chosen
        return
    score = (vectors**2).sum(axis=1)
    if chosen:
        overlap = vectors @ vectors[chosen].T
        outside = score - (overlap @ np.linalg.inv(overlap[chosen]) * overlap).sum(axis=1)
        score = np.where(outside > 0.01, outside + overlap @ _GENERIC[1 : len(chosen) + 1], -np.inf)
    best = np.flatnonzero(score > score.max() - _TOLERANCE)
    # Only the first edge says where the walk starts; of the others, the vector is all that counts.
    if chosen and len(best) > 1:
        ways = dense_ranks(vectors[best] @ _GENERIC[: vectors.shape[1]])
        best = best[np.unique(ways, return_index=True)[1]]
    for edge in best.tolist():
        yield from _frames(vectors, [*chosen, edge])


def _spanning_edges(net: PlacedNet, start: int, by_tail: np.ndarray) -> tuple[list[int], list[int]]:
    """Breadth first: all edges in the order met, and those that reach a new vertex."""
    bounds = np.searchsorted(net.tail[by_tail], np.arange(net.size + 1)).tolist()
    edges, heads = by_tail.tolist(), net.head.tolist()
    queue, seen, met, tree = [start], {start}, [], []
    for vertex in queue:
        for edge in edges[bounds[vertex] : bounds[vertex + 1]]:
            met.append(edge)
            if heads[edge] not in seen:
                seen.add(heads[edge])
                queue.append(heads[edge])
                tree.append(edge)
    return met, tree


def _walk(net: PlacedNet, start: int, by_tail: np.ndarray) -> Walk:
    met, tree = _spanning_edges(net, start, by_tail)
    number = np.zeros(net.size, dtype=int)
    number[net.head[tree]] = np.arange(1, net.size)
    cell = [0] * net.size
    for tail, head, shift in zip(
        net.tail[tree].tolist(), net.head[tree].tolist(), pack(net.shift[tree]), strict=True
    ):
        cell[head] = cell[tail] + shift
    cells = unpack(cell)[:, : net.periodicity]
    cycles = (cells[net.tail] + net.shift - cells[net.head])[met]
    rows = np.column_stack([number[net.tail[met]], number[net.head[met]], _in_first_basis(cycles)])
    return Walk(hashlib.blake2b(rows.astype("<i8").tobytes(), digest_size=10).hexdigest(), np.array(met))


def _in_first_basis(cycles: np.ndarray) -> np.ndarray:
    """Coordinates in the first independent rows, scaled to integers, which no change of cell alters."""
    basis: list[list[int]] = []
    for cycle in cycles[cycles.any(axis=1)].tolist():
        if len(lattice_basis([*basis, cycle])) > len(basis):
            basis.append(cycle)
        if len(basis) == cycles.shape[1]:
            break
    return np.rint(cycles @ np.linalg.inv(basis) * abs(np.linalg.det(basis)))
