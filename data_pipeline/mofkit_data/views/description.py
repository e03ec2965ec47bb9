"""The columns of `mofkit describe`."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa

from mofkit_data.crystal.composition import density, formula
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import element_traits
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.pores import NITROGEN_RADIUS
from mofkit_data.views.base import Row, View
from mofkit_data.views.skeleton.guests import free_solvent, only

_PORE_DECIMALS = {
    "largest_cavity_diameter": 3,
    "pore_limiting_diameter": 3,
    "largest_free_path_diameter": 3,
    "channel_dimensions": 0,
    "void_fraction": 4,
    "pore_volume": 4,
    "surface_area": 1,
    "volumetric_surface_area": 1,
}
FIELDS: dict[str, pa.DataType] = (
    {"formula": pa.string(), "density": pa.float64()}
    | {name: pa.float64() if decimals else pa.int64() for name, decimals in _PORE_DECIMALS.items()}
    | {"has_open_metal_site": pa.bool_()}
)


def describe(mof: MOF, columns: Collection[str] = FIELDS, probe: float = NITROGEN_RADIUS) -> Row:
    """At least these columns and a `note`, of the crystal without its free solvent. It need not be a MOF."""
    structure, bonds, note = activated(mof)
    row = {"formula": formula(structure), "density": round(density(structure), 4), "note": note}
    if not _PORE_DECIMALS.keys().isdisjoint(columns):
        row |= _pores(structure, probe)
    if "has_open_metal_site" in columns:
        from mofkit_data.pores.open_metals import open_metals  # numba is slow to import.

        row["has_open_metal_site"] = bool(open_metals(structure, bonds).any())
    return row


def activated(mof: MOF) -> tuple[Structure, Pairs, str | None]:
    """The crystal without its free solvent, its bonds, and a note on what left or stays."""
    if (given := mof.given_structure) is None:
        raise InputError("pores are measured in a structure, and the row has no CIF")
    framework = mof.parts.endless
    stray_hydrogens = mof.parts.totals(given.numbers > 1) == 0  # Too far from their atom, but no solvent.
    solvent = free_solvent(given.numbers, mof.bonds, mof.parts) & ~stray_hydrogens & framework.any()
    guests = ~(framework | solvent | stray_hydrogens)
    notes = {
        "free solvent was left out": solvent.any(),
        "free ions or guests stay in the pores": framework.any() and guests.any(),
        "its atoms form no framework": not framework.any(),
    }
    note = "; ".join(note for note, holds in notes.items() if holds) or None
    return *only(given, mof.bonds, ~solvent), note


@dataclass(frozen=True)
class Description(View):
    """So that a corpus keeps them, and they are measured once."""

    fields: ClassVar[dict[str, pa.DataType]] = FIELDS
    of_structure = True

    def compute(self, mof: MOF) -> Row:
        return describe(mof) | {"size": 1, "traits": element_traits(mof.structure.numbers)}


def _pores(structure: Structure, probe: float) -> Row:
    from mofkit_data.crystal.standard_cell import standard_cell  # numba is slow to import.
    from mofkit_data.pores.geometry import measure_pores

    pores = measure_pores(standard_cell(structure), probe)
    return {name: round(getattr(pores, name), decimals) for name, decimals in _PORE_DECIMALS.items()}
