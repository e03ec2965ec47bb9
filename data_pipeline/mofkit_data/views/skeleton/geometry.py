"""Angles, twists, rings and surroundings, each smooth in the positions or independent of them."""

from typing import NamedTuple

import numpy as np

from mofkit_data.compiled import expect, helper, kernel
from mofkit_data.crystal.bonds import bond_directions, is_metal
from mofkit_data.crystal.neighbours import Pairs, pair_distances
from mofkit_data.crystal.periodic import packed
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import LAST_ELEMENT
from mofkit_data.errors import InputError

_MAX_WALKS = 5_000_000
_ITEMS_PER_CHAIN = 10
_HARMONICS = 6
_CHAIN = 3  # Its bonds.
_SHELLS, _SHELL_WIDTH, _HORIZON = np.array([2.6, 3.3, 4.0, 4.8]), 0.55, 5.5  # Å
# Of contacts: nitrogen or oxygen with hydrogen, then carbon, nitrogen, oxygen, metals and the rest.
_DONOR, _KIND_COUNT = 0, 6
_KINDS = np.where(is_metal(np.arange(LAST_ELEMENT + 1)), 4, 5)
_KINDS[[6, 7, 8]] = 1, 2, 3


class Spokes(NamedTuple):
    """Bonds from both ends, sorted by centre."""

    centre: np.ndarray
    neighbour: np.ndarray
    shift: np.ndarray
    """Packed."""
    length: np.ndarray
    direction: np.ndarray
    reverse: np.ndarray
    """The same bond, from its other end."""
    first: np.ndarray
    """Where each atom's spokes begin, and where the last one's end."""
    walks: int
    """No atom begins more walks of up to three bonds."""


def spokes_of(structure: Structure, bonds: Pairs) -> Spokes:
    order = np.concatenate([bonds.centre, bonds.neighbour]).argsort()
    shift, direction = packed(bonds.shift), bond_directions(structure, bonds)
    centre, neighbour, shift, length, direction = (
        np.concatenate(halves).take(order, axis=0)
        for halves in (
            bonds[:2],
            bonds[1::-1],
            (shift, -shift),
            [bonds.distance] * 2,
            (direction, -direction),
        )
    )
    first = centre.searchsorted(np.arange(len(structure) + 1))
    degree = first[1:] - first[:-1]
    corners, chains = degree @ degree, (degree[centre] - 1) @ degree[neighbour]
    if max(corners, chains) > _MAX_WALKS:
        raise InputError("the atoms have far too many bonds for a MOF of this size")
    expect(int(chains) * _ITEMS_PER_CHAIN)
    reverse = order.argsort()[order - len(bonds.centre)]
    return Spokes(centre, neighbour, shift, length, direction, reverse, first, int(1 + corners + chains))


def angles(spokes: Spokes) -> np.ndarray:
    """For each spoke, the mean harmonics of its angles with the others at its centre."""
    return _angles(spokes.centre, spokes.direction, spokes.first)


def twists(spokes: Spokes) -> np.ndarray:
    """For each spoke, the mean squared sine and the mean cosine of its dihedrals, and how bent they are.

    A straight chain has no dihedral, so each counts by how bent it is.
    """
    table = _twists(spokes.centre, spokes.neighbour, spokes.direction, spokes.reverse, spokes.first)
    table[:, 0] /= table[:, 2] + 0.02
    return table


def rings(spokes: Spokes) -> np.ndarray:
    """Whether each spoke is in a ring of 3, 4, 5 or 6: whether another way joins the ends of a chain."""
    return _rings(spokes.neighbour, spokes.shift, spokes.reverse, spokes.first, spokes.walks)


def surroundings(structure: Structure, hydrogens: np.ndarray) -> np.ndarray:
    """How many atoms of six kinds lie in four shells around each atom, bonded to it or not."""
    numbers = structure.numbers
    kind = np.where(((numbers == 7) | (numbers == 8)) & (hydrogens > 0), _DONOR, _KINDS[numbers])
    first, second, distance = pair_distances(structure, _HORIZON)
    fading = 1 - np.square(np.square(np.square(distance / _HORIZON)))
    shells = distance - _SHELLS[:, None]  # In place from here, as it is large.
    shells *= shells
    shells *= -(_SHELL_WIDTH**-2)
    np.exp(shells, out=shells)
    shells *= fading
    return np.log1p(_contacts(first, second, kind, shells)).reshape(len(numbers), -1)


