"""Colour refinement: the classes of a graph's nodes that message passing cannot tell apart."""

from functools import partial
from typing import Any

import numpy as np

from mofkit_data.compiled import helper, kernel

_MAX_ROUNDS = 200


def refine(
    colours: np.ndarray, centre: np.ndarray, neighbour: np.ndarray, edge_colours: np.ndarray | None = None
) -> np.ndarray:
    """A class from 0 up for each node, numbered alike for any order of nodes and edges, and any cover.

    Nodes of one class have one colour, and equally many edges of each colour to each class. Colours are
    whole numbers; an undirected edge is listed both ways.
    """
    edges = np.zeros(len(centre), np.int64) if edge_colours is None else edge_colours
    whole = partial(np.ascontiguousarray, dtype=np.int64)
    return _refined(whole(colours), whole(centre), whole(neighbour), whole(edges), edge_colours is not None)


@kernel
def _refined(
    colours: np.ndarray, centre: np.ndarray, neighbour: np.ndarray, edges: np.ndarray, coloured: bool
) -> np.ndarray:
    marks = np.empty(len(colours), np.uint64)
    for node in range(len(marks)):
        marks[node] = mixed(np.uint64(colours[node]))
    count = ranks(marks)[1]
    for _ in range(_MAX_ROUNDS):
        before = marks.copy()
        for edge in range(len(centre)):
            colour = mixed(np.uint64(edges[edge])) if coloured else np.uint64(0)
            marks[centre[edge]] += mixed(before[neighbour[edge]] + colour)
        classes, distinct = ranks(marks)
        if distinct in (count, len(marks)):
            return classes
        count = distinct
    # A very long cell with one defect needs a round for each step along it. Merging nothing is always right.
    return np.arange(len(marks))


@helper
def ranks(values: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's place among the distinct ones, and their count."""
    order, places, count = np.argsort(values), np.empty(len(values), np.int64), 0
    for step in range(len(order)):
        if step == 0 or values[order[step]] != values[order[step - 1]]:
            count += 1
        places[order[step]] = count - 1
    return places, count


def split_at_gaps(groups: np.ndarray, values: np.ndarray, tolerance: float) -> np.ndarray:
    """Finer groups from 0 up, in the order of group and value, parted where sorted values leave a gap.

    Unlike rounding, this never parts two values that lie within the tolerance of one another.
    """
    if not len(values):
        return groups
    line = groups * (np.ptp(values) + 2 * tolerance + 1) + values
    order = line.argsort()
    line = line[order]
    finer = np.zeros(len(line), np.int64)
    finer[order[1:]] = (line[1:] - line[:-1] > tolerance).cumsum()
    return finer


def scramble(numbers: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each whole number."""
    return mixed(numbers.astype(np.uint64))


@helper
def mixed(bits: Any) -> Any:
    """Of an unsigned integer of 64 bits, or an array of them, with the constants of SplitMix64."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
