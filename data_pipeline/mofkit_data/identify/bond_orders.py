"""Bond orders and charges for a skeleton of atoms, in the conventions of published MOFids."""

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.identify.edges import Edges, columns
from mofkit_data.identify.framework import C, N, O, P, S
from mofkit_data.identify.valence import Atom

_SEARCH_STEPS = 2_000


class Lewis:
    """Ties go to the lower index, so a canonical numbering gives a canonical result."""

    def __init__(self, atoms: list[Atom], bonded: list[list[int]]) -> None:
        metal = is_metal(np.array([atom.number for atom in atoms])).tolist()
        neighbours = [[j for j in around if not metal[i] and not metal[j]] for i, around in enumerate(bonded)]
        self.atoms, self.bonded, self.neighbours = atoms, bonded, neighbours
        edges = Edges.of(
            len(atoms), *columns((i, j, 0) for i, around in enumerate(neighbours) for j in around if i < j)
        )
        self.rings = [*edges.where(edges.in_rings()).neighbours(range(len(atoms))).values()]
        self.free = [atom.free for atom in atoms]
        self.orders: dict[frozenset[int], int] = {}
        self.charges: dict[int, int] = {}
        for centre in range(len(atoms)):
            if metal[centre]:
                self._set_porphyrin(bonded[centre])
            else:
                self._set_oxo_group(centre)
        self._pair_up(3, neighbours)
        for among in (self.rings, neighbours, neighbours):  # The last pass completes allenes.
            self._pair_up(2, among)

    def _set_porphyrin(self, donors: list[int]) -> None:
        """Of the four nitrogens that hold a metal, two opposite ones have no double bond."""
        nitrogens = [i for i in donors if self.atoms[i].number == N and self.free[i] == 1]
        if len(nitrogens) != 4:
            return
        by_distance = nitrogens[:1]
        for atom in by_distance:
            by_distance += [other for other in self.neighbours[atom] if other not in by_distance]
        reached = [atom for atom in by_distance if atom in nitrogens]
        if len(reached) == 4 and all(self.rings[i] for i in reached):
            self.free[reached[0]] = self.free[reached[-1]] = 0

    def _set_oxo_group(self, centre: int) -> None:
        number, around = self.atoms[centre].number, self.neighbours[centre]
        oxygens = [i for i in around if self.atoms[i][:2] == (O, 0) and len(self.neighbours[i]) == 1]
        if not oxygens:
            return
        oxygens.sort(key=lambda i: len(self.bonded[i]))
        if number == C and self.free[centre] and len(oxygens) >= 2:
            doubled = oxygens[:1]
            if len(self.bonded[oxygens[1]]) == 1:  # Otherwise its bond to a metal is written instead.
                self.charges[oxygens[1]] = -1
        elif number == C and self.free[centre] and self.free[oxygens[0]]:
            doubled = oxygens
        elif number == N and len(oxygens) >= 2 and len(around) == 3:
            doubled = oxygens[:2]
        elif number == N and len(around) == 3:  # An N-oxide, whose nitrogen takes a double bond elsewhere.
            self.charges.update({centre: 1, oxygens[0]: -1})
            self.free[centre], self.free[oxygens[0]] = 1, 0
            return
        elif number == P and len(around) + self.atoms[centre].hydrogens == 4:
            doubled = oxygens[:1]
        elif number == S and len(around) == 4 and len(oxygens) >= 2:
            sulfonate = sum(self.atoms[i].number == O for i in around) == 3
            doubled = [] if sulfonate else oxygens[:2]
        else:
            return
        self.orders.update({frozenset((centre, oxygen)): 2 for oxygen in doubled})
        for atom in (centre, *oxygens):
            self.free[atom] = 0

    def _pair_up(self, order: int, among: list[list[int]]) -> None:
        """Add as many bonds of one order as can be, leaving a heteroatom unpaired rather than a carbon."""
        able = {i for i, free in enumerate(self.free) if free >= order - 1}
        options = {
            i: [j for j in among[i] if j in able and frozenset((i, j)) not in self.orders] for i in able
        }
        partner: dict[int, int] = {}
        for atom in sorted(able, key=lambda i: (self._ease(i), len(options[i]), i)):
            if atom not in partner:
                self._augment(atom, options, partner)
        for atom, other in partner.items():
            self.orders[frozenset((atom, other))] = order
            self.free[atom] -= order - 1

    def _ease(self, atom: int) -> int:
        """How well an atom does without a multiple bond."""
        return (self.atoms[atom].number != C) + self.atoms[atom].saturable

    def _augment(self, start: int, options: dict[int, list[int]], partner: dict[int, int]) -> None:
        """Shift the bonds along the shortest alternating path that gives `start` a partner."""
        paths, fallback = [[start]], None
        for step, path in enumerate(paths):
            ends = [atom for atom in options[path[-1]] if atom not in path]
            if unpaired := [atom for atom in ends if atom not in partner]:
                fallback = [*path, min(unpaired, key=self._ease)]
                break
            if fallback is None and self._ease(path[-1]) > self._ease(start):
                fallback = path
            if step == _SEARCH_STEPS:
                break
            paths += [[*path, atom, partner[atom]] for atom in ends]
        if fallback is None:
            return
        if len(fallback) % 2:
            del partner[fallback.pop()]
        for one, other in zip(fallback[::2], fallback[1::2], strict=True):
            partner[one], partner[other] = other, one
