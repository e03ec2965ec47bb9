"""The bonds that a CIF lists."""

from dataclasses import replace

import numpy as np

from mofkit_data.crystal import bonds as bonding
from mofkit_data.crystal.cif.sites import Sites
from mofkit_data.crystal.cif.syntax import Items, as_numbers, unquoted
from mofkit_data.crystal.neighbours import Pairs, neighbour_pairs
from mofkit_data.crystal.structure import Structure

_LONGEST, _MOST_STRETCHED, _ROUNDING = 3.5, 1.2, 0.05  # Å
_LIKE_BONDS = 0.3
"""Å by which the bonds between two labels may differ, where the table gives no length that fits."""
_COMPLETE = 0.8


def with_bond_table(structure: Structure, sites: Sites, listed: Sites, items: Items) -> Structure:
    """With `listed_bonds`, where the table corrects what the distances give.

    A table adds bonds. Only a complete one also rules them out: many list a selection, or stop at the cell's
    faces. None rules out a bond to a metal, as Materials Studio's tables omit the longer ones.
    """
    ends = [
        items.column(f"_geom_bond_atom_site_label_{end}", f"_geom_bond_atom_site_id_{end}") for end in "12"
    ]
    if not ends[0] or len(ends[0]) != len(ends[1]):
        return structure
    codes = {unquoted(label): code for code, label in enumerate(listed.label, 1)}
    if len(codes) < len(listed):  # Repeated labels name no atom.
        return structure
    rows = np.array([[codes.get(unquoted(label), 0) for label in labels] for labels in ends])
    lengths = as_numbers(items.column("_geom_bond_distance", "_geom_bond_dist"))
    lengths = np.nan_to_num(lengths) if len(lengths) == len(ends[0]) else np.zeros(len(ends[0]))
    code = np.array([codes.get(unquoted(label), 0) for label in sites.label])
    known = rows.all(axis=0)
    if not known.any():
        return structure

    numbers, found = structure.numbers, bonding.find_bonds(structure)
    table = _matched(structure, code, rows[:, known], lengths[known])
    unlisted = ~bonding.among(found, table)
    organic = bonding.is_organic(numbers, found)
    covered = (np.isin(code, rows[:, known]) & ~sites.partial)[found.ends].all(axis=0)
    ruled_out = unlisted & covered & organic
    backbone = organic & (numbers[found.ends] > 1).all(axis=0)
    if ruled_out.any() and not _is_complete(structure, table, found, unlisted[backbone]):
        ruled_out[:] = False
    added = _new_bonds(structure, table, found.without(ruled_out), sites.partial)
    if not ruled_out.any() and not len(added.distance):
        return structure
    bonds = np.concatenate([bonding.bond_rows(found.without(ruled_out)), bonding.bond_rows(added)])
    note = "the bonds follow the CIF's bond table, which differs from what the distances give"
    return replace(structure, listed_bonds=bonds, notes=(*structure.notes, note))


def _matched(structure: Structure, code: np.ndarray, rows: np.ndarray, lengths: np.ndarray) -> Pairs:
    """By labels and lengths. Builders often get the codes for symmetry and cell wrong."""
    pairs = neighbour_pairs(structure, _LONGEST, both_ways=False)
    kinds, kind_of_row = np.unique(_kinds(rows), return_inverse=True)
    kind = kinds.searchsorted(keys := _kinds(code[pairs.ends])) % len(kinds)
    named = (kinds[kind] == keys) & (bonding.stretch(structure.numbers, pairs) < _MOST_STRETCHED)
    pairs, kind = pairs.where(named), kind[named]
    shortest, stated = np.full(len(kinds), np.inf), np.zeros(len(kinds))
    np.minimum.at(shortest, kind, pairs.distance)
    np.maximum.at(stated, kind_of_row, lengths)
    fitting = np.zeros(len(kinds), bool)
    fitting[kind[np.abs(pairs.distance - stated[kind]) < _ROUNDING]] = True
    longest = np.where(fitting, stated + _ROUNDING, shortest + _LIKE_BONDS)
    # Unless its length bears it out, a listed bond counts only where the distances allow it.
    allowed = (fitting | (stated == 0))[kind] | (bonding.stretch(structure.numbers, pairs) < bonding.SLACK)
    return pairs.where((pairs.distance < longest[kind]) & allowed)


def _kinds(ends: np.ndarray) -> np.ndarray:
    return ends.min(axis=0) << 32 | ends.max(axis=0)


def _is_complete(structure: Structure, table: Pairs, found: Pairs, unlisted: np.ndarray) -> bool:
    listed, everything = (bonds.parts(len(structure)).periodicity for bonds in (table, found))
    return unlisted.sum() <= (1 - _COMPLETE) * len(unlisted) and listed >= min(everything, 2)


def _new_bonds(structure: Structure, table: Pairs, kept: Pairs, partial: np.ndarray) -> Pairs:
    """Tables also list hydrogen bonds, and a metal's distances to metals and to its second shell."""
    numbers = structure.numbers
    table = bonding.without_far_contacts(structure, table)
    taken = (numbers == 1) & np.isin(np.arange(len(numbers)), kept.ends)
    likely = bonding.is_organic(numbers, table) | bonding.is_dative(numbers, table)
    return table.where(likely & ~(taken | partial)[table.ends].any(axis=0) & ~bonding.among(table, kept))
