"""What geometry says of each atom: the valence left for multiple bonds, and hydrogens that a CIF omits."""

from typing import NamedTuple

import numpy as np

from mofkit_data.crystal.valences import Arms
from mofkit_data.elements import LAST_ELEMENT
from mofkit_data.identify.framework import B, C, Framework, N, O, P, S

VALENCE = {B: 3, C: 4, N: 3, O: 2, S: 2}
_VALENCES = np.array([VALENCE.get(number, 0) for number in range(LAST_ELEMENT + 1)])
_SINGLE_BOND_RADIUS = np.full(LAST_ELEMENT + 1, np.nan)
_SINGLE_BOND_RADIUS[[C, N, O, S, P]] = 0.765, 0.71, 0.66, 1.04, 1.06
_LINEAR = 155
_BENT = 135
_TETRAHEDRAL = 115
_CARBONYL_LENGTH = 1.30
# Beyond this length, an oxygen or a sulfur at the end of a bond to that element has a single bond.
_DOUBLE_LENGTH = np.full((LAST_ELEMENT + 1,) * 2, np.inf)
_DOUBLE_LENGTH[[O, O, O, S], [C, P, S, C]] = _CARBONYL_LENGTH, 1.55, 1.52, 1.74
# How much shorter than a single bond, in Å, a bond of each kind is at least.
_CONJUGATED, _DOUBLE, _TRIPLE = 0.07, 0.16, 0.26


class Atom(NamedTuple):
    number: int
    hydrogens: int
    free: int = 0
    """Valence that is left for multiple bonds."""
    saturable: bool = False
    """Whether hydrogen takes up the valence that no multiple bond does."""


def describe_atoms(framework: Framework, infer_hydrogens: bool) -> np.ndarray:
    """The fields of an `Atom`, in a row for each of the structure's."""
    numbers, hydrogens, organic = framework.numbers, framework.hydrogens, framework.organic
    degree, saturable = organic.degrees, np.zeros(len(numbers), bool)
    room = np.where(degree > 0, _VALENCES[numbers] - degree - hydrogens, 0)
    vectors = framework.vectors(organic.tail, organic.head, organic.shift)
    length = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    # Aromatic carbons are the most, and their angles tell only of missing hydrogens.
    asked = (degree > 1) & (room > ((numbers == C) & (not infer_hydrogens)))
    angle = _mean_angles(framework, vectors / length[:, None], asked)
    if infer_hydrogens:
        missing = _missing_hydrogens(framework, room, length, angle) * (hydrogens == 0)
        saturable = _may_be_protonated(framework) & (hydrogens == 0)
        hydrogens, room = hydrogens + missing, room - missing
    free = np.where((room > 0) & ~_has_single_bonds_only(framework, length, angle), room, 0)
    free[(free == 2) & (degree == 2) & (angle < _BENT)] = 1  # A carbon that has lost its substituent.
    return np.array([numbers, hydrogens, free, saturable]).T


def _mean_angles(framework: Framework, directions: np.ndarray, atoms: np.ndarray) -> np.ndarray:
    """Between the bonds of these atoms to non-metals, in degrees; NaN for the others."""
    tail, angles = framework.organic.tail, np.full(len(atoms), np.nan)
    if atoms.any():
        arms = Arms(tail[None], directions, atoms[tail][None])
        centre, degrees = arms.atom[arms.one], np.degrees(np.arccos(arms.cosine.clip(-1, 1)))
        angles[atoms] = (
            np.bincount(centre, degrees, len(atoms))[atoms] / np.bincount(centre, None, len(atoms))[atoms]
        )
    return angles


def _may_be_protonated(framework: Framework) -> np.ndarray:
    """Free nitrogens, unless two metal-bound ones beside one show that its group is an anion."""
    organic, nitrogen = framework.organic, framework.numbers == N
    free = nitrogen & (organic.degrees == 2) & ~framework.donors
    bound = set(np.flatnonzero(nitrogen & framework.donors).tolist())
    for atom, others in organic.neighbours(free.nonzero()[0].tolist()).items():
        free[atom] = len(bound & set(others).union(*organic.neighbours(others).values())) < 2
    return free


def _has_single_bonds_only(framework: Framework, length: np.ndarray, angle: np.ndarray) -> np.ndarray:
    """Phenolates, azides and sharply bent azo groups, which published MOFids write as radicals."""
    numbers, organic = framework.numbers, framework.organic
    azide = (angle > _LINEAR) & (organic.totals(numbers[organic.head] == N) == 2)
    bent = (angle <= _TETRAHEDRAL) & ~framework.donors & (framework.edges.totals(framework.in_ring) == 0)
    phenolate = (numbers == O) & (organic.totals(length) > _CARBONYL_LENGTH)
    return phenolate | ((numbers == N) & (organic.degrees == 2) & (azide | bent))


def _missing_hydrogens(
    framework: Framework, room: np.ndarray, length: np.ndarray, angle: np.ndarray
) -> np.ndarray:
    numbers, organic, bound = framework.numbers, framework.organic, framework.donors
    own, other, degree = numbers[organic.tail], numbers[organic.head], organic.degrees
    shortening = _SINGLE_BOND_RADIUS[own] + _SINGLE_BOND_RADIUS[other] - length
    known, most = np.isfinite(shortening), np.zeros(len(numbers))
    np.fmax.at(most, organic.tail, shortening)
    mean = organic.totals(np.where(known, shortening, 0)) / np.maximum(organic.totals(known), 1)
    shorter = np.where(numbers == N, most, mean)
    azide_end = (numbers == N) & (organic.totals(other == N) > 0) & (shorter > _CONJUGATED)
    cases = [
        ((room <= 0) | (numbers == B) | ((numbers == C) & bound), 0),
        ((numbers == O) | (numbers == S), ~bound & (organic.totals(length > _DOUBLE_LENGTH[own, other]) > 0)),
        (degree == 3, angle <= _TETRAHEDRAL),
        (degree == 1, ~azide_end * (room - (shorter > _DOUBLE) - (shorter > _TRIPLE))),
        (angle <= _LINEAR, room - (shorter > _CONJUGATED)),
    ]
    return np.select(*zip(*cases, strict=True))
