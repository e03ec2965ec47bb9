"""Where a table begins: below any title, with or without a header."""

import re
from collections.abc import Sequence

import pyarrow as pa

from mofkit_data.chem.mofid import TAIL_MARK, looks_like_mofid
from mofkit_data.errors import InputError
from mofkit_data.io.table.columns import KNOWN_NAMES, name_key
from mofkit_data.io.table.grid import Hints
from mofkit_data.io.table.values import NUMBER, means_blank

HEAD_ROWS = 100
"""The rows that decide a table's layout."""

_SUMMARIES = {"total", "sum", "mean", "average", "median"}
_NUMBER = re.compile(NUMBER)

Rows = Sequence[Sequence[str]]


def find_header(head: Rows, hints: Hints) -> tuple[Sequence[str] | None, int]:
    """The header, if there is one, and the index of the first row of data. `head` has no empty rows."""
    header = named_header(head, hints)
    if header is None:
        first_data = _first_data_row(head, hints)
        header = max(range(first_data), key=lambda i: (_filled(head[i]), i), default=None)
        if header is None or not _spans(head[header], head[first_data:]):
            return None, next((i for i in range(first_data) if not _is_title(head[i])), first_data)
    return head[header], header + 1


def named_header(head: Rows, hints: Hints) -> int | None:
    """The fullest row, above any MOFid, that has a name such as `id`, or one that the user gave."""
    found = []
    for index, row in enumerate(head):
        if any(TAIL_MARK.search(cell) for cell in row):
            break
        if any(names_a_column(cell, hints) and not _recurs(head, row, i) for i, cell in enumerate(row)):
            found.append(index)
        if hints.is_entry and any(map(hints.is_entry, row)) and (found or _filled(row) > 1):
            break
    return max(found, key=lambda index: _filled(head[index]), default=None)


def names_a_column(text: str, hints: Hints) -> bool:
    return (key := name_key(text)) in KNOWN_NAMES or key in map(name_key, hints.names)


def without_margins(table: pa.Table) -> pa.Table:
    """Drops a row of units below the header, and rows such as `Total` below the data."""
    if len(table) > 1 and _is_units(table.slice(0, 1).to_pylist()[0]):
        table = table.slice(1)
    while len(table) > 1 and _is_summary(table.slice(len(table) - 1).to_pylist()[0]):
        table = table.slice(0, len(table) - 1)
    return table


def _is_units(row: dict[str, str | None]) -> bool:
    unnamed = not (row["id"] or row.get("mofid") or row.get("cif"))
    return unnamed and not any(is_number(cell) for cell in row.values() if cell)


def _is_summary(row: dict[str, str | None]) -> bool:
    return (row["id"] or "").lower().rstrip(":") in _SUMMARIES and not (row.get("mofid") or row.get("cif"))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _first_data_row(head: Rows, hints: Hints) -> int:
    if hints.is_entry:
        return next((index for index, row in enumerate(head) if any(map(hints.is_entry, row))), 0)
    for index, row in enumerate(head):
        if any(is_number(cell) or looks_like_mofid(cell) or _is_plainly_a_value(cell) for cell in row):
            return index
    # Nothing but words: a first row that shares one with its column is data.
    if head and not any(cell and _recurs(head, head[0], i) for i, cell in enumerate(head[0])):
        raise InputError(
            f"cannot tell whether the first row ({', '.join(head[0])[:80]}) is a header; "
            "add a header that calls the column of ids 'id', or name that column with --id-column"
        )
    return 0


def _recurs(head: Rows, row: Sequence[str], column: int) -> bool:
    """Whether a cell also stands in a different row, as a class does and a name does not."""
    return any(len(other) == len(row) and other[column] == row[column] and other != row for other in head)


def _is_plainly_a_value(cell: str) -> bool:
    cell = cell.strip()
    return cell.lower().endswith(".cif") or means_blank(cell)


def _spans(row: Sequence[str], data: Rows) -> bool:
    """Whether a row of words names the columns of the data, bar an index."""
    usual = sorted(map(_filled, data))[len(data) // 2]
    return _filled(row) + (not row[0].strip()) >= usual


def _is_title(row: Sequence[str]) -> bool:
    """A lone word may be an id with a blank label, and is kept."""
    first = next(cell for cell in row if cell.strip()).strip()
    return " " in first or first.startswith(("#", "sep="))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
