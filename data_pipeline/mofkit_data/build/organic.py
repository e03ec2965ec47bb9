"""A linker's terms, from its bonds alone, since MOFids hold radicals that usual force fields refuse."""

from functools import cached_property
from math import pi, radians

import numpy as np
from rdkit import Chem

from mofkit_data.build.terms import (
    ANGLE,
    BOND,
    PLANAR,
    STAGGERED,
    chains,
    combined,
    corners,
    neighbour_lists,
    terms,
)
from mofkit_data.chem.block_atoms import block_graph
from mofkit_data.chem.fragment import molecule
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import COVALENT_RADII
from mofkit_data.errors import InputError

LINEAR, FLAT, TETRAHEDRAL, OCTAHEDRAL = range(4)
_ANGLES = (pi, radians(120), radians(109.5))
# Å, for each of those three geometries. A multiple bond is shorter than their sum.
_RADII = {
    1: (0.34,) * 3,
    6: (0.685, 0.735, 0.765),
    7: (0.64, 0.68, 0.7),
    8: (0.64, 0.63, 0.66),
    9: (0.61,) * 3,
}
_SHORTENING = {1.0: 0.0, 1.5: 0.083, 2.0: 0.135, 3.0: 0.175}
_TO_OXO = {6: 1.26, 7: 1.225, 15: 1.51, 16: 1.45}  # Of two or more equal oxygens, as in a carboxylate.
_TO_METAL = 2.02
_STRETCHING, _BENDING, _IN_RING, _CONJUGATED, _CARBOXYL, _SATURATED = 120.0, 50.0, 3.0, 0.45, 1.0, 0.15


