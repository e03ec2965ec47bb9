"""Which contacts between non-metals are no bonds, as their atoms have no room for them."""

from collections import defaultdict
from itertools import combinations

import numpy as np

from mofkit_data.elements import LAST_ELEMENT

H, B, C, N, O, F = 1, 5, 6, 7, 8, 9  # noqa: E741
CAPACITY = np.array([{C: 4, N: 4, O: 2, F: 1}.get(number, 99) for number in range(LAST_ELEMENT + 1)])
"""The most non-metals that an element bonds to."""
FIRM = 0.2
"""Å beyond the covalent radii. A longer contact is a bond only where there is room for one."""
NARROWEST_COSINE = np.cos(np.radians(92))
"""Of two bonds at a light atom, outside three- and four-membered rings."""

_FLAT = np.radians(357)
_LOPSIDED = 0.78  # The pull of four bonds. Cubane's is 0.73.
_DOUBLED_HYDROGENS_COSINE = np.cos(np.radians(80))
_IN_LINE_COSINE = np.cos(np.radians(20))
_CLEARLY_WORSE = 0.02


class Contacts:
    """Between non-metals. Those of boron take up no valence, as a carborane's carbon has six neighbours."""

    def __init__(
        self, numbers: np.ndarray, ends: np.ndarray, directions: np.ndarray, stretch: np.ndarray
    ) -> None:
        self.numbers, self.ends, self.stretch = numbers, ends, stretch
        self.directions = directions
        self.counted = (numbers[ends] != B).all(axis=0)
        self.heavy = (numbers[ends] != H).all(axis=0)
        self.degree = np.bincount(ends[:, self.counted].ravel(), minlength=len(numbers))
        self.pull = pull(len(numbers), ends, directions)

    def suspects(self) -> np.ndarray:
        """(atoms,) bool: those that may have a contact too many."""
        suspect = self.degree > CAPACITY[self.numbers]
        suspect |= (self.numbers == C) & (self.degree == 4) & (self.pull > _LOPSIDED)
        suspect[self.ends[:, self.counted & (self.stretch >= FIRM)]] = True
        return suspect

    def spare(self) -> np.ndarray:
        """(contacts,) bool. Where it is not clear which contact of an atom is false, all stay."""
        spare = np.zeros(len(self.stretch), bool)
        if not (suspect := self.suspects()).any():
            return spare
        near = suspect.copy()
        near[self.ends[:, suspect[self.ends].any(axis=0)]] = True
        loose = self.counted & (self.stretch >= FIRM)
        arms = {
            atom: {contact: arm for contact, arm in own.items() if not loose[contact]}
            for atom, own in self._arms(near, self.counted).items()
        }
        for contact in np.flatnonzero(loose).tolist():
            spare[contact] = any(
                len(arms[atom]) >= CAPACITY[self.numbers[atom]]
                or (self.heavy[contact] and self._crowding(contact, atom, arms) > 0)
                for atom in self.ends[:, contact]
                if C <= self.numbers[atom] <= F
            )
        arms = self._arms(near, self.counted & ~spare)
        overfull = {atom for atom in np.flatnonzero(suspect).tolist() if self._excess(atom, arms[atom]) > 0}
        for atom in overfull:
            spare[self._false_contacts(atom, arms, overfull)] = True
        return spare

    def overfull(self) -> np.ndarray:
        """(atoms,) bool: those with more neighbours than they can hold."""
        overfull = self.suspects()
        arms = self._arms(overfull, self.counted)
        overfull[overfull] = [
            self._excess(atom, arms[atom]) > 0 for atom in np.flatnonzero(overfull).tolist()
        ]
        return overfull

    def _arms(self, atoms: np.ndarray, contacts: np.ndarray) -> dict[int, dict[int, np.ndarray]]:
        """For each of the atoms, the direction of each of its contacts."""
        arms: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for side, contact in np.argwhere(atoms[self.ends] & contacts).tolist():
            arms[self.ends[side, contact]][contact] = self.directions[contact] * (1 - 2 * side)
        return defaultdict(dict, {atom: self._without_leftovers(own) for atom, own in arms.items()})

    def _without_leftovers(self, arms: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Builders may leave a hydrogen in the very bond that replaces it."""
        heavy = [arm for contact, arm in arms.items() if self.heavy[contact]]
        return {
            contact: arm
            for contact, arm in arms.items()
            if self.heavy[contact] or all(arm @ other < _IN_LINE_COSINE for other in heavy)
        }

    def _excess(self, atom: int, arms: dict[int, np.ndarray]) -> int:
        if self.numbers[atom] != C or len(arms) != 4:
            return len(arms) - CAPACITY[self.numbers[atom]]
        # Three bonds in a plane leave no room for a fourth.
        directions = np.array(list(arms.values()))
        angles = np.arccos((directions @ directions.T).clip(-1, 1))
        return int((angles.sum() / 2 - angles.sum(axis=0)).max() > _FLAT)

    def _crowding(self, contact: int, atom: int, arms: dict[int, dict[int, np.ndarray]]) -> float:
        direction = self.directions[contact] * (1 if self.ends[0, contact] == atom else -1)
        others = (arm for other, arm in arms[atom].items() if other != contact)
        return sum(max(direction @ arm - NARROWEST_COSINE, 0) for arm in others)

    def _false_contacts(
        self, atom: int, arms: dict[int, dict[int, np.ndarray]], overfull: set[int]
    ) -> list[int]:
        own = arms[atom]
        heavy = [contact for contact in own if self.heavy[contact]]
        hydrogens = [own[contact] for contact in own if contact not in heavy]
        # Two positions of one group, both listed, are not mended by cutting bonds.
        if len(heavy) > 4 or any(a @ b > _DOUBLED_HYDROGENS_COSINE for a, b in combinations(hydrogens, 2)):
            return []

        def badness(contact: int) -> float:
            ends = self.ends[:, contact]
            strain = sum(self._crowding(contact, end, arms) + (end in overfull) for end in ends)
            return strain + self.stretch[contact] + (C not in self.numbers[ends]) / 2

        excess, worst = self._excess(atom, own), sorted(heavy, key=badness, reverse=True)
        if len(worst) <= excess or badness(worst[excess - 1]) < badness(worst[excess]) + _CLEARLY_WORSE:
            return []
        return worst[:excess]


def pull(atoms: int, ends: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each atom, the length of the sum of its bonds' unit vectors: near 0 where they leave no gap."""
    both = np.concatenate([directions, -directions])
    x, y, z = (np.bincount(ends.ravel(), column, atoms) for column in both.T)
    return np.sqrt(x * x + y * y + z * z)
