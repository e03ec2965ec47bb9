"""Graphs that repeat on a lattice, held as one cell's vertices and the cell shift along each edge."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod

import numpy as np

# A shift is packed into one integer, so that adding, negating and hashing it are single operations.
_BITS = 20
_OFFSETS, _HALF, _MASK = _BITS * np.arange(3), 2 ** (_BITS - 1), 2**_BITS - 1
_PLACES = 2**_OFFSETS
_MIDDLE = _HALF * int(_PLACES.sum())

Site = tuple[int, int]
"""A vertex, and the packed shift of the cell that it lies in."""
Graph = dict[int, list[Site]]
"""The neighbours of each vertex. Every edge is listed from both ends."""
Lattice = tuple[tuple[int, ...], ...]
"""A triangular basis of whole-number shifts."""


def packed(shifts: np.ndarray) -> np.ndarray:
    return shifts @ _PLACES[: shifts.shape[1]]


def pack(shifts: np.ndarray) -> list[int]:
    return packed(shifts).tolist()


def unpack(shifts: Sequence[int] | np.ndarray) -> np.ndarray:
    return ((np.asarray(shifts, np.int64)[:, None] + _MIDDLE) >> _OFFSETS & _MASK) - _HALF


@lru_cache(maxsize=2**12)  # Most crystals close their cycles with the same few shifts.
def spanned(cycles: frozenset[int]) -> Lattice:
    """The `lattice_basis` of packed shifts."""
    return tuple(map(tuple, lattice_basis(unpack(sorted(cycles)).tolist())))


def copies(lattice: Lattice) -> int:
    """The unconnected frameworks that one with this lattice stands for, as its images in other cells."""
    return abs(prod(row[i] for i, row in enumerate(lattice))) if len(lattice) == 3 else 1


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
    lattice: Lattice
    """Of the shifts that map the component onto itself."""

    @property
    def periodicity(self) -> int:
        return len(self.lattice)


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
        found.append(Component(cells, spanned(frozenset(cycles))))
    return found
