"""Atoms that overlap become one, whatever their order."""

from dataclasses import replace

import numpy as np

from mofkit_data.crystal.cif.sites import Sites, named
from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs, short_basis
from mofkit_data.elements import COVALENT_RADII
from mofkit_data.errors import InputError

SAME_PLACE = 0.5
"""Å."""
_OVERLAP = 0.6
"""As a share of the sum of two covalent radii."""
# Bonds to metals can be far shorter than their radii say: U=O is two thirds of the sum.
_RADII = np.minimum(COVALENT_RADII, 0.85)
_WIDEST_OVERLAP = 2.0


def without_overlaps(sites: Sites, cell: np.ndarray, notes: list[str]) -> Sites:
    while len((pairs := overlaps(sites, cell)).centre):
        # Symmetry copies of a site that rounding keeps apart are no repair.
        repaired = (sites.number[pairs.centre] != sites.number[pairs.neighbour]) | (pairs.distance > 0.1)
        repaired |= sites.operation[pairs.centre] == sites.operation[pairs.neighbour]
        if repaired.any():
            notes.append(f"merged overlapping atoms at {named(sites.label[pairs.centre[repaired]])}")
        sites = merged(sites, pairs, cell)
    return sites


def overlaps(sites: Sites, cell: np.ndarray) -> Pairs:
    pairs = neighbour_pairs(sites.structure(cell), 2 * _OVERLAP * _RADII.max())
    return pairs.where(is_overlap(sites, pairs))


def is_overlap(sites: Sites, pairs: Pairs) -> np.ndarray:
    return (pairs.distance < SAME_PLACE) | (relative_distance(sites, pairs) < _OVERLAP)


def without_copies(sites: Sites, cell: np.ndarray) -> Sites:
    """Less the images of a site that only rounding keeps apart."""
    pairs = neighbour_pairs(sites.structure(cell), 0.1)
    same_site = sites.label[pairs.centre] == sites.label[pairs.neighbour]
    same_element = sites.number[pairs.centre] == sites.number[pairs.neighbour]
    ordered = ~(sites.partial[pairs.centre] | sites.partial[pairs.neighbour])
    # Mercury lists whole molecules, with the symmetry that makes the same atoms again.
    repeated = (pairs.distance < 0.01) & (sites.operation[pairs.centre] != sites.operation[pairs.neighbour])
    repeated &= (sites.occupancy[pairs.centre] == sites.occupancy[pairs.neighbour]) & (
        sites.group[pairs.centre] >= 0
    )
    return merged(sites, pairs.where((same_site | ordered | repeated) & same_element), cell)


def relative_distance(sites: Sites, pairs: Pairs) -> np.ndarray:
    radii = _RADII[sites.number]
    return pairs.distance / (radii[pairs.centre] + radii[pairs.neighbour])


def merged(sites: Sites, pairs: Pairs, cell: np.ndarray) -> Sites:
    """Each cluster of `pairs` as its heaviest element, at the mean position of those atoms."""
    cluster = components(len(sites), pairs.ends)
    offset = sites.fractional - sites.fractional[cluster]
    basis = short_basis(cell)
    offset -= np.rint(offset @ np.linalg.inv(basis)) @ basis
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
    return replace(sites.where(first), fractional=(sites.fractional + middle)[cluster[first]] % 1)


def components(count: int, ends: np.ndarray) -> np.ndarray:
    """For each atom, the first atom that it is connected with by the (2, pairs) `ends`, listed both ways."""
    first = np.arange(count)
    while (first[ends[0]] != first[ends[1]]).any():
        np.minimum.at(first, first[ends[0]], first[ends[1]])
        while (first[first] != first).any():
            first = first[first]
    return first
