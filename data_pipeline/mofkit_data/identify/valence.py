"""What geometry says of each atom: the valence left for multiple bonds, and hydrogens that a CIF omits."""

from functools import cache
from itertools import combinations
from math import hypot
from statistics import fmean
from typing import NamedTuple

from mofkit_data.identify.framework import B, C, Framework, N, O, P, S, angle

VALENCE = {B: 3, C: 4, N: 3, O: 2, S: 2}
_SINGLE_BOND_RADIUS = {C: 0.765, N: 0.71, O: 0.66, S: 1.04, P: 1.06}
_LINEAR = 155
_BENT = 135
_TETRAHEDRAL = 115
_CARBONYL_LENGTH = 1.30
# How much shorter than a single bond, in Å, a bond of each kind is at least.
_CONJUGATED, _DOUBLE, _TRIPLE = 0.07, 0.16, 0.26


class Atom(NamedTuple):
    number: int
    hydrogens: int
    free: int = 0
    """Valence that is left for multiple bonds."""
    saturable: bool = False
    """Whether hydrogen takes up the valence that no multiple bond does."""


_atom = cache(Atom)  # Faster than making one.


def describe_atom(framework: Framework, atom: int, infer_hydrogens: bool) -> Atom:
    number, hydrogens = framework.numbers[atom], framework.hydrogens[atom]
    if number not in VALENCE or not (degree := len(framework.organic.get(atom, ()))):
        return _atom(number, hydrogens)
    infer_hydrogens = infer_hydrogens and not hydrogens
    if infer_hydrogens:
        hydrogens = _missing_hydrogens(framework, atom)
    free = VALENCE[number] - degree - hydrogens
    if free <= 0 or (number in (N, O) and _has_single_bonds_only(framework, atom)):
        free = 0
    if free == degree == 2 and angle(*framework.arms(atom)) < _BENT:
        free = 1  # A carbon that has lost its substituent, not an alkyne's.
    return _atom(number, hydrogens, free, infer_hydrogens and _may_be_protonated(framework, atom))


def _may_be_protonated(framework: Framework, atom: int) -> bool:
    """A free nitrogen, unless two metal-bound ones beside it show that the group is an anion."""
    organic = framework.organic
    if framework.numbers[atom] != N or len(organic[atom]) != 2 or atom in framework.donors:
        return False
    near = {site[0] for other, shift in organic[atom] for site in [(other, shift), *organic[other]]}
    return sum(framework.numbers[other] == N for other in near & framework.donors) < 2


def _has_single_bonds_only(framework: Framework, atom: int) -> bool:
    """Phenolates, azides and sharply bent azo groups, which published MOFids write as radicals."""
    number, arms = framework.numbers[atom], framework.arms(atom)
    if number == O:
        return hypot(*arms[0]) > _CARBONYL_LENGTH
    if len(arms) != 2:
        return False
    if angle(*arms) > _LINEAR:
        return all(framework.numbers[other] == N for other, _ in framework.organic[atom])
    return angle(*arms) <= _TETRAHEDRAL and not framework.rings[atom] and atom not in framework.donors


def _missing_hydrogens(framework: Framework, atom: int) -> int:
    number, arms, bound = framework.numbers[atom], framework.arms(atom), atom in framework.donors
    others = [framework.numbers[other] for other, _ in framework.organic[atom]]
    room = VALENCE[number] - len(arms)
    if room <= 0 or number == B or (number == C and bound):
        return 0
    if number in (O, S):
        single = {(O, C): _CARBONYL_LENGTH, (O, P): 1.55, (O, S): 1.52, (S, C): 1.74}.get((number, others[0]))
        return int(not bound and single is not None and hypot(*arms[0]) > single)
    if len(arms) == 3:
        return int(fmean(angle(*pair) for pair in combinations(arms, 2)) <= _TETRAHEDRAL)
    shortening = [
        _SINGLE_BOND_RADIUS[number] + _SINGLE_BOND_RADIUS[other] - hypot(*arm)
        for other, arm in zip(others, arms, strict=True)
        if other in _SINGLE_BOND_RADIUS
    ]
    shorter = (max if number == N else fmean)(shortening or [0.0])
    if len(arms) == 1:
        azide_end = number == others[0] == N and shorter > _CONJUGATED
        return 0 if azide_end else room - (shorter > _DOUBLE) - (shorter > _TRIPLE)
    return 0 if angle(*arms) > _LINEAR else room - (shorter > _CONJUGATED)
