"""From sites that may be partly occupied or overlap to atoms that can all be there together.

Of alternatives, the most occupied stays. Atoms that still overlap become one.
"""

from dataclasses import replace

import numpy as np

from mofkit_data.cif.sites import Sites
from mofkit_data.elements import COVALENT_RADII
from mofkit_data.errors import InputError
from mofkit_data.neighbours import Pairs, neighbour_pairs

FULL = 0.995
"""The occupancy from which a site counts as full."""
_SAME_PLACE = 0.5
# Distances as shares of the sum of two covalent radii.
_OVERLAP, _CLASH, _BOND = 0.6, 0.75, 1.2
# Bonds to metals can be far shorter than their radii say: U=O is two thirds of the sum.
_RADII = np.minimum(COVALENT_RADII, 0.85)
_WIDEST_OVERLAP = 2.0
_NAMED_SITES = 3


def ordered(sites: Sites, cell: np.ndarray, notes: list[str]) -> Sites:
    """Adds what it did to `notes`."""
    if (sites.occupancy < FULL).any():
        sites = _major_alternatives(_without_copies(sites, cell), cell, notes)
    while len((pairs := overlaps(sites, cell)).centre):
        # Symmetry copies of a site that rounding keeps apart are no repair.
        repaired = (sites.label[pairs.centre] != sites.label[pairs.neighbour]) | (pairs.distance > 0.1)
        repaired |= sites.operation[pairs.centre] == sites.operation[pairs.neighbour]
        if repaired.any():
            notes.append(f"merged overlapping atoms at {named(sites.label[pairs.centre[repaired]])}")
        sites = _merged(sites, pairs, cell)
    return sites


def named(labels: np.ndarray) -> str:
    distinct = list(dict.fromkeys(labels))
    more = f" and {len(distinct) - _NAMED_SITES} more" if len(distinct) > _NAMED_SITES else ""
    return ", ".join(label.strip("'\"")[:40] for label in distinct[:_NAMED_SITES]) + more


def overlaps(sites: Sites, cell: np.ndarray) -> Pairs:
    pairs = neighbour_pairs(sites.structure(cell), 2 * _OVERLAP * _RADII.max())
    return pairs.where((pairs.distance < _SAME_PLACE) | (_closeness(sites, pairs) < _OVERLAP))


def _closeness(sites: Sites, pairs: Pairs) -> np.ndarray:
    radii = _RADII[sites.number]
    return pairs.distance / (radii[pairs.centre] + radii[pairs.neighbour])


def _without_copies(sites: Sites, cell: np.ndarray) -> Sites:
    pairs = neighbour_pairs(sites.structure(cell), 0.1)
    same_site = sites.label[pairs.centre] == sites.label[pairs.neighbour]
    same_element = sites.number[pairs.centre] == sites.number[pairs.neighbour]
    return _merged(sites, pairs.where(same_site & same_element), cell)


def _major_alternatives(sites: Sites, cell: np.ndarray, notes: list[str]) -> Sites:
    pairs = neighbour_pairs(sites.structure(cell), 2 * _BOND * _RADII.max())
    pairs = pairs.where(_closeness(sites, pairs) < _BOND)
    one, other = pairs.centre, pairs.neighbour
    partial = sites.occupancy < FULL
    grouped = partial & (sites.group != 0)
    in_assembly = grouped[one] & grouped[other] & (sites.assembly[one] == sites.assembly[other])
    same_group = sites.group[one] == sites.group[other]
    same_image = (sites.group[one] > 0) | (sites.operation[one] == sites.operation[other])
    clash = (pairs.distance < _SAME_PLACE) | (_closeness(sites, pairs) < _CLASH)
    together = in_assembly & same_group & same_image & ~clash
    exclusive = (clash & (partial[one] | partial[other])) | (in_assembly & ~together)

    # The bonded atoms of one disorder group stay or go as one part.
    part = _components(len(sites), pairs.where(together))
    size = np.maximum(np.bincount(part, minlength=len(sites)), 1)
    occupancy = np.round(np.bincount(part, sites.occupancy, len(sites)) / size, 6)
    rank = np.lexsort((sites.operation, np.abs(sites.group), -sites.number, -occupancy)).argsort()
    rivals = np.stack([part[one[exclusive]], part[other[exclusive]]], axis=1)
    rivals = rivals[rank[rivals[:, 0]] < rank[rivals[:, 1]]]
    stays = np.ones(len(sites), bool)
    for better, worse in rivals[rank[rivals[:, 0]].argsort()].tolist():
        if stays[better]:
            stays[worse] = False
    stays = stays[part]

    # A hydrogen goes with the atom that carries it, which is the nearest.
    carried = pairs.where((sites.number[one] == 1) & partial[one] & (sites.number[other] > 1) & ~exclusive)
    carried = carried.where(np.argsort(-np.abs(carried.distance - 1)))
    carrier = np.arange(len(sites))
    carrier[carried.centre] = carried.neighbour
    stays &= stays[carrier]

    if not stays.all():
        notes.append(
            f"disorder: kept the most occupied alternative, and left out {named(sites.label[~stays])}"
        )
    if (partial & stays).any():
        notes.append(f"partly occupied sites count as whole atoms: {named(sites.label[partial & stays])}")
    return sites.where(stays)


def _merged(sites: Sites, pairs: Pairs, cell: np.ndarray) -> Sites:
    """Each cluster of `pairs` as its heaviest element, at the mean position of those atoms."""
    cluster = _components(len(sites), pairs)
    offset = sites.fractional - sites.fractional[cluster]
    offset -= np.rint(offset)
    heaviest = np.zeros_like(sites.number)
    np.maximum.at(heaviest, cluster, sites.number)
    members = np.flatnonzero(sites.number == heaviest[cluster])
    middle = np.zeros_like(offset)
    np.add.at(
        middle, cluster[members], offset[members] / np.bincount(cluster[members])[cluster[members], None]
    )
    spread = np.linalg.norm((offset - middle[cluster]) @ cell, axis=1)
    if spread.max() > _WIDEST_OVERLAP:
        where = named(sites.label[cluster == cluster[spread.argmax()]])
        raise InputError(f"a chain of overlapping atoms cannot be resolved, at {where}")
    first = np.sort(members[np.unique(cluster[members], return_index=True)[1]])
    return replace(sites.where(first), fractional=(sites.fractional + middle)[cluster[first]])


def _components(count: int, pairs: Pairs) -> np.ndarray:
    """For each atom, the first atom that `pairs` connect it with."""
    first = np.arange(count)
    while (first[pairs.centre] != first[pairs.neighbour]).any():
        np.minimum.at(first, first[pairs.centre], first[pairs.neighbour])
        while (first[first] != first).any():
            first = first[first]
    return first
