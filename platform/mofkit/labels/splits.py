"""Which rows train, validate and test. Copies of one MOF always stay together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mofkit_data.errors import InputError
from mofkit_data.table import categories

HELD_OUT = 0.15
# A held-out part may exceed its share by this factor, as whole groups go into it.
LEEWAY = 1.35
_SPELLINGS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def by_column(column: pa.ChunkedArray, name: str, rows: np.ndarray, groups: np.ndarray, seed: int) -> Split:
    """A blank cell leaves its row out. Without `val` rows, some of the training rows serve."""
    part_of = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings}
    cells = [cell and cell.lower() for cell in categories(column.take(rows))]
    if strange := next((cell for cell in cells if cell and cell not in part_of), None):
        raise InputError(f"the split column {name!r} holds {strange!r}; it may hold train, val and test")
    parts = np.array([part_of.get(cell or "", "") for cell in cells])
    train, val, test = (rows[parts == part] for part in _SPELLINGS)
    if not len(val):
        train, val = hold_out(train, groups, round(HELD_OUT * len(train)), np.random.default_rng(seed))
    return Split(train, val, test)


def by_groups(rows: np.ndarray, groups: np.ndarray, folds: int | None, seed: int) -> list[Split]:
    random = np.random.default_rng(seed)
    if not folds:
        rest, test = hold_out(rows, groups, round(HELD_OUT * len(rows)), random)
        return [Split(*hold_out(rest, groups, round(HELD_OUT * len(rows)), random), test)]
    from sklearn.model_selection import GroupKFold

    if (distinct := len(np.unique(groups[rows]))) < folds:
        raise InputError(f"{folds} folds need as many distinct groups of MOFs, and there are {distinct}")
    shuffled = random.permutation(groups.max() + 1)[groups]
    return [
        # Each fold is scored anyway, so validation takes less from training.
        Split(*hold_out(rows[rest], groups, round(0.1 * len(rest)), random), rows[test])
        for rest, test in GroupKFold(folds).split(rows, groups=shuffled[rows])
    ]


def kept_apart(split: Split, groups: np.ndarray) -> Split:
    """Where a split cuts a group, as a user's own column may, only its held-out rows stay."""
    val = split.val[~np.isin(groups[split.val], groups[split.test])]
    held_out = groups[np.concatenate([val, split.test])]
    return Split(split.train[~np.isin(groups[split.train], held_out)], val, split.test)


def hold_out(
    rows: np.ndarray, groups: np.ndarray, count: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rest, and about `count` rows in whole groups."""
    names, sizes = np.unique(groups[rows], return_counts=True)
    chosen, total = [], 0
    for group in random.permutation(len(names)):
        if total >= count:
            break
        if total + sizes[group] <= count * LEEWAY:
            chosen.append(names[group])
            total += sizes[group]
    if not chosen and len(names) > 1:
        chosen.append(names[sizes.argmin()])
    held = np.isin(groups[rows], chosen)
    return rows[~held], rows[held]


def by_chemistry(
    rows: np.ndarray, keys: Sequence[frozenset[str]], folds: int | None, seed: int
) -> list[Split]:
    """A row is grouped by its rarest key. Training drops the rows that share a held-out group's key."""
    counts = Counter(key for row in rows for key in keys[row])
    rarest = np.array([min(own, key=lambda key: (counts[key], key), default="") for own in keys])

    def without(part: np.ndarray, held_out: np.ndarray) -> np.ndarray:
        taken = set(rarest[held_out])
        return part[[not keys[row] & taken for row in part]] if len(part) else part

    splits = by_groups(rows, np.unique(rarest, return_inverse=True)[1], folds, seed)
    return [Split(without(one.train, one.test), without(one.val, one.test), one.test) for one in splits]
