"""One choice of a pose for each vertex's block, and of a linker for each edge between nodes."""

from typing import NamedTuple

import numpy as np

from mofkit_data.build.linkers import Linker
from mofkit_data.build.plans import Plan
from mofkit_data.build.shapes import LINK_KINDS, ROD
from mofkit_data.build.terms import unit

_TWIST, _MISFIT, _NOISE = 1.0, 5.0, 0.6
_SAME_LENGTH = 0.6  # Å
_PARALLEL = 0.98


class Seating(NamedTuple):
    links: np.ndarray
    """(edges, 2): the link of the block at each end."""
    rotations: list[np.ndarray]
    struts: dict[int, tuple[Linker, int]]
    """By edge, each with the site that faces its start."""
    twist: float
    """The mean cost of carboxylates that face each other and are not in one plane."""


def seating(plan: Plan, random: np.random.Generator, turn: int) -> Seating | None:
    """Each block in turn takes the pose that best suits those before it. None, if no links match.

    Turn 0 follows the net's own vertex figures, turn 1 lays oblong linkers the other way, and others vary.
    """
    net, count = plan.net, len(plan.net.edges)
    is_node = np.array([block.shape.is_node for block in plan.blocks])
    between_nodes = is_node[net.edges].all(axis=1)
    joins = np.zeros((2, LINK_KINDS, LINK_KINDS), bool)
    joins[0], joins[1, ROD, ROD] = np.eye(LINK_KINDS), True
    for strut in plan.struts:
        joins[1, strut.shape.kinds, strut.shape.kinds[::-1]] = True
    links, kinds, across = np.full((count, 2), -1), np.zeros((count, 2), int), np.zeros((count, 2, 3))
    rotations = [np.eye(3)] * len(is_node)
    for vertex in [0, *(step[0] for step in net.tree)]:
        shape, (options, turns, misfits) = plan.blocks[vertex].shape, plan.poses[vertex]
        edge, end = np.transpose(net.stars[vertex])
        own_kinds, own_across = shape.kinds[options], shape.across[options] @ turns
        # With each pose written in, an edge from the vertex to its own image is judged like any other.
        trial_kinds, trial_across = (
            np.repeat(kinds[None], len(options), 0),
            np.repeat(across[None], len(options), 0),
        )
        trial_kinds[:, edge, end], trial_across[:, edge, end] = own_kinds, own_across
        links[edge, end] = 0
        facing = links[edge, 1 - end] >= 0
        allowed = joins[between_nodes[edge].astype(int)][np.arange(len(edge)), own_kinds]
        matched = np.take_along_axis(allowed, trial_kinds[:, edge, 1 - end, None], 2)[..., 0]
        cost = (
            _twists(own_across, trial_across[:, edge, 1 - end]) * np.where(between_nodes[edge], 1, 0.1)
        ).mean(1)
        cost += _MISFIT * misfits**2 * (-1 if turn == 1 and not shape.is_node else 1)
        cost += (_NOISE if turn > 1 else 0.01) * random.random(len(cost))
        cost[~np.where(facing, matched, allowed.any(2)).all(1)] = np.inf
        cost[((own_kinds == ROD) & (net.edges[edge, 1 - end] != vertex)).any(1)] = np.inf
        if np.isinf(cost[best := cost.argmin()]):
            return None
        links[edge, end], kinds[edge, end], across[edge, end] = (
            options[best],
            own_kinds[best],
            own_across[best],
        )
        rotations[vertex] = turns[best]
    struts = _struts(plan, np.flatnonzero(between_nodes & (kinds[:, 0] != ROD)), kinds, random)
    twist = (_twists(across[:, 0], across[:, 1]) * between_nodes).mean()
    return None if struts is None else Seating(links, rotations, struts, float(twist))


def _twists(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return _TWIST * ((one**2).sum(-1) * (other**2).sum(-1) - (one * other).sum(-1) ** 2) / 2


def _struts(
    plan: Plan, edges: np.ndarray, kinds: np.ndarray, random: np.random.Generator
) -> dict[int, tuple[Linker, int]] | None:
    """Parallel edges get linkers of one length, since a cell cannot close otherwise."""
    chosen = {}
    for ends in {tuple(sorted(strut.shape.kinds)) for strut in plan.struts}:
        own = edges[(np.sort(kinds[edges]) == ends).all(axis=1)]
        families = _families([strut for strut in plan.struts if tuple(sorted(strut.shape.kinds)) == ends])
        if len(own) < sum(map(len, families)):
            return None
        directions = unit(plan.net.vectors[own])
        bundle = (np.abs(directions @ directions.T) > _PARALLEL).argmax(axis=1)
        if len(set(bundle)) < len(families):
            bundle = np.arange(len(own))
        shares: list[list[int]] = [[] for _ in families]
        for first in random.permutation(np.unique(bundle)):
            neediest = min(range(len(families)), key=lambda one: len(shares[one]) / len(families[one]))
            shares[neediest] += own[bundle == first].tolist()
        for family, share in zip(families, shares, strict=True):
            if len(share) < len(family):
                return None
            for turn, edge in enumerate(share):
                strut = family[turn * len(family) // len(share)]
                flipped = random.integers(2) if ends[0] == ends[1] else strut.shape.kinds[0] != kinds[edge, 0]
                chosen[edge] = strut, int(flipped)
    return chosen


def _families(struts: list[Linker]) -> list[list[Linker]]:
    """Of like length, the shortest first."""
    families: list[list[Linker]] = []
    for strut in sorted(struts, key=lambda one: one.length):
        if not families or strut.length > families[-1][-1].length + _SAME_LENGTH:
            families.append([])
        families[-1].append(strut)
    return families
