"""The reasons why two sites cannot be there together. Each rule gives the pairs that it excludes."""

import numpy as np

from mofkit_data.crystal import bonds as bonding
from mofkit_data.crystal.bonds import SLACK, is_metal
from mofkit_data.crystal.cif.overlaps import SAME_PLACE, relative_distance
from mofkit_data.crystal.cif.sites import FULL, Sites
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.valences import NARROWEST_COSINE, B, C, F, H, O

# In Å.
_LONGEST_STRETCH, _LONGEST_CARBONYL = 0.25, 1.3
_NEAREST_UNBONDED, _NEAREST_STRANGERS, _NEAREST_TO_HYDROGEN, _NEAREST_TO_METAL = 2.0, 2.4, 1.5, 1.55
# As shares of the sum of two covalent radii.
_CLASH, _SPLIT, _METAL_CLASH = 0.75, 0.89, 0.64
_UNLIKE_SHARE = 0.2
_HALOGENS = (17, 35, 53)
_WIDE_COSINE, _RING_COSINE = np.cos(np.radians([75, 50]))
SAME_SHARE = 0.011
"""Occupancies that differ by less were refined as one."""


def narrowest_cosines(numbers: np.ndarray) -> np.ndarray:
    """Of the smallest angle between two covalent bonds at each atom."""
    return np.select([numbers == B, numbers <= F], [_RING_COSINE, NARROWEST_COSINE], _WIDE_COSINE)


