"""Reading a crystal, from a CIF or from pymatgen."""

import re
from dataclasses import replace
from typing import Any

import gemmi
import numpy as np

from mofkit_data.cif.cell import check_cell, check_density, read_cell
from mofkit_data.cif.disorder import FULL, major_alternatives
from mofkit_data.cif.overlaps import overlaps, without_overlaps
from mofkit_data.cif.sites import Sites, check_atom_count, named, plain_sites, read_sites
from mofkit_data.cif.symmetry import expand, read_symmetry
from mofkit_data.cif.syntax import column, structure_block, unquoted
from mofkit_data.elements import ATOMIC_NUMBERS, COVALENT_RADII, symbol
from mofkit_data.errors import InputError
from mofkit_data.neighbours import neighbour_pairs
from mofkit_data.structure import Structure

# Atoms in each Å³, before and after disorder is resolved. Diamond has 0.18.
_DENSEST_SITES, _DENSEST_ATOMS = 1.5, 0.4


def read_cif(text: str | bytes) -> Structure:
    """The crystal with its symmetry applied and its disorder resolved, or an `InputError`."""
    block = structure_block(text)
    cell = read_cell(block)
    notes: list[str] = []
    sites = _real(read_sites(block, cell), notes)
    settings = {name: expand(sites, group) for name, group in read_symmetry(block, cell).items()}
    setting = next(iter(settings))
    if len(settings) > 1:
        setting = min(settings, key=lambda name: _misfit(settings[name], cell))
        notes.append(f"the CIF leaves the space group's setting open; {setting} fits its atoms best")
    if _falls_short_of_formula(block, settings[setting]):
        notes.append("the cell has fewer atoms than the CIF's formula: is the file cut off?")
    return _crystal(settings[setting], cell, notes)


def from_pymatgen(structure: Any) -> Structure:
    """A pymatgen `Structure`, under the same rules as a CIF."""
    check_atom_count(len(structure))
    cell = np.array(structure.lattice.matrix, float)
    check_cell(cell)
    rows = [
        (index, species, share)
        for index, site in enumerate(structure)
        for species, share in site.species.items()
    ]
    sites = plain_sites(
        [f"{species.symbol}{index}" for index, species, _ in rows],
        structure.frac_coords[[index for index, _, _ in rows]].reshape(-1, 3),
        [(ATOMIC_NUMBERS | {"D": 1}).get(species.symbol, 0) for _, species, _ in rows],
        np.array([occupancy for _, _, occupancy in rows], float),
    )
    notes: list[str] = []
    return _crystal(_real(sites, notes), cell, notes)


def _falls_short_of_formula(block: gemmi.cif.Block, sites: Sites) -> bool:
    """The only sign of a file that is cut between two rows. Hydrogens are often left out on purpose."""
    formula = unquoted((column(block, "_chemical_formula_sum") or ["?"])[0])
    terms = re.findall(r"([A-Z][a-z]?)(\d+\.?\d*)?", formula)
    return sum(float(count or 1) for name, count in terms if name not in "HD") > (sites.number > 1).sum()


def _real(sites: Sites, notes: list[str]) -> Sites:
    # Some programs write zero for every occupancy, meaning nothing by it.
    if not sites.occupancy.any():
        sites = replace(sites, occupancy=np.ones(len(sites)))
    real = (sites.number > 0) & (sites.occupancy > 0)
    if not real.any():
        raise InputError("the structure has no atoms")
    if real.all():
        return sites
    notes.append(f"left out dummy or empty sites: {named(sites.label[~real])}")
    return sites.where(real)


def _crystal(sites: Sites, cell: np.ndarray, notes: list[str]) -> Structure:
    sites = replace(sites, fractional=sites.fractional % 1)
    check_density(sites.fractional, cell, _DENSEST_SITES)
    if sites.other_reading.any():
        sites = _with_labels_settled(sites, cell, notes)
    sites = without_overlaps(major_alternatives(sites, cell, notes), cell, notes)
    check_density(sites.fractional, cell, _DENSEST_ATOMS)
    return sites.structure(cell, tuple(dict.fromkeys(notes)))


def _with_labels_settled(sites: Sites, cell: np.ndarray, notes: list[str]) -> Sites:
    """CA1 is carbon, and HO1 hydrogen, if a neighbour is nearer than any metal would allow."""
    pairs = neighbour_pairs(sites.structure(cell), 1.6)
    reach = np.where(sites.other_reading[pairs.centre] == 1, 1.25, 1.6)
    one, other = sites.occupancy[pairs.centre], sites.occupancy[pairs.neighbour]
    # A neighbour proves nothing if it may be an alternative to the site.
    copies = sites.label[pairs.centre] == sites.label[pairs.neighbour]
    certain = (one + other > 2 - FULL) | ((one == other) & ~copies)
    light = np.zeros(len(sites), bool)
    light[pairs.centre[certain & (pairs.distance > 0.7) & (pairs.distance < reach)]] = True
    light &= sites.other_reading > 0
    if light.any():
        elements = ", ".join(map(symbol, np.unique(sites.other_reading[light])))
        notes.append(f"read {named(sites.label[light])} as {elements}, by their bond lengths")
    return replace(sites, number=np.where(light, sites.other_reading, sites.number))


def _misfit(sites: Sites, cell: np.ndarray) -> tuple[float, int]:
    """A wrong setting makes atoms collide, leaves them with fewer bonds, or moves them off special places."""
    check_density(sites.fractional, cell, _DENSEST_SITES)
    pairs = neighbour_pairs(sites.structure(cell), 2.6)
    radii = COVALENT_RADII[sites.number]
    bonded = (pairs.distance > 0.1) & (pairs.distance < 1.2 * (radii[pairs.centre] + radii[pairs.neighbour]))
    bonds = np.minimum(np.bincount(pairs.centre[bonded], minlength=len(sites)), 2)
    collisions = (overlaps(sites, cell).distance > 0.1).sum()
    return float(10 * collisions - bonds.sum()) / len(sites), len(sites)
