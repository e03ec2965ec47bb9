"""Each atom's nearest neighbours, with ties for the last places shared."""

from typing import NamedTuple

import numpy as np

from mofkit_data.crystal.neighbours import pair_distances, volume
from mofkit_data.crystal.structure import Structure

TIE_WIDTH = 0.02
"""Å. Neighbours whose distances differ by less share places, the nearer taking more."""
_MARGIN = 2 * TIE_WIDTH
_GROWTH = 1.25


class Nearest(NamedTuple):
    """(atoms, places) tables, sorted by distance. Empty places lie at the radius, and weigh nothing."""

    neighbour: np.ndarray
    distance: np.ndarray
    weight: np.ndarray


def nearest_neighbours(structure: Structure, count: int, radius: float) -> Nearest:
    """An atom's weights sum to `count`, or to less where the radius holds fewer.

    A few neighbours just past the last are listed too, with no weight.
    """
    centre, neighbour, distance = _candidates(structure, count, radius)
    found = np.bincount(centre, minlength=len(structure))
    place = np.arange(len(centre)) - (found.cumsum() - found)[centre]
    shape = (len(structure), max(found.max(), count + 1))
    neighbours, distances = np.zeros(shape, np.int64), np.full(shape, float(radius))
    neighbours[centre, place], distances[centre, place] = neighbour, distance

    horizon = distances[:, count - 1] + TIE_WIDTH
    tied = distances[:, count] < horizon
    horizon[tied] = _shared_horizon(distances[tied], count)
    weight = (np.minimum(horizon, radius)[:, None] - distances) / TIE_WIDTH
    return Nearest(neighbours, distances, np.where(weight > 1e-6, np.minimum(weight, 1), 0))


def _candidates(structure: Structure, count: int, radius: float) -> tuple[np.ndarray, ...]:
    """Centres, neighbours and distances, sorted. The search grows until it has served every atom."""
    atoms = len(structure)
    # The sphere that would hold enough neighbours at the mean density. Atoms on a pore wall need more.
    even = (count * volume(structure.cell) / atoms / 4.19) ** (1 / 3)
    cutoff = min(1.3 * even, 2.3 * count ** (1 / 3), radius)
    while True:
        first, second, distance = pair_distances(structure, cutoff)
        centre, distance = np.concatenate([first, second]), np.concatenate([distance, distance])
        if cutoff == radius or np.bincount(centre, distance < cutoff - _MARGIN, atoms).min() >= count:
            break
        cutoff = min(cutoff * _GROWTH, radius)
    order = (centre * (2 * radius) + distance).argsort()
    found = np.bincount(centre, minlength=atoms)
    reach, enough = np.full(atoms, float(radius)), found >= count
    reach[enough] = distance[order[(found.cumsum() - found)[enough] + count - 1]] + _MARGIN
    order = order[distance[order] < reach.repeat(found)]
    return centre[order], np.concatenate([second, first])[order], distance[order]


def _shared_horizon(distances: np.ndarray, count: int) -> np.ndarray:
    """For each row, the h at which the weights clip((h - distance) / TIE_WIDTH, 0, 1) sum to `count`."""
    corners = np.hstack([distances, distances + TIE_WIDTH])
    slope = np.where(corners.argsort(axis=1) < distances.shape[1], 1, -1).cumsum(axis=1)[:, :-1]
    corners.sort(axis=1)
    excess = (slope * np.diff(corners)).cumsum(axis=1) - count * TIE_WIDTH
    row, piece = np.arange(len(corners)), (excess > -1e-10).argmax(axis=1)
    return corners[row, piece + 1] - excess[row, piece] / slope[row, piece]
