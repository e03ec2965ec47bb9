"""Colour refinement: the classes of a graph's nodes that message passing cannot tell apart."""

import numpy as np

_MAX_ROUNDS = 200


def refine(
    colours: np.ndarray, centre: np.ndarray, neighbour: np.ndarray, edge_colours: np.ndarray | None = None
) -> np.ndarray:
    """A class from 0 up for each node, numbered alike for any order of nodes and edges, and any cover.

    Nodes of one class have one colour, and equally many edges of each colour to each class. Colours are
    whole numbers; an undirected edge is listed both ways.
    """
    edges = np.uint64(0) if edge_colours is None else scramble(edge_colours)
    marks, count = scramble(colours), len(np.unique(colours))
    for _ in range(_MAX_ROUNDS):
        np.add.at(marks, centre, scramble(marks[neighbour] + edges))
        distinct = np.unique(marks)
        if len(distinct) in (count, len(marks)):
            return distinct.searchsorted(marks)
        count = len(distinct)
    # A very long cell with one defect needs a round for each step along it. Merging nothing is always right.
    return np.arange(len(marks))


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
    """A 64-bit hash of each whole number, with the constants of SplitMix64."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)
