"""How many of a crystal's disordered sites its occupancies call for, molecule by molecule."""

from dataclasses import dataclass

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.cif.exclusions import SAME_SHARE
from mofkit_data.crystal.cif.overlaps import components
from mofkit_data.crystal.cif.rivalry import Rivalry
from mofkit_data.crystal.cif.sites import Sites
from mofkit_data.crystal.valences import H


@dataclass(frozen=True)
class Quotas:
    """Arrays with one row for each site. Hydrogens are left to the atoms that carry them."""

    pool: np.ndarray
    """Equal for the sites of one ligand or molecule, and for alternatives to it."""
    presence: np.ndarray
    """How often the site's part of its molecule is there at all, in any of its alternatives."""
    share: np.ndarray
    """What the site adds to its pool's count, where that part is there."""


def find_quotas(sites: Sites, rivalry: Rivalry) -> Quotas:
    count, metal, heavy = len(sites), is_metal(sites.number), sites.number > H
    bonds, rivals = rivalry.bonds.ends, rivalry.rivals
    bonds = bonds[:, heavy[bonds].all(axis=0)]
    covalent, is_open = bonds[:, ~metal[bonds].any(axis=0)], rivalry.open & heavy

    molecule = components(count, covalent)
    floating = ~np.isin(molecule, molecule[~is_open])
    pool = components(count, np.hstack([covalent, rivals[:, floating[rivals].all(axis=0)]]))
    part = components(count, covalent[:, is_open[covalent].all(axis=0)])

    occupancy = np.minimum(sites.occupancy, 1)
    contested = np.isin(part, part[rivals[0]])
    # Some files give their alternatives groups, but no occupancies.
    occupancy[(sites.group != 0) & ~sites.partial & contested] = 0.5
    presence = _presence(part, occupancy, rivals[:, pool[rivals[0]] == pool[rivals[1]]])
    presence[_is_substituent(part, bonds, is_open, metal) | (~floating & _among_groups(sites, pool))] = 1
    return Quotas(pool, presence, np.where(is_open, occupancy / presence, 0))


def _presence(part: np.ndarray, occupancy: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """The occupancy of an atom that a part's alternatives share; else the most that one place adds up to."""

    def highest(values: np.ndarray) -> np.ndarray:
        most = np.zeros(len(part))
        np.maximum.at(most, part, values)
        return most[part]

    others = np.bincount(rivals[0], occupancy[rivals[1]], len(part))
    shared = highest(occupancy * (others == 0))
    is_shared = shared > highest(occupancy * (others > 0)) + SAME_SHARE
    return np.where(is_shared, shared, np.minimum(highest(occupancy + others), 1))


def _is_substituent(
    part: np.ndarray, bonds: np.ndarray, is_open: np.ndarray, metal: np.ndarray
) -> np.ndarray:
    """A part that hangs on one certain non-metal. Its alternatives may be at the far side of the molecule."""
    inner, anchor = bonds[:, is_open[bonds[0]] & ~is_open[bonds[1]]]
    held, anchor = np.unique([part[inner], anchor], axis=1)
    anchors = np.bincount(held, 1 + metal[anchor], len(part))
    return anchors[part] == 1


def _among_groups(sites: Sites, pool: np.ndarray) -> np.ndarray:
    """A site of a disorder group, in a molecule that has another."""
    grouped = (sites.group != 0) & (sites.number > H)
    pools, _ = np.unique([pool[grouped], sites.group[grouped]], axis=1)
    return grouped & (np.bincount(pools, minlength=len(pool))[pool] > 1)
