"""Of the ways to read a file's symmetry, the one that fits its atoms, its formula and its density."""

from itertools import compress

import numpy as np

from mofkit_data.crystal.bonds import NEAR, SLACK, find_bonds, find_frameworks, is_metal, stretch
from mofkit_data.crystal.cif.cell import DENSEST_SITES, check_density
from mofkit_data.crystal.cif.contents import Contents
from mofkit_data.crystal.cif.overlaps import is_overlap, without_copies
from mofkit_data.crystal.cif.sites import Sites
from mofkit_data.crystal.cif.symmetry import AS_LISTED, Reading, expand, fits, read_symmetry
from mofkit_data.crystal.cif.syntax import Items
from mofkit_data.crystal.neighbours import neighbour_pairs
from mofkit_data.crystal.plausibility import touching
from mofkit_data.crystal.valences import CAPACITY, C, N, O
from mofkit_data.elements import LAST_ELEMENT
from mofkit_data.errors import InputError

_LONGEST_BOND, _ROUNDING = 2.6, 0.1  # Å
_COLLISION_COST = 5
_USUAL_BONDS = np.where(is_metal(np.arange(LAST_ELEMENT + 1)), 4, 1)
_USUAL_BONDS[[C, N, O]] = 3, 2, 2
_NOTICEABLE = 0.02
# As shares of the sites.
_FEW, _MANY, _LEAST_FRAMEWORK = 0.05, 0.5, 0.5
_HALF_MISSING = 1.7


def with_symmetry(
    listed: Sites, cell: np.ndarray, items: Items, contents: Contents, notes: list[str]
) -> Sites:
    """The whole cell's sites. Where the file's statements disagree, a note says which was followed."""
    readings = read_symmetry(items)
    is_p1 = all(len(reading.group) == 1 for reading in readings)
    sites = listed if is_p1 else _by_best_reading(listed, cell, readings, contents, notes)
    if (excess := contents.excess(sites)) != 1:
        fault = f"the CIF's formula or density calls for {excess:.2g} times the atoms of its cell"
        if excess > _HALF_MISSING and not _is_framework(sites, cell):
            raise InputError(f"{fault}, and those form no framework: its symmetry or some atoms are missing")
        notes.append(fault)
    return sites


def _by_best_reading(
    listed: Sites, cell: np.ndarray, readings: list[Reading], contents: Contents, notes: list[str]
) -> Sites:
    symmetric = [reading for reading in readings if len(reading.group) > 1]
    fitting = [reading for reading in symmetric if fits(reading.group, cell)]
    cells, refusal = _expanded(listed, cell, fitting)
    if len(cells) == 1 and readings[0].source == readings[-1].source:
        _, sites = cells[0]
        if contents.excess(sites) >= 1 and _collisions(sites, cell) < _FEW:
            return sites
    if _may_be_whole(listed, cell, contents, said_so=len(symmetric) < len(readings)):
        cells.append((AS_LISTED, listed))
    if not cells:
        raise refusal
    reading, sites = _best(cells, cell, contents)
    passed_over = symmetric if reading is AS_LISTED else readings
    others = " or ".join(
        dict.fromkeys(other.source for other in passed_over if other.source != reading.source)
    )
    if reading is AS_LISTED:
        notes.append(f"the CIF's symmetry was not applied: its atoms fit as listed, and not under {others}")
    elif others and len(without_copies(sites, cell)) > len(listed):
        notes.append(
            f"the CIF's symmetry is given in ways that differ: its atoms fit {reading.source}, not {others}"
        )
    elif sum(other.source == reading.source for other in fitting) > 1:
        notes.append(f"the CIF leaves the space group's setting open; {reading.setting} fits its atoms best")
    return sites


def _best(cells: list[tuple[Reading, Sites]], cell: np.ndarray, contents: Contents) -> tuple[Reading, Sites]:
    """Among those that fit about as well as any, the most trusted statement's."""
    if len(cells) > 1:
        misfits = np.array([_misfit(without_copies(sites, cell), cell, contents) for _, sites in cells])
        cells = list(compress(cells, misfits < misfits.min() + _NOTICEABLE))
    # A wrong setting moves atoms off their special places.
    return min(
        (entry for entry in cells if entry[0].source == cells[0][0].source), key=lambda entry: len(entry[1])
    )


def _may_be_whole(listed: Sites, cell: np.ndarray, contents: Contents, said_so: bool) -> bool:
    """Whether the listed atoms may be the whole cell, and not its asymmetric unit."""
    excesses = contents.excesses(listed)
    # A file that was converted to P1 may keep the formula of the cell that it came from.
    if excesses and (max(excesses) <= 1 or not said_so):
        return max(excesses) <= 1
    try:
        return _is_framework(listed, cell) and _collisions(listed, cell) < _MANY
    except InputError:
        return False


def _expanded(
    listed: Sites, cell: np.ndarray, readings: list[Reading]
) -> tuple[list[tuple[Reading, Sites]], InputError]:
    """The readings that can be applied, and the refusal for the case that none is of use."""
    cells, refusals = [], []
    for reading in readings:
        try:
            sites = expand(listed, reading.group)
            check_density(sites.fractional, cell, DENSEST_SITES)
            cells.append((reading, sites))
        except InputError as error:
            refusals.append(error)
    return cells, [*refusals, InputError("the CIF's symmetry does not fit its cell's lengths and angles")][0]


def _is_framework(sites: Sites, cell: np.ndarray) -> bool:
    check_density(sites.fractional, cell, DENSEST_SITES)
    structure = sites.structure(cell)
    return bool(find_frameworks(structure, find_bonds(structure)).atoms.mean() > _LEAST_FRAMEWORK)


def _misfit(sites: Sites, cell: np.ndarray, contents: Contents) -> float:
    """Wrong symmetry makes full sites collide, and too little of it leaves atoms with fewer bonds."""
    bonds = neighbour_pairs(sites.structure(cell), _LONGEST_BOND, both_ways=False)
    bonded = bonds.ends[:, stretch(sites.number, bonds) < SLACK]
    lacking = np.maximum(_USUAL_BONDS[sites.number] - np.bincount(bonded.ravel(), minlength=len(sites)), 0)
    disagreement = np.abs(np.log(contents.excesses(sites))).sum()
    return float(_COLLISION_COST * _collisions(sites, cell) + disagreement + lacking.mean())


def _collisions(sites: Sites, cell: np.ndarray) -> float:
    """The share of the sites that are fully occupied, and yet overlap or have too many neighbours."""
    ordered = sites.where(~sites.partial & (sites.group == 0))
    if not len(ordered):
        return 0
    near = neighbour_pairs(ordered.structure(cell), NEAR, both_ways=False)
    near = near.where(near.distance > _ROUNDING)
    bonds = touching(ordered.number, near)
    collided = np.bincount(bonds.ends.ravel(), minlength=len(ordered)) > CAPACITY[ordered.number]
    collided[near.ends[:, is_overlap(ordered, near)]] = True
    return float(collided.sum() / len(sites))
