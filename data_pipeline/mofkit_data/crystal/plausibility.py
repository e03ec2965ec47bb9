"""Whether a crystal can exist as it is written: its short contacts, its valences and its hydrogens."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mofkit_data.crystal import bonds as bonding
from mofkit_data.crystal.neighbours import Pairs
from mofkit_data.crystal.structure import Structure
from mofkit_data.crystal.valences import CAPACITY, FIRM, C, H, N, O, pull
from mofkit_data.elements import symbol

MAX_SOLVENT_ATOMS = 9
"""Other than hydrogen: mesitylene, nitrobenzene."""

# Builders let a few substituents collide. Disorder, listed whole, crowds more of the light atoms than this.
_FEW = 0.02
_MOST_AROUND_OXYGEN = 6
_PYRAMIDAL = 0.8
_SAME_LENGTH = 1e-9  # Å. Of contacts that symmetry repeats, a note names the first in the file.
_SLACK_BY_HYDROGENS = np.array([bonding.SLACK, FIRM, -np.inf])
# In Å: the longest triple bond, and the shortest single bonds that cannot be taken for any other kind.
_TRIPLE, _SINGLE_AT_CARBON, _SINGLE_TO_OXYGEN, _SINGLE_TO_NITROGEN = 1.27, 1.38, 1.345, 1.3


def checked(structure: Structure, labels: Sequence[str] | np.ndarray = ()) -> Structure:
    """With a note on short contacts, and a doubt for each reason why it cannot be. `labels` name atoms."""
    near = bonding.near_pairs(structure)
    close = touching(structure.numbers, near)
    contacts = bonding.contacts(structure, close)
    # Before any contact is ruled out, since in a collision an atom's hydrogen may lie nearer to another.
    gap = _has_gap(structure.numbers, close, contacts.pull)
    if structure.listed_bonds is None and not (gap | contacts.suspects() | _buried(structure, near)).any():
        return structure
    numbers, bonds = structure.numbers, bonding.find_bonds(structure)

    def name(atom: int) -> str:
        return labels[atom].strip("'\"")[:40] if len(labels) else f"{symbol(numbers[atom])}{atom + 1}"

    masks = _overfull(structure, bonds), gap & (gap.any() and _short_of_hydrogens(structure, bonds))
    counted = ~_in_solvent(structure, bonds) if np.any(masks) else True
    crowded, bare = (np.flatnonzero(mask & counted) for mask in masks)
    short = _short_contacts(numbers, close, bonds)
    notes, doubts = list(structure.notes), list(structure.doubts)
    fault = f"too many neighbours at {name(crowded[0])}{_more(len(crowded))}" if len(crowded) else None
    if fault and _is_impossible(structure, bonds, crowded):
        doubts.append(f"the structure is chemically impossible, as disorder or overlap leaves {fault}")
    elif fault:
        notes.append(f"short contacts leave {fault}")
    elif len(short.distance):
        shortest = short.where(short.distance < short.distance.min() + _SAME_LENGTH)
        one, other = min(map(sorted, shortest.ends.T.tolist()))
        notes.append(
            f"short contacts were not taken for bonds: {name(one)} to {name(other)} "
            f"at {shortest.distance[0]:.2f} Å{_more(len(short.distance))}"
        )
    if len(bare):
        doubts.append(f"the structure is missing hydrogens, at {name(bare[0])}{_more(len(bare))}")
    if (tuple(notes), tuple(doubts)) == (structure.notes, structure.doubts):
        return structure
    return replace(structure, notes=tuple(notes), doubts=tuple(doubts))


def unplaced_hydrogens(structure: Structure, expected: float) -> bool:
    """Whether it has fewer than `expected`, beyond those that water and free solvent may lack."""
    numbers = structure.numbers
    if (missing := expected - (numbers == H).sum()) < 1:
        return False
    bonds = bonding.find_bonds(structure)
    ends = bonds.where(bonding.is_organic(numbers, bonds)).ends
    lone = ~np.isin(np.arange(len(numbers)), ends[:, (numbers[ends] > H).all(axis=0)])
    excused = (lone | _in_solvent(structure, bonds)) & np.isin(numbers, (C, N, O))
    return bool(missing >= 1 + (CAPACITY[numbers[excused]].sum() - excused[ends].sum()))


def _more(count: int) -> str:
    return f" and {count - 1:,} more" if count > 1 else ""


def touching(numbers: np.ndarray, near: Pairs) -> Pairs:
    """The pairs of non-metals within a bond's length, before any is ruled out."""
    hydrogen = (numbers == H).astype(np.int64)
    hydrogens = hydrogen[near.centre] + hydrogen[near.neighbour]
    within = bonding.stretch(numbers, near) < _SLACK_BY_HYDROGENS[hydrogens]
    return near.where(within & bonding.is_organic(numbers, near))


