"""A periodic graph as arrays, so that a mask picks a part of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from mofkit_data.compiled import kernel
from mofkit_data.crystal.parts import Parts, parts_of
from mofkit_data.crystal.periodic import Graph

Row = tuple[int, int, int]
"""Two vertices, and the packed cell in which the second lies."""


def columns(rows: Iterable[Row]) -> np.ndarray:
    """(3, rows)."""
    return np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 3).T.copy()


@dataclass(eq=False)
class Edges:
    """Every edge is listed from both ends, in the order of the tails."""

    size: int
    """The count of vertices."""
    tail: np.ndarray
    head: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, size: int, one: np.ndarray, other: np.ndarray, shift: np.ndarray) -> "Edges":
        """From edges that are each listed once."""
        tail, head = np.concatenate([one, other]), np.concatenate([other, one])
        order = (tail * size + head).argsort()
        return cls(size, tail[order], head[order], np.concatenate([shift, -shift])[order])

    def plus(self, rows: list[Row]) -> "Edges":
        once = (self.tail < self.head) | ((self.tail == self.head) & (self.shift > 0))
        own = np.array([self.tail, self.head, self.shift]).compress(once, axis=1)
        return self.of(self.size, *np.hstack([own, columns(rows)]))

    def among(self, vertices: np.ndarray) -> np.ndarray:
        """Whether each edge has both ends in the mask."""
        return vertices[self.tail] & vertices[self.head]

    def where(self, chosen: np.ndarray) -> "Edges":
        rows = chosen.nonzero()[0]
        return Edges(self.size, self.tail[rows], self.head[rows], self.shift[rows])

    def totals(self, values: np.ndarray) -> np.ndarray:
        """For each vertex, the sum of the values of its edges."""
        return np.bincount(self.tail, values, self.size)

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.bincount(self.tail, minlength=self.size)

    def parts(self) -> Parts:
        onward = self.where(self.tail <= self.head)
        return parts_of(self.size, onward.tail, onward.head, onward.shift)

    def in_rings(self) -> np.ndarray:
        """Whether each edge of a finite graph lies on a cycle."""
        across = _bridges(self.head, self._starts)
        return (across[self.tail] != self.head) & (across[self.head] != self.tail)

    def rows(self) -> Iterator[Row]:
        return zip(self.tail.tolist(), self.head.tolist(), self.shift.tolist(), strict=True)

    def graph(self) -> Graph:
        """Of the vertices that have an edge."""
        graph: Graph = {vertex: [] for vertex in self.tail.tolist()}
        for tail, head, shift in self.rows():
            graph[tail].append((head, shift))
        return graph

    def neighbours(self, vertices: Iterable[int]) -> dict[int, list[int]]:
        heads, starts = self._lists
        return {vertex: heads[starts[vertex] : starts[vertex + 1]] for vertex in vertices}

    @property
    def _starts(self) -> np.ndarray:
        return np.concatenate([[0], self.degrees.cumsum()])

    @cached_property
    def _lists(self) -> tuple[list[int], list[int]]:
        return self.head.tolist(), self._starts.tolist()


@kernel
def _bridges(head: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Each vertex's parent in a spanning tree, or -1 where the edge to it lies on a cycle."""
    size = len(starts) - 1
    parent, across = np.arange(size), np.arange(size)
    depth, queue = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for root in range(size):
        if depth[root]:
            continue
        depth[root], queue[0], step, length = 1, root, 0, 1
        while step < length:
            vertex, step = queue[step], step + 1
            for edge in range(starts[vertex], starts[vertex + 1]):
                low, high = vertex, head[edge]
                if not depth[high]:
                    depth[high], parent[high], across[high] = depth[vertex] + 1, vertex, vertex
                    queue[length], length = high, length + 1
                elif high != parent[vertex]:
                    while low != high:
                        if depth[low] < depth[high]:
                            low, high = high, low
                        across[low] = -1
                        low = parent[low]
    return across
