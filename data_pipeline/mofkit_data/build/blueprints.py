"""A net as vertices and edges in a cell, for blocks to be seated on."""

import json
import warnings
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations, product
from pathlib import Path

import numpy as np
import spglib

from mofkit_data.build.library import blueprint
from mofkit_data.crystal.periodic import Graph, components, graph_of, pack, subgraph, unpack
from mofkit_data.errors import InputError

EMBEDDINGS = Path(__file__).with_name("net_embeddings.json")
_SAME_PLACE = 0.02  # Edges are about 1 long.


@dataclass(frozen=True, eq=False)
class Blueprint:
    cell: np.ndarray
    """A layer lies along the first two rows."""
    vertices: np.ndarray
    """Cartesian."""
    edges: np.ndarray
    """(edges, 2) vertices."""
    shifts: np.ndarray
    """The cell in which each edge ends."""
    kinds: np.ndarray
    """Vertices of one kind take the same role."""
    branches: np.ndarray | None = None
    """(edges, 2): the vertex at each end, before clusters of vertices were merged."""

    @cached_property
    def is_layer(self) -> bool:
        return not self.shifts[:, 2].any()

    @cached_property
    def vectors(self) -> np.ndarray:
        return self.vertices[self.edges[:, 1]] + self.shifts @ self.cell - self.vertices[self.edges[:, 0]]

    @cached_property
    def stars(self) -> list[list[tuple[int, int]]]:
        """The edges at each vertex, each with the end, 0 or 1, that lies there."""
        stars: list[list[tuple[int, int]]] = [[] for _ in self.vertices]
        for edge, ends in enumerate(self.edges.tolist()):
            for end, vertex in enumerate(ends):
                stars[vertex].append((edge, end))
        return stars

    @cached_property
    def graph(self) -> Graph:
        return graph_of(
            range(len(self.vertices)), zip(*self.edges.T.tolist(), pack(self.shifts), strict=True)
        )

    def figure(self, vertex: int) -> np.ndarray:
        """The vectors to its neighbours, in the order of its star."""
        edge, end = np.transpose(self.stars[vertex])
        return self.vectors[edge] * (1 - 2 * end)[:, None]

    def twins(self, vertex: int) -> tuple[tuple[int, int], ...]:
        """The pairs in its star that leave from one branch."""
        if self.branches is None:
            return ()
        origins = [self.branches[at] for at in self.stars[vertex]]
        return tuple(
            pair for pair in combinations(range(len(origins)), 2) if origins[pair[0]] == origins[pair[1]]
        )

    @cached_property
    def subdivided(self) -> "Blueprint":
        """With a vertex in the middle of each edge, for a node that has two links."""
        middles, (starts, ends) = len(self.vertices) + np.arange(len(self.edges)), self.edges.T
        return Blueprint(
            self.cell,
            np.concatenate([self.vertices, self.vertices[starts] + self.vectors / 2]),
            np.concatenate([np.column_stack([starts, middles]), np.column_stack([middles, ends])]),
            np.concatenate([0 * self.shifts, self.shifts]),
            np.concatenate([self.kinds, np.full(len(middles), -1)]),
        )

    @cached_property
    def alternating(self) -> "Blueprint | None":
        """With neighbours of different kinds, in a doubled cell if need be. An odd ring forbids that."""
        for parity in product((0, 1), (0, 1), (0,) if self.is_layer else (0, 1)):
            flips = (1 + self.shifts @ parity) % 2
            colours = np.zeros(len(self.vertices), int)
            for vertex, edge, parent in self.tree:
                colours[vertex] = colours[parent] ^ flips[edge]
            if ((colours[self.edges].sum(1) + flips) % 2).any():
                continue
            return (
                self.doubled(parity).alternating
                if any(parity)
                else replace(self, kinds=2 * self.kinds + colours)
            )
        return None

    @cached_property
    def tree(self) -> list[tuple[int, int, int]]:
        """Breadth first from vertex 0: each further vertex, the edge to it, and the vertex before."""
        tree, queue, seen = [], [0], {0}
        for vertex in queue:
            for edge, end in self.stars[vertex]:
                if (other := int(self.edges[edge, 1 - end])) not in seen:
                    seen.add(other)
                    queue.append(other)
                    tree.append((other, edge, vertex))
        return tree

    def doubled(self, parity: tuple[int, ...] = (1, 0, 0)) -> "Blueprint":
        """On the lattice vectors whose product with `parity` is even."""
        axis = parity.index(1)
        basis = np.eye(3) + np.outer(parity, np.eye(3)[axis])
        starts = self.vertices[self.edges[:, 0]]
        ends = np.stack([starts, starts + self.vectors], axis=1)
        net = _joined(basis @ self.cell, np.concatenate([ends, ends + self.cell[axis]]))
        return replace(net, kinds=self.kinds[_nearest(net.vertices, self.vertices, self.cell)])

    def merged(self, chosen: np.ndarray) -> "tuple[Blueprint, list[int]] | None":
        """With one vertex for each finite cluster of chosen vertices; and an old vertex for each new one."""
        clusters = components(subgraph(self.graph, set(np.flatnonzero(chosen).tolist())))
        if any(cluster.periodicity for cluster in clusters):
            return None
        groups = [{vertex: 0} for vertex in np.flatnonzero(~chosen).tolist()] + [
            one.cells for one in clusters
        ]
        owner, cells = np.zeros(len(chosen), int), np.zeros((len(chosen), 3), int)
        for index, group in enumerate(groups):
            owner[list(group)], cells[list(group)] = index, unpack(list(group.values()))
        places = self.vertices + cells @ self.cell
        outer = ~chosen[self.edges].all(axis=1)
        shifts = self.shifts + cells[self.edges[:, 0]] - cells[self.edges[:, 1]]
        centres = np.array([places[list(group)].mean(0) for group in groups])
        members = [next(iter(group)) for group in groups]
        return Blueprint(
            self.cell,
            centres,
            owner[self.edges[outer]],
            shifts[outer],
            self.kinds[members],
            self.edges[outer],
        ), members


