"""A framework in outline. Each block is a few beads, which are cheap to relax from many starts."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mofkit_data.build.linkers import Linker
from mofkit_data.build.model import FREE, IN_PLANE, Model, settled
from mofkit_data.build.node_atoms import NodeAtoms, node_atoms
from mofkit_data.build.nodes import Node
from mofkit_data.build.plans import Plan
from mofkit_data.build.seating import Seating, seating
from mofkit_data.build.shapes import ROD, bead_terms, best_rotation
from mofkit_data.build.terms import ANGLE, SPRING, combined, terms, unit

_OPENING, TENSION = 3.0, 0.7
"""For each link. It opens a framework that could fold at no cost."""
APART = 60.0
"""Å between layers, until they are stacked."""
_STEPS = 100
UNSTRAINED = 0.25
PLIANT_TRIES = 6
_MOST_STARTS = 24
_CHARGED = 1.5


class Link(NamedTuple):
    node: int
    port: int
    shift: np.ndarray
    """The cell of the node, seen from the linker."""


class PlacedNode(NamedTuple):
    atoms: NodeAtoms
    rotation: np.ndarray
    centre: np.ndarray
    onward: np.ndarray | None
    """The cell of a rod's next repeat."""


class PlacedLinker(NamedTuple):
    linker: Linker
    links: list[Link]
    """For each of its sites."""
    beads: np.ndarray


class Layout(NamedTuple):
    cell: np.ndarray
    is_layer: bool
    nodes: dict[int, PlacedNode]
    linkers: list[PlacedLinker]
    strain: float
    """The energy for each link."""
    charge: int
    """Of the cell, as near to 0 as the metals allow."""
    score: float = 0.0
    """The strain, and all else that speaks against it."""

    @property
    def links(self) -> int:
        return sum(len(placed.links) for placed in self.linkers)

    @property
    def is_pliant(self) -> bool:
        """Whether it has bent linkers, which can each swing to several sides."""
        return any(placed.linker.is_bent for placed in self.linkers)


def layouts(plans: Sequence[Plan], random: np.random.Generator) -> list[Layout]:
    """The best first. The search ends when one is unstrained, or when further starts find the best again."""
    found: list[Layout] = []
    best, failures = np.inf, Counter[int]()
    for turn in range(_MOST_STARTS):
        for index, plan in enumerate(plans):
            if plan.handicap > best or failures[index] > 2:
                continue
            if not (seats := seating(plan, random, turn)):
                failures[index] += 1
                continue
            layout = _laid_out(plan, seats, random, 0.25 if turn > 1 else 0.0)
            score = layout.strain + seats.twist + plan.handicap + _CHARGED * abs(layout.charge) / layout.links
            found.append(layout._replace(score=score))
            best = min(best, score)
        found.sort(key=lambda layout: layout.score)
        again = sum(layout.score < 1.03 * best + 0.03 for layout in found)
        if found and found[0].is_pliant:
            is_done = again >= PLIANT_TRIES
        else:
            is_done = best < UNSTRAINED or (again > 2 and turn > 0)
        if is_done or len(found) >= _MOST_STARTS:
            break
    return found


