"""A node's SMILES on a cluster of the right shape."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mofkit_data.build.clusters import Cluster, usual_clusters
from mofkit_data.build.cores import Atom, Core, core_of, pattern
from mofkit_data.build.known_clusters import known_clusters
from mofkit_data.build.metals import bond_length, charges
from mofkit_data.build.shapes import DONOR, Shape
from mofkit_data.chem.block_atoms import block_graph

BOUND = 1.2  # An atom within this many bond lengths of a metal is bound to it.
_METAL_BOND = 1.5  # And so are two metals.
_VALENCE = {7: 3, 8: 2, 16: 2, 34: 2}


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

    @property
    def charge(self) -> tuple[int, int]:
        """Before any cap. A halide or hydroxide counts -1, an oxide -2."""
        metals, atoms = self.readings[0][: len(self.cluster.metals)], self.readings[0]
        anions = [*atoms[len(metals) :], *(terminal for metal in metals for terminal in metal.terminals)]
        negative = sum(max(_VALENCE.get(atom.number, 1) - atom.hydrogens, 0) for atom in anions)
        lowest, highest = np.sum([charges(metal.number) for metal in metals], axis=0).tolist()
        return lowest - negative, highest - negative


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
    return [node for node, count in zip(found, anions, strict=True) if count == np.clip(count, *node.charge)]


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
        span = np.linalg.norm(cluster.metals[0] - cluster.metals[-1])
        joined = span < _METAL_BOND * bond_length(core.atoms[0].number)
        return [core.atoms * copies] * bool(core.metals == 1 or (copies == 1 and joined))
    spans = np.linalg.norm(cluster.metals[:, None] - cluster.bridges, axis=2)
    bound = np.argwhere(spans < BOUND * spans.min(axis=0)) + np.array([0, metals])
    if len(bound) != copies * len(core.bonds):
        return []
    whole = pattern(metals, size, tuple(bound.tolist()))
    part = pattern(core.metals, len(core.atoms), core.bonds)
    matches = whole.GetSubstructMatches(part, uniquify=copies > 1)
    groups = [[match] for match in matches] if copies == 1 else [matches] * (len(matches) == copies)
    readings = (
        {place: atom for match in group for place, atom in zip(match, core.atoms, strict=True)}
        for group in groups
    )
    return list(
        dict.fromkeys(tuple(one[place] for place in range(size)) for one in readings if len(one) == size)
    )
