"""The levels at which a periodic landscape opens into channels. High is open, so negate an energy."""

from typing import NamedTuple

import numpy as np

from mofkit_data.pores.compiling import inlined, kernel

STEP_A, STEP_B, STEP_C = 1, 2**15, 2**30
"""A shift by whole cells is packed into one integer, as a sum of these."""
_RECENT_PASSES = 4096


class Percolation(NamedTuple):
    levels: np.ndarray
    """(3,): the highest levels at which one channel extends in 1, 2 and 3 dimensions, or -inf."""
    escape: np.ndarray
    """For each point, the highest level at which it lies in a channel, or -inf."""

    def in_channels(self, level: float) -> np.ndarray:
        return self.escape > level


def percolate_graph(vertices: int, edges: np.ndarray, heights: np.ndarray) -> Percolation:
    """Each row of `edges` has two vertices and the packed cell of the second; `heights` are their lowest."""
    order = np.argsort(-heights)
    return Percolation(*_join(vertices, edges[order], heights[order].astype(np.float64)))


def percolate_grid(grid: np.ndarray, floor: float = -np.inf) -> Percolation:
    """Of a 3-D grid over one cell, in steps along its axes. Points at or below `floor` are walls."""
    grid = np.ascontiguousarray(grid, np.float32)
    count, basin, cell = _basins(grid, floor)
    levels, escape = percolate_graph(count, *_passes(grid, basin, cell))
    of_basin = np.append(escape, -np.inf).astype(np.float32)
    return Percolation(levels, np.minimum(grid, of_basin[basin].reshape(grid.shape)))


@inlined
def unpacked(shift: int) -> tuple[int, int, int]:
    c = (shift + STEP_C // 2) // STEP_C
    b = (shift - c * STEP_C + STEP_B // 2) // STEP_B
    return shift - c * STEP_C - b * STEP_B, b, c


@kernel
def _join(vertices: int, edges: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Union-find from the highest edge down. A loop that ends in another cell is a channel."""
    levels, escape = np.full(3, -np.inf), np.full(vertices, -np.inf)
    root, following = np.arange(vertices), np.arange(vertices)  # Each set's members form a ring.
    cell, size = np.zeros(vertices, np.int64), np.ones(vertices, np.int64)
    rank, spans = np.zeros(vertices, np.int64), np.zeros((vertices, 3), np.int64)
    for edge in range(len(edges)):
        first, second = edges[edge, 0], edges[edge, 1]
        kept, other, shift = root[first], root[second], cell[first] + edges[edge, 2] - cell[second]
        if size[kept] < size[other]:
            kept, other, shift = other, kept, -shift
        was_closed = rank[kept] == 0
        if kept == other:
            if shift == 0:
                continue
            _extend(spans, rank, kept, shift)
        else:
            for span in range(rank[other]):
                _extend(spans, rank, kept, spans[other, span])
            member = other
            for _ in range(size[other]):
                root[member], cell[member] = kept, cell[member] + shift
                if rank[kept]:
                    escape[member] = max(escape[member], heights[edge])
                member = following[member]
            following[kept], following[other] = following[other], following[kept]
            size[kept] += size[other]
        if was_closed and rank[kept]:
            member = kept
            for _ in range(size[kept]):
                escape[member] = max(escape[member], heights[edge])
                member = following[member]
        for dimension in range(rank[kept]):
            levels[dimension] = max(levels[dimension], heights[edge])
    return levels, escape


@inlined
def _extend(spans: np.ndarray, rank: np.ndarray, root: int, shift: int) -> None:
    """Adds the shift to the set's directions if it is independent of them."""
    known = rank[root]
    if known == 3:
        return
    spans[root, known] = shift
    (a, b, c), (d, e, f) = unpacked(spans[root, 0]), unpacked(spans[root, 1])
    g, h, i = unpacked(spans[root, 2])
    x, y, z = b * f - c * e, c * d - a * f, a * e - b * d
    if known == 0 or (known == 1 and (x | y | z) != 0) or (known == 2 and x * g + y * h + z * i != 0):
        rank[root] += 1


@inlined
def _step(index: int, by: int, size: int, stride: int, cell: int) -> tuple[int, int]:
    """How the flat index and the packed cell change with one step along an axis."""
    if 0 <= index + by < size:
        return by * stride, 0
    return -by * (size - 1) * stride, by * cell


@kernel
def _basins(grid: np.ndarray, floor: float) -> tuple[int, np.ndarray, np.ndarray]:
    """The summit that each point climbs to, or -1 for a wall, and the cell in which that lies."""
    (na, nb, nc), values = grid.shape, grid.ravel()
    above, basin = np.empty(len(values), np.int32), np.full(len(values), -1, np.int32)
    cell = np.zeros(len(values), np.int64)
    count = 0
    for a in range(na):
        for b in range(nb):
            sideways = (
                _step(a, -1, na, nb * nc, STEP_A),
                _step(a, 1, na, nb * nc, STEP_A),
                _step(b, -1, nb, nc, STEP_B),
                _step(b, 1, nb, nc, STEP_B),
            )
            for c in range(nc):
                point = (a * nb + b) * nc + c
                if values[point] <= floor:
                    continue
                best, highest, shift = point, values[point], 0
                for move, crossed in (*sideways, _step(c, -1, nc, 1, STEP_C), _step(c, 1, nc, 1, STEP_C)):
                    if values[point + move] > highest:
                        best, highest, shift = point + move, values[point + move], crossed
                above[point], cell[point] = best, shift
                if best == point:
                    basin[point] = count
                    count += 1
    path = np.empty(len(values), np.int32)
    for start in range(len(values)):
        point, length = start, 0
        while basin[point] < 0 and values[point] > floor:
            path[length], point = point, above[point]
            length += 1
        for back in range(length - 1, -1, -1):
            point = path[back]
            basin[point], cell[point] = basin[above[point]], cell[point] + cell[above[point]]
    return count, basin, cell


@kernel
def _passes(grid: np.ndarray, basin: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges between basins. Of those between the same two, mostly only the highest is kept."""
    (na, nb, nc), values = grid.shape, grid.ravel()
    edges, heights = np.empty((3 * len(values), 3), np.int64), np.empty(3 * len(values), np.float32)
    recent = np.full(_RECENT_PASSES, -1, np.int64)
    count = 0
    for a in range(na):
        for b in range(nb):
            along_a, along_b = _step(a, 1, na, nb * nc, STEP_A), _step(b, 1, nb, nc, STEP_B)
            for c in range(nc):
                point = (a * nb + b) * nc + c
                first = basin[point]
                if first < 0:
                    continue
                for move, crossed in (along_a, along_b, _step(c, 1, nc, 1, STEP_C)):
                    second, shift = basin[point + move], crossed + cell[point + move] - cell[point]
                    if second < 0 or (second == first and shift == 0):
                        continue
                    height = min(values[point], values[point + move])
                    slot = (first * 67 + second) % _RECENT_PASSES
                    old = recent[slot]
                    if (
                        old >= 0
                        and edges[old, 0] == first
                        and edges[old, 1] == second
                        and edges[old, 2] == shift
                    ):
                        heights[old] = max(heights[old], height)
                        continue
                    edges[count, 0], edges[count, 1], edges[count, 2] = first, second, shift
                    heights[count], recent[slot] = height, count
                    count += 1
    return edges[:count], heights[:count]
