"""Reduce a framework to its single-node and all-node nets."""

from typing import NamedTuple

from mofkit_data.identify.blocks import is_inorganic
from mofkit_data.identify.framework import C, Framework, N, O
from mofkit_data.identify.nets import name_net
from mofkit_data.identify.reduce import Group, collapse, simplify
from mofkit_data.mofid import UNKNOWN
from mofkit_data.periodic import Graph, components, subgraph

_LARGEST_RING = 6


class Topology(NamedTuple):
    single_node: str
    all_node: str
    note: str | None = None


def find_topology(framework: Framework, periodicity: int) -> Topology:
    if periodicity == 1:
        return Topology(UNKNOWN, UNKNOWN, "the framework is a chain, and only layers and 3D nets have names")

    def name(groups: list[Group]) -> str:
        return _name(simplify(collapse(framework.graph, groups)), periodicity)

    inside = _node_graph(framework)
    nodes, endless = _nodes(inside, framework.metals)
    outside = framework.graph.keys() - inside.keys()
    single_node = name(nodes + _parts(framework.graph, outside))
    if single_node == UNKNOWN and endless:
        atoms = [{metal: 0} for metal in framework.metals]
        standard = name(atoms + [ligand.cells for ligand in framework.ligands])
        if standard != UNKNOWN:
            note = "the nodes are endless, and the net is that of single metal atoms and whole ligands"
            return Topology(standard, standard, note)
    return Topology(single_node, name(nodes + _parts(framework.rings, outside)))


def _parts(graph: Graph, atoms: set[int]) -> list[Group]:
    return [part.cells for part in components(subgraph(graph, atoms))]


def _node_graph(framework: Framework) -> Graph:
    """The metals, with the oxides, halides, carboxylates and azolates that hold them together."""
    numbers, organic = framework.numbers, framework.organic
    atoms = framework.metals | framework.carboxylates.keys()
    for ligand in framework.ligands:
        if is_inorganic(framework, ligand.cells):
            atoms.update(ligand.cells)
    for atom in framework.donors:
        for other, _ in organic[atom]:
            if numbers[atom] == numbers[other] == N and other in framework.donors:
                atoms |= {atom, other} | _ring_through(framework.rings, atom, other)
            elif (numbers[atom], numbers[other], len(organic[atom])) == (O, C, 1) and any(
                numbers[third] == O for third, _ in organic[other] if third != atom
            ):
                atoms.add(atom)
    graph = subgraph(framework.graph, atoms)
    for carbon in framework.carboxylates:  # Oxalate links two nodes; it does not fuse them.
        graph[carbon] = [site for site in graph[carbon] if site[0] not in framework.carboxylates]
    return graph


def _ring_through(rings: Graph, start: int, end: int) -> set[int]:
    """The atoms of the smallest rings through a bond, if they are small."""
    shells = [{start}, {atom for atom, _ in rings[start]} - {end}]
    while end not in shells[-1]:
        if len(shells) == _LARGEST_RING:
            return set()
        shells.append({other for atom in shells[-1] for other, _ in rings[atom]} - shells[-1] - shells[-2])
    ring = {end}
    for shell in reversed(shells[:-1]):
        ring |= shell & {other for atom in ring for other, _ in rings[atom]}
    return ring


def _nodes(graph: Graph, metals: set[int]) -> tuple[list[Group], bool]:
    """The vertices, and whether any come from a rod or sheet, which falls into metals and bridges."""
    nodes, endless = [], False
    for cluster in components(graph):
        if cluster.periodicity:
            endless = True
            nodes += [{metal: 0} for metal in cluster.cells.keys() & metals]
            nodes += _parts(graph, cluster.cells.keys() - metals)
        else:
            nodes.append(cluster.cells)
    return nodes, endless


def _name(net: Graph, periodicity: int) -> str:
    parts = [part for part in components(net) if part.periodicity == periodicity]
    names = {name_net(subgraph(net, part.cells)) for part in parts}
    return names.pop() if len(names) == 1 else UNKNOWN
