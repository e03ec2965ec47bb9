"""CSV and TSV, whatever the separator."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from mofkit_data.chem.mofid import TAIL_MARK
from mofkit_data.errors import InputError
from mofkit_data.io.table.grid import Grid, Hints
from mofkit_data.io.table.header import HEAD_ROWS, find_header, is_number, named_header
from mofkit_data.io.table.text import decoded
from mofkit_data.limits import MAX_CIF_BYTES

FORMULA = r"'*[=+\-@\t\r]"
"""How text begins that results guard with an apostrophe."""

_ONE_COLUMN = "\x1f"
# On a tie the first wins: commas also stand in numbers and between nets.
_SEPARATORS = ("\t", ";", ",", "|", _ONE_COLUMN)
_WHOLE_MOFID = re.compile(rf"[^,;\t|]*(?:{TAIL_MARK.pattern})[^;\t|,]*(?:,[\w-]+\.\w+)?(?:;[^;\t|]*)?", re.I)
_FIRST_NET = re.compile(rf"(?:{TAIL_MARK.pattern})[\w-]+$", re.I)
_SECOND_NET = re.compile(r"[\w-]+\.cat\d", re.I)
_COMMENT = re.compile(rb"(?<![^\r\n])#[^\r\n]*")

Line = tuple[int, list[str]]

csv.field_size_limit(MAX_CIF_BYTES)  # A cell may hold a whole CIF.


def read_delimited(content: bytes, hints: Hints) -> Grid:
    data = decoded(content).encode()
    if hints.is_list:
        data = _COMMENT.sub(b"", data)
    separator = max(_SEPARATORS, key=lambda separator: _fit(data, separator, hints))
    head = list(islice(_lines(data, separator), HEAD_ROWS))
    names, start = find_header([row for _, row in head], hints)
    if start == len(head):
        raise InputError("the table has no rows")
    width = len(names) if names else Counter(len(row) for _, row in head[start:]).most_common(1)[0][0]
    if (columns := _read_regular(data, separator, width, skip=head[start][0] - 1)) is not None:
        grid = Grid(names, columns)
    else:
        lines = islice(_lines(data, separator), start, None)
        grid = Grid.of_rows(names, [line[1] if hints.is_list else _fitted(line, width) for line in lines])
    return Grid(grid.names, [_unguarded(column) for column in grid.columns])


def _lines(data: bytes, separator: str) -> Iterator[Line]:
    """The rows that are not empty, each with the number of its first line."""
    with io.TextIOWrapper(io.BytesIO(data), "utf-8") as file:
        reader, number = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True), 1
        try:
            for row in reader:
                if any(cell.strip() for cell in row):
                    yield number, _with_nets_joined(row) if separator == "," else row
                number = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {number} has a misplaced or unclosed quote ({error})") from None


def _with_nets_joined(row: list[str]) -> list[str]:
    """Mends a MOFid that ends in `nbo,fof.cat0` and was written without quotes."""
    for i in range(1, len(row)):
        if _SECOND_NET.match(row[i]) and _FIRST_NET.search(row[i - 1]):
            return [*row[: i - 1], f"{row[i - 1]},{row[i]}", *row[i + 1 :]]
    return row


def _fit(data: bytes, separator: str, hints: Hints) -> tuple[int, int, int]:
    """How well a separator cuts the head: into a known header, then into values, then at all."""
    rows = []
    with contextlib.suppress(InputError):  # Quotes are misplaced under every separator but the right one.
        for _, row in islice(_lines(data, separator), HEAD_ROWS):
            rows.append(row)
    header = named_header(rows, hints)
    if header is not None:
        width = len(rows[header])
        return width, sum(len(row) == width for row in rows), separator == _ONE_COLUMN
    values = sum(map(hints.is_entry or _is_value, chain.from_iterable(rows)))
    return 0, values, sum(len(row) > 1 for row in rows)


def _is_value(cell: str) -> bool:
    return is_number(cell) or bool(_WHOLE_MOFID.fullmatch(cell))


def _read_regular(data: bytes, separator: str, width: int, skip: int) -> Sequence[pa.ChunkedArray] | None:
    """Arrow's reader, ten times as fast as Python's; None for ragged rows or doubtful quotes."""
    if data.count(b'"') % 2 or f'{separator} "'.encode() in data:
        return None
    names = [str(i) for i in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=MAX_CIF_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _fitted(line: Line, width: int) -> list[str]:
    number, row = line
    if any(cell.strip() for cell in row[width:]):
        raise InputError(
            f"line {number} has {len(row)} cells where the table has {width} columns; "
            "put a value that holds the separator in double quotes"
        )
    return row[:width]


def _unguarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Undoes the two ways of keeping text from a spreadsheet: `'=1+1` and `="007"`."""
    for start, pattern in (('="', r'^="([^"]*)"$'), ("'", f"^'({FORMULA})")):
        if pc.any(pc.starts_with(column, start)).as_py():
            column = pc.replace_substring_regex(column, pattern, r"\1", max_replacements=1)
    return column