def _laid_out(plan: Plan, seats: Seating, random: np.random.Generator, shaking: float) -> Layout:
    net, blocks = plan.net, plan.blocks
    cell, centres = _scaled(plan, seats)
    linkers, rods = _links(plan, seats)
    used = {
        vertex: tuple(sorted(int(seats.links[at]) for at in net.stars[vertex]))
        for vertex, block in enumerate(blocks)
        if isinstance(block, Node)
    }
    beads, start = list[np.ndarray](), {}
    for vertex, ports in used.items():
        rotation = best_rotation(
            np.eye(3), seats.rotations[vertex] + random.normal(0, shaking + 0.01, (3, 3))
        )
        start[vertex] = len(beads)
        beads += list(blocks[vertex].shape.beads(ports) @ rotation + centres[vertex])
    source, shift = list(range(len(beads))), [np.zeros(3, int)] * len(beads)
    tables, starts = (
        [bead_terms(blocks[vertex].shape, ports) for vertex, ports in used.items()],
        list(start.values()),
    )

    for linker, links in linkers:
        points = [start[link.node] + 1 + used[link.node].index(link.port) for link in links]
        tips = [point + len(used[link.node]) for point, link in zip(points, links, strict=True)]
        tables.append(bead_terms(linker.shape, tuple(range(len(links)))))
        starts.append(len(source))
        source += [len(beads), *points, *tips]
        shift += [np.zeros(3, int), *(2 * [link.shift for link in links])]
        beads.append(
            np.mean(
                [beads[point] + link.shift @ cell for point, link in zip(points, links, strict=True)], axis=0
            )
        )
    for vertex, onward in rods.items():
        # The last of a rod's links points to its last repeat, and the one before to its next.
        tables.append(_straight(blocks[vertex].cluster.period))  # type: ignore[union-attr]
        starts.append(len(source))
        source += [start[vertex], start[vertex] + len(used[vertex]) - 1, start[vertex]]
        shift += [np.zeros(3, int), np.zeros(3, int), onward]
    outline = Model(
        cell,
        np.array(beads),
        np.zeros(len(beads), int),
        combined(tables, starts),
        np.array(source),
        np.array(shift),
    )
    count = sum(len(links) for _, links in linkers)
    for tension in (_OPENING, TENSION):
        outline, energy, _ = settled(
            outline, _STEPS, IN_PLANE if net.is_layer else FREE, tension * count * np.eye(3)
        )

    images, nodes = outline.images, {}
    for vertex, ports in used.items():
        drawn, placed = blocks[vertex].shape.beads(ports), images[start[vertex] :][: 2 * len(ports) + 1]
        rotation = best_rotation(drawn, placed - placed[0])
        nodes[vertex] = PlacedNode(
            node_atoms(blocks[vertex], frozenset(ports)), rotation, placed[0], rods.get(vertex)
        )
    placed_linkers = [
        PlacedLinker(linker, links, images[first:][: 2 * len(links) + 1])
        for (linker, links), first in zip(linkers, starts[len(used) :], strict=False)
    ]
    charges = np.sum([node.atoms.charge for node in nodes.values()], axis=0) - sum(
        one.charge for one, _ in linkers
    )
    return Layout(
        outline.cell, net.is_layer, nodes, placed_linkers, energy / count, int(np.clip(0, *charges))
    )


def _straight(period: float) -> np.ndarray:
    """Between a rod's centre, a point on its axis, and the centre of its next repeat."""
    return combined([terms(SPRING, [(0, 2)], 40.0, period), terms(ANGLE, [(0, 1, 2)], 60.0, np.pi)])


def _links(plan: Plan, seats: Seating) -> tuple[list[tuple[Linker, list[Link]]], dict[int, np.ndarray]]:
    """Each linker with its links, and the cell of each rod's next repeat."""
    net, ends, ports = plan.net, plan.net.edges.tolist(), seats.links.tolist()
    linkers, rods = [], {}
    for edge, (strut, flipped) in seats.struts.items():
        links = [Link(ends[edge][end], ports[edge][end], end * net.shifts[edge]) for end in (0, 1)]
        linkers.append((strut, links[::-1] if flipped else links))
    for vertex, block in enumerate(plan.blocks):
        star = sorted(net.stars[vertex], key=lambda at: ports[at[0]][at[1]])
        links = [
            Link(ends[edge][1 - end], ports[edge][1 - end], (1 - 2 * end) * net.shifts[edge])
            for edge, end in star
        ]
        if isinstance(block, Linker):
            linkers.append((block, links))
        elif ROD in block.shape.kinds:
            rods[vertex] = links[-2].shift
    return linkers, rods


def _scaled(plan: Plan, seats: Seating) -> tuple[np.ndarray, np.ndarray]:
    """The cell and the vertices that come nearest to giving each edge its blocks' length."""
    net, count = plan.net, len(plan.blocks)
    lengths = np.zeros(len(net.edges))
    for edge, (ends, links) in enumerate(zip(net.edges, seats.links, strict=True)):
        lengths[edge] = np.linalg.norm(
            [plan.blocks[end].shape.points[link] for end, link in zip(ends, links, strict=True)], axis=1
        ).sum()
        lengths[edge] += seats.struts[edge][0].length if edge in seats.struts else 0
    steps = np.eye(count)[net.edges[:, 1]] - np.eye(count)[net.edges[:, 0]]
    solved = np.linalg.lstsq(np.hstack([steps, net.shifts]), unit(net.vectors) * lengths[:, None])[0]
    if net.is_layer:
        solved[-1] = 0, 0, APART
    return solved[count:], solved[:count]
