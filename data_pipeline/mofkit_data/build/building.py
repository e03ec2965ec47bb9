"""From a MOFid to a checked crystal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mofkit_data.build.assembly import assembled
from mofkit_data.build.blueprints import has_blueprint, primitive
from mofkit_data.build.checks import check_geometry, check_identity
from mofkit_data.build.ingredients import Ingredients, ingredients
from mofkit_data.build.layout import PLIANT_TRIES, TENSION, UNSTRAINED, Layout, layouts
from mofkit_data.build.model import FREE, IN_PLANE, Model, relaxed
from mofkit_data.build.nodes import known_nodes, usual_nodes
from mofkit_data.build.packing import interpenetrated, stacked
from mofkit_data.build.plans import plans
from mofkit_data.chem.mofid import UNKNOWN, MOFid
from mofkit_data.crystal.neighbours import short_basis
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.limits import MAX_BUILT_ATOMS
from mofkit_data.nets.fit import misfit

_SEEDS, _TRIES = 2, 3
_STEPS = 300
_GOOD, _MOST_STRAIN = 1.5, 3.0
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
    for model, layout in _attempts(parts, wanted):
        try:
            return _checked(model, layout, parts, wanted)
        except InputError as fault:
            faults.append(fault)
    raise faults[0]


def _attempts(parts: Ingredients, wanted: MOFid) -> Iterator[tuple[Model, Layout]]:
    """At least one. The all-node net comes first, as it also says how a branched linker lies."""
    tried, least = False, np.inf
    for seed in range(_SEEDS):
        random = np.random.default_rng(seed)
        for name in (net for net in reversed(wanted.nets) if net == wanted.net or has_blueprint(net)):
            found = _layouts(name, parts, seed, random)
            least = min([least, *(layout.strain for layout in found)])
            if not (found := [layout for layout in found if layout.strain < _MOST_STRAIN]):
                continue
            tried = True
            chosen = found[: PLIANT_TRIES if found[0].is_pliant else _TRIES]
            tries = ((_relaxed(layout, wanted.catenation or 0, random), layout) for layout in chosen)
            yield from sorted(tries, key=_energy) if found[0].is_pliant else tries
        if not tried:
            cause = "would bend too far" if least < np.inf else "do not match its vertices and edges"
            raise InputError(
                misfit(parts.fragments, wanted.net) or f"{wanted.net} cannot be built, as the blocks {cause}"
            )


def _energy(attempt: tuple[Model, Layout]) -> float:
    model, layout = attempt
    return layout.score - layout.strain + model.energy / layout.links


def _layouts(name: str, parts: Ingredients, seed: int, random: np.random.Generator) -> list[Layout]:
    """With the usual nodes, and unless those fit well, with the library's too."""
    usual = [node for fragment in parts.nodes for node in usual_nodes(fragment, parts.rod_bridge)]
    rods = [node for node in usual if node.cluster.period]
    on_rods = (
        plans(primitive(_ROD_PACKINGS[name]), rods, parts.linkers, seed) if name in _ROD_PACKINGS else []
    )
    if found := layouts(on_rods, random):
        return found
    net, usual = primitive(name), [node for node in usual if node not in rods]
    lacking = set(parts.nodes).difference(node.fragment for node in usual + rods)
    found = [] if lacking else layouts(plans(net, usual, parts.linkers, seed), random)
    if parts.rod_bridge or (found and found[0].score < _GOOD and not found[0].charge):
        return found
    known = [node for fragment in parts.nodes for node in known_nodes(fragment)]
    if unknown := lacking.difference(node.fragment for node in known):
        raise InputError(f"no shape is known for the node {min(unknown)[:80]}")
    known += [node for node in usual if node.fragment not in {one.fragment for one in known}]
    more = layouts(plans(net, known, parts.linkers, seed), random) if set(known) - set(usual) else []
    return sorted(
        found + [one._replace(score=one.score + UNSTRAINED) for one in more], key=lambda one: one.score
    )


def _checked(model: Model, layout: Layout, parts: Ingredients, wanted: MOFid) -> Built:
    copies = 1 if layout.is_layer else (wanted.catenation or 0) + 1
    check_geometry(model)
    cell = short_basis(model.cell) @ model.cell
    cell *= np.sign(np.linalg.det(cell))
    structure = Structure(cell, (model.positions @ np.linalg.inv(cell) % 1).round(6), model.numbers)
    found = identify(structure)
    check_identity(found, replace(wanted, catenation=copies - 1))
    notes = {
        f"left out, as they link nothing: {'.'.join(parts.left_out)}": parts.left_out,
        **{note: True for node in layout.nodes.values() if (note := node.atoms.note)},
        f"the cell has a charge of {layout.charge * copies:+d}, and no counter-ions": layout.charge,
        "the layers are stacked, not catenated": layout.is_layer and wanted.catenation,
    }
    return Built(structure, found.mofid, [note for note, applies in notes.items() if applies])


def _relaxed(layout: Layout, catenation: int, random: np.random.Generator) -> Model:
    model, copies = assembled(layout, random), 1 if layout.is_layer else catenation + 1
    if (size := copies * len(model.numbers)) > MAX_BUILT_ATOMS:
        raise InputError(f"the cell would have {size:,} atoms; the limit is {MAX_BUILT_ATOMS:,}")
    tension = TENSION * layout.links * np.eye(3)
    if layout.is_layer:
        model = stacked(relaxed(model, _STEPS // 2, IN_PLANE, tension))
        return relaxed(model, _STEPS // 2, FREE, tension * [1, 1, -1])
    if copies > 1:
        model = interpenetrated(relaxed(model, _STEPS // 4, FREE, tension), copies, random)
    return relaxed(model, _STEPS, FREE, copies * tension)
