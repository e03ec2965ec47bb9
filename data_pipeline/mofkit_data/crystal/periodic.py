"""Graphs that repeat on a lattice, held as one cell's vertices and the cell shift along each edge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

# A shift is packed into one integer, so that adding, negating and hashing it are single operations.
_BITS = 20
_PLACES, _HALF, _MASK = 2 ** (_BITS * np.arange(3)), 2 ** (_BITS - 1), 2**_BITS - 1
_MIDDLE = _HALF * int(_PLACES.sum())

Site = tuple[int, int]
"""A vertex, and the packed shift of the cell that it lies in."""
Graph = dict[int, list[Site]]
"""The neighbours of each vertex. Every edge is listed from both ends."""


def packed(shifts: np.ndarray) -> np.ndarray:
    return shifts @ _PLACES[: shifts.shape[1]]


def pack(shifts: np.ndarray) -> list[int]:
    return packed(shifts).tolist()


def unpack(shifts: Sequence[int] | np.ndarray) -> np.ndarray:
    return np.column_stack(_digits(np.asarray(shifts, np.int64)))


def _digits(shift: Any) -> tuple[Any, Any, Any]:
    """Of one packed shift, or of an array of them."""
    raised = shift + _MIDDLE
    return (raised & _MASK) - _HALF, (raised >> _BITS & _MASK) - _HALF, (raised >> 2 * _BITS & _MASK) - _HALF


def spanned(cycles: Iterable[int]) -> list[list[int]]:
    """The `lattice_basis` of packed shifts."""
    return lattice_basis(map(_digits, sorted(cycles)))


def graph_of(vertices: Iterable[int], edges: Iterable[tuple[int, int, int]]) -> Graph:
    graph: Graph = {vertex: [] for vertex in vertices}
    for first, second, shift in edges:
        graph[first].append((second, shift))
        graph[second].append((first, -shift))
    return graph


def subgraph(graph: Graph, vertices: Collection[int]) -> Graph:
    return {vertex: [site for site in graph[vertex] if site[0] in vertices] for vertex in vertices}


def lattice_basis(vectors: Iterable[Sequence[int]]) -> list[list[int]]:
    """A triangular basis of the lattice that integer vectors span, by Euclid's algorithm on each column."""
    by_pivot: dict[int, list[int]] = {}
    for vector in vectors:
        row = list(vector)
        for column in range(len(row)):
            if row[column] and column not in by_pivot:
                by_pivot[column] = row
                break
            while row[column]:
                pivot = by_pivot[column]
                times = pivot[column] // row[column]
                by_pivot[column], row = row, [p - times * r for p, r in zip(pivot, row, strict=True)]
    return [by_pivot[column] for column in sorted(by_pivot)]


@dataclass(frozen=True)
class Component:
    cells: dict[int, int]
    """For each vertex, the cell in which it joins the others."""
    lattice: list[list[int]]
    """A basis of the shifts that map the component onto itself."""

    @property
    def periodicity(self) -> int:
        return len(self.lattice)

    @property
    def copies(self) -> int:
        """The unconnected frameworks that it stands for: one may be the other's image in the next cell."""
        return abs(prod(row[i] for i, row in enumerate(self.lattice))) if self.periodicity == 3 else 1


def components(graph: Graph) -> list[Component]:
    found = []
    seen: set[int] = set()
    for start in graph:
        if start in seen:
            continue
        cells, queue, cycles = {start: 0}, [start], set()
        for vertex in queue:
            here = cells[vertex]
            for other, shift in graph[vertex]:
                if other not in cells:
                    cells[other] = here + shift
                    queue.append(other)
                elif cycle := here + shift - cells[other]:
                    cycles.add(abs(cycle))
        seen.update(cells)
        found.append(Component(cells, spanned(cycles) if cycles else []))
    return found
