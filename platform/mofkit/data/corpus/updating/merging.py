"""A table's labels, merged with those that the corpus has for the same MOFs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.corpus.updating.arrivals import Rows
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column, numbers
from mofkit_data.io.table.values import NUMBER, means_blank, without_blanks
from mofkit_data.records import Record

Cells = dict[str, str]
"""Those of a row that are not blank, without its id."""


def aligned(table: pa.Table, labels: pa.Table) -> pa.Table:
    """The table under the corpus's names for its columns. A column of numbers takes only numbers."""
    folded = {" ".join(name.casefold().split()) for name in labels.column_names}
    names = [
        find_column(labels.column_names, name) if " ".join(name.casefold().split()) in folded else name
        for name in table.column_names
    ]
    if len(set(names)) < len(names):
        raise InputError(f"two of the table's columns are named {max(names, key=names.count)!r}; rename one")
    table = table.rename_columns(names)
    for name in set(names[1:]) & set(labels.column_names):
        is_number = pc.match_substring_regex(without_blanks(labels[name]), f"^(?:{NUMBER})$")
        if pc.all(is_number).as_py():
            numbers(table[name], name, table["id"])
    return table


def filled(row: Record) -> Cells:
    return {name: cell for name, cell in row.items() if name != "id" and cell and not _is_blank(cell)}


def _is_blank(cell: str) -> bool:
    return means_blank(cell) and cell != "none"  # A likely class.


@dataclass
class Merge:
    """A blank never erases a label, and a label that is replaced is listed in `replaced`."""

    labels: pa.Table
    overwrite: bool
    rows: dict[int, Record] = field(default_factory=dict)
    """Those that the table names, as they become."""
    replicates: list[tuple[int, Record]] = field(default_factory=list)
    """New rows, each with the row whose MOF it has."""
    replaced: list[Record] = field(default_factory=list)
    repeated: set[int] = field(default_factory=set)
    """The rows whose labels are all in the table too."""
    added: int = 0

    def take(self, table: Mapping[Rows, list[Cells]], columns: list[str]) -> None:
        named = sorted({row for rows in table for row in rows})
        self.rows = dict(zip(named, self.labels.take(pa.array(named, pa.int64())).to_pylist(), strict=True))
        shared = [name for name in columns if name in self.labels.column_names]
        labelled = {row for row in named if filled(self.rows[row]).keys() & shared}
        left = {rows: self._fill(rows, lines) for rows, lines in table.items()}
        unmatched = {row for _, rows in left.values() for row in rows}
        # A table that repeats most labels is the user's own copy, so one that differs in it was corrected.
        is_copy = 2 * len(labelled - unmatched) > _labelled_rows(self.labels.select(shared))
        for rows, (lines, free) in left.items():
            for line in lines:
                if free and (self.overwrite or is_copy):
                    free.remove(row := max(free, key=lambda row: _agreeing(self.rows[row], line)))
                    self._write(row, line)
                else:
                    self.replicates.append((rows[0], self._common(rows) | line))
            if self.overwrite:
                for row in free:
                    self._write(row, {name: None for line in table[rows] for name in line})

    def _fill(self, rows: Rows, lines: list[Cells]) -> tuple[list[Cells], list[int]]:
        """Gives each line a row that it does not contradict. Returns the lines and the rows left over."""
        cells, left = {row: filled(self.rows[row]) for row in rows}, []
        for line in sorted(filter(None, lines), key=len, reverse=True):
            fits = {
                row: _agreeing(own, line)
                for row, own in cells.items()
                if all(_same(own[name], cell) for name, cell in line.items() if name in own)
            }
            best = [row for row, count in fits.items() if count == max(fits.values())]
            if not best:
                left.append(line)
            for row in self._meant(best, line) if len(lines) == 1 else best[:1]:
                if cells.pop(row).keys() <= line.keys():
                    self.repeated.add(row)
                self._write(row, line)
        return left, list(cells)

    def _meant(self, rows: list[int], line: Cells) -> list[int]:
        """An id's only line holds for all its rows, as a split or a descriptor does."""
        rows = list({tuple(self.rows[row].values()): row for row in reversed(rows)}.values())
        for name in line.keys() - filled(self.rows[rows[0]]).keys() if len(rows) > 1 else ():
            if name in self.labels.column_names and self._varies_within_ids(name):
                raise InputError(
                    f"the {name} of {self.rows[rows[0]]['id']!r} fits {len(rows)} rows of the corpus; "
                    "add the column that tells them apart to the table"
                )
        return rows

    def _varies_within_ids(self, name: str) -> bool:
        counts = self.labels.group_by("id").aggregate([(name, "count_distinct")])
        return pc.max(counts[f"{name}_count_distinct"]).as_py() > 1

    def _common(self, rows: Rows) -> Record:
        first, *others = (self.rows[row] for row in rows)
        return {name: cell for name, cell in first.items() if all(one.get(name) == cell for one in others)}

    def _write(self, row: int, line: Mapping[str, str | None]) -> None:
        own = self.rows[row]
        for name, cell in line.items():
            old = filled({name: own.get(name)}).get(name)
            if old and cell and _same(old, cell):
                continue
            if old:
                self.replaced.append({"id": own["id"], "column": name, "old": old, "new": cell})
            self.added += bool(cell and not old)
            own[name] = cell


def _labelled_rows(labels: pa.Table) -> int:
    return len({row for column in labels.columns for row in _filled_rows(column)})


def _filled_rows(column: pa.ChunkedArray) -> list[int]:
    return pc.indices_nonzero(without_blanks(column).is_valid()).to_pylist()


def _agreeing(row: Record, line: Cells) -> int:
    return sum(bool(row.get(name)) and _same(row[name], cell) for name, cell in line.items())


def _same(old: str, new: str) -> bool:
    """Also after a spreadsheet has saved it, with fewer digits or as `TRUE`."""
    if old == new:
        return True
    try:
        exact, saved = float(old), float(new)
    except ValueError:
        return old.lower() == new.lower() in ("true", "false")
    return math.isclose(exact, saved, rel_tol=1e-5) and any(
        float(f"{exact:.{digits}g}") == saved for digits in range(6, 18)
    )
