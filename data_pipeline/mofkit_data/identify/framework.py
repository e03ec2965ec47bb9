"""A crystal's bonded atoms, and the kinds of them that make up its nodes and linkers."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mofkit_data.crystal.bonds import Frameworks, is_metal
from mofkit_data.crystal.parts import Parts
from mofkit_data.crystal.periodic import Graph, packed, unpack
from mofkit_data.crystal.structure import Structure
from mofkit_data.identify.edges import Edges, Row, columns

H, B, C, N, O, P, S = 1, 5, 6, 7, 8, 15, 16  # noqa: E741
_PADDLEWHEEL_LENGTH = 3.5


@dataclass(frozen=True, eq=False)
class Framework:
    """Kinds of atoms are masks over all of the structure's, and kinds of bonds are masks over `edges`."""

    structure: Structure
    numbers: np.ndarray
    atoms: np.ndarray
    """Without hydrogens, which are counted on the atoms that carry them."""
    hydrogens: np.ndarray
    metal: np.ndarray
    """Or, where there is none, the atoms of boron cages."""
    edges: Edges

    @cached_property
    def graph(self) -> Graph:
        return self.edges.graph()

    @cached_property
    def is_organic(self) -> np.ndarray:
        """The bonds between non-metals."""
        return self.edges.among(~self.metal)

    @cached_property
    def organic(self) -> Edges:
        return self.edges.where(self.is_organic)

    @cached_property
    def in_ring(self) -> np.ndarray:
        """The bonds in rings of non-metals."""
        in_ring = self.is_organic.copy()
        in_ring[self.is_organic] = self.organic.in_rings()
        return in_ring

    @cached_property
    def ligands(self) -> Parts:
        return self.organic.parts()

    @cached_property
    def inorganic(self) -> np.ndarray:
        """The ligands that belong to a node: lone atoms, and oxygen with or without hydrogen."""
        lone = (self.organic.degrees == 0) & (self.hydrogens == 0)
        return self.atoms & ~self.metal & (lone | (self.ligands.totals(self.numbers != O) == 0))

    @cached_property
    def donors(self) -> np.ndarray:
        """Non-metals that are bound to a metal."""
        return ~self.metal & (self.edges.degrees > self.organic.degrees)

    @cached_property
    def end_oxygens(self) -> np.ndarray:
        """Donors with one other neighbour."""
        return self.donors & (self.numbers == O) & (self.organic.degrees == 1)

    @cached_property
    def carboxylates(self) -> np.ndarray:
        """Carbons that hold two oxygens on metals."""
        return (self.numbers == C) & (self.organic.totals(self.end_oxygens[self.organic.head]) == 2)

    @property
    def overbonded(self) -> bool:
        """Whether a carbon has over four neighbours, as where two alternative positions are both listed."""
        neighbours = self.hydrogens + self.organic.totals(self.numbers[self.organic.head] != B)
        return bool((self.atoms & (self.numbers == C) & (neighbours > 4)).any())

    def vectors(self, tail: np.ndarray, head: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """In Å."""
        fractional = self.structure.fractional
        return (fractional.take(head, 0) + unpack(shift) - fractional.take(tail, 0)) @ self.structure.cell


def framework_of(structure: Structure, found: Frameworks) -> Framework:
    numbers, ends = structure.numbers.astype(np.int64), found.bonds.ends
    carried = (numbers == H) & (np.bincount(ends.ravel(), minlength=len(numbers)) == 1)
    hydrogens = np.bincount(ends[::-1][carried[ends]], minlength=len(numbers))
    atoms = found.atoms & ~carried
    bonds = found.bonds.where(atoms[ends[0]] & atoms[ends[1]])
    edges = Edges.of(len(numbers), bonds.centre, bonds.neighbour, packed(bonds.shift))
    if not (metal := is_metal(numbers)).any():
        # Builders of hypothetical MOFs put B12 in the place of a metal cluster.
        metal = edges.totals(edges.among(numbers == B)) >= 4
    framework = Framework(structure, numbers, atoms, hydrogens, atoms & metal, edges)
    return replace(framework, edges=edges.plus(axles)) if (axles := _paddlewheels(framework)) else framework


def _paddlewheels(framework: Framework) -> list[Row]:
    """New bonds between two metals that four carboxylates bridge, even a little beyond their radii."""
    organic, held = framework.organic, framework.edges.where(framework.metal[framework.edges.head])
    single = framework.end_oxygens & (held.degrees == 1)
    bridging = framework.carboxylates & (organic.totals(single[organic.head]) == 2)
    arms = organic.where(bridging[organic.tail] & single[organic.head])
    onward = held.tail.searchsorted(arms.head)
    metals, cells = (
        table.reshape(-1, 2).tolist() for table in (held.head[onward], arms.shift + held.shift[onward])
    )
    bridges = Counter(
        min((one, other, there - here), (other, one, here - there))
        for (one, other), (here, there) in zip(metals, cells, strict=True)
        if (one, here) != (other, there)
    )
    if not (axles := {row for row, count in bridges.items() if count >= 4}):
        return []
    unbonded = sorted(axles.difference(held.rows()))
    lengths = np.linalg.norm(framework.vectors(*columns(unbonded)), axis=1)
    return [row for row, length in zip(unbonded, lengths, strict=True) if length < _PADDLEWHEEL_LENGTH]
