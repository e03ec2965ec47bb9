"""Reading a crystal, from a CIF or from pymatgen."""

from dataclasses import replace
from typing import Any

import numpy as np

from mofkit_data.crystal.bonds import near_pairs
from mofkit_data.crystal.cif.bond_table import with_bond_table
from mofkit_data.crystal.cif.cell import DENSEST_ATOMS, DENSEST_SITES, check_cell, check_density, read_cell
from mofkit_data.crystal.cif.contents import Contents
from mofkit_data.crystal.cif.disorder import one_alternative
from mofkit_data.crystal.cif.overlaps import is_overlap, without_overlaps
from mofkit_data.crystal.cif.readings import with_symmetry
from mofkit_data.crystal.cif.sites import FULL, Sites, check_atom_count, named, plain_sites, read_sites
from mofkit_data.crystal.cif.syntax import structure_items
from mofkit_data.crystal.neighbours import neighbour_pairs, wrapped
from mofkit_data.crystal.plausibility import checked, unplaced_hydrogens
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import ATOMIC_NUMBERS, symbol
from mofkit_data.errors import InputError

# Sites times their number in each Å³, which the work of finding their rivals follows.
_MOST_DISORDER = 15_000


def read_cif(text: str | bytes) -> Structure:
    """The crystal with its symmetry applied and its disorder resolved, or an `InputError`."""
    items = structure_items(text)
    cell = read_cell(items)
    notes: list[str] = []
    listed, contents = _real(read_sites(items, cell), notes), Contents.read(items, cell)
    sites = with_symmetry(listed, cell, items, contents, notes)
    if contents.exceeds(sites):
        notes.append("the cell has fewer atoms than the CIF's formula: is the file cut off?")
    structure, sites = _ordered(sites, cell, notes)
    structure = checked(with_bond_table(structure, sites, listed, items), sites.label)
    if not structure.doubts and unplaced_hydrogens(structure, contents.hydrogens(sites.number)):
        return replace(structure, doubts=("the structure is missing hydrogens that the CIF's formula lists",))
    return structure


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
    crystal, sites = _ordered(_real(sites, notes), cell, notes)
    return checked(crystal, sites.label)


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


def _ordered(sites: Sites, cell: np.ndarray, notes: list[str]) -> tuple[Structure, Sites]:
    """The crystal of one alternative, and its sites."""
    sites = replace(sites, fractional=wrapped(sites.fractional))
    doubts: list[str] = []
    density = check_density(sites.fractional, cell, DENSEST_SITES)
    if sites.other_reading.any():
        sites = _with_labels_settled(sites, cell, notes)
    if sites.partial.any() or sites.group.any():
        if len(sites) * density > _MOST_DISORDER:
            raise InputError(
                f"the {len(sites):,} disordered sites are too many and too dense to choose among"
            )
        sites = one_alternative(sites, cell, notes, doubts)
    structure = sites.structure(cell)
    # A search as wide as that for bonds would take too long among crowded atoms.
    if density > DENSEST_ATOMS or is_overlap(sites, near_pairs(structure)).any():
        sites = without_overlaps(sites, cell, notes)
        structure = sites.structure(cell)
    if density > DENSEST_ATOMS:
        check_density(sites.fractional, cell, DENSEST_ATOMS)
    repairs = tuple(dict.fromkeys(notes))
    return replace(structure, notes=repairs, doubts=tuple(doubts), charges=sites.partial_charges), sites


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
