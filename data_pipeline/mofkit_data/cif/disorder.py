"""Of a crystal's disordered sites, one whole and chemically possible alternative stays."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from mofkit_data.bonds import is_metal
from mofkit_data.cif.overlaps import components, without_copies
from mofkit_data.cif.quotas import Quotas, find_quotas
from mofkit_data.cif.rivalry import SAME_SHARE, Rivalry, corners, find_rivalry, narrowest_cosines
from mofkit_data.cif.selection import Arm, Selection, Site
from mofkit_data.cif.sites import Sites, named
from mofkit_data.elements import LAST_ELEMENT
from mofkit_data.neighbours import neighbour_pairs
from mofkit_data.valences import CAPACITY, C, H, O

_CAPACITY = np.minimum(CAPACITY, 6) * ~is_metal(np.arange(LAST_ELEMENT + 1))
_SMALL_RING_COSINE, _HYDROGEN_COSINE = np.cos(np.radians([50, 80]))
_NEAREST_HYDROGEN = 1.0  # Å
_LARGEST_GUEST = 100
# How far the atoms that stay may be from the sum of the occupancies.
_SHARE_OFF, _ATOMS_OFF = 0.25, 1.5


def one_alternative(sites: Sites, cell: np.ndarray, notes: list[str], doubts: list[str]) -> Sites:
    if not sites.partial.any() and not sites.group.any():
        return sites
    sites = without_copies(sites, cell)
    rivalry = find_rivalry(sites, cell)
    quotas = _with_assemblies_settled(sites, rivalry, find_quotas(sites, rivalry))
    unit, narrowest = _units(sites, rivalry)
    barred = np.isin(unit, unit[rivalry.rivals[0, ~rivalry.open[rivalry.rivals[1]]]])
    quotas = replace(quotas, share=quotas.share * ~barred)
    stays = _heavy_atoms(sites, rivalry, quotas, unit, narrowest)
    bonds = np.array(rivalry.bonds[:2])
    molecule = components(len(sites), bonds[:, stays[bonds].all(axis=0)])
    guests = _guests(sites, molecule, stays)
    if len(odd := _unlike_occupancies(sites, quotas, stays, guests)):
        doubts.append(f"the disorder at {named(odd)} has no whole alternative that matches its occupancies")
    stays &= ~_spare_guests(sites, molecule, guests, quotas)
    stays = _with_hydrogens(sites, cell, rivalry, stays, quotas.pool)

    if len(gone := sites.label[~stays]) and not len(odd):
        notes.append(f"disorder: kept one alternative, the most occupied, and left out {named(gone)}")
    if (whole := stays & sites.partial).any():
        notes.append(f"partly occupied sites count as whole atoms: {named(sites.label[whole])}")
    return sites.where(stays)


def _with_assemblies_settled(sites: Sites, rivalry: Rivalry, quotas: Quotas) -> Quotas:
    """The major group of a named assembly stands for all, however far apart they lie, if it fits in."""
    named_group = (sites.assembly != 0) & (sites.group != 0) & (sites.number > H)
    groups, member = np.unique(
        np.stack([sites.assembly, sites.group])[:, named_group], axis=1, return_inverse=True
    )
    occupancy = np.round(np.bincount(member, sites.occupancy[named_group]) / np.bincount(member), 6)
    order = np.lexsort((np.abs(groups[1]), -occupancy, groups[0]))
    leaders = order[np.unique(groups[0, order], return_index=True)[1]]
    leading = ~named_group
    leading[named_group] = np.isin(member, leaders[occupancy[leaders] >= 0.5])
    contested = rivalry.rivals[0, leading[rivalry.rivals].all(axis=0)]
    # Between equal groups that meet, the search chooses place by place.
    contested = np.append(contested, rivalry.rivals[0, sites.occupancy[rivalry.rivals[0]] == 0.5])
    assemblies = np.setdiff1d(sites.assembly[leading & named_group], sites.assembly[contested])
    settled = named_group & np.isin(sites.assembly, assemblies)
    return Quotas(
        quotas.pool, np.where(settled, 1, quotas.presence), np.where(settled, leading, quotas.share)
    )


def _heavy_atoms(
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


def _units(sites: Sites, rivalry: Rivalry) -> tuple[np.ndarray, np.ndarray]:
    """Equal for the sites that stay or go as one; and the narrowest angle at each site, as a cosine.

    Those are bonded sites of one group or occupancy, as the file lists them, if they can be there together.
    """
    count, rivals, ends = len(sites), rivalry.rivals, np.array(rivalry.bonds[:2])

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
    ends = np.array(rivalry.bonds[:2])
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


def _guests(sites: Sites, molecule: np.ndarray, stays: np.ndarray) -> np.ndarray:
    """(sites,) bool: the atoms that stay of small free molecules."""
    size = np.bincount(molecule)[molecule]
    return stays & (size < min(_LARGEST_GUEST, size.max()))


def _spare_guests(sites: Sites, molecule: np.ndarray, guests: np.ndarray, quotas: Quotas) -> np.ndarray:
    """Of free ions or solvent that are there only in part, as many stay as the occupancies add up to."""
    members = defaultdict(list)
    for site in np.flatnonzero(guests & ~np.isin(molecule, molecule[~sites.partial])).tolist():
        members[molecule[site]].append(site)
    spare = np.zeros(len(sites), bool)
    owed: dict[frozenset[str], float] = {}
    for atoms in members.values():
        kind = frozenset(sites.label[atoms])
        balance = owed.get(kind, 0) + quotas.presence[atoms].max()
        spare[atoms] = kind in owed and balance <= 0.5
        owed[kind] = balance - (not spare[atoms[0]])
    return spare


def _unlike_occupancies(sites: Sites, quotas: Quotas, stays: np.ndarray, guests: np.ndarray) -> np.ndarray:
    """The labels of the framework's partial sites, where far more or fewer stay than they add up to."""
    pool, chosen = quotas.pool, stays & (quotas.share > 0)
    framework = np.isin(pool, pool[stays & ~guests & (sites.number != O)])
    wanted = np.bincount(pool, quotas.share)
    off = np.abs(np.bincount(pool, chosen) - wanted) > np.maximum(_SHARE_OFF * wanted, _ATOMS_OFF)
    odd = off[pool]
    for element in (sites.number == C, is_metal(sites.number)):
        counted = element & framework
        excess = (counted & stays).sum() - (1 + _SHARE_OFF) * sites.occupancy[counted].sum()
        odd |= element & (excess > 0.5)
    return sites.label[odd & framework & (quotas.share > 0)]


def _with_hydrogens(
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

    close = np.array(neighbour_pairs(sites.structure(cell), _NEAREST_HYDROGEN)[:2], np.int64)
    close = close[:, carried[close[0]] & (carrier[close[0]] != close[1])]
    candidates = np.setdiff1d(np.flatnonzero(carried), close[0, stays[close[1]]])
    capacity = _CAPACITY[sites.number] + (sites.number == O)
    pools = np.array([carrier, count + carrier])
    choices = _choices(sites, rivalry, candidates, close, capacity, np.full(count, _HYDROGEN_COSINE), pools)
    units = candidates[np.argsort(np.abs(sites.group[candidates]), kind="stable"), None].tolist()
    chosen = Selection(choices, units, np.tile(wanted, 2).tolist(), stays.tolist()).solve()
    return np.array(chosen) | (alone & (sites.occupancy > 0.5))