def _buried(structure: Structure, bonds: Pairs) -> np.ndarray:
    """(atoms,) bool: oxygens among more atoms than fit, as in both orientations of a Zn4O node."""
    around = np.bincount(bonds.ends.ravel(), minlength=len(structure))
    return (structure.numbers == O) & (around > _MOST_AROUND_OXYGEN)


def _short_contacts(numbers: np.ndarray, close: Pairs, bonds: Pairs) -> Pairs:
    heavy = close.where((numbers[close.ends] > H).all(axis=0))
    return heavy.where(~bonding.among(heavy, bonds))


def _overfull(structure: Structure, bonds: Pairs) -> np.ndarray:
    numbers = structure.numbers
    organic = bonding.is_organic(numbers, bonds)
    return bonding.contacts(structure, bonds.where(organic)).overfull() | _buried(structure, bonds)


def _is_impossible(structure: Structure, bonds: Pairs, crowded: np.ndarray) -> bool:
    numbers = structure.numbers
    heavy = np.bincount(bonds.ends[:, (numbers[bonds.ends] != H).all(axis=0)].ravel(), minlength=len(numbers))
    return heavy[crowded].max() > 4 or (numbers[crowded] != O).sum() > _FEW * (numbers == C).sum()


def _short_of_hydrogens(structure: Structure, bonds: Pairs) -> np.ndarray:
    """(atoms,) bool. An atom on a metal may have given up its hydrogen, so it is never counted."""
    numbers, organic = structure.numbers, bonding.is_organic(structure.numbers, bonds)
    own = bonds.where(organic)
    gap = _has_gap(numbers, own, pull(len(numbers), own.ends, bonding.bond_directions(structure, own)))
    gap[bonds.ends[:, ~organic]] = False
    return gap


def _has_gap(numbers: np.ndarray, organic: Pairs, pulls: np.ndarray) -> np.ndarray:
    """(atoms,) bool: those whose angles and bond lengths leave room for a hydrogen that is not there."""
    ends, count = organic.ends, len(numbers)
    degree = np.bincount(ends.ravel(), minlength=count)
    to_hydrogen = numbers[ends[::-1]] == H
    shortest = np.full(count, np.inf)
    np.minimum.at(shortest, ends.ravel(), np.where(to_hydrogen, np.inf, organic.distance).ravel())
    on_carbon = np.zeros(count, bool)
    on_carbon[ends[numbers[ends[::-1]] == C]] = True
    hydrogens = np.bincount(ends[to_hydrogen], minlength=count)
    carbon = (
        ((degree == 1) | ((degree == 2) & (pulls > bonding.BENT))) & (shortest > _TRIPLE)
        | ((degree == 2) & (pulls > _PYRAMIDAL))
        | ((degree == 3) & (pulls > _PYRAMIDAL) & (shortest > _SINGLE_AT_CARBON))
    )
    terminal = on_carbon & (degree == 1)
    nitrogen = terminal & (shortest > _SINGLE_TO_NITROGEN)
    nitrogen |= on_carbon & (degree == 2) & (shortest > np.where(hydrogens, 1.33, 1.44))
    oxygen = terminal & (shortest > _SINGLE_TO_OXYGEN)
    return (carbon & (numbers == C)) | (nitrogen & (numbers == N)) | (oxygen & (numbers == O))


def _in_solvent(structure: Structure, bonds: Pairs) -> np.ndarray:
    """(atoms,) bool: those of small free molecules, which X-rays seldom show in full."""
    parts = bonds.parts(len(structure))
    return ~parts.endless & (parts.totals(structure.numbers > H) <= MAX_SOLVENT_ATOMS)
