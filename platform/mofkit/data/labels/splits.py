"""Which rows train, validate and test. Copies of one MOF always stay together.

Each MOF draws its side from a hash of its key and the seed, so it keeps that side whatever other rows come
or go. Only where that would leave a part far from its share do the MOFs next in line change sides.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from mofkit_data.errors import InputError
from mofkit_data.io.table import categories

HELD_OUT = 0.15
# Each fold is scored anyway, so validation takes less from training.
FOLD_VALIDATION = 0.1
# The bounds of a held-out part, and of one group in it, as multiples of its share.
SMALLEST, LARGEST, LARGEST_GROUP = 0.5, 3, 1.35
SMALLEST_FOLD = 1 / 3
# A conformal 90% interval needs this many validation rows.
INTERVAL_ROWS = 9
_SPELLINGS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing"),
}
_LEADER, _TEST, _VAL, _ORDER = range(4)


@dataclass(frozen=True)
class Split:
    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    @property
    def seen(self) -> np.ndarray:
        """The rows that shape the model."""
        return np.concatenate([self.train, self.val])


def _draws(keys: Sequence[str], seed: int) -> np.ndarray:
    """(keys, 4) independent numbers, uniform from 0 to 1."""
    digests = b"".join(hashlib.sha256(f"{seed} {key}".encode()).digest() for key in keys)
    return np.frombuffer(digests, "<u8").reshape(-1, 4) / 2**64


def _interval_rows(expected: float) -> int:
    """Chance must not cost a model its intervals."""
    return INTERVAL_ROWS if round(expected) >= INTERVAL_ROWS else 1


class Splitter:
    """`keys` and `groups` cover the whole corpus, and each method splits some of its rows."""

    def __init__(self, keys: Sequence[str], groups: np.ndarray, seed: int) -> None:
        self.keys, self.groups, self.seed = keys, groups, seed

    def at_random(self, rows: np.ndarray, folds: int | None) -> list[Split]:
        if not folds:
            rest, test = self._hold_out(rows, _TEST, HELD_OUT, 1)
            least = _interval_rows(HELD_OUT * len(rows))
            return [Split(*self.validation(rest, HELD_OUT / (1 - HELD_OUT), least), test)]
        return [
            Split(*self.validation(np.setdiff1d(rows, test), FOLD_VALIDATION), test)
            for test in self._folds(rows, folds)
        ]

    def validation(self, rows: np.ndarray, share: float, least: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The training rows and the validation rows."""
        return self._hold_out(rows, _VAL, share, max(least, _interval_rows(share * len(rows))))

    def by_family(
        self, rows: np.ndarray, families: Sequence[frozenset[str]], folds: int | None
    ) -> list[Split]:
        """A row goes with one of its families. Training drops the rows that have a tested family too."""
        leading = self._leading_families(rows, families)

        def without(part: np.ndarray, test: np.ndarray) -> np.ndarray:
            tested = {leading[row] for row in test}
            return part[np.array([not families[row] & tested for row in part], bool)]

        return [
            Split(without(split.train, split.test), without(split.val, split.test), split.test)
            for split in self._of(leading).at_random(rows, folds)
        ]

    def of_families(self, rows: np.ndarray, families: Sequence[frozenset[str]]) -> "Splitter":
        """One that keeps each family together."""
        return self._of(self._leading_families(rows, families))

    def _of(self, keys: list[str]) -> "Splitter":
        return type(self)(keys, np.unique(keys, return_inverse=True)[1], self.seed)

    def even_folds(self, rows: np.ndarray, folds: int) -> list[np.ndarray]:
        """To cross-validate within the rows that are not tested. The folds are as even as can be."""
        names, sizes, _ = self._in_line(rows, _VAL)
        _require_groups(len(names), folds)
        places, totals = np.zeros(len(names), int), np.zeros(folds)
        for group in np.argsort(-sizes, kind="stable"):
            places[group] = totals.argmin()
            totals[places[group]] += sizes[group]
        return [rows[np.isin(self.groups[rows], names[places == fold])] for fold in range(folds)]

    def sample(self, rows: np.ndarray, count: int, values: np.ndarray) -> np.ndarray:
        """`values` tell apart the rows of one MOF, such as the points of its isotherm."""
        draws = _draws([f"{self.keys[row]} {values[row].tolist()}" for row in rows], self.seed)
        return np.sort(rows[np.argsort(draws[:, _ORDER])[:count]])

    def _leading_families(self, rows: np.ndarray, families: Sequence[frozenset[str]]) -> list[str]:
        names = sorted(frozenset().union(*families))
        draw = dict(zip(names, _draws(names, self.seed)[:, _TEST], strict=True))
        return [min(own, key=draw.__getitem__, default="") for own in families]

    def _in_line(self, rows: np.ndarray, purpose: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The groups among the rows, their sizes and their draws, from the lowest draw up."""
        order = np.argsort(self._row_draws[:, _LEADER])
        names, first = np.unique(self.groups[order], return_index=True)
        present, sizes = np.unique(self.groups[rows], return_counts=True)
        draws = self._row_draws[order[first][np.searchsorted(names, present)], purpose]
        line = np.argsort(draws)
        return present[line], sizes[line], draws[line]

    @cached_property
    def _row_draws(self) -> np.ndarray:
        return _draws(self.keys, self.seed)

    def _hold_out(
        self, rows: np.ndarray, purpose: int, share: float, least: int
    ) -> tuple[np.ndarray, np.ndarray]:
        names, sizes, draws = self._in_line(rows, purpose)
        expected = share * len(rows)
        fits = sizes <= max(LARGEST_GROUP * expected, min(sizes, default=0))
        # Beside one huge group, as pcu is among nets, the test rows must leave some for validation.
        fewest = max(least, SMALLEST * min(expected, sizes[fits].sum()))
        most_groups = len(names) - (2 if purpose == _TEST else 1)
        chosen: list[int] = []
        total = 0
        for name, size, draw in zip(names[fits], sizes[fits], draws[fits], strict=True):
            is_full = draw >= share or total >= LARGEST * expected
            if (is_full and total >= fewest) or len(chosen) >= most_groups:
                break
            chosen.append(name)
            total += size
        held = np.isin(self.groups[rows], chosen)
        return rows[~held], rows[held]

    def _folds(self, rows: np.ndarray, folds: int) -> list[np.ndarray]:
        names, sizes, draws = self._in_line(rows, _TEST)
        _require_groups(len(names), folds)
        before, fewest = np.cumsum([0, *sizes]), SMALLEST_FOLD * len(rows) / folds
        cuts = [0]
        for later in range(folds - 1, 0, -1):
            earliest = np.searchsorted(before, before[cuts[-1]] + fewest)
            latest = np.searchsorted(before, len(rows) - later * fewest, side="right") - 1
            cut = np.clip(np.searchsorted(draws, 1 - later / folds), earliest, latest)
            cuts.append(int(np.clip(cut, cuts[-1] + 1, len(names) - later)))
        return [rows[np.isin(self.groups[rows], part)] for part in np.split(names, cuts[1:])]


def _require_groups(count: int, folds: int) -> None:
    if count < folds:
        raise InputError(f"{folds} folds need as many distinct groups of MOFs, and there are {count}")


def marked_parts(column: pa.ChunkedArray) -> np.ndarray:
    """Each cell of a split column as train, val or test, or else as it is written."""
    part_of = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings}
    return np.array([part_of.get(cell.lower(), cell) if cell else "" for cell in categories(column)], str)


def by_column(column: pa.ChunkedArray, name: str, rows: np.ndarray, splitter: Splitter) -> Split:
    """A blank cell leaves its row out. Without `val` rows, some of the training rows serve."""
    parts = marked_parts(column.take(rows))
    if strange := next((part for part in parts.tolist() if part and part not in _SPELLINGS), None):
        raise InputError(f"the split column {name!r} holds {strange!r}; it may hold train, val and test")
    train, val, test = (rows[parts == part] for part in _SPELLINGS)
    if not len(val):
        train, val = splitter.validation(train, HELD_OUT)
    return Split(train, val, test)


def reunited(split: Split, groups: np.ndarray) -> Split:
    """Where a split cuts a group, all its rows go to the side that is held out most."""
    rows = np.sort(np.concatenate([split.seen, split.test]))
    tested = np.isin(groups[rows], groups[split.test])
    validated = np.isin(groups[rows], groups[split.val]) & ~tested
    return Split(rows[~tested & ~validated], rows[validated], rows[tested])


def kept_apart(split: Split, groups: np.ndarray) -> Split:
    """Where a split cuts a group, as a user's own column may, only its held-out rows stay."""
    val = split.val[~np.isin(groups[split.val], groups[split.test])]
    held_out = groups[np.concatenate([val, split.test])]
    return Split(split.train[~np.isin(groups[split.train], held_out)], val, split.test)
