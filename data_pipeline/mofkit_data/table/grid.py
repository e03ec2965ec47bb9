"""Cells of text, as every format gives them, before any column has a meaning."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_TABLE_BYTES

_BYTES_PER_CELL = 16


@dataclass(frozen=True)
class Grid:
    names: Sequence[str] | None
    """One for each column, or None for a file without a header."""
    columns: Sequence[pa.ChunkedArray]

    @classmethod
    def of_rows(cls, names: Sequence[str] | None, rows: Sequence[Sequence[str]]) -> "Grid":
        """Short rows, and a short header, are filled with blanks."""
        width = max(map(len, [names or (), *rows]))
        check_cells(width * len(rows))
        columns = [[row[i] if i < len(row) else "" for row in rows] for i in range(width)]
        names = None if names is None else [*names, *[""] * (width - len(names))]
        return cls(names, [pa.chunked_array([pa.array(cells, pa.string())]) for cells in columns])

    def tidy(self) -> "Grid":
        """Cells stripped and null where blank; no empty rows, repeated headers or nameless empty columns."""
        names = [" ".join(name.split()) for name in self.names or [""] * len(self.columns)]
        named = zip(names, map(_strip, self.columns), strict=True)
        kept = [(name, column) for name, column in named if name or column.null_count < len(column)]
        if not kept:
            raise InputError("the table has no rows")
        differs = (pc.fill_null(pc.not_equal(column, name), False) for name, column in kept)
        is_data = reduce(pc.or_, differs)
        if not pc.any(is_data).as_py():
            raise InputError("the table has no rows")
        whole = pc.all(is_data).as_py()
        columns = [column if whole else column.filter(is_data) for _, column in kept]
        return Grid(None if self.names is None else [name for name, _ in kept], columns)


def check_cells(cells: int) -> None:
    """A small file can describe a vast, nearly empty table."""
    if cells > (limit := MAX_TABLE_BYTES // _BYTES_PER_CELL):
        raise InputError(f"the table has {cells:,} cells or more; the limit is {limit:,}")


def _strip(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    blank = pc.equal(pc.binary_length(column), 0)
    return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column
