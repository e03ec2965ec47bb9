"""xlsx, Parquet, JSON Lines and `.smi`."""

import json
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ARCHIVE_EXPANSION, MAX_TABLE_BYTES
from mofkit_data.mofid import TAIL_MARK
from mofkit_data.table.grid import Grid, check_cells
from mofkit_data.table.header import HEAD_ROWS, find_header, named_header

_SMI_LINE = re.compile(r"([^\s;]*(?:\s+MOFid-v1\.[^\s;]*)?)(?:;([^\t]*))?\s*(.*)", re.IGNORECASE)


def read_xlsx(path: Path, given: Sequence[str]) -> Grid:
    try:
        sheets = _sheets(path)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"this is not a readable .xlsx workbook ({error})") from None
    tables = [title for title, rows in sheets.items() if _lists_mofs(rows[:HEAD_ROWS], given)] or list(sheets)
    if len(tables) > 1:
        raise InputError(f"the sheets {', '.join(map(repr, tables))} each hold a table; save one on its own")
    rows = sheets[tables[0]] if tables else []
    names, start = find_header(rows[:HEAD_ROWS], given)
    return Grid.of_rows(names, rows[start:])


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows with content of each visible sheet that has any."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    _check_unpacked(size, min(MAX_TABLE_BYTES, MAX_ARCHIVE_EXPANSION * path.stat().st_size))
    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # They are about styles.
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Many writers state a wrong size.
            for row in sheet.iter_rows() if sheet.sheet_state == "visible" else ():
                check_cells(cells := cells + len(row) + 1)
                if any(texts := [_cell_text(cell) for cell in row]):
                    sheets.setdefault(sheet.title, []).append(texts)
    return sheets


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # An id shown as 007.
    return str(cell.value).strip()


def _lists_mofs(head: Sequence[Sequence[str]], given: Sequence[str]) -> bool:
    return named_header(head, given) is not None or any(TAIL_MARK.search(" ".join(row)) for row in head)


def _check_unpacked(size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"the table unpacks to {size:,} bytes; the limit for this file is {limit:,}")


def read_parquet(path: Path, _given: Sequence[str]) -> Grid:
    import pyarrow.parquet as pq

    try:
        meta = pq.read_metadata(path)
        check_cells(meta.num_rows * meta.num_columns)
        size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        _check_unpacked(size, MAX_TABLE_BYTES)
        # Repeated text is stored once, so it is measured before it is spelt out.
        table = pq.ParquetFile(path, read_dictionary=range(meta.num_columns)).read()
        _check_unpacked(
            sum(_text_bytes(chunk) for column in table for chunk in column.chunks), MAX_TABLE_BYTES
        )
        return Grid(table.column_names, [_as_text(column) for column in table])
    except pa.ArrowException as error:
        raise InputError(f"this is not a readable Parquet file ({error})") from None


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type):
        return chunk.nbytes
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_nested(column.type):
        texts = [None if value is None else str(value) for value in column.to_pylist()]
        return pa.chunked_array([texts], pa.string())
    return column.cast(pa.string())


def read_json_lines(path: Path, _given: Sequence[str]) -> Grid:
    position: dict[str, int] = {}
    rows = []
    cells = 0
    for number, line in _lines(path):
        try:
            # Numbers stay as they were written: an id may be one.
            record = dict(_flat(json.loads(line, parse_int=str, parse_float=str, parse_constant=str)))
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f'line {number} is not one JSON object, such as {{"id": "a"}}') from None
        for name in record:
            position.setdefault(name, len(position))
        check_cells(cells := cells + len(position))
        rows.append([record.get(name, "") for name in position])
    return Grid.of_rows(list(position), rows)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested objects give names such as `outputs.pbe.bandgap`, as in QMOF's own table."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, str(value)


def read_smi(path: Path, _given: Sequence[str]) -> Grid:
    """Each line is a MOFid or bare SMILES, and then perhaps a name."""
    matches = (_SMI_LINE.match(line) for _, line in _lines(path) if not line.startswith("#"))
    rows = [[match[1], match[2] or match[3]] for match in matches if match]
    if rows and rows[0][0].lower() in ("smiles", "mofid"):
        del rows[0]
    return Grid.of_rows(["mofid", "id"] if any(name for _, name in rows) else ["mofid"], rows)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open(encoding="utf-8-sig") as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())
