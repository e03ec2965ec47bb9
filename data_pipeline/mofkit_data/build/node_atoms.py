"""All the atoms of a node, once it is known which of its ports are used."""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mofkit_data.build.clusters import Cluster
from mofkit_data.build.cores import Atom, core_of
from mofkit_data.build.metals import bond_length
from mofkit_data.build.nodes import BOUND, Node
from mofkit_data.build.shapes import CARBOXYLATE, DONOR
from mofkit_data.build.terms import (
    ANGLE,
    BOND,
    PLANAR,
    SPRING,
    chains,
    combined,
    corners,
    held,
    neighbour_lists,
    terms,
    unit,
)

_NEAR = 5.5  # Å, within which springs keep a cluster in shape.
_TO_HYDROGEN = {6: 1.09, 8: 0.97}
_HEIGHTS, _TURNS = np.linspace(-0.995, 0.995, 200), 2.4 * np.arange(200)  # The golden angle.
_SPHERE = np.column_stack([*np.sqrt(1 - _HEIGHTS**2) * [np.cos(_TURNS), np.sin(_TURNS)], _HEIGHTS])


class NodeAtoms(NamedTuple):
    numbers: np.ndarray
    """0 for a stand-in for a linker's atom. A rod ends with stand-ins for its whole next repeat."""
    positions: np.ndarray
    terms: np.ndarray
    sites: dict[int, list[int]]
    """The stand-ins in each port."""
    metals: dict[int, list[int]]
    """The metal that holds each of them."""
    charge: tuple[int, int]
    """The lowest and highest that its metals allow."""
    note: str | None


@lru_cache(maxsize=2**10)
def node_atoms(node: Node, used: frozenset[int]) -> NodeAtoms:
    """Formate caps the vacant ports of a node that would otherwise be a cation, as in MOF-808."""
    cluster, (lowest, highest) = node.cluster, node.charge
    vacant = [index for index in range(len(cluster.ports)) if index not in used]
    spare = np.concatenate([np.zeros((0, 3)), *(cluster.ports[index].atoms[:2] for index in vacant)])
    room = (np.linalg.norm(cluster.metals[:, None] - spare, axis=2) < BOUND * node.length).sum(1)
    atoms = min(
        node.readings,
        key=lambda one: sum(max(len(a.terminals) - n, 0) for a, n in zip(one, room, strict=False)),
    )
    capped = [index for index in vacant if cluster.ports[index].kind == CARBOXYLATE]
    anions = sum(index in used and port.kind != DONOR for index, port in enumerate(cluster.ports))
    if any(atom.terminals for atom in atoms):  # The SMILES says what fills them.
        capped = []
    elif anions:
        capped = capped[: max(lowest - anions, 0)]

    draft = _Draft([atom.number for atom in atoms], [*cluster.metals, *cluster.bridges])
    sites = {}
    for index, port in enumerate(cluster.ports):
        if index in used or index in capped:
            elements = (8, 8, 6) if index in capped else (0,) * len(port.atoms)
            sites[index] = [
                draft.add(number, place) for number, place in zip(elements, port.atoms, strict=True)
            ]
    firm = len(draft.numbers)
    for index in capped:
        carbon = cluster.ports[index].atoms[2]
        draft.add(1, carbon + _TO_HYDROGEN[6] * cluster.shape.directions[index], sites[index][2])
    for index, atom in enumerate(atoms):
        draft.add_hydrogens(index, atom.hydrogens)
        for terminal in atom.terminals:
            draft.add_terminal(index, terminal, spare)
    table, holders = draft.terms(cluster, list(sites.values()), firm, node.length)
    numbers = np.array(draft.numbers + [0] * len(draft.numbers) * bool(cluster.period))
    own = {index: site for index, site in sites.items() if index in used}
    metals = {index: [holders[atom] for atom in site[:2]] for index, site in own.items()}
    charge = lowest - len(capped), highest - len(capped)
    return NodeAtoms(
        numbers, draft.repeated(cluster.period), table, own, metals, charge, _note(node, len(capped))
    )


def _note(node: Node, formates: int) -> str | None:
    """What the SMILES did not say."""
    if formates:
        return f"{formates} formates cap each node's vacant sites"
    copies = len(node.cluster.metals) // core_of(node.fragment).metals
    if copies > 1 and not node.cluster.period:
        return f"{node.fragment} was built as a cluster of {copies}, which the linkers bridge"
    return None


