"""What a built structure must pass."""

import numpy as np

from mofkit_data.build.cores import core_of, is_node
from mofkit_data.build.model import Model
from mofkit_data.build.terms import ANGLE, BOND, angles, lengths
from mofkit_data.chem.building_blocks import framework_of
from mofkit_data.chem.mofid import MOFid
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.elements import symbol
from mofkit_data.errors import InputError
from mofkit_data.identify import Identity

CLASH = 0.7
"""Atoms that are not bonded stay this share of their van der Waals radii apart."""
STRETCH, METAL_STRETCH = 0.12, 0.2
"""Å by which a bond may differ from its usual length."""
BEND = 35.0
"""Degrees by which an angle may."""


def check_geometry(model: Model) -> None:
    def named(atoms: np.ndarray) -> str:
        return "–".join(map(symbol, model.numbers[atoms]))

    pairs, least = model.contacts(CLASH)
    if len(least):
        worst = (pairs.distance / least).argmin()
        raise InputError(f"atoms clash: {named(pairs.ends[:, worst])} at {pairs.distance[worst]:.2f} Å")
    bonds, bends = (model.terms[model.terms["kind"] == kind] for kind in (BOND, ANGLE))
    to_metal = is_metal(model.numbers[model.source[bonds["atoms"]]]).any(axis=1)
    for own, size, values, limit, scale, unit in (
        (
            bonds,
            2,
            lengths(bonds["atoms"], model.images),
            np.where(to_metal, METAL_STRETCH, STRETCH),
            1,
            " Å",
        ),
        (bends, 3, angles(bends["atoms"], model.images), BEND, np.degrees(1), "°"),
    ):
        off = np.abs(values - own["rest"]) * scale / limit
        if not off[worst := off.argmax()] <= 1:
            raise InputError(
                f"the blocks are too strained: {named(model.source[own['atoms'][worst, :size]])} is "
                f"{values[worst] * scale:.3g}{unit}, not about {own['rest'][worst] * scale:.3g}{unit}"
            )


def check_identity(found: Identity, wanted: MOFid) -> None:
    """Bond orders, acidic hydrogens and what hangs on a node's core may differ."""
    if _blocks(found.mofid.fragments) != _blocks(wanted.fragments):
        raise InputError(f"the crystal reads back with other blocks: {'.'.join(found.mofid.fragments)[:200]}")
    if wanted.net not in found.mofid.nets:
        raise InputError(f"the crystal reads back with the net {','.join(found.mofid.nets)}")
    if found.mofid.catenation != wanted.catenation:
        raise InputError(f"the crystal reads back with catenation {found.mofid.catenation}")


def _blocks(fragments: tuple[str, ...]) -> set[str]:
    return {
        part for one in fragments for part in (core_of(one).identity if is_node(one) else [framework_of(one)])
    }
