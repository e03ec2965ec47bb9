"""The net of a rod MOF, with each rod as a line through the points where its linkers leave it."""

from itertools import pairwise

import numpy as np

from mofkit_data.crystal.periodic import Component, Graph, Site, components, pack
from mofkit_data.identify.edges import Edges, Row
from mofkit_data.identify.framework import Framework
from mofkit_data.identify.net_keys import barycentric, dense_ranks

_ROUNDING = 1e-7
_CHELATE_BONDS = 4  # From one donor to the other, in a ring of up to six atoms.


def straightened(framework: Framework, of_nodes: np.ndarray, in_rods: np.ndarray) -> tuple[Edges, list[Row]]:
    """The framework with each rod's bonds replaced by a chain of points, and edges that join each point.

    The points are the rod's atoms that bond to a linker, such as carboxylate carbons. They follow each other
    as they lie along the rod, and those at one height are one vertex.
    """
    edges, metal = framework.edges, framework.metal
    rods, chelating = edges.where(in_rods).graph(), framework.donors & ~of_nodes
    chelating[chelating] = [_chelates(framework, atom, rods) for atom in chelating.nonzero()[0].tolist()]
    cut = (chelating[edges.tail] & metal[edges.head]) | (metal[edges.tail] & chelating[edges.head])
    outward = edges.where(~(in_rods | cut))
    chain, within = [], []
    for rod in components(rods):
        [period] = pack(np.array(rod.lattice))
        points = _points(rod, period, {atom: rods[atom] for atom in rod.cells}, outward.degrees)
        anchors = [point[0] for point in points]
        chain += _links([*anchors, *((atom, cell + period) for atom, cell in anchors[:1])])
        within += [link for point in points for link in _links(point)]
    return outward.plus(chain), within


def _links(sites: list[Site]) -> list[Row]:
    return [(one, other, there - here) for (one, here), (other, there) in pairwise(sites)]


def _points(rod: Component, period: int, bonds: Graph, outward: np.ndarray) -> list[list[Site]]:
    """Those of one period, in order. Heights follow from the bonds alone, so that ties are exact."""
    heights = barycentric(bonds, rod)[:, 0]
    turns = np.floor(heights + _ROUNDING).astype(int)
    points: dict[int, list[Site]] = {}
    for atom, turn, height in zip(bonds, turns.tolist(), dense_ranks(heights - turns).tolist(), strict=True):
        if outward[atom]:
            points.setdefault(height, []).append((atom, rod.cells[atom] - turn * period))
    return [points[height] for height in sorted(points)]


def _chelates(framework: Framework, donor: int, rods: Graph) -> bool:
    """Whether it holds a metal together with a rod's atom, as MOF-74's phenolate does with a carboxylate."""
    graph, metal = framework.graph, framework.metal
    near: set[Site] = {(donor, 0)}
    for _ in range(_CHELATE_BONDS):
        near |= {
            (other, cell + shift) for atom, cell in near for other, shift in graph[atom] if not metal[other]
        }
    metals = {site for site in graph[donor] if metal[site[0]]}
    return any(
        (other, cell + shift) in metals for atom, cell in near if atom in rods for other, shift in graph[atom]
    )