@kernel
def _angles(centre: np.ndarray, direction: np.ndarray, first: np.ndarray) -> np.ndarray:
    table = np.zeros((len(centre), _HARMONICS))
    for spoke in range(len(centre)):
        others = range(first[centre[spoke]], first[centre[spoke] + 1])
        for other in others:
            if other != spoke:
                cosine = _dot(direction, spoke, other)
                previous, harmonic = 1.0, cosine
                for order in range(_HARMONICS):
                    table[spoke, order] += harmonic / (len(others) - 1)
                    previous, harmonic = harmonic, 2 * cosine * harmonic - previous
    return table


@kernel
def _twists(
    centre: np.ndarray, neighbour: np.ndarray, direction: np.ndarray, reverse: np.ndarray, first: np.ndarray
) -> np.ndarray:
    table = np.zeros((len(centre), 3))
    for axis in range(len(centre)):
        befores = range(first[centre[axis]], first[centre[axis] + 1])
        afters = range(first[neighbour[axis]], first[neighbour[axis] + 1])
        chains = (len(befores) - 1) * (len(afters) - 1)
        for before in befores:
            for after in afters:
                if before != axis and after != reverse[axis]:
                    along, onward = _dot(direction, axis, before), _dot(direction, axis, after)
                    across = _dot(direction, before, after) - along * onward
                    bent = (1 - along * along) * (1 - onward * onward)
                    table[axis, 0] += (bent - across * across) / chains
                    table[axis, 1] += across / chains
                    table[axis, 2] += bent / chains
    return table


@kernel
def _rings(
    neighbour: np.ndarray, shift: np.ndarray, reverse: np.ndarray, first: np.ndarray, room: int
) -> np.ndarray:
    closed = np.zeros((len(neighbour), _CHAIN + 1), np.bool_)
    # The walks from one atom, shortest first: where each ends, its length, and its last two spokes.
    atom, cell, steps = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    last, middle = np.empty(room, np.int64), np.empty(room, np.int64)
    # Those that end on one atom form a linked list.
    latest, earlier = np.full(len(first), -1), np.empty(room, np.int64)
    for start in range(len(first) - 1):
        atom[0], cell[0], steps[0], last[0] = start, 0, 0, -1
        walk, walks = 0, 1
        while walk < walks:
            other = earlier[walk] = latest[atom[walk]]
            latest[atom[walk]] = walk
            if steps[walk] < _CHAIN:
                for spoke in range(first[atom[walk]], first[atom[walk] + 1]):
                    if reverse[spoke] != last[walk]:
                        atom[walks], cell[walks] = neighbour[spoke], cell[walk] + shift[spoke]
                        steps[walks], last[walks], middle[walks] = steps[walk] + 1, spoke, last[walk]
                        walks += 1
            while steps[walk] == _CHAIN and other >= 0:
                if cell[other] == cell[walk]:
                    closed[middle[walk], steps[other]] = True
                    if steps[other] == _CHAIN:
                        closed[middle[other], _CHAIN] = True
                other = earlier[other]
            walk += 1
        for walk in range(walks):
            latest[atom[walk]] = -1
    return closed


@kernel
def _contacts(first: np.ndarray, second: np.ndarray, kind: np.ndarray, shells: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(kind), _KIND_COUNT, len(shells)))
    for pair in range(len(first)):
        one, other = first[pair], second[pair]
        for shell in range(len(shells)):
            counts[one, kind[other], shell] += shells[shell, pair]
            counts[other, kind[one], shell] += shells[shell, pair]
    return counts


@helper
def _dot(vectors: np.ndarray, one: int, other: int) -> float:
    total = 0.0
    for axis in range(3):
        total += vectors[one, axis] * vectors[other, axis]
    return total
