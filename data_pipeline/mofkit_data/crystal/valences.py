"""Which contacts between non-metals are no bonds, as their atoms have no room for them."""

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


class Arms:
    """Contacts as seen from their ends, sorted by atom, and every angle between two of one atom."""

    def __init__(self, ends: np.ndarray, directions: np.ndarray, chosen: np.ndarray) -> None:
        """`chosen` is (2, contacts) bool, like `ends`."""
        side, contact = chosen.nonzero()
        order = ends[side, contact].argsort()
        side, self.contact = side[order], contact[order]
        self.atom = ends[side, self.contact]
        start = self.atom.searchsorted(self.atom)
        count = self.atom.searchsorted(self.atom, "right") - start
        one = np.arange(len(count)).repeat(count)
        other = np.arange(len(one)) + (start - count.cumsum() + count)[one]
        self.one, self.other = (arms.compress(one != other) for arms in (one, other))
        outward = directions.take(self.contact, 0) * (1.0 - 2 * side[:, None])
        self.cosine = np.einsum("ij,ij->i", outward.take(self.one, 0), outward.take(self.other, 0))

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each arm, the sum of the values of its angles."""
        return np.bincount(self.one, values, len(self.atom))

    def crowding(self, held: np.ndarray) -> np.ndarray:
        """How much too narrow each arm's angles are with those that are `held`."""
        return self.total(np.maximum(self.cosine - NARROWEST_COSINE, 0) * held[self.other])


class Contacts:
    """Between non-metals. Those of boron take up no valence, as a carborane's carbon has six neighbours."""

    def __init__(
        self, numbers: np.ndarray, ends: np.ndarray, directions: np.ndarray, stretch: np.ndarray
    ) -> None:
        self.numbers, self.ends, self.stretch = numbers, ends, stretch
        self.directions = directions
        self.elements = one, other = numbers[ends]
        self.counted, self.heavy = (one != B) & (other != B), (one != H) & (other != H)
        self.loose = self.counted & (stretch >= FIRM)
        self.pull = pull(len(numbers), ends, directions)

    def suspects(self) -> np.ndarray:
        """(atoms,) bool: those that may have a contact too many."""
        degree = self._count(self.ends.compress(self.counted, axis=1).ravel())
        suspect = degree > CAPACITY[self.numbers]
        suspect |= (self.numbers == C) & (degree == 4) & (self.pull > _LOPSIDED)
        suspect[self.ends.compress(self.loose, axis=1)] = True
        return suspect

    def spare(self) -> np.ndarray:
        """(contacts,) bool. Where it is not clear which contact of an atom is false, all stay."""
        spare = np.zeros(len(self.stretch), bool)
        if not (suspect := self.suspects()).any():
            return spare
        near = suspect.copy()
        near[self.ends[:, suspect[self.ends].any(axis=0)]] = True
        arms = self._arms(near)
        loose, element = self.loose[arms.contact], self.numbers[arms.atom]
        firm = self._held(arms, self.counted) & ~loose
        no_room = self._count(arms.atom[firm])[arms.atom] >= CAPACITY[element]
        no_room |= self.heavy[arms.contact] & (arms.crowding(firm) > 0)
        spare[arms.contact[loose & no_room & (element >= C) & (element <= F)]] = True
        held = self._held(arms, ~spare)
        spare[self._false_contacts(arms, held, self._excess(arms, held) * suspect)] = True
        return spare

    def overfull(self) -> np.ndarray:
        """(atoms,) bool: those with more neighbours than they can hold."""
        arms = self._arms(self.suspects())
        return self._excess(arms, self._held(arms, self.counted)) > 0

    def _count(self, atoms: np.ndarray) -> np.ndarray:
        return np.bincount(atoms, minlength=len(self.numbers))

    def _arms(self, atoms: np.ndarray) -> Arms:
        return Arms(self.ends, self.directions, atoms[self.ends] & self.counted)

    def _held(self, arms: Arms, contacts: np.ndarray) -> np.ndarray:
        """The arms of these contacts. Builders may leave a hydrogen in the very bond that replaces it."""
        present, heavy = contacts[arms.contact], self.heavy[arms.contact]
        in_line = arms.total((arms.cosine >= _IN_LINE_COSINE) & (present & heavy)[arms.other]) > 0
        return present & (heavy | ~in_line)

    def _excess(self, arms: Arms, held: np.ndarray) -> np.ndarray:
        """For each atom, how many arms it has too many. Three in a plane leave no room for a fourth."""
        count = self._count(arms.atom[held])
        angles = arms.total(np.arccos(arms.cosine.clip(-1, 1)) * (held[arms.one] & held[arms.other]))
        among_the_rest = np.bincount(arms.atom, angles)[arms.atom] / 2 - angles
        flat = self._count(arms.atom[held & (among_the_rest > _FLAT)]) > 0
        return count - CAPACITY[self.numbers] + (flat & (count == 4) & (self.numbers == C))

    def _false_contacts(self, arms: Arms, held: np.ndarray, excess: np.ndarray) -> np.ndarray:
        """The worst `excess` contacts of each atom, where they are clearly worse than the rest."""
        heavy, hydrogen = held & self.heavy[arms.contact], held & ~self.heavy[arms.contact]
        # Two positions of one group, both listed, are not mended by cutting bonds.
        mendable = (excess > 0) & (self._count(arms.atom[heavy]) <= 4)
        doubled = hydrogen[arms.one] & hydrogen[arms.other] & (arms.cosine > _DOUBLED_HYDROGENS_COSINE)
        mendable[arms.atom[arms.one[doubled]]] = False

        strain = np.bincount(arms.contact, arms.crowding(held) + (excess > 0)[arms.atom], len(self.stretch))
        badness = strain + self.stretch + (self.elements != C).all(axis=0) / 2
        atom, contact = (column[heavy & mendable[arms.atom]] for column in (arms.atom, arms.contact))
        contact = contact[np.lexsort((-badness[contact], atom))]
        place = np.arange(len(atom)) - atom.searchsorted(atom) - excess[atom]
        kept = np.flatnonzero(place == 0)
        clear = kept[badness[contact[kept - 1]] >= badness[contact[kept]] + _CLEARLY_WORSE]
        return contact[(place < 0) & (self._count(atom[clear]) > 0)[atom]]


def pull(atoms: int, ends: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """For each atom, the length of the sum of its bonds' unit vectors: near 0 where they leave no gap."""
    both = np.concatenate([directions, -directions])
    x, y, z = (np.bincount(ends.ravel(), column, atoms) for column in both.T)
    return np.sqrt(x * x + y * y + z * z)
