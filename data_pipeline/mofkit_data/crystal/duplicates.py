"""Finding copies of one crystal among many, whatever their atom order, cell or rounding."""

import numpy as np

from mofkit_data.crystal.neighbours import neighbour_pairs, volume
from mofkit_data.crystal.refinement import scramble
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import symbol

_REACH = 6.0
_BIN = 0.05
_SLOTS = 32
_VOLUME_SCALE = 100
_ROUNDING = 1e-4 / 12**0.5
"""The standard deviation of a fractional coordinate that is written with four decimals."""
_LARGEST_ERROR = 0.0015
_SLACK = 2.5


def signature(structure: Structure) -> tuple[str, list[float]]:
    """The reduced formula, and a vector: how far rounding could move the rest of it, then the rest.

    The rest is the volume per atom and the histogram of distances for each pair of elements, hashed into a
    few slots. It varies smoothly with the atoms' positions, so there is no border to round across.
    """
    numbers, counts = np.unique(structure.numbers, return_counts=True)
    reduced = zip(numbers, counts // np.gcd.reduce(counts), strict=True)
    formula = "".join(f"{symbol(number)}{count}" for number, count in reduced)

    pairs = neighbour_pairs(structure, _REACH, both_ways=False)
    marks = scramble(structure.numbers)
    elements = marks[pairs.centre] + marks[pairs.neighbour]
    weight = np.minimum(_REACH - pairs.distance, 1) / len(structure)
    steps = pairs.distance / _BIN
    lower = steps.astype(np.uint64)
    histogram = np.zeros(_SLOTS)
    for bins, part in ((lower, 1 - (steps - lower)), (lower + np.uint64(1), steps - lower)):
        slot = (scramble(elements + bins) % np.uint64(2 * _SLOTS)).astype(np.int64)
        added, taken = np.bincount(slot, weight * part, 2 * _SLOTS).reshape(2, _SLOTS)
        histogram += added - taken

    room = _VOLUME_SCALE * np.log(volume(structure.cell) / len(structure))
    return formula, [_tolerance(structure, pairs.distance), float(room), *histogram.tolist()]


def duplicate_groups(keys: list[str] | np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For the signatures of many rows, a number that copies share: that of the first row among them."""
    groups = np.arange(len(keys))
    key = np.unique(keys, return_inverse=True)[1]
    for rows in np.split(key.argsort(kind="stable"), np.bincount(key).cumsum()[:-1]):
        if len(rows) > 1:
            groups[rows] = rows[_first_copies(vectors[rows, 1:], vectors[rows, 0])]
    return groups


def _first_copies(points: np.ndarray, tolerance: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    tree, first = KDTree(points), np.full(len(points), -1)
    # Each group gathers around its least precise row, so a series of small steps never chains into one.
    for leader in np.argsort(-tolerance, kind="stable"):
        if first[leader] < 0:
            near = np.array(tree.query_ball_point(points[leader], tolerance[leader]))
            near = near[first[near] < 0]
            first[near] = near.min()
    return first


def _tolerance(structure: Structure, distances: np.ndarray) -> float:
    error = min(_ROUNDING * np.sqrt((structure.cell**2).sum() / 3), _LARGEST_ERROR)
    # Rounding errors add in step where symmetry makes distances equal, and at random elsewhere.
    starts = np.flatnonzero(np.diff(np.sort(distances), prepend=-1, append=2 * _REACH) > 1e-8)
    in_step = np.linalg.norm(np.diff(starts)) / len(structure)
    return float(_SLACK * 2 * error / _BIN * in_step) + 1e-3
