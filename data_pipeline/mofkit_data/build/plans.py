"""Which block takes which vertex of a net, and which linkers lie along its edges."""

from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from mofkit_data.build.blueprints import Blueprint
from mofkit_data.build.linkers import Linker, conformers
from mofkit_data.build.nodes import Node
from mofkit_data.build.shapes import DONOR, ROD, Poses, poses
from mofkit_data.build.sites import Site, ways_to_bind

_MOST_ROLES, _MOST_WAYS, _MOST_PLANS = 4_096, 64, 16
# Added to the strain of a plan: for a linker or node that binds in an unusual way, and for a doubled cell.
_UNUSUAL, _LARGER = 2.0, 0.1

Binding = dict[str, tuple[Site, ...]]


class Plan(NamedTuple):
    net: Blueprint
    blocks: list[Node | Linker]
    """For each vertex."""
    poses: list[Poses]
    struts: list[Linker]
    """The linkers with two sites, for the edges between nodes."""
    handicap: float


def plans(smallest: Blueprint, nodes: Sequence[Node], linkers: Sequence[str], seed: int) -> list[Plan]:
    """Those that use every node's SMILES and every linker, and whose shapes roughly match; the best first."""
    found, branched = (
        [],
        any(len(way) > 2 for one in linkers for way in ways_to_bind(one, frozenset({DONOR}))),
    )
    for net, cost in _cells(smallest, len(linkers)):
        for roles in _roles(net, nodes, branched):
            is_linker = np.array([role is None for role in roles])
            if not (merged := net.merged(is_linker) if is_linker.any() else (net, range(len(roles)))):
                continue
            chosen = [roles[vertex] for vertex in merged[1]]
            for binding, rank in _bindings(chosen, linkers):
                handicap = _UNUSUAL * rank + cost
                found += _seated(merged[0], chosen, binding, handicap, seed)
    return sorted(found, key=lambda plan: plan.handicap + _misfit(plan.poses))[:_MOST_PLANS]


def _cells(net: Blueprint, linkers: int) -> Iterator[tuple[Blueprint, float]]:
    """Each with its handicap."""
    yield net, 0.0
    yield net.subdivided, 3 * _UNUSUAL
    other = net.alternating
    if other and (len(other.vertices) > len(net.vertices) or len(set(other.kinds)) > len(set(net.kinds))):
        yield other, _LARGER
    elif linkers > 1:
        yield net.doubled(), _LARGER


def _roles(net: Blueprint, nodes: Sequence[Node], branched: bool) -> Iterator[list[Node | None]]:
    """A node for each vertex, or none where a linker branches."""
    _, examples, kind_of = np.unique(net.kinds, return_index=True, return_inverse=True)
    choices = [
        [node for node in nodes if node.shape.takes(len(figure)) and len(poses(node.shape, figure).links)]
        + [None] * (branched and len(figure) > 2)
        for figure in map(net.figure, examples)
    ]
    wanted = {node.fragment for node in nodes}
    for choice in islice(product(*choices), _MOST_ROLES):
        # One SMILES is one cluster, unless its vertices differ in their number of links.
        used = {
            (node.fragment, len(net.stars[vertex])): node
            for node, vertex in zip(choice, examples, strict=True)
            if node
        }
        if {fragment for fragment, _ in used} == wanted and set(used.values()) == set(choice) - {None}:
            yield [choice[kind] for kind in kind_of]


def _bindings(roles: list[Node | None], linkers: Sequence[str]) -> Iterator[tuple[Binding, float]]:
    kinds = frozenset(kind for node in set(roles) if node for kind in node.shape.kinds.tolist())
    needed = {kind for node in set(roles) if node for kind in node.shape.kinds[node.shape.required].tolist()}
    for choice in islice(
        product(*(enumerate(ways_to_bind(linker, kinds)) for linker in linkers)), _MOST_WAYS
    ):
        ranks, ways = zip(*choice, strict=True)
        if needed <= {site.kind for way in ways for site in way} | {ROD}:
            yield dict(zip(linkers, ways, strict=True)), sum(ranks)


def _seated(
    net: Blueprint, roles: list[Node | None], binding: Binding, handicap: float, seed: int
) -> list[Plan]:
    branches = [vertex for vertex, role in enumerate(roles) if role is None]
    by_sites: dict[int, list[str]] = {}
    for fragment, sites in binding.items():
        by_sites.setdefault(len(sites), []).append(fragment)
    degrees = [len(net.stars[vertex]) for vertex in branches]
    degrees += [2] * sum(roles[one] is not None and roles[other] is not None for one, other in net.edges)
    if set(degrees) != set(by_sites):
        return []
    if any(degrees.count(count) < len(own) for count, own in by_sites.items()):
        return []
    blocks: list = list(roles)
    for turn, vertex in enumerate(sorted(branches, key=lambda vertex: len(net.stars[vertex]))):
        figure = net.figure(vertex)
        fragment = (own := by_sites[len(figure)])[turn % len(own)]
        shapes = conformers(fragment, binding[fragment], seed)
        blocks[vertex] = min(
            shapes, key=lambda one: poses(one.shape, figure, net.twins(vertex)).misfits.min(initial=9)
        )
    seats = [poses(block.shape, net.figure(vertex), net.twins(vertex)) for vertex, block in enumerate(blocks)]
    if not all(len(one.links) for one in seats):
        return []
    struts = [conformers(fragment, binding[fragment], seed)[0] for fragment in by_sites.get(2, [])]
    return [Plan(net, blocks, seats, struts, handicap)]


def _misfit(seats: list[Poses]) -> float:
    return 5 * float(np.mean([one.misfits.min() ** 2 for one in seats]))