def corners(bonds: Pairs, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each two bonds with one centre, and the cosine between them."""
    order = bonds.centre.argsort()
    found = [np.zeros((2, 0), np.int64)]
    for gap in range(1, np.bincount(bonds.centre, minlength=1).max()):
        both = np.array([order[:-gap], order[gap:]])
        found.append(both[:, bonds.centre[both[0]] == bonds.centre[both[1]]])
    one, other = np.hstack(found)
    return one, other, (directions[one] * directions[other]).sum(axis=1)


def in_one_group(sites: Sites, ends: np.ndarray) -> np.ndarray:
    """Whether the file says that two sites belong together. A negative group excludes its own images."""
    group, assembly, operation = sites.group[ends], sites.assembly[ends], sites.operation[ends]
    same = (group[0] != 0) & (group[0] == group[1]) & (assembly[0] == assembly[1])
    return same & ((group[0] > 0) | (operation[0] == operation[1]))


def by_distance(sites: Sites, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The pairs at a bond's length, and those that are too close for two atoms but are no bond."""
    ends, distance = pairs.ends, pairs.distance
    numbers, shares, metals = (
        sites.number[ends],
        sites.occupancy[ends],
        is_metal(sites.number)[ends].sum(axis=0),
    )
    stretch, closeness = bonding.stretch(sites.number, pairs), relative_distance(sites, pairs)
    alike, one_whole = numbers[0] == numbers[1], shares.sum(axis=0) < 2 - FULL
    together = in_one_group(sites, ends) & (sites.operation[ends[0]] == sites.operation[ends[1]])

    # Like atoms that share one whole between them are alternatives up to nearly a bond's length.
    copies = (sites.label[ends[0]] == sites.label[ends[1]]) | (shares[0] != shares[1])
    split = alike & one_whole & copies & (closeness < _SPLIT)
    never = np.isin(numbers, (O, F)).all(axis=0) | (alike & np.isin(numbers[0], _HALOGENS) & (stretch < 0))
    trusted = together | (shares.min(axis=0) >= FULL)
    covalent = np.where(
        trusted, stretch < SLACK, (stretch < _LONGEST_STRETCH) & ~split & (closeness > _CLASH)
    )
    covalent &= (metals == 0) & ~never & (distance > SAME_PLACE)
    crowded = (metals == 0) & ~covalent & ((stretch < SLACK) | ((distance < _NEAREST_UNBONDED) & ~together))

    on_metal = (metals == 1) & (distance < np.maximum(_NEAREST_TO_METAL, _METAL_CLASH * (distance - stretch)))
    dative = (metals == 1) & ~on_metal & (stretch < np.where((numbers == C).any(axis=0), 0.1, SLACK))
    two_metals = (metals == 2) & (distance < np.where(one_whole, _NEAREST_STRANGERS, _NEAREST_UNBONDED))
    return covalent | dative, crowded | on_metal | (two_metals & ~(together & (distance > _NEAREST_UNBONDED)))


def of_other_alternatives(sites: Sites, pairs: Pairs, possible: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Neighbours whose disorder groups, or whose occupancies, say that they are never there together."""
    ends = pairs.ends
    assembly, shares = sites.assembly[ends], sites.occupancy[ends]
    apart = (sites.group[ends] != 0).all(axis=0) & ~in_one_group(sites, ends)
    # A negative group on the framework may be half a ring, which only its images complete.
    anchored = np.isin(
        sites.group, sites.group[ends[0, possible & (sites.group[ends[1]] == 0) & (shares[1] >= FULL)]]
    )
    images = (sites.group[ends] < 0).all(axis=0) & (sites.operation[ends[0]] != sites.operation[ends[1]])
    apart &= ~(images & anchored[ends].all(axis=0))
    apart &= (assembly[0] == assembly[1]) | (np.abs(shares[0] - shares[1]) > SAME_SHARE)
    return (apart & (possible | (pairs.distance < _NEAREST_UNBONDED))) | (
        possible & _complementary(sites, ends) & ~shared[ends].any(axis=0)
    )


def _complementary(sites: Sites, ends: np.ndarray) -> np.ndarray:
    shares = sites.occupancy[ends]
    organic = ~is_metal(sites.number)[ends].any(axis=0)
    return (
        organic & (np.abs(shares.sum(axis=0) - 1) < SAME_SHARE) & (np.abs(shares[0] - shares[1]) > SAME_SHARE)
    )


def at_one_atom(sites: Sites, bonds: Pairs, directions: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """Two neighbours of a certain atom at too small an angle."""
    metal, settled = is_metal(sites.number), (sites.number > H) | ~is_open
    used = ~is_open[bonds.centre] & ~metal[bonds.centre] & settled[bonds.neighbour]
    bonds = bonds.where(used)
    one, other, cosine = corners(bonds, directions[used])
    ends, centre = bonds.neighbour[np.array([one, other])], bonds.centre[one]
    covalent = ~metal[ends].any(axis=0) & (cosine > narrowest_cosines(sites.number)[centre])
    covalent &= ~(in_one_group(sites, ends) & (sites.operation[ends[0]] == sites.operation[ends[1]]))
    metals = (
        metal[ends].all(axis=0) & (cosine > _WIDE_COSINE) & (sites.occupancy[ends].sum(axis=0) < 2 - FULL)
    )
    return ends[:, (covalent | metals) & is_open[ends].any(axis=0)]


def beside_hydrogens(sites: Sites, bonds: Pairs, directions: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """A disordered carbon cannot bond in the direction of a hydrogen that it always has."""
    used = is_open[bonds.centre] & (sites.number[bonds.centre] == C)
    bonds = bonds.where(used)
    one, other, cosine = corners(bonds, directions[used])
    centre, arms = (
        np.tile(bonds.centre[one], 2),
        bonds.neighbour[np.array([[*one, *other], [*other, *one]], int)],
    )
    always = (sites.number[arms[0]] == H) & (
        np.abs(sites.occupancy[arms[0]] - sites.occupancy[centre]) < SAME_SHARE
    )
    lesser = (sites.number[arms[1]] > H) & (sites.occupancy[arms[1]] < sites.occupancy[centre] - SAME_SHARE)
    return np.array([centre, arms[1]])[:, always & lesser & (np.tile(cosine, 2) > NARROWEST_COSINE)]


def foreign(sites: Sites, bonds: Pairs, contested: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """Solvent against one of a ligand's alternatives. An atom's real neighbours add up to its occupancy."""
    ends, organic = bonds.ends, ~is_metal(sites.number)
    ratio = sites.occupancy[ends[1]] / sites.occupancy[ends[0]]
    lesser = (ratio < 1 - _UNLIKE_SHARE) & organic[ends].all(axis=0)
    total = np.bincount(ends[0], ratio * lesser, len(sites))[ends[0]]
    adds_up = (np.abs(total - np.rint(total)) < 0.03) | (np.abs(np.rint(1 / ratio) * ratio - 1) < 0.03)
    doubted = sites.partial[ends[0]] & np.isin(ends[0], contested) & (sites.number[ends] > H).all(axis=0)
    return ends[:, lesser & doubted & ~adds_up & ~shared[ends].any(axis=0) & ~in_one_group(sites, ends)]


def on_carbonyls(sites: Sites, bonds: Pairs, is_open: np.ndarray) -> np.ndarray:
    """The oxygen of a certain carboxylate has no room for solvent that lies against it."""
    ends = bonds.ends
    organic = (
        (sites.number[bonds.centre] == O) & ~is_open[bonds.centre] & ~is_metal(sites.number)[bonds.neighbour]
    )
    carbonyls = bonds.centre[organic & ~is_open[bonds.neighbour] & (bonds.distance < _LONGEST_CARBONYL)]
    return ends[:, organic & is_open[bonds.neighbour] & np.isin(bonds.centre, carbonyls)]


def through_hydrogens(sites: Sites, pairs: Pairs, carrier: np.ndarray, is_open: np.ndarray) -> np.ndarray:
    """What runs into a hydrogen that is always on its carbon excludes that carbon."""
    hydrogen, other, _, _ = pairs.where(pairs.distance < _NEAREST_TO_HYDROGEN)
    holder = carrier[hydrogen]
    always = (np.abs(sites.occupancy[hydrogen] - sites.occupancy[holder]) < SAME_SHARE) & (
        is_open[hydrogen] == is_open[holder]
    )
    hit = (holder != hydrogen) & (sites.number[holder] == C) & always & (sites.number[other] > H)
    ends = np.array([holder, other])
    # Within a negative group, one molecule, this only shows a poor refinement.
    hit &= ~(in_one_group(sites, ends) & (sites.group[holder] < 0))
    return ends[:, hit & (other != holder) & is_open[other]]


def strangers(sites: Sites, unbonded: Pairs, bonds: Pairs) -> np.ndarray:
    """Alternatives that come as close as only two neighbours of one atom do, with no such atom."""
    ends, metal = unbonded.ends, is_metal(sites.number)
    close = (unbonded.distance < _NEAREST_STRANGERS) & (sites.occupancy[ends].sum(axis=0) < 2 - FULL)
    close &= ~metal[ends].any(axis=0)
    close &= ~(in_one_group(sites, ends) & (sites.operation[ends[0]] == sites.operation[ends[1]]))
    around: dict[int, set[int]] = {site: set() for site in range(len(sites))}
    for one, other in bonds.ends.T[~metal[bonds.neighbour]].tolist():
        around[one].add(other)
    ends = ends[:, close]
    return ends[:, [around[one].isdisjoint(around[other]) for one, other in ends.T.tolist()]]