def has_blueprint(name: str) -> bool:
    try:
        return bool(primitive(name))
    except InputError:
        return False


@lru_cache(maxsize=256)
def primitive(name: str) -> Blueprint:
    cell, ends = _edges(name)
    whole = _joined(cell, ends)
    middles = whole.vertices[whole.edges[:, 0]] + whole.vectors / 2
    sites = np.concatenate([whole.vertices, middles]) @ np.linalg.inv(cell)
    crystal = (cell.tolist(), sites.tolist(), [1] * len(whole.vertices) + [2] * len(middles))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        symmetry = spglib.get_symmetry_dataset(crystal, _SAME_PLACE / 4)
    if symmetry is None:
        raise InputError(f"the net {name} cannot be built, as its edges cross")
    smallest = symmetry.primitive_lattice
    if whole.is_layer:
        smallest = smallest[np.argsort(np.abs(smallest[:, 2]) > 1, kind="stable")]
    net = _joined(smallest, ends)
    orbits = symmetry.crystallographic_orbits[_nearest(net.vertices, whole.vertices, cell)]
    return replace(net, kinds=np.unique(orbits, return_inverse=True)[1])


def _edges(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The cell, and (edges, 2, 3): the ends of each edge."""
    if found := blueprint(name):
        # An edge's slot holds the points at a quarter and at three quarters of its length.
        quarters = np.array([slot["coords"] for slot in found["slots"] if len(slot["coords"]) == 2])
        return np.array(found["cell"]), 1.5 * quarters - 0.5 * quarters[:, ::-1]
    if found := json.loads(EMBEDDINGS.read_text())["nets"].get(name):
        return np.array(found["cell"]), np.array(found["edges"])
    raise InputError(f"the net {name} is not in the library of nets to build on")


def _joined(cell: np.ndarray, ends: np.ndarray) -> Blueprint:
    """Ends and edges that are one lattice vector apart count once."""
    inverse, points = np.linalg.inv(cell), ends.reshape(-1, 3)
    vertices, waiting = [], points
    while len(waiting):
        vertices.append(waiting[0] - np.floor(waiting[0] @ inverse + 1e-3) @ cell)
        waiting = waiting[_gaps(waiting, waiting[:1], cell)[:, 0] > _SAME_PLACE]
    places = np.array(vertices)
    which = _nearest(points, places, cell)
    cells = np.rint((points - places[which]) @ inverse).astype(int).reshape(-1, 2, 3)
    rows = np.column_stack([which.reshape(-1, 2), cells[:, 1] - cells[:, 0]]).tolist()
    edges = np.array(sorted({max((a, b, x, y, z), (b, a, -x, -y, -z)) for a, b, x, y, z in rows}))
    return Blueprint(cell, places, edges[:, :2], edges[:, 2:], np.zeros(len(places), int))


def _nearest(points: np.ndarray, others: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return _gaps(points, others, cell).argmin(axis=1)


def _gaps(points: np.ndarray, others: np.ndarray, cell: np.ndarray) -> np.ndarray:
    steps = (points[:, None] - others) @ np.linalg.inv(cell)
    return np.linalg.norm((steps - np.rint(steps)) @ cell, axis=2)
