"""The columns of the user's tables that travel with the records: extra inputs, and those of `--keep`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError
from mofkit_data.io.table import has_ids, read_table, same_id
from mofkit_data.io.table.values import without_blanks
from mofkit_data.sources import bare_name

# A kept column may have any name, such as `note`, so among a record's columns it stands behind this.
KEPT = "kept:"
# Without leading zeros: 007 is a code.
_WHOLE = r"-?(?:0|[1-9][0-9]*)"
_SPELLINGS = {
    pa.int64(): _WHOLE,
    pa.float64(): rf"(?:{_WHOLE}(?:\.[0-9]*)?|-?\.[0-9]+)(?:e[+-]?[0-9]+)?",
    pa.bool_(): "true|false",
}


def carried(table: pa.Table, columns: Sequence[str]) -> dict[str, pa.ChunkedArray]:
    """Those of `columns` that the table has: an extra input in any letter case."""
    names = table.column_names
    present = {name.casefold(): name for name in names} | {KEPT + name: name for name in names}
    found = {name: present.get(name if name.startswith(KEPT) else name.casefold()) for name in columns}
    return {name: table[own] for name, own in found.items() if own is not None}


def type_of(columns: Sequence[pa.ChunkedArray]) -> pa.DataType:
    """What their text spells throughout: whole numbers, numbers, true and false, or else text."""
    cells = without_blanks(pa.chunked_array([part for one in columns for part in one.chunks], pa.string()))
    for kind, spelling in _SPELLINGS.items():
        fits = pc.match_substring_regex(cells, f"^(?:{spelling})$", ignore_case=True)
        if pc.all(fits).as_py():
            with suppress(pa.ArrowInvalid):  # Too many digits for a number, so it is a code too.
                return cells.cast(kind).type
            break
    return pa.string()


def typed(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    return cells if kind == pa.string() else without_blanks(cells).cast(kind)


class FeatureTable:
    """Extra inputs by id. An id may have several rows, such as the pressures of an isotherm."""

    def __init__(self, path: Path, id_column: str | None, sheet: str | None) -> None:
        self.name, self.table = path.name, read_table(path, id_column=id_column, sheet=sheet)
        if not has_ids(self.table):
            raise InputError(f"{path} has no id column to match the MOFs by; name it with --id-column")
        self.rows: dict[str, list[int]] = defaultdict(list)
        self.spellings: dict[str, set[str]] = defaultdict(set)
        for row, id in enumerate(self.table["id"].to_pylist()):
            if id is not None:
                self.rows[key := same_id(id)].append(row)
                self.spellings[key.casefold()].add(key)
                self.spellings[bare_name(key).casefold()].add(key)
        self.repeats_ids = any(len(rows) > 1 for rows in self.rows.values())

    def joined(self, records: pa.Table, columns: Sequence[str], needed: Collection[str]) -> pa.Table:
        """Each record once for each of its rows. One without any fails, if a `needed` column is blank."""
        found: list[Sequence[int | None]] = [
            self._rows_of(id or "") or [None] for id in records["id"].to_pylist()
        ]
        rows = pa.array([row for own in found for row in own], pa.int64())
        records = records.take([place for place, own in enumerate(found) for _ in own])
        cells = dict(zip(records.column_names, records.columns, strict=True))
        blank = pa.nulls(len(records), pa.string())
        for name, column in carried(self.table, columns).items():
            cells[name] = pc.coalesce(column.take(rows), cells.get(name, blank))
            if name in needed:
                lacking = pc.and_(rows.is_null(), cells[name].is_null())
                cause = pc.if_else(lacking, f"no row of {self.name} has this id", blank)
                cells["error"] = pc.coalesce(cells.get("error", blank), cause)
        return pa.table(cells)

    def _rows_of(self, id: str) -> list[int]:
        """`runs/mof5/CONTCAR` answers to `mof5` too, and an id to another letter case if only one fits."""
        for name in (same_id(id), *reversed(same_id(id).split("/"))):
            keys = {name} if name in self.rows else self.spellings.get(name.casefold(), set())
            if len(keys) == 1:
                return self.rows[min(keys)]
        return []
