"""Reduce a framework to its single-node and all-node nets."""

from typing import NamedTuple

import numpy as np

from mofkit_data.chem.mofid import UNKNOWN
from mofkit_data.crystal.periodic import Graph, components
from mofkit_data.identify.edges import Edges
from mofkit_data.identify.framework import C, Framework, N, O
from mofkit_data.identify.nets import name_net
from mofkit_data.identify.reduce import collapse, has_twins, simplify
from mofkit_data.identify.rods import straightened

_LARGEST_RING = 6


class Topology(NamedTuple):
    single_node: str
    all_node: str
    note: str | None = None


def find_topology(framework: Framework, periodicity: int) -> Topology:
    if periodicity == 1:
        return Topology(UNKNOWN, UNKNOWN, "the framework is a chain, and only layers and 3D nets have names")

    edges, of_nodes = framework.edges, _node_atoms(framework)
    # Oxalate links two nodes; it does not fuse them.
    inside = edges.among(of_nodes) & ~edges.among(framework.carboxylates)
    clusters = edges.where(inside).parts()
    finite = inside & ~clusters.endless[edges.tail]
    # Each marks the bonds within its vertices. A rod or sheet falls into its metals and its bridges.
    nodes, linkers = finite | (inside & framework.is_organic), edges.among(~of_nodes)
    branches = linkers & framework.in_ring

    def net(joined: Edges, graph: Edges = edges) -> Graph:
        return simplify(collapse(graph, joined.parts()))

    def name(joined: Edges, graph: Edges = edges) -> str:
        return _name(net(joined, graph), periodicity)

    single, detailed = net(edges.where(nodes | linkers)), edges.where(nodes | branches)
    if (single_node := _name(single, periodicity)) != UNKNOWN:
        if (all_node := name(detailed)) != UNKNOWN:
            return Topology(single_node, all_node)
        cause = _why_unnamed(net(detailed), 0, periodicity)
        return Topology(single_node, UNKNOWN, f"the all-node net has no name: {cause}")
    if clusters.periodicity and (standard := name(framework.organic)) != UNKNOWN:
        note = "the nodes are endless, and the net is that of single metal atoms and whole ligands"
        return Topology(standard, standard, note)
    if clusters.periodicity == 1:
        graph, points = straightened(framework, of_nodes, inside & ~finite)
        if (of_rods := name(edges.where(finite | linkers).plus(points), graph)) != UNKNOWN:
            note = "the nodes are rods, and the net is that of the points along them where linkers leave"
            return Topology(of_rods, name(edges.where(finite | branches).plus(points), graph), note)
    cause = _why_unnamed(single, clusters.periodicity, periodicity)
    return Topology(UNKNOWN, name(detailed), f"the single-node net has no name: {cause}")


def _why_unnamed(net: Graph, node_periodicity: int, periodicity: int) -> str:
    if node_periodicity:
        shape = ("rods", "sheets", "a 3D network")[node_periodicity - 1]
        return f"the nodes are {shape}, and no way to cut them into vertices gives a net of the RCSR"
    if has_twins(net):
        return "two of its vertices have the same neighbours, as in no net of the RCSR"
    if len(_names(net, periodicity)) > 1:
        return "the crystal holds frameworks with different nets"
    return "it is not among the nets of the RCSR"


def _node_atoms(framework: Framework) -> np.ndarray:
    """The metals, with the oxides, halides, carboxylates and azolates that hold them together."""
    numbers, organic = framework.numbers, framework.organic
    atoms = framework.metal | framework.carboxylates | framework.inorganic
    carboxylic = (numbers == C) & (organic.totals(numbers[organic.head] == O) >= 2)
    atoms[organic.tail[framework.end_oxygens[organic.tail] & carboxylic[organic.head]]] = True
    if (azolate := organic.among(framework.donors & (numbers == N))).any():
        rings = framework.edges.where(framework.in_ring)
        for one, other, _ in organic.where(azolate & (organic.tail < organic.head)).rows():
            atoms[[one, other, *_ring_through(rings, one, other)]] = True
    return atoms


def _ring_through(rings: Edges, start: int, end: int) -> set[int]:
    """The atoms of the smallest rings through a bond, if they are small."""

    def around(atoms: set[int]) -> set[int]:
        return set().union(*rings.neighbours(atoms).values())

    shells = [{start}, around({start}) - {end}]
    while end not in shells[-1]:
        if len(shells) == _LARGEST_RING:
            return set()
        shells.append(around(shells[-1]) - shells[-1] - shells[-2])
    ring = {end}
    for shell in reversed(shells[:-1]):
        ring |= shell & around(ring)
    return ring


def _names(net: Graph, periodicity: int) -> set[str]:
    parts = (part.cells for part in components(net) if part.periodicity == periodicity)
    return {name_net({vertex: net[vertex] for vertex in part}) for part in parts}


def _name(net: Graph, periodicity: int) -> str:
    names = _names(net, periodicity)
    return names.pop() if len(names) == 1 else UNKNOWN
