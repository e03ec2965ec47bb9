"""The atoms of a layout, with the terms that join its blocks."""

import numpy as np

from mofkit_data.build.layout import Layout, PlacedLinker
from mofkit_data.build.model import Model
from mofkit_data.build.shapes import CARBOXYLATE, SALICYLATE, best_rotation
from mofkit_data.build.terms import BOND, combined, unit


def assembled(layout: Layout, random: np.random.Generator) -> Model:
    """Each block's stand-ins become images of the atoms that they stand for."""
    nodes, cell = layout.nodes, layout.cell
    blocks = [node.atoms for node in nodes.values()] + [placed.linker for placed in layout.linkers]
    numbers = np.concatenate([block.numbers for block in blocks])
    starts = np.cumsum([0] + [len(block.numbers) for block in blocks[:-1]])
    first = dict(zip(nodes, starts, strict=False))
    positions, target, shift = (
        np.zeros((len(numbers), 3)),
        np.arange(len(numbers)),
        np.zeros((len(numbers), 3), int),
    )
    for vertex, node in nodes.items():
        own = first[vertex] + np.arange(len(node.atoms.numbers))
        positions[own] = node.atoms.positions @ node.rotation + node.centre
        if node.onward is not None:
            here, onward = np.split(own, 2)
            target[onward], shift[onward] = here, node.onward

    for start, placed in zip(starts[len(nodes) :], layout.linkers, strict=True):
        linker = placed.linker
        ports = [
            first[link.node] + np.array(nodes[link.node].atoms.sites[link.port]) for link in placed.links
        ]
        places = [positions[port] + link.shift @ cell for port, link in zip(ports, placed.links, strict=True)]
        own, swapped = _fitted(placed, np.array([place[0] - place[:2][-1] for place in places]), random)
        for site, stand_ins, link, port, place, swap in zip(
            linker.sites, linker.metals, placed.links, ports, places, swapped, strict=True
        ):
            atoms = np.array([*site.atoms[1::-1], *site.atoms[2:]] if swap else site.atoms)
            target[port], shift[port] = start + atoms, -link.shift
            if site.kind == CARBOXYLATE:  # It turns about its own bond into the port's plane.
                own[atoms] = place - place[2] + own[atoms[2]]
            metals = first[link.node] + np.array(nodes[link.node].atoms.metals[link.port])
            for stand_in, metal in zip(stand_ins, metals[::-1] if swap else metals, strict=False):
                target[start + stand_in], shift[start + stand_in] = metal, link.shift
        positions[start : start + len(own)] = own
    target, shift = target[target], shift + shift[target]  # A rod's next repeat has stand-ins itself.

    table = combined([block.terms for block in blocks], starts)
    # The node says how long a metal's bond is.
    on_stand_in = (table["atoms"][:, 0] >= starts[len(nodes)]) & (numbers[table["atoms"]] == 0).any(axis=1)
    table = table[~(on_stand_in & (table["kind"] == BOND))]
    real = numbers > 0
    return Model(cell, positions[real], numbers[real], table, (np.cumsum(real) - 1)[target], shift)


def _fitted(
    placed: PlacedLinker, across: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The linker on its beads, turned into its ports' planes; and which sites' donors change places."""
    shape = placed.linker.shape
    drawn = shape.beads(tuple(range(len(across))))
    beads = placed.beads - placed.beads.mean(0) + random.normal(0, 0.03, drawn.shape)
    arms = drawn - drawn.mean(0)
    facing = np.sign((shape.across @ best_rotation(arms, beads) * across).sum(1))
    is_symmetric = shape.kinds != SALICYLATE
    facing = np.where(is_symmetric, facing, 1)
    rotation = best_rotation(
        np.vstack([arms, shape.across]), np.vstack([beads, facing[:, None] * unit(across)])
    )
    swapped = is_symmetric & ((shape.across @ rotation * across).sum(1) < 0)
    return (placed.linker.positions - drawn.mean(0)) @ rotation + placed.beads.mean(0), swapped
