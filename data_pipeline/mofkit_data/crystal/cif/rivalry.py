"""Which disordered sites can bond to each other, and which cannot be there together."""

from dataclasses import dataclass

import numpy as np

from mofkit_data.crystal import bonds as bonding
from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.cif import exclusions
from mofkit_data.crystal.cif.exclusions import SAME_SHARE, corners, in_one_group
from mofkit_data.crystal.cif.overlaps import SAME_PLACE
from mofkit_data.crystal.cif.sites import Sites
from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs
from mofkit_data.crystal.valences import C, H, O

_REACH, _LONGEST_TO_HYDROGEN = 3.0, 1.36  # Å
_IN_LINE_COSINE = np.cos(np.radians(20))


@dataclass(frozen=True)
class Rivalry:
    """Every pair is listed both ways."""

    open: np.ndarray
    """(sites,) bool: those that may be absent."""
    carrier: np.ndarray
    """(sites,) the atom that holds each hydrogen; any other site is its own."""
    bonds: Pairs
    directions: np.ndarray
    rivals: np.ndarray
    """(2, pairs)."""
    filled: np.ndarray
    """(sites,) the occupancy of each site's place, by all the non-metals that share it."""


def find_rivalry(sites: Sites, cell: np.ndarray) -> Rivalry:
    structure = sites.structure(cell)
    pairs = neighbour_pairs(structure, _REACH)
    pairs = pairs.where(pairs.centre != pairs.neighbour)
    ends, numbers = pairs.ends, sites.number
    directions = bonding.bond_directions(structure, pairs)
    carrier = _carriers(sites, pairs)
    is_open = sites.partial | (sites.group != 0)
    is_open |= is_open[carrier]

    heavy = (numbers[ends] > H).all(axis=0)
    carried = (carrier[ends] == ends[::-1]).any(axis=0) & (pairs.distance < _LONGEST_TO_HYDROGEN)
    sharers = _sharers(sites, pairs)
    shared = sharers > 0
    possible, clash = exclusions.by_distance(sites, pairs)
    clash = (
        (clash | exclusions.of_other_alternatives(sites, pairs, possible, shared))
        & heavy
        & is_open[ends].any(axis=0)
    )
    possible = (possible & heavy & ~clash) | carried
    is_open[_substituted_hydrogens(sites, pairs.where(possible), directions[possible], is_open)] = True
    rivals = np.hstack(
        [
            ends[:, clash],
            exclusions.at_one_atom(sites, pairs.where(possible), directions[possible], is_open),
            exclusions.beside_hydrogens(sites, pairs.where(possible), directions[possible], is_open),
            exclusions.on_carbonyls(sites, pairs.where(possible & heavy), is_open),
            exclusions.through_hydrogens(sites, pairs, carrier, is_open),
        ]
    )
    rivals = np.hstack([rivals, rivals[::-1]])
    possible &= ~np.isin(_keys(ends), _keys(rivals))
    foreign = exclusions.foreign(sites, pairs.where(possible), rivals[0], shared)
    rivals = np.hstack([rivals, foreign, foreign[::-1]])
    possible &= ~np.isin(_keys(ends), _keys(rivals))
    strangers = exclusions.strangers(sites, pairs.where(heavy & ~possible), pairs.where(possible & heavy))
    rivals = np.unique(np.concatenate([_keys(rivals), _keys(strangers)]))
    return Rivalry(
        is_open,
        carrier,
        pairs.where(possible),
        directions[possible],
        np.array(np.divmod(rivals, 2**32)),
        sites.occupancy + sharers,
    )


def _keys(ends: np.ndarray) -> np.ndarray:
    return ends[0] << 32 | ends[1]


def _carriers(sites: Sites, pairs: Pairs) -> np.ndarray:
    """The nearest atom that is not too near, unless another's group and occupancy suit better."""
    holds = (sites.number > H) & ~is_metal(sites.number)
    near = (pairs.distance > SAME_PLACE) & (pairs.distance < _LONGEST_TO_HYDROGEN)
    one, other, _, distance = pairs.where((sites.number[pairs.centre] == H) & holds[pairs.neighbour] & near)
    other_group = (sites.group[other] != 0) & ~in_one_group(sites, np.array([one, other]))
    other_share = sites.partial[other] & (np.abs(sites.occupancy[one] - sites.occupancy[other]) > SAME_SHARE)
    other_image = sites.operation[one] != sites.operation[other]
    misfit = np.maximum(distance, 3.6 - 3 * distance) + 0.3 * other_group + 0.1 * other_share
    misfit += 0.05 * other_image + 0.02 * (sites.number[other] != C)
    order = np.argsort(-misfit)
    carrier = np.arange(len(sites))
    carrier[one[order]] = other[order]
    return carrier


def _sharers(sites: Sites, pairs: Pairs) -> np.ndarray:
    """(sites,) the occupancy of other non-metals in each site's place, as of nitrogen on a ring's carbon."""
    ends = pairs.ends
    mixed = (pairs.distance < SAME_PLACE / 2) & (sites.number[ends[0]] != sites.number[ends[1]])
    mixed &= ~is_metal(sites.number)[ends].any(axis=0) & sites.partial[ends].all(axis=0)
    return np.bincount(ends[0], sites.occupancy[ends[1]] * mixed, len(sites))


def _substituted_hydrogens(
    sites: Sites, bonds: Pairs, directions: np.ndarray, is_open: np.ndarray
) -> np.ndarray:
    """Those left at full occupancy in the place of a partial substituent. An oxygen there may be water."""
    one, other, cosine = corners(bonds, directions)
    ends = bonds.neighbour[np.array([one, other])][:, cosine > _IN_LINE_COSINE]
    substituent = is_open & (sites.number > H) & (sites.number != O) & ~is_metal(sites.number)
    return ends[(sites.number[ends] == H) & substituent[ends[::-1]]]
