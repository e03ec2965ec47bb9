"""Split a framework into nodes and linkers, by the metal-oxo rule."""

from typing import NamedTuple

from mofkit_data.crystal.periodic import components, subgraph
from mofkit_data.identify.framework import Framework, O
from mofkit_data.identify.reduce import Group, collapse, dead_ends


class Blocks(NamedTuple):
    """The atoms of each block."""

    nodes: list[set[int]]
    linkers: list[set[int]]
    terminal: list[set[int]]
    """Ligands that link nothing, such as bound solvent."""


def building_blocks(framework: Framework) -> Blocks:
    ligands = [ligand.cells for ligand in framework.ligands if not is_inorganic(framework, ligand.cells)]
    clusters = _clusters(framework, framework.graph.keys() - {atom for cells in ligands for atom in cells})
    nodes = {index: set(cells) for index, cells in enumerate(clusters)}
    linkers = {index: set(cells) for index, cells in enumerate(ligands, len(clusters))}
    terminal = []
    for end, holder in dead_ends(collapse(framework.graph, clusters + ligands)):
        if end in linkers:
            terminal.append(linkers.pop(end))
        elif holder in linkers:  # Such as the metal in a porphyrin.
            linkers[holder] |= nodes.pop(end)
    if not linkers:  # An inorganic chain or sheet, whose only organic part is what hangs on it.
        return Blocks(list(nodes.values()), terminal, [])
    return Blocks(list(nodes.values()), list(linkers.values()), terminal)


def is_inorganic(framework: Framework, ligand: Group) -> bool:
    """Whether it belongs to a node: a lone atom, or oxygen with or without hydrogen."""
    return all(
        framework.numbers[atom] == O or (len(ligand) == 1 and not framework.hydrogens[atom])
        for atom in ligand
    )


def _clusters(framework: Framework, atoms: set[int]) -> list[Group]:
    """A rod or sheet falls into its bridges, and its metals with what they alone hold."""
    graph, clusters = subgraph(framework.graph, atoms), []
    for cluster in components(graph):
        if not cluster.periodicity:
            clusters.append(cluster.cells)
            continue
        metals = cluster.cells.keys() & framework.metals
        rest = cluster.cells.keys() - metals
        for metal in metals:
            held = {atom: shift for atom, shift in graph[metal] if atom in rest and len(graph[atom]) == 1}
            clusters.append({metal: 0} | held)
            rest.difference_update(held)
        clusters += [bridge.cells for bridge in components(subgraph(graph, rest))]
    return clusters
