"""Cells of text, as every format gives them, before any column has a meaning."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_TABLE_BYTES

_BYTES_PER_CELL = 16
_SAMPLE_ROWS = 10_000


@dataclass(frozen=True)
class Hints:
    """What the caller knows of a table before it is read."""

    names: Sequence[str] = ()
    """Names that its header may hold, besides the usual ones."""
    sheet: str | None = None
    is_entry: Callable[[str], bool] | None = None
    """Makes it a list of such entries: typed by hand, with comments and with rows of any length."""

    @property
    def is_list(self) -> bool:
        return self.is_entry is not None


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
        named = zip(names, map(stripped, self.columns), strict=True)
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


def check_unpacked(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"the table unpacks to {size:,} bytes; the limit for this file is {limit:,}")


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
    if pa.types.is_floating(column.type):
        # One blank turns pandas' whole numbers into floats, and Arrow writes long ones with an exponent.
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    return column.cast(pa.string())


def stripped(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Null where blank. A whole file in a cell stays as it is: a POSCAR may begin with an empty line."""
    bare = pc.utf8_trim_whitespace(column)
    if pc.any(pc.match_substring(bare.drop_null()[:_SAMPLE_ROWS], "\n")).as_py():
        bare = pc.if_else(pc.match_substring(bare, "\n"), column, bare)
    blank = pc.equal(pc.binary_length(bare), 0)
    return pc.if_else(blank, None, bare) if pc.any(blank).as_py() else bare
