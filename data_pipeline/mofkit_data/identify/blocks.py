"""Split a framework into nodes and linkers, by the metal-oxo rule."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from mofkit_data.crystal.parts import Parts
from mofkit_data.identify.framework import Framework
from mofkit_data.identify.reduce import collapse, dead_ends


class Blocks(NamedTuple):
    """The atoms of each block."""

    nodes: list[set[int]]
    linkers: list[set[int]]
    terminal: list[set[int]]
    """Ligands that link nothing, such as bound solvent."""


def building_blocks(framework: Framework) -> Blocks:
    of_nodes = framework.metal | framework.inorganic
    groups = _groups(framework, of_nodes)
    nodes, linkers = _members(groups, of_nodes), _members(groups, framework.atoms & ~of_nodes)
    terminal = []
    for end, holder in dead_ends(collapse(framework.edges, groups)):
        if end in linkers:
            terminal.append(linkers.pop(end))
        elif holder in linkers:  # Such as the metal in a porphyrin.
            linkers[holder] |= nodes.pop(end)
    if not linkers:  # An inorganic chain or sheet, whose only organic part is what hangs on it.
        return Blocks(list(nodes.values()), terminal, [])
    return Blocks(list(nodes.values()), list(linkers.values()), terminal)


def _groups(framework: Framework, of_nodes: np.ndarray) -> Parts:
    """Ligands and clusters. A rod or sheet falls into bridges, and metals with what they alone hold."""
    edges = framework.edges
    inside = edges.among(of_nodes)
    clusters = edges.where(inside)
    held = ~framework.metal & (clusters.degrees == 1)
    whole = ~clusters.parts().endless[edges.tail] | held[edges.tail] | held[edges.head]
    return edges.where(framework.is_organic | (inside & whole)).parts()


def _members(groups: Parts, atoms: np.ndarray) -> dict[int, set[int]]:
    members: dict[int, set[int]] = defaultdict(set)
    for first, atom in zip(groups.first[atoms].tolist(), atoms.nonzero()[0].tolist(), strict=True):
        members[first].add(atom)
    return dict(members)
