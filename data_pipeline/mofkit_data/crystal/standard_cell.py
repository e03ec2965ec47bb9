"""One form for all the ways to write a crystal, so that a grid laid over it meets the same points."""

import warnings
from itertools import product

import numpy as np
import spglib

from mofkit_data.compiled import kernel
from mofkit_data.crystal.neighbours import short_basis
from mofkit_data.crystal.structure import Structure

# Å. Files round their coordinates, and the lengths of their cells far less.
_SAME_PLACE, _SAME_LENGTH = 0.02, 0.002
_STEPS = np.array([step for step in product((-1, 0, 1), repeat=3) if any(step)])
# Density waves with no symmetry among them. Whatever scores alike under all of them is the same crystal.
_WAVES = np.array([wave for wave in product(range(4), (-2, -1, 0, 1, 3), (-3, -1, 0, 2)) if any(wave)][::3])
_PHASES = np.arange(len(_WAVES)) ** 2 * 0.618034
# Atoms are looked up by their place along this wave, which few of them share.
_KEY = np.array([1.0, 3.0, 7.0])


def standard_cell(structure: Structure) -> Structure:
    """The primitive, reduced cell, with a basis, origin, orientation and atom order of the crystal's own.

    A crystal and its mirror image get the same. The first atom lies at the origin, and the cell's
    matrix is lower triangular.
    """
    cell, fractional, numbers = _primitive(structure)
    origins = _of_rarest_element(numbers)
    bases = _reduced_bases(cell)
    scores = np.array([_origin_scores(fractional @ np.linalg.inv(one), numbers, origins) for one in bases])
    basis, origin = np.unravel_index(scores.argmax(), scores.shape)
    cell, fractional = _in_basis(cell, fractional - fractional[origins[origin]], bases[basis])
    order = np.lexsort([np.cos(2 * np.pi * (fractional + _PHASES[1:4])) @ np.sqrt(_KEY), numbers])
    order = np.roll(order, -np.flatnonzero(order == origins[origin])[0])
    return Structure(
        np.linalg.cholesky(cell @ cell.T),
        fractional[order],
        numbers[order],
        structure.notes,
        structure.doubts,
    )


def _in_basis(cell: np.ndarray, fractional: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return basis @ cell, fractional @ np.linalg.inv(basis) % 1 % 1  # Once leaves 1.0 of a tiny negative.


def _shortest_basis(cell: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of how it reports errors.
        return np.round(spglib.delaunay_reduce(short_basis(cell) @ cell) @ np.linalg.inv(cell))


def _of_rarest_element(numbers: np.ndarray) -> np.ndarray:
    elements, counts = np.unique(numbers, return_counts=True)
    return np.flatnonzero(numbers == elements[counts == counts.min()][-1])


def _primitive(structure: Structure) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cell, fractional, numbers = structure.cell, structure.fractional, structure.numbers.astype(np.int64)
    while True:
        cell, fractional = _in_basis(cell, fractional, _shortest_basis(cell))
        # A translation that repeats the crystal is a whole number of these parts of the cell.
        parts = np.gcd.reduce(np.bincount(numbers))
        alike = fractional[_of_rarest_element(numbers)]
        moves = (alike[1:] - alike[0]) * parts
        whole = np.linalg.norm((moves - moves.round()) @ cell, axis=1) < _SAME_PLACE * parts
        keys = fractional @ _KEY % 1
        order = keys.argsort()
        keys, fractional, numbers = keys[order], fractional[order], numbers[order]
        window = _SAME_PLACE * np.linalg.norm(np.linalg.inv(cell) @ _KEY)
        for move in moves[whole].round().astype(np.int64) % parts:
            kept, places = _folded(cell, fractional, numbers, move / parts, keys, window)
            if 0 < len(kept) < len(numbers):
                cell, fractional = _in_basis(cell, places, _lattice_with(move, parts))
                numbers = numbers[kept]
                break
        else:
            return cell, fractional, numbers


@kernel
def _folded(
    cell: np.ndarray,
    fractional: np.ndarray,
    numbers: np.ndarray,
    move: np.ndarray,
    keys: np.ndarray,
    window: float,
) -> tuple[np.ndarray, np.ndarray]:
    """One atom of each set that `move` carries onto itself, at their mean place; none if one is left."""
    count, found = len(numbers), 0
    kept, places, seen = np.empty(count, np.int64), fractional.copy(), np.zeros(count, np.bool_)
    gap, drift = np.empty(3), np.empty(3)
    key_step = move[0] * _KEY[0] + move[1] * _KEY[1] + move[2] * _KEY[2]
    for first in range(count):
        atom, copies = first, 0
        drift[:] = 0
        while not seen[atom]:
            seen[atom], copies, partner = True, copies + 1, -1
            low = (keys[atom] + key_step - window) % 1
            start = np.searchsorted(keys, low)
            for step in range(count):
                other = (start + step) % count
                if (keys[other] - low) % 1 > 2 * window:
                    break
                for axis in range(3):
                    gap[axis] = (
                        fractional[other, axis] - fractional[atom, axis] - move[axis] + 0.5
                    ) % 1 - 0.5
                square = 0.0
                for axis in range(3):
                    square += (gap[0] * cell[0, axis] + gap[1] * cell[1, axis] + gap[2] * cell[2, axis]) ** 2
                if numbers[other] == numbers[atom] and square < _SAME_PLACE**2:
                    partner = other
                    break
            if partner < 0 or (seen[partner] and partner != first):
                return kept[:0], places[:0]
            for axis in range(3):
                moved = fractional[atom, axis] - fractional[first, axis] - (copies - 1) * move[axis]
                drift[axis] += (moved + 0.5) % 1 - 0.5
            atom = partner
        if copies:
            for axis in range(3):
                places[found, axis] = fractional[first, axis] + drift[axis] / copies
            kept[found], found = first, found + 1
    return kept[:found], places[:found]


def _lattice_with(move: np.ndarray, parts: int) -> np.ndarray:
    """A basis for the cell's own translations and `move / parts`, by Euclid's algorithm on each axis."""
    rows = parts * np.eye(3, dtype=np.int64)
    for axis in range(3):
        while move[axis]:
            rows[axis], move = move, rows[axis] - rows[axis, axis] // move[axis] * move
    return rows / parts


def _reduced_bases(cell: np.ndarray) -> np.ndarray:
    """Those of the shortest vectors, shortest first, at the widest angles. A symmetric lattice has many."""
    vectors = _STEPS @ cell
    lengths, dots = np.linalg.norm(vectors, axis=1), vectors @ vectors.T
    triples = _BASES
    for axis in range(3):
        own = lengths[triples[:, axis]]
        triples = triples[own < own.min() + _SAME_LENGTH]
    first, second, third = triples.T
    sharpness = dots[first, second] + dots[first, third] + dots[second, third]
    return _STEPS[triples[sharpness < sharpness.min() + _SAME_LENGTH * lengths[third[0]]]]


def _origin_scores(fractional: np.ndarray, numbers: np.ndarray, origins: np.ndarray) -> np.ndarray:
    angles = (2 * np.pi * (fractional @ _WAVES.T)).astype(np.float32)
    weights = np.sqrt(numbers)
    own = angles[origins] + 2 * np.pi * _PHASES
    return np.cos(own) @ (weights @ np.cos(angles)) + np.sin(own) @ (weights @ np.sin(angles))


_BASES = np.argwhere(abs(np.cross(_STEPS[:, None], _STEPS) @ _STEPS.T) == 1)
