"""From a MOFid to a checked crystal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mofkit_data.build.assembly import assembled
from mofkit_data.build.blueprints import has_blueprint
from mofkit_data.build.checks import check_geometry, check_identity
from mofkit_data.build.ingredients import Ingredients, ingredients
from mofkit_data.build.layout import PLIANT_TRIES, TENSION, Layout
from mofkit_data.build.model import FREE, IN_PLANE, Model, relaxed
from mofkit_data.build.node_choice import best_layouts
from mofkit_data.build.packing import interpenetrated, stacked
from mofkit_data.chem.mofid import UNKNOWN, MOFid
from mofkit_data.crystal.neighbours import short_basis
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.limits import MAX_BUILT_ATOMS
from mofkit_data.nets.fit import misfit

_SEEDS, _TRIES = 2, 3
_STEPS = 300
_MOST_STRAIN = 3.0


class Built(NamedTuple):
    structure: Structure
    mofid: MOFid
    """As `identify` reads it."""
    notes: list[str]


def build(mofid: MOFid) -> Built:
    """The same each time. Raises an `InputError` with the cause if no try passes the checks."""
    parts = ingredients(mofid)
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
            found = best_layouts(name, parts, seed, random)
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
        "the metals were joined into a rod by hydroxide": parts.bridge_is_assumed,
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
