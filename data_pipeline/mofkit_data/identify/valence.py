"""What each atom of a building block is, as far as its bond orders go."""

from math import hypot
from typing import NamedTuple

from mofkit_data.identify.framework import B, C, Framework, N, O, S, angle

_VALENCE = {B: 3, C: 4, N: 3, O: 2, S: 2}


class Atom(NamedTuple):
    number: int
    hydrogens: int
    free: int
    """Valence that is left for multiple bonds."""


def describe_atom(framework: Framework, atom: int, add_hydrogens: bool) -> Atom:
    number, hydrogens = framework.numbers[atom], framework.hydrogens[atom]
    if number not in _VALENCE or not framework.organic[atom]:
        return Atom(number, hydrogens, 0)
    arms = framework.arms[atom]
    free = max(0, _VALENCE[number] - len(arms) - hydrogens)
    if number == O and free and hypot(*arms[0]) > 1.30:
        free = 0
    if number == N and free and len(arms) == 2:
        bend = angle(*arms)
        azide = bend > 155 and all(framework.numbers[other] == N for other, _ in framework.organic[atom])
        if azide or (bend <= 115 and not framework.rings[atom] and atom not in framework.donors):
            free = 0
    return Atom(number, hydrogens, free)
