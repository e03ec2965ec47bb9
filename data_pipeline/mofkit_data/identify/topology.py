"""Reduce a framework to its single-node and all-node nets."""

from typing import NamedTuple

from mofkit_data.chem.mofid import UNKNOWN
from mofkit_data.crystal.periodic import Component, Graph, components, subgraph
from mofkit_data.identify.blocks import is_inorganic
from mofkit_data.identify.framework import C, Framework, N, O
from mofkit_data.identify.nets import name_net
from mofkit_data.identify.reduce import Group, collapse, has_twins, simplify
from mofkit_data.identify.rods import straightened

_LARGEST_RING = 6


class Topology(NamedTuple):
    single_node: str
    all_node: str
    note: str | None = None


def find_topology(framework: Framework, periodicity: int) -> Topology:
    if periodicity == 1:
        return Topology(UNKNOWN, UNKNOWN, "the framework is a chain, and only layers and 3D nets have names")

    def net(groups: list[Group], graph: Graph = framework.graph) -> Graph:
        return simplify(collapse(graph, groups))

    def name(groups: list[Group], graph: Graph = framework.graph) -> str:
        return _name(net(groups, graph), periodicity)

    inside = _node_graph(framework)
    clusters = components(inside)
    finite = [cluster.cells for cluster in clusters if not cluster.periodicity]
    endless = [cluster for cluster in clusters if cluster.periodicity]
    nodes = finite + [piece for cluster in endless for piece in _pieces(cluster, inside, framework.metals)]
    outside = framework.graph.keys() - inside.keys()
    linkers, branches = _parts(framework.graph, outside), _parts(framework.rings, outside)
    if (single_node := name(nodes + linkers)) != UNKNOWN:
        if (all_node := name(nodes + branches)) != UNKNOWN:
            return Topology(single_node, all_node)
        cause = _why_unnamed(net(nodes + branches), [], periodicity)
        return Topology(single_node, UNKNOWN, f"the all-node net has no name: {cause}")
    if endless:
        atoms = [{metal: 0} for metal in framework.metals]
        if (standard := name(atoms + [ligand.cells for ligand in framework.ligands])) != UNKNOWN:
            note = "the nodes are infinite, so the net is that of single metal atoms and whole ligands"
            return Topology(standard, standard, note)
    if endless and all(cluster.periodicity == 1 for cluster in endless):
        graph, points = straightened(framework, inside, endless)
        if (of_rods := name(finite + points + linkers, graph)) != UNKNOWN:
            note = "the nodes are rods, and the net is that of the points along them where linkers leave"
            return Topology(of_rods, name(finite + points + branches, graph), note)
    cause = _why_unnamed(net(nodes + linkers), endless, periodicity)
    return Topology(UNKNOWN, name(nodes + branches), f"the single-node net has no name: {cause}")


def _why_unnamed(net: Graph, endless: list[Component], periodicity: int) -> str:
    if endless:
        shape = ("rods", "sheets", "a 3D network")[max(cluster.periodicity for cluster in endless) - 1]
        return f"the nodes are {shape}, and no way to cut them into vertices gives a net of the RCSR"
    if has_twins(net):
        return "two of its vertices have the same neighbours, as in no net of the RCSR"
    if len(_names(net, periodicity)) > 1:
        return "the crystal holds frameworks with different nets"
    return "it is not among the nets of the RCSR"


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


def _pieces(endless: Component, graph: Graph, metals: set[int]) -> list[Group]:
    """A rod or sheet falls into its metals and its bridges."""
    atoms = endless.cells.keys()
    return [{metal: 0} for metal in atoms & metals] + _parts(graph, atoms - metals)


def _names(net: Graph, periodicity: int) -> set[str]:
    parts = (part.cells for part in components(net) if part.periodicity == periodicity)
    return {name_net({vertex: net[vertex] for vertex in part}) for part in parts}


def _name(net: Graph, periodicity: int) -> str:
    names = _names(net, periodicity)
    return names.pop() if len(names) == 1 else UNKNOWN
