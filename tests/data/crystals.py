"""A few small real MOFs, and equivalent ways to write a structure."""

from benchmarks.rigs.cifs import small_cifs
from benchmarks.rigs.crystals import (
    REWRITES,
    duplicate_rows,
    enlarged,
    in_other_setting,
    reordered,
    rewritten,
    rotated,
    same_crystal,
    shifted,
    supercell,
)
from mofkit_data.crystal.cif import read_cif

__all__ = [
    "REWRITES",
    "as_pymatgen",
    "duplicate_rows",
    "enlarged",
    "in_other_setting",
    "reordered",
    "rewritten",
    "rotated",
    "same_crystal",
    "shifted",
    "small_cifs",
    "small_mofs",
    "supercell",
]


def small_mofs(count=6, max_atoms=120):
    return [read_cif(text) for text in small_cifs(count, max_atoms).values()]


def as_pymatgen(structure):
    from pymatgen.core import Structure as Pymatgen

    return Pymatgen(structure.cell, structure.numbers.tolist(), structure.fractional)
