"""Of a crystal's disordered sites, one whole and chemically possible alternative stays."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.cif.alternatives import find_units, heavy_atoms, with_hydrogens
from mofkit_data.crystal.cif.overlaps import components, without_copies
from mofkit_data.crystal.cif.quotas import Quotas, find_quotas
from mofkit_data.crystal.cif.rivalry import Rivalry, find_rivalry
from mofkit_data.crystal.cif.sites import Sites, named
from mofkit_data.crystal.valences import C, H, O

_LARGEST_GUEST = 100
# How far the atoms that stay may be from the sum of the occupancies.
_SHARE_OFF, _ATOMS_OFF = 0.25, 1.5


def one_alternative(sites: Sites, cell: np.ndarray, notes: list[str], doubts: list[str]) -> Sites:
    sites = without_copies(sites, cell)
    rivalry = find_rivalry(sites, cell)
    quotas = _with_assemblies_settled(sites, rivalry, find_quotas(sites, rivalry))
    unit, narrowest = find_units(sites, rivalry)
    barred = np.isin(unit, unit[rivalry.rivals[0, ~rivalry.open[rivalry.rivals[1]]]])
    quotas = replace(quotas, share=quotas.share * ~barred)
    stays = heavy_atoms(sites, rivalry, quotas, unit, narrowest)
    bonds = rivalry.bonds.ends
    molecule = components(len(sites), bonds[:, stays[bonds].all(axis=0)])
    guests = _guests(sites, molecule, stays)
    if len(odd := _unlike_occupancies(sites, quotas, stays, guests)):
        doubts.append(f"the disorder at {named(odd)} has no whole alternative that matches its occupancies")
    stays &= ~_spare_guests(sites, molecule, guests, quotas)
    stays = with_hydrogens(sites, cell, rivalry, stays, quotas.pool)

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
