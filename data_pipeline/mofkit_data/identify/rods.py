"""The net of a rod MOF, with each rod as a line through the points where its linkers leave it."""

import numpy as np

from mofkit_data.crystal.periodic import Component, Graph, Site, pack, subgraph
from mofkit_data.identify.framework import Framework
from mofkit_data.identify.net_keys import barycentric, dense_ranks
from mofkit_data.identify.reduce import Group

_ROUNDING = 1e-7
_CHELATE_BONDS = 4  # From one donor to the other, in a ring of up to six atoms.


def straightened(framework: Framework, inside: Graph, rods: list[Component]) -> tuple[Graph, list[Group]]:
    """The framework with each rod's atoms replaced by a chain of points, and the atoms of each point.

    The points are the rod's atoms that bond to a linker, such as carboxylate carbons. They follow each other
    as they lie along the rod, and those at one height are one vertex.
    """
    rod_of = {atom: number for number, rod in enumerate(rods) for atom in rod.cells}
    chelating = {atom for atom in framework.donors - inside.keys() if _chelates(framework, atom, rod_of)}

    def stays(atom: int, other: int, shift: int) -> bool:
        if atom in rod_of and (other, shift) in inside[atom]:
            return False
        return not any(a in chelating and b in framework.metals for a, b in ((atom, other), (other, atom)))

    graph = {atom: [site for site in sites if stays(atom, *site)] for atom, sites in framework.graph.items()}
    points = []
    for rod in rods:
        [period] = pack(np.array(rod.lattice))
        own = _points(rod, period, subgraph(inside, rod.cells), graph)
        anchors = [next(iter(point.items())) for point in own]
        onward = anchors[1:] + [(atom, cell + period) for atom, cell in anchors[:1]]
        for (atom, cell), (following, its_cell) in zip(anchors, onward, strict=True):
            graph[atom].append((following, its_cell - cell))
            graph[following].append((atom, cell - its_cell))
        points += own
    return graph, points


def _points(rod: Component, period: int, bonds: Graph, outward: Graph) -> list[Group]:
    """Those of one period, in order. Heights follow from the bonds alone, so that ties are exact."""
    heights = barycentric(bonds, rod)[:, 0]
    turns = np.floor(heights + _ROUNDING).astype(int)
    points: dict[int, Group] = {}
    for atom, turn, height in zip(bonds, turns.tolist(), dense_ranks(heights - turns).tolist(), strict=True):
        if outward[atom]:
            points.setdefault(height, {})[atom] = rod.cells[atom] - turn * period
    return [points[height] for height in sorted(points)]


def _chelates(framework: Framework, donor: int, rod_of: dict[int, int]) -> bool:
    """Whether it holds a metal together with a rod's atom, as MOF-74's phenolate does with a carboxylate."""
    metals = {site for site in framework.graph[donor] if site[0] in framework.metals}
    near: set[Site] = {(donor, 0)}
    for _ in range(_CHELATE_BONDS):
        near |= {(other, cell + shift) for atom, cell in near for other, shift in framework.organic[atom]}
    return any(
        (metal, cell + shift) in metals
        for atom, cell in near
        if atom in rod_of
        for metal, shift in framework.graph[atom]
    )
