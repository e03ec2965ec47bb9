"""From a MOFid to a checked crystal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mofkit_data.build.assembly import assembled
from mofkit_data.build.blueprints import Blueprint, primitive
from mofkit_data.build.checks import check_geometry, check_identity
from mofkit_data.build.ingredients import Ingredients, ingredients
from mofkit_data.build.layout import TENSION, Layout, layouts
from mofkit_data.build.model import FREE, IN_PLANE, Model, relaxed
from mofkit_data.build.nodes import Node, usual_nodes
from mofkit_data.build.packing import interpenetrated, stacked
from mofkit_data.build.plans import plans
from mofkit_data.chem.mofid import UNKNOWN, MOFid
from mofkit_data.crystal.neighbours import short_basis
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.limits import MAX_BUILT_ATOMS
from mofkit_data.nets.fit import misfit

_SEEDS, _TRIES = 2, 2
_STEPS = 300
_MOST_STRAIN = 3.0
_ROD_PACKINGS = {"rna": "pcu", "etb": "bnn"}
"""The nets in which a whole repeat of the rod is one vertex."""


class Built(NamedTuple):
    structure: Structure
    mofid: MOFid
    """As `identify` reads it."""
    notes: list[str]


def build(mofid: MOFid) -> Built:
    """The same each time. Raises an `InputError` with the cause if no try passes the checks."""
    parts = ingredients(mofid.fragments)
    nets = [net for net in mofid.nets if net != UNKNOWN]
    if not nets:
        raise InputError("the MOFid names no net to build on")
    wanted = MOFid(parts.fragments, tuple(nets), mofid.catenation or 0)
    faults = []
    for layout, random in _attempts(parts, wanted):
        try:
            return _finished(layout, parts, wanted, random)
        except InputError as fault:
            faults.append(fault)
    raise faults[0]


def _attempts(parts: Ingredients, wanted: MOFid) -> Iterator[tuple[Layout, np.random.Generator]]:
    """At least one. The all-node net comes first, as it also says how a branched linker lies."""
    tried, least = False, np.inf
    for seed in range(_SEEDS):
        random = np.random.default_rng(seed)
        for name in reversed(wanted.nets):
            try:
                net, nodes = _net_and_nodes(name, parts)
            except InputError:
                if name == wanted.net:
                    raise
                continue
            for layout in layouts(plans(net, nodes, parts.linkers, seed), random)[:_TRIES]:
                least = min(least, layout.strain)
                if layout.strain < _MOST_STRAIN:
                    tried = True
                    yield layout, random
        if not tried:
            cause = "would bend too far" if least < np.inf else "do not match its vertices and edges"
            raise InputError(
                misfit(parts.fragments, wanted.net) or f"{wanted.net} cannot be built, as the blocks {cause}"
            )


def _net_and_nodes(name: str, parts: Ingredients) -> tuple[Blueprint, list[Node]]:
    is_rod = name in _ROD_PACKINGS
    nodes = []
    for fragment in parts.nodes:
        if not (shapes := usual_nodes(fragment, parts.rod_bridge)):
            raise InputError(f"no shape is known for the node {fragment[:80]}")
        nodes += [node for node in shapes if bool(node.cluster.period) == is_rod] or shapes
    return primitive(
        _ROD_PACKINGS[name] if any(node.cluster.period for node in nodes) and is_rod else name
    ), nodes


def _finished(layout: Layout, parts: Ingredients, wanted: MOFid, random: np.random.Generator) -> Built:
    copies = 1 if layout.is_layer else (wanted.catenation or 0) + 1
    model = _relaxed(layout, copies, random)
    check_geometry(model)
    cell = short_basis(model.cell) @ model.cell
    cell *= np.sign(np.linalg.det(cell))
    structure = Structure(cell, (model.positions @ np.linalg.inv(cell) % 1).round(6), model.numbers)
    found = identify(structure)
    check_identity(found, replace(wanted, catenation=copies - 1))
    formates = max(node.atoms.formates for node in layout.nodes.values())
    notes = {
        f"left out, as they link nothing: {'.'.join(parts.left_out)}": parts.left_out,
        f"{formates} formates cap each node's vacant sites": formates,
        f"the cell has a charge of {layout.charge * copies:+d}, and no counter-ions": layout.charge,
        "the layers are stacked, not catenated": layout.is_layer and wanted.catenation,
    }
    return Built(structure, found.mofid, [note for note, applies in notes.items() if applies])


def _relaxed(layout: Layout, copies: int, random: np.random.Generator) -> Model:
    model = assembled(layout, random)
    if (size := copies * len(model.numbers)) > MAX_BUILT_ATOMS:
        raise InputError(f"the cell would have {size:,} atoms; the limit is {MAX_BUILT_ATOMS:,}")
    tension = TENSION * sum(len(one.links) for one in layout.linkers) * np.eye(3)
    if layout.is_layer:
        model = stacked(relaxed(model, _STEPS // 2, IN_PLANE, tension))
        return relaxed(model, _STEPS // 2, FREE, tension * [1, 1, -0.3])
    if copies > 1:
        model = interpenetrated(relaxed(model, _STEPS // 4, FREE, tension), copies, random)
    return relaxed(model, _STEPS, FREE, copies * tension)
