"""A node's SMILES on a cluster of the right shape, and its atoms once it is known which ports are used."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from mofkit_data.build.clusters import Cluster, usual_clusters
from mofkit_data.build.cores import Atom, Core, core_of, pattern
from mofkit_data.build.known_clusters import known_clusters
from mofkit_data.build.metals import bond_length, charges
from mofkit_data.build.shapes import CARBOXYLATE, DONOR, Shape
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
from mofkit_data.chem.block_atoms import block_graph

_SLACK = 1.2  # An atom within this many bond lengths of a metal is bound to it.
_METAL_BOND = 1.5  # And so are two metals.
_NEAR = 5.5  # Å, within which springs keep a cluster in shape.
_TO_HYDROGEN = {6: 1.09, 8: 0.97}
_VALENCE = {7: 3, 8: 2, 16: 2, 34: 2}
_TURNS = np.arange(200)
_SPHERE = np.column_stack(
    [
        np.sqrt(1 - (_z := 1 - (_TURNS + 0.5) / 100) ** 2)[:, None]
        * np.exp(2.4j * _TURNS).view(float).reshape(-1, 2),
        _z,
    ]
)


@dataclass(frozen=True, eq=False)
class Node:
    fragment: str
    cluster: Cluster
    readings: list[tuple[Atom, ...]]
    """The ways to put the SMILES' atoms on the cluster's metals and bridges."""
    length: float

    @property
    def shape(self) -> Shape:
        return self.cluster.shape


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
def usual_nodes(fragment: str, rod_bridge: str | None) -> list[Node]:
    core = core_of(fragment)
    metal, last = core.atoms[0].number, core.atoms[-1].number if core.bonds else 8
    return _nodes_on(fragment, usual_clusters(bond_length(metal), bond_length(metal, last)), rod_bridge)


@lru_cache(maxsize=2**10)
def known_nodes(fragment: str) -> list[Node]:
    """On the library's clusters whose anions balance the metals' charge."""
    found = _nodes_on(fragment, known_clusters(core_of(fragment).atoms[0].number), None)
    anions = [sum(port.kind != DONOR for port in node.cluster.ports) for node in found]
    return [
        node for node, count in zip(found, anions, strict=True) if count == np.clip(count, *_charge(node))
    ]


def _nodes_on(fragment: str, clusters: Iterable[Cluster], rod_bridge: str | None) -> list[Node]:
    """A cluster may hold several copies of the core, as a paddlewheel does of a lone metal."""
    core = core_of(fragment)
    length = bond_length(core.atoms[0].number)
    found = []
    for cluster in clusters:
        if bool(cluster.period and len(cluster.bridges)) != bool(rod_bridge):
            continue
        readings = _on_rod(core, cluster, rod_bridge) if rod_bridge else _readings(core, cluster)
        found += [Node(fragment, cluster, readings, length)] * bool(readings)
    return found


def _on_rod(core: Core, cluster: Cluster, bridge: str) -> list[tuple[Atom, ...]]:
    graph = block_graph(bridge)
    atom = Atom(int(graph.numbers[0]), int(graph.hydrogens[0]))
    return [core.atoms * len(cluster.metals) + (atom,) * len(cluster.bridges)] * (len(core.atoms) == 1)


def _readings(core: Core, cluster: Cluster) -> list[tuple[Atom, ...]]:
    metals, size = len(cluster.metals), len(cluster.metals) + len(cluster.bridges)
    copies, rest = divmod(metals, core.metals)
    if rest or copies * len(core.atoms) != size:
        return []
    if not core.bonds:
        joined = np.linalg.norm(cluster.metals[0] - cluster.metals[-1]) < _METAL_BOND * bond_length(
            core.atoms[0].number
        )
        return [core.atoms * copies] * bool(core.metals == 1 or (copies == 1 and joined))
    spans = np.linalg.norm(cluster.metals[:, None] - cluster.bridges, axis=2)
    bound = np.argwhere(spans < _SLACK * spans.min(axis=0)) + np.array([0, metals])
    if len(bound) != copies * len(core.bonds):
        return []
    whole, part = (
        pattern(metals, size, tuple(bound.tolist())),
        pattern(core.metals, len(core.atoms), core.bonds),
    )
    matches = whole.GetSubstructMatches(part, uniquify=copies > 1)
    groups = [[match] for match in matches] if copies == 1 else [matches] * (len(matches) == copies)
    readings = (
        {place: atom for match in group for place, atom in zip(match, core.atoms, strict=True)}
        for group in groups
    )
    return list(
        dict.fromkeys(tuple(one[place] for place in range(size)) for one in readings if len(one) == size)
    )


def _charge(node: Node) -> tuple[int, int]:
    """Before any cap. A halide or hydroxide counts -1, an oxide -2."""
    metals, atoms = node.readings[0][: len(node.cluster.metals)], node.readings[0]
    anions = [*atoms[len(metals) :], *(terminal for metal in metals for terminal in metal.terminals)]
    negative = sum(max(_VALENCE.get(atom.number, 1) - atom.hydrogens, 0) for atom in anions)
    lowest, highest = np.sum([charges(metal.number) for metal in metals], axis=0).tolist()
    return lowest - negative, highest - negative


@lru_cache(maxsize=2**10)
def node_atoms(node: Node, used: frozenset[int]) -> NodeAtoms:
    """Formate caps the vacant ports of a node that would otherwise be a cation, as in MOF-808."""
    cluster, (lowest, highest) = node.cluster, _charge(node)
    vacant = [index for index in range(len(cluster.ports)) if index not in used]
    spare = np.concatenate([np.zeros((0, 3)), *(cluster.ports[index].atoms[:2] for index in vacant)])
    room = (np.linalg.norm(cluster.metals[:, None] - spare, axis=2) < _SLACK * node.length).sum(1)
    atoms = min(
        node.readings,
        key=lambda one: sum(max(len(a.terminals) - n, 0) for a, n in zip(one, room, strict=False)),
    )
    capped = [index for index in vacant if cluster.ports[index].kind == CARBOXYLATE]
    anions = sum(index in used and port.kind != DONOR for index, port in enumerate(cluster.ports))
    capped = capped[
        : 0 if any(atom.terminals for atom in atoms) else max(lowest - anions, 0) if anions else None
    ]

    draft = _Draft([atom.number for atom in atoms], [*cluster.metals, *cluster.bridges])
    sites = {}
    for index, port in enumerate(cluster.ports):
        if index in used or index in capped:
            numbers = (8, 8, 6) if index in capped else (0,) * len(port.atoms)
            sites[index] = [
                draft.add(number, place) for number, place in zip(numbers, port.atoms, strict=True)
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
        free = spare[(np.linalg.norm(spare - origin, axis=1) < _SLACK * length) & (self._room(spare) > 1.2)]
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
            bonded = unit(arms[(spans < 1.1) | (spans < _SLACK * spans[spans > 1.1].min())])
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
        bound = (spans < _SLACK * np.maximum(spans.min(axis=1, keepdims=True), 0)) & (spans < 1.5 * length)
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
