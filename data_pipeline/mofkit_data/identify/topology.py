"""Reduce a framework to its single-node and all-node nets."""

from mofkit_data.identify.blocks import is_inorganic
from mofkit_data.identify.framework import Framework, N, O
from mofkit_data.identify.nets import UNKNOWN, name_net
from mofkit_data.identify.reduce import Group, collapse, simplify
from mofkit_data.periodic import Graph, components, subgraph
import os
OPT = set(os.environ.get("OPT", "").split())


def net_names(framework: Framework, periodicity: int) -> tuple[str, str]:
    graph = framework.graph
    rings = framework.rings
    in_nodes = _node_atoms(framework, rings)
    nodes = _nodes(framework, in_nodes)
    outside = subgraph(graph, graph.keys() - in_nodes)
    single = collapse(graph, nodes + [linker.cells for linker in components(outside)])
    every = collapse(graph, nodes + [ring.cells for ring in components(subgraph(rings, outside))])
    return _name(single, periodicity), _name(every, periodicity)


def _node_atoms(framework: Framework, rings: Graph) -> set[int]:
    numbers, organic = framework.numbers, framework.organic
    atoms = framework.metals | set(framework.carboxylates)
    atoms |= {atom for atom in framework.donors if numbers[atom] == O}
    if "noinorg" not in OPT:
      for ligand in framework.ligands:
        if is_inorganic(framework, ligand.cells):
            atoms.update(ligand.cells)
    if "noazole" not in OPT:
      for atom in framework.donors:
        if numbers[atom] == N:
            for other, _ in rings[atom]:
                if other in framework.donors and numbers[other] == N:
                    atoms.update(_small_ring(rings, atom, other))
    return atoms


def _small_ring(rings: Graph, start: int, end: int) -> set[int]:
    """The atoms of the smallest rings, of up to six, through a bond."""
    paths = [[start]]
    for _ in range(5):
        paths = [[*path, atom] for path in paths for atom, _ in rings[path[-1]] if atom not in path]
        if closed := [path for path in paths if path[-1] == end and len(path) > 2]:
            return {atom for path in closed for atom in path}
        paths = [path for path in paths if path[-1] != end]
    return set()


def _nodes(framework: Framework, atoms: set[int]) -> list[Group]:
    graph, nodes = subgraph(framework.graph, atoms), []
    for cluster in components(graph):
        if not cluster.periodicity:
            nodes.append(cluster.cells)
            continue
        nodes += [{metal: 0} for metal in cluster.cells.keys() & framework.metals]
        nodes += [part.cells for part in components(subgraph(graph, cluster.cells.keys() - framework.metals))]
    return nodes


def _name(graph: Graph, periodicity: int) -> str:
    net = simplify(graph)
    if periodicity < 2:
        return UNKNOWN
    parts = [part for part in components(net) if part.periodicity == periodicity]
    names = {name_net(subgraph(net, part.cells)) for part in parts}
    return names.pop() if len(names) == 1 else UNKNOWN
