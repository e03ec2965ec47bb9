"""A crystal's bonded atoms, in the plain lists that graph walks read fastest."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from math import acos, degrees, dist

import numpy as np

from mofkit_data.crystal.bonds import Frameworks, is_metal
from mofkit_data.crystal.periodic import Component, Graph, components, subgraph, unpack
from mofkit_data.crystal.structure import Structure
from mofkit_data.identify.reduce import ring_bonds

H, B, C, N, O, P, S = 1, 5, 6, 7, 8, 15, 16  # noqa: E741
_PADDLEWHEEL_LENGTH = 3.5


@dataclass(frozen=True, eq=False)
class Framework:
    structure: Structure
    graph: Graph
    """Without hydrogens, which are counted on the atoms that carry them."""
    numbers: list[int]
    hydrogens: list[int]
    metals: set[int]
    """Or, where there are none, the atoms of boron cages."""

    @cached_property
    def organic(self) -> Graph:
        """The bonds between non-metals."""
        return subgraph(self.graph, self.graph.keys() - self.metals)

    @cached_property
    def ligands(self) -> list[Component]:
        return components(self.organic)

    @cached_property
    def rings(self) -> Graph:
        return ring_bonds(self.organic)

    @cached_property
    def donors(self) -> set[int]:
        """Non-metals that are bound to a metal."""
        return {atom for metal in self.metals for atom, _ in self.graph[metal]} - self.metals

    @cached_property
    def carboxylates(self) -> dict[int, list[tuple[int, int]]]:
        """The two oxygens of each carbon that holds both on metals."""
        ends = [
            oxygen for oxygen in self.donors if self.numbers[oxygen] == O and len(self.organic[oxygen]) == 1
        ]
        oxygens: dict[int, list[tuple[int, int]]] = {}
        for oxygen in ends:
            ((carbon, shift),) = self.organic[oxygen]
            if self.numbers[carbon] == C:
                oxygens.setdefault(carbon, []).append((oxygen, -shift))
        return {carbon: pair for carbon, pair in oxygens.items() if len(pair) == 2}

    @property
    def overbonded(self) -> bool:
        """Whether a carbon has over four neighbours, as where two alternative positions are both listed."""
        crowded = (atom for atom, sites in self.organic.items() if self.hydrogens[atom] + len(sites) > 4)
        return any(
            self.hydrogens[atom] + sum(self.numbers[other] != B for other, _ in self.organic[atom]) > 4
            for atom in crowded
            if self.numbers[atom] == C
        )

    @cached_property
    def edges(self) -> np.ndarray:
        """(3, edges): the graph's vertices, their neighbours, and the shifts, in the graph's own order."""
        sites = np.fromiter(chain.from_iterable(chain.from_iterable(self.graph.values())), np.int64)
        centre = np.array([*self.graph], np.int64).repeat([*map(len, self.graph.values())])
        return np.vstack([centre, sites.reshape(-1, 2).T])

    def arms(self, atom: int) -> list[list[float]]:
        """The vectors from a non-metal to its non-metal neighbours, in Å."""
        vectors, first = self._arms
        return vectors[first[atom] : first[atom + 1]].tolist()

    @cached_property
    def _arms(self) -> tuple[np.ndarray, list[int]]:
        metal, fractional = np.zeros(len(self.numbers), bool), self.structure.fractional
        metal[[*self.metals]] = True
        edges = self.edges.compress(~(metal[self.edges[0]] | metal[self.edges[1]]), axis=1)
        tail, head, shift = edges.take(edges[0].argsort(kind="stable"), axis=1)
        steps = fractional.take(head, 0) + unpack(shift) - fractional.take(tail, 0)
        return steps @ self.structure.cell, tail.searchsorted(np.arange(len(metal) + 1)).tolist()


def angle(one: list[float], other: list[float]) -> float:
    """In degrees."""
    a, b, c = dist(one, (0, 0, 0)), dist(other, (0, 0, 0)), dist(one, other)
    return degrees(acos(max(-1.0, min(1.0, (a * a + b * b - c * c) / max(2 * a * b, 1e-9)))))


def framework_of(structure: Structure, found: Frameworks) -> Framework:
    bonded, atoms = found.graph, set(np.flatnonzero(found.atoms).tolist())
    numbers = structure.numbers.tolist()
    metals = atoms.intersection(np.flatnonzero(is_metal(structure.numbers)).tolist())
    if not is_metal(structure.numbers).any():
        metals = _boron_cages(bonded, numbers, atoms)
    hydrogens = [0] * len(numbers)
    heavy = set(atoms)
    for atom in atoms:
        if numbers[atom] == H and len(bonded[atom]) == 1:
            hydrogens[bonded[atom][0][0]] += 1
            heavy.remove(atom)
    framework = Framework(structure, subgraph(bonded, heavy), numbers, hydrogens, metals)
    _join_paddlewheels(framework)
    return framework


def _boron_cages(graph: Graph, numbers: list[int], atoms: set[int]) -> set[int]:
    """Builders of hypothetical MOFs put B12 in the place of a metal cluster."""
    borons = {atom for atom in atoms if numbers[atom] == B}
    return {atom for atom, sites in subgraph(graph, borons).items() if len(sites) >= 4}


def _join_paddlewheels(framework: Framework) -> None:
    """Bond two metals that four carboxylates bridge, even a little beyond their radii."""
    graph, structure = framework.graph, framework.structure
    bridges: Counter[tuple[int, int, int]] = Counter()
    for pair in framework.carboxylates.values():
        left, right = (
            [(metal, cell + shift) for metal, shift in graph[oxygen] if metal in framework.metals]
            for oxygen, cell in pair
        )
        if len(left) == len(right) == 1 and left != right:
            for (one, here), (other, there) in (left + right, right + left):
                bridges[one, other, there - here] += 1
    for (one, other, shift), count in bridges.items():
        if count >= 4 and (other, shift) not in graph[one]:
            step = structure.fractional[other] + unpack([shift])[0] - structure.fractional[one]
            if np.linalg.norm(step @ structure.cell) < _PADDLEWHEEL_LENGTH:
                graph[one].append((other, shift))
