"""Split a framework into nodes and linkers, by the metal-oxo rule."""

from mofkit_data.identify.framework import Framework, O
from mofkit_data.identify.reduce import Group, collapse, dead_ends
from mofkit_data.periodic import components, subgraph


def building_blocks(framework: Framework) -> tuple[list[set[int]], list[set[int]]]:
    """The atoms of each node, and of each linker."""
    linkers = [ligand.cells for ligand in framework.ligands if not is_inorganic(framework, ligand.cells)]
    nodes = _nodes(framework, framework.graph.keys() - {atom for linker in linkers for atom in linker})
    groups = nodes + linkers
    blocks = {index: set(group) for index, group in enumerate(groups)}
    for end, holder in dead_ends(collapse(framework.graph, groups)):
        if end < len(nodes) <= holder:  # Such as the metal in a porphyrin.
            blocks[holder] |= blocks.pop(end)
        elif end >= len(nodes):
            del blocks[end]
    return (
        [atoms for index, atoms in blocks.items() if index < len(nodes)],
        [atoms for index, atoms in blocks.items() if index >= len(nodes)],
    )


def is_inorganic(framework: Framework, ligand: Group) -> bool:
    numbers = framework.numbers
    if len(ligand) == 1 and not framework.hydrogens[next(iter(ligand))]:
        return True
    return all(numbers[atom] == O for atom in ligand)


def _nodes(framework: Framework, atoms: set[int]) -> list[Group]:
    """Clusters of the atoms. A rod or sheet falls into its metals and what bridges them."""
    graph, nodes = subgraph(framework.graph, atoms), []
    for cluster in components(graph):
        if not cluster.periodicity:
            nodes.append(cluster.cells)
            continue
        for atom in cluster.cells:
            if atom in framework.metals:
                nodes.append({atom: 0} | {end: shift for end, shift in graph[atom] if len(graph[end]) == 1 and end not in framework.metals})
            elif len(graph[atom]) > 1 or graph[atom][0][0] not in framework.metals:
                nodes.append({atom: 0})
    return nodes