class _Draft:
    def __init__(self, numbers: list[int], positions: list[np.ndarray]) -> None:
        self.numbers, self.positions = numbers, positions
        self.hanging: list[tuple[int, int]] = []
        """The bonds of hydrogens and terminal atoms."""

    def add(self, number: int, place: np.ndarray, holder: int | None = None) -> int:
        self.hanging += [] if holder is None else [(holder, len(self.numbers))]
        self.numbers.append(number)
        self.positions.append(place)
        return len(self.numbers) - 1

    def add_terminal(self, metal: int, atom: Atom, spare: np.ndarray) -> None:
        """In a vacant port if there is one, and else where there is most room."""
        origin, length = self.positions[metal], bond_length(self.numbers[metal], atom.number)
        free = spare[(np.linalg.norm(spare - origin, axis=1) < BOUND * length) & (self._room(spare) > 1.2)]
        places = origin + length * (unit(free - origin) if len(free) else _SPHERE)
        self.add_hydrogens(
            self.add(atom.number, places[self._room(places, metal).argmax()], metal), atom.hydrogens
        )

    def add_hydrogens(self, atom: int, count: int) -> None:
        """As nearly tetrahedral as its bonds allow."""
        origin = self.positions[atom]
        for _ in range(count):
            arms = np.array(self.positions[:atom] + self.positions[atom + 1 :]) - origin
            spans = np.linalg.norm(arms, axis=1)
            bonded = unit(arms[(spans < 1.1) | (spans < BOUND * spans[spans > 1.1].min())])
            places = origin + _TO_HYDROGEN.get(self.numbers[atom], 1.02) * _SPHERE
            cost = ((_SPHERE @ bonded.T + 1 / 3) ** 2).sum(1) - 0.2 * self._room(places, atom)
            self.add(1, places[cost.argmin()], atom)

    def _room(self, places: np.ndarray, holder: int = -1) -> np.ndarray:
        others = np.array([place for atom, place in enumerate(self.positions) if atom != holder])
        return np.linalg.norm(places[:, None] - others, axis=2).min(axis=1)

    def repeated(self, period: float) -> np.ndarray:
        positions = np.array(self.positions)
        return np.concatenate([positions, positions + np.array([0, 0, period])]) if period else positions

    def terms(
        self, cluster: Cluster, sites: list[list[int]], firm: int, length: float
    ) -> tuple[np.ndarray, list[int]]:
        """Those that hold it as drawn, with springs on the first `firm` atoms; and each atom's metal."""
        positions, count = self.repeated(cluster.period), len(self.numbers)
        own = np.arange(len(positions)) % count
        group = np.arange(len(positions))
        bonds = []
        for start in range(0, len(positions), count):
            bonds += [(start + one, start + other) for one, other in self.hanging]
            for site in sites:
                bonds += [(start + oxygen, start + site[2]) for oxygen in site[:2] if len(site) > 2]
                if not self.numbers[site[0]]:
                    group[start + np.array(site)] = start + site[0]
        metals = np.flatnonzero(own < len(cluster.metals))
        spans = np.linalg.norm(positions[:, None] - positions[metals], axis=2)
        carbons = [site[2] for site in sites if len(site) > 2]
        bound = (spans < BOUND * spans.min(axis=1, keepdims=True)) & (spans < 1.5 * length)
        bound[(own < len(cluster.metals)) | (own >= firm) | np.isin(own, carbons)] = False
        bonds += [(int(metals[metal]), atom) for atom, metal in np.argwhere(bound).tolist()]
        around = neighbour_lists(len(positions), bonds)
        pairs = np.array(list(combinations(np.flatnonzero(own < firm), 2)))
        springs = held(SPRING, pairs, 2.0, positions)
        bends = held(ANGLE, corners(around), 25.0, positions)
        hinges = np.reshape(
            [
                chain
                for site in sites
                if len(site) > 2
                for oxygen in site[:2]
                for chain in chains(around, oxygen, site[2])
            ],
            (-1, 4),
        ).astype(int)
        arms = np.diff(positions[hinges], axis=1)
        flat = np.abs(np.linalg.det(unit(arms))) < 0.2
        table = combined(
            [
                held(BOND, bonds, 80.0, positions),
                springs[springs["rest"] < _NEAR],
                bends,
                terms(PLANAR, hinges[flat], 8.0),
            ]
        )
        atoms = table["atoms"]
        # A linker has its own terms, and a rod's next repeat is this one again.
        kept = (np.ptp(group[atoms], axis=1) > 0) & (atoms.min(axis=1) < count)
        return table[kept], metals[spans.argmin(axis=1)].tolist()
