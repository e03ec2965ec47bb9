"""Angles, twists, rings and surroundings, each smooth in the positions or independent of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.neighbours import neighbour_pairs
from mofkit_data.crystal.refinement import scramble
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.views.skeleton.graph import means, sums

_MAX_WALKS = 5_000_000
_HARMONICS = 6
_SHELLS, _SHELL_WIDTH, _HORIZON = np.array([2.6, 3.3, 4.0, 4.8]), 0.55, 5.5  # Å
_CONTACT_KINDS = 6


@dataclass(frozen=True, eq=False)
class Spokes:
    """Bonds from both ends, sorted by centre."""

    centre: np.ndarray
    neighbour: np.ndarray
    shift: np.ndarray
    """Packed."""
    direction: np.ndarray
    reverse: np.ndarray
    """The same bond, from its other end."""

    def others(self, spokes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each other spoke that shares a centre with one of these: the place of the one, and the other."""
        degree = np.bincount(self.centre)
        counts = degree[self.centre[spokes]]
        if counts.sum() > _MAX_WALKS:
            raise InputError("the atoms have far too many bonds for a MOF of this size")
        place = np.repeat(np.arange(len(spokes)), counts)
        first = (degree.cumsum() - degree)[self.centre[spokes]]
        other = np.arange(len(place)) + (first - counts.cumsum() + counts)[place]
        distinct = other != spokes[place]
        return place[distinct], other[distinct]

    @cached_property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        return self.others(np.arange(len(self.centre)))

    @cached_property
    def chains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A spoke, another at its centre, and another at its neighbour."""
        middle, before = self.corners
        place, after = self.others(self.reverse[middle])
        return middle[place], before[place], after


def angles(spokes: Spokes) -> np.ndarray:
    """For each spoke, the mean harmonics of its angles with the others at its centre."""
    one, other = spokes.corners
    cosine = _dot(spokes.direction[one], spokes.direction[other])
    return means(one, np.polynomial.chebyshev.chebvander(cosine, _HARMONICS)[:, 1:], len(spokes.centre))


def twists(spokes: Spokes) -> np.ndarray:
    """For each spoke, the mean squared sine and the mean cosine of its dihedrals, and how bent they are.

    A straight chain has no dihedral, so each counts by how bent it is.
    """
    middle, before, after = spokes.chains
    axis, one, other = (spokes.direction[spoke] for spoke in (middle, before, after))
    along_one, along_other = _dot(axis, one), _dot(axis, other)
    across = _dot(one, other) - along_one * along_other
    bent = (1 - along_one**2) * (1 - along_other**2)
    table = means(middle, np.stack([bent - across**2, across, bent], axis=1), len(spokes.centre))
    table[:, 0] /= table[:, 2] + 0.02
    return table


def rings(spokes: Spokes) -> np.ndarray:
    """Whether each spoke is in a ring of 3, 4, 5 or 6: whether another way joins the ends of a chain."""
    neighbour, shift = spokes.neighbour, spokes.shift
    middle, before, after = spokes.chains
    one, other = spokes.corners
    chain_shift = shift[middle] + shift[after] - shift[before]
    chains = _way(neighbour[before], neighbour[after], chain_shift)
    _, which, ways = np.unique(chains, return_inverse=True, return_counts=True)
    closed = [
        (neighbour[before] == neighbour[after]) & (chain_shift == 0),
        _among(chains, _way(spokes.centre, neighbour, shift)),
        _among(chains, _way(neighbour[one], neighbour[other], shift[other] - shift[one])),
        ways[which] > 1,
    ]
    return sums(middle, np.stack(closed, axis=1), len(neighbour)) > 0


def surroundings(structure: Structure, hydrogens: np.ndarray) -> np.ndarray:
    """How many atoms of six kinds lie in four shells around each atom, bonded to it or not."""
    numbers = structure.numbers
    donor = ((numbers == 7) | (numbers == 8)) & (hydrogens > 0)
    kind = np.select([donor, numbers == 6, numbers == 7, numbers == 8, is_metal(numbers)], range(5), 5)
    first, second, _, distance = neighbour_pairs(structure, _HORIZON, both_ways=False)
    fading = 1 - (distance / _HORIZON) ** 8
    shells = np.exp(-(((distance - _SHELLS[:, None]) / _SHELL_WIDTH) ** 2)) * fading
    cells = first * _CONTACT_KINDS + kind[second], second * _CONTACT_KINDS + kind[first]
    size = len(numbers) * _CONTACT_KINDS
    counts = [sum(np.bincount(cell, shell, size) for cell in cells) for shell in shells]
    return np.log1p(np.stack(counts, axis=1).reshape(len(numbers), -1))


def _dot(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", one, other)


def _way(start: np.ndarray, end: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return scramble(start << 32 | end) + shift.astype(np.uint64)


def _among(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
    known = np.sort(known)
    return known[known.searchsorted(keys) % max(len(known), 1)] == keys