class Skeleton:
    """A fragment's atoms, then its hydrogens, and then a stand-in, with number 0, for each donor's metal."""

    def __init__(self, fragment: str, donors: list[int]) -> None:
        mol, graph = molecule(fragment), block_graph(fragment)
        heavy = np.arange(len(graph.numbers))
        holders = np.concatenate([heavy, np.repeat(heavy, graph.hydrogens), donors]).astype(int)
        self.numbers = atoms = graph.numbers.tolist() + [1] * graph.hydrogens.sum() + [0] * len(donors)
        ends = zip(graph.centre.tolist(), graph.neighbour.tolist(), graph.bonds, strict=False)
        self.orders = {(one, other): bond.GetBondTypeAsDouble() for one, other, bond in ends}
        self.orders |= {(int(holders[atom]), atom): 1.0 for atom in range(len(heavy), len(atoms))}
        self.around = neighbour_lists(len(atoms), list(self.orders))
        is_end = np.arange(len(atoms)) >= len(heavy)
        self.steps = Chem.GetDistanceMatrix(mol)[np.ix_(holders, holders)] + is_end + is_end[:, None]
        """The bonds between each two atoms."""
        np.fill_diagonal(self.steps, 0)
        self.ring_systems = ring_systems(mol)
        self.rings: list[list[set[int]]] = [[] for _ in atoms]
        for ring in sorted(map(set, mol.GetRingInfo().AtomRings()), key=len):
            for atom in ring:
                self.rings[atom].append(ring)
        self.multiple = [0.0] * len(atoms)
        for pair, order in self.orders.items():
            for atom in pair:
                self.multiple[atom] += order - 1
        self.is_metal = (is_metal(np.array(self.numbers)) | (np.array(self.numbers) == 0)).tolist()
        self.geometry = [self._geometry(atom) for atom in range(len(atoms))]

    def ring_size(self, first: int, *others: int) -> int:
        """Of the smallest ring with all these atoms, or 0."""
        return next((len(ring) for ring in self.rings[first] if ring.issuperset(others)), 0)

    @cached_property
    def terms(self) -> np.ndarray:
        bent = [corner for corner in corners(self.around) if not self.is_metal[corner[1]]]
        flat = [
            (near[0], atom, near[1], near[2])
            for atom, near in enumerate(self.around)
            if len(near) == 3 and self.geometry[atom] == FLAT
        ]
        twists: dict[int, list[tuple[tuple[int, ...], float]]] = {PLANAR: [], STAGGERED: []}
        for one, other in self.orders:
            if (found := chains(self.around, one, other)) and (torsion := self._torsion(one, other)):
                twists[torsion[0]] += [(chain, torsion[1]) for chain in found]
        return combined(
            [
                terms(BOND, list(self.orders), _STRETCHING, [self.length(*pair) for pair in self.orders]),
                terms(ANGLE, bent, _BENDING, [self._angle(*corner) for corner in bent]),
                terms(PLANAR, flat, 2 * _IN_RING),
                *(
                    terms(kind, [one[0] for one in own], [one[1] for one in own])
                    for kind, own in twists.items()
                ),
            ]
        )

    def oxo_count(self, atom: int) -> int:
        """Its oxygens that bond to nothing else but metals."""
        return sum(
            self.numbers[other] == 8 and sum(not self.is_metal[third] for third in self.around[other]) == 1
            for other in self.around[atom]
        )

    def _geometry(self, atom: int) -> int:
        number, near = self.numbers[atom], self.around[atom]
        if len(near) > 6 or (len(near) > 4 and number < 10):
            raise InputError(f"a linker has an atom with {len(near)} bonds, as no usual linker has")
        if len(near) > 4:
            return OCTAHEDRAL
        if number == 9:
            return LINEAR
        if (
            len(near) < 3
            and self.multiple[atom] >= 2
            and number in (6, 7)
            and not 0 < self.ring_size(atom) < 8
        ):
            return LINEAR
        if len(near) > 3 or number > 8:
            return FLAT if len(near) == 2 and self.multiple[atom] else TETRAHEDRAL
        conjugated = self.multiple[atom] or any(self.multiple[other] for other in near)
        return FLAT if conjugated or number < 7 else TETRAHEDRAL

    def length(self, one: int, other: int) -> float:
        if self.is_metal[one] or self.is_metal[other]:
            return _TO_METAL
        for centre, end in ((one, other), (other, one)):
            is_oxo = self.numbers[end] == 8 and sum(not self.is_metal[atom] for atom in self.around[end]) == 1
            if is_oxo and self.numbers[centre] in _TO_OXO and self.oxo_count(centre) > 1:
                return _TO_OXO[self.numbers[centre]]
        radii = (
            _RADII[number][self.geometry[atom]]
            if (number := self.numbers[atom]) in _RADII
            else COVALENT_RADII[number]
            for atom in (one, other)
        )
        order = self.orders.get((one, other)) or self.orders[other, one]
        if (
            order == 1
            and self.geometry[one] == self.geometry[other] == FLAT
            and 4 < self.ring_size(one, other) < 7
        ):
            return sum(radii) - 0.03
        return sum(radii) - _SHORTENING.get(order, 0.0)

    def _angle(self, one: int, centre: int, other: int) -> float:
        geometry, near = self.geometry[centre], self.around[centre]
        if geometry == OCTAHEDRAL:  # Its neighbours lie opposite in pairs, as in an SiF6 pillar.
            return pi if near.index(one) // 2 == near.index(other) // 2 else pi / 2
        if 0 < (size := self.ring_size(centre, one, other)) < 6:
            return radians(92) if self.numbers[centre] > 8 and size == 5 else pi - 2 * pi / size
        if self.numbers[centre] > 8 and len(near) < 4:
            return radians(102)
        if geometry == FLAT and len(near) == 3 and self.numbers[one] == self.numbers[other] == 8:
            return radians(125)
        if geometry == FLAT and len(near) == 3 and not size and self.rings[centre]:
            # What its rings leave of a full turn.
            inside = [pi - 2 * pi / len(ring) for ring in self.rings[centre] if len(ring) < 8][:2]
            return (2 * pi - sum(inside)) / (3 - len(inside))
        if (
            geometry == TETRAHEDRAL
            and not size
            and (small := sum(len(ring) < 5 for ring in self.rings[centre]))
        ):
            return radians(125 if small > 2 else 116)
        return _ANGLES[geometry]

    def _torsion(self, one: int, other: int) -> tuple[int, float] | None:
        """Its kind and stiffness. With none, it only keeps the end atoms from repelling each other."""
        geometries = {self.geometry[one], self.geometry[other]}
        if LINEAR in geometries or self.is_metal[one] or self.is_metal[other]:
            return None
        if geometries == {TETRAHEDRAL}:
            return STAGGERED, _SATURATED * (not 0 < self.ring_size(one, other) < 6)
        if geometries != {FLAT}:
            return STAGGERED, 0.0
        if self.orders[one, other] > 1 or self.ring_size(one, other):
            return PLANAR, _IN_RING
        return PLANAR, _CARBOXYL if 2 in (self.oxo_count(one), self.oxo_count(other)) else _CONJUGATED


def ring_systems(mol: Chem.Mol) -> list[set[int]]:
    systems: list[set[int]] = []
    for ring in map(set, mol.GetRingInfo().AtomRings()):
        touching = [system for system in systems if system & ring]
        systems = [system for system in systems if system not in touching] + [ring.union(*touching)]
    return systems
