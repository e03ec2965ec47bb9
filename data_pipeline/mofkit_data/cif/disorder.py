"""Of disordered sites that cannot be there together, the most occupied stays."""

import numpy as np

from mofkit_data.cif.overlaps import SAME_PLACE, components, merged, relative_distance
from mofkit_data.cif.sites import Sites, named
from mofkit_data.neighbours import Pairs, neighbour_pairs

FULL = 0.995
"""The occupancy from which a site counts as full."""
# In Å.
_NEAREST_HYDROGENS, _RIVAL_GROUPS = 1.2, 2.0
# As shares of the sum of two covalent radii.
_CLASH, _SPLIT, _BOND = 0.75, 0.89, 1.2


def major_alternatives(sites: Sites, cell: np.ndarray, notes: list[str]) -> Sites:
    if sites.occupancy.min() >= FULL and not sites.group.any():
        return sites
    everything = _without_copies(sites, cell)
    sites = everything.where(leading := _in_leading_group(everything))
    pairs = neighbour_pairs(sites.structure(cell), _RIVAL_GROUPS)
    one, other = pairs.centre, pairs.neighbour
    partial, grouped = sites.occupancy < FULL, sites.group != 0
    bonded, clash = relative_distance(sites, pairs) < _BOND, _clash(sites, pairs)
    in_assembly = grouped[one] & grouped[other] & (sites.assembly[one] == sites.assembly[other])
    same_group = sites.group[one] == sites.group[other]
    same_group &= (sites.group[one] > 0) | (sites.operation[one] == sites.operation[other])
    exclusive = np.where(in_assembly, ~same_group | (pairs.distance < SAME_PLACE), clash)

    # The bonded atoms of one disorder group stay or go as one part.
    part = components(len(sites), pairs.where(in_assembly & bonded & ~exclusive))
    size = np.maximum(np.bincount(part, minlength=len(sites)), 1)
    occupancy = np.round(np.bincount(part, sites.occupancy, len(sites)) / size, 6)
    heaviest = np.where(grouped, 0, sites.number)
    rank = np.lexsort((sites.operation, np.abs(sites.group), -heaviest, -occupancy)).argsort()
    rivals = np.stack([part[one[exclusive]], part[other[exclusive]]], axis=1)
    rivals = rivals[rank[rivals[:, 0]] < rank[rivals[:, 1]]]
    stays = np.ones(len(sites), bool)
    for better, worse in rivals[rank[rivals[:, 0]].argsort()].tolist():
        if stays[better]:
            stays[worse] = False
    stays = stays[part]

    # A hydrogen goes with the atom that carries it: the one whose distance is nearest to 1 Å.
    loose = (sites.number == 1) & partial
    carried = pairs.where(loose[one] & (sites.number[other] > 1) & bonded & ~exclusive)
    carried = carried.where(np.argsort(-np.abs(carried.distance - 1)))
    carrier = np.arange(len(sites))
    carrier[carried.centre] = carried.neighbour
    stays &= stays[carrier]

    if len(gone := np.concatenate([everything.label[~leading], sites.label[~stays]])):
        notes.append(f"disorder: kept the most occupied alternative, and left out {named(gone)}")
    if (partial & stays).any():
        notes.append(f"partly occupied sites count as whole atoms: {named(sites.label[partial & stays])}")
    return sites.where(stays)


def _in_leading_group(sites: Sites) -> np.ndarray:
    """False for all but the most occupied group of a named assembly, however far apart its groups lie."""
    rivals = (sites.assembly != 0) & (sites.group != 0)
    groups, member = np.unique(
        np.stack([sites.assembly, sites.group])[:, rivals], axis=1, return_inverse=True
    )
    occupancy = np.round(np.bincount(member, sites.occupancy[rivals]) / np.bincount(member), 6)
    order = np.lexsort((np.abs(groups[1]), -occupancy, groups[0]))
    leaders = order[np.unique(groups[0, order], return_index=True)[1]]
    leading = ~rivals
    leading[rivals] = np.isin(member, leaders)
    return leading


def _clash(sites: Sites, pairs: Pairs) -> np.ndarray:
    """The pairs that are too close to be there together, of which at least one is partly occupied."""
    one, other = sites.where(pairs.centre), sites.where(pairs.neighbour)
    closeness = relative_distance(sites, pairs)
    # Like atoms that share one whole between them are alternatives up to nearly a bond's length.
    halves = (one.number == other.number) & (one.occupancy + other.occupancy < 2 - FULL)
    split = halves & ((one.label == other.label) | (one.occupancy != other.occupancy)) & (closeness < _SPLIT)
    hydrogens = halves & (one.number == 1) & (pairs.distance < _NEAREST_HYDROGENS)
    close = (pairs.distance < SAME_PLACE) | (closeness < _CLASH) | split | hydrogens
    return close & (np.minimum(one.occupancy, other.occupancy) < FULL)


def _without_copies(sites: Sites, cell: np.ndarray) -> Sites:
    pairs = neighbour_pairs(sites.structure(cell), 0.1)
    same_site = sites.label[pairs.centre] == sites.label[pairs.neighbour]
    same_element = sites.number[pairs.centre] == sites.number[pairs.neighbour]
    return merged(sites, pairs.where(same_site & same_element), cell)
