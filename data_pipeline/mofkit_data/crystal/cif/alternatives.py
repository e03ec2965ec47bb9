"""A crystal's disorder, put to the search: first its heavier atoms, then their hydrogens."""

from collections import defaultdict

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.cif.exclusions import SAME_SHARE, corners, narrowest_cosines
from mofkit_data.crystal.cif.overlaps import components
from mofkit_data.crystal.cif.quotas import Quotas
from mofkit_data.crystal.cif.rivalry import Rivalry
from mofkit_data.crystal.cif.selection import Arm, Selection, Site
from mofkit_data.crystal.cif.sites import Sites
from mofkit_data.crystal.neighbours import neighbour_pairs
from mofkit_data.crystal.valences import CAPACITY, C, H, O
from mofkit_data.elements import LAST_ELEMENT

_CAPACITY = np.minimum(CAPACITY, 6) * ~is_metal(np.arange(LAST_ELEMENT + 1))
_SMALL_RING_COSINE, _HYDROGEN_COSINE = np.cos(np.radians([50, 80]))
_NEAREST_HYDROGEN = 1.0  # Å


def heavy_atoms(
    sites: Sites, rivalry: Rivalry, quotas: Quotas, unit: np.ndarray, narrowest: np.ndarray
) -> np.ndarray:
    """(sites,) bool: the certain atoms, and the chosen ones other than hydrogen."""
    count, rivals = len(sites), rivalry.rivals
    candidates = np.flatnonzero(quotas.share > 0)
    units = defaultdict(list)
    favour = (sites.operation, np.abs(sites.group), -sites.number * (sites.group == 0), -sites.occupancy)
    for site in candidates[np.lexsort([key[candidates] for key in favour])].tolist():
        units[unit[site]].append(site)
    # A site that two metals share is its major one, so metals are counted as one element.
    element = np.where(is_metal(sites.number), 0, sites.number)
    kind = np.unique(quotas.pool * (LAST_ELEMENT + 1) + element, return_inverse=True)[1]
    pools = np.array([quotas.pool, count + kind])
    wanted = np.bincount(pools.ravel(), np.tile(quotas.share, 2), 2 * count)
    choices = _choices(sites, rivalry, candidates, rivals, _CAPACITY[sites.number], narrowest, pools)
    return np.array(Selection(choices, [*units.values()], wanted.tolist(), (~rivalry.open).tolist()).solve())


def find_units(sites: Sites, rivalry: Rivalry) -> tuple[np.ndarray, np.ndarray]:
    """Equal for the sites that stay or go as one; and the narrowest angle at each site, as a cosine.

    Those are bonded sites of one group or occupancy, as the file lists them, if they can be there together.
    """
    count, rivals, ends = len(sites), rivalry.rivals, rivalry.bonds.ends

    def equal(values: np.ndarray) -> np.ndarray:
        return values[ends[0]] == values[ends[1]]

    organic = (sites.number > H) & ~is_metal(sites.number)
    grouped, shares = sites.group != 0, sites.occupancy[ends]
    alike = (
        equal(sites.group)
        & equal(sites.assembly)
        & (grouped[ends[0]] | (np.abs(shares[0] - shares[1]) < SAME_SHARE))
    )
    _, label, images = np.unique(sites.label, return_inverse=True, return_counts=True)
    listed_together = equal(sites.operation) & equal(images[label])
    uncontested = ~np.isin(ends, rivals).any(axis=0)
    joined = (rivalry.open & organic)[ends].all(axis=0) & alike & (listed_together | uncontested)
    unit = components(count, ends[:, joined])

    # A group that keeps clear of its own images is trusted with small rings and poorly refined angles.
    own_image = rivals[0, (sites.group[rivals[0]] == sites.group[rivals[1]]) & (sites.group[rivals[0]] > 0)]
    trusted = grouped & ~np.isin(unit, unit[own_image]) & (np.bincount(unit)[unit] > 1)
    narrowest = np.where(trusted, _SMALL_RING_COSINE, narrowest_cosines(sites.number))
    one, _, cosine = corners(inner := rivalry.bonds.where(joined), rivalry.directions[joined])
    impossible = np.bincount(inner.centre, minlength=count) > _CAPACITY[sites.number]
    impossible[inner.centre[one[cosine > narrowest[inner.centre[one]]]]] = True
    impossible[rivals[0, unit[rivals[0]] == unit[rivals[1]]]] = True
    split = np.isin(unit, unit[impossible])
    return np.where(split, np.arange(count), unit), np.where(
        split, narrowest_cosines(sites.number), narrowest
    )


def _choices(
    sites: Sites,
    rivalry: Rivalry,
    candidates: np.ndarray,
    rivals: np.ndarray,
    capacity: np.ndarray,
    narrowest: np.ndarray,
    pools: np.ndarray,
) -> list[Site]:
    ends = rivalry.bonds.ends
    used = np.isin(ends[0], [*candidates, *ends[1, np.isin(ends[0], candidates)]])
    covalent = ~is_metal(sites.number)[ends].any(axis=0)
    columns = rivalry.filled, capacity, narrowest, pools.T
    choices = [
        Site(occupancy, [], [], room, cosine, own_pools)
        for occupancy, room, cosine, own_pools in zip(*(column.tolist() for column in columns), strict=True)
    ]
    rows = (column[used].tolist() for column in (*ends, rivalry.directions, covalent))
    for site, other, direction, is_covalent in zip(*rows, strict=True):
        choices[site].arms.append(Arm(other, direction, is_covalent))
    for site, other in rivals.T.tolist():
        choices[site].rivals.append(other)
    return choices


def with_hydrogens(
    sites: Sites, cell: np.ndarray, rivalry: Rivalry, stays: np.ndarray, pool: np.ndarray
) -> np.ndarray:
    """Each atom that stays takes as many of its hydrogens as their occupancies add up to, if they fit."""
    count, carrier = len(sites), rivalry.carrier
    loose = rivalry.open & (sites.number == H)
    alone = loose & (carrier == np.arange(count))
    carried = loose & ~alone & stays[carrier]
    share = np.where((sites.group != 0) & (sites.group[carrier] == 0) & ~sites.partial, 0.5, sites.occupancy)
    wanted = np.bincount(carrier, carried * np.minimum(share / sites.occupancy[carrier], 1), count)
    # An acid's proton may be shared between two oxygens, so what one rounds away goes to the next.
    polar = np.flatnonzero((sites.number != C) & (wanted > 0))
    polar = polar[np.argsort(pool[polar], kind="stable")]
    rounded = np.diff(np.floor(wanted[polar].cumsum() + 0.501), prepend=0)
    wanted = np.maximum(np.rint(wanted), 1)
    wanted[polar] = rounded

    close = neighbour_pairs(sites.structure(cell), _NEAREST_HYDROGEN).ends
    close = close[:, carried[close[0]] & (carrier[close[0]] != close[1])]
    candidates = np.setdiff1d(np.flatnonzero(carried), close[0, stays[close[1]]])
    capacity = _CAPACITY[sites.number] + (sites.number == O)
    pools = np.array([carrier, count + carrier])
    choices = _choices(sites, rivalry, candidates, close, capacity, np.full(count, _HYDROGEN_COSINE), pools)
    units = candidates[np.argsort(np.abs(sites.group[candidates]), kind="stable"), None].tolist()
    chosen = Selection(choices, units, np.tile(wanted, 2).tolist(), stays.tolist()).solve()
    return np.array(chosen) | (alone & (sites.occupancy > 0.5))
