"""Excel workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mofkit_data.chem.mofid import TAIL_MARK
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.io.table.grid import Grid, Hints, check_cells, check_unpacked
from mofkit_data.io.table.header import HEAD_ROWS, find_header, named_header
from mofkit_data.limits import MAX_ARCHIVE_EXPANSION, MAX_TABLE_BYTES

_NEVER_CALCULATED = re.compile(rb'fullCalcOnLoad="(?:1|true)"')


@dataclass
class _Sheet:
    rows: list[list[str]] = field(default_factory=list)
    """Those with content."""
    valueless: set[tuple[int, int]] = field(default_factory=set)
    """The row and column of each cell that is stored without a value: a styled blank, or a formula."""


def read_workbook(content: bytes, hints: Hints) -> Grid:
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            rows = _rows(content, hints)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"this is not a readable .xlsx workbook ({error})") from None
    names, start = find_header(rows[:HEAD_ROWS], hints)
    return Grid.of_rows(names, rows[start:])


def _rows(content: bytes, hints: Hints) -> list[list[str]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        _check_members(archive.infolist(), len(content))
        # XlsxWriter stores 0 for every formula, and marks the workbook for Excel to calculate.
        zero_is_unsaved = bool(_NEVER_CALCULATED.search(archive.read("xl/workbook.xml")))
    sheets = _read(_offered(_worksheets(content, values=True), hints.sheet), zero_is_unsaved)
    filled = [title for title, sheet in sheets.items() if sheet.rows]
    tables = [title for title in filled if _lists_mofs(sheets[title].rows[:HEAD_ROWS], hints)] or filled
    if len(tables) > 1:
        raise InputError(
            f"the sheets {', '.join(map(repr, tables))} each hold a table; choose one with --sheet"
        )
    if not tables:
        return []
    if valueless := sheets[tables[0]].valueless:
        _refuse_unsaved_formulas(_worksheets(content, values=False)[tables[0]], valueless)
    return sheets[tables[0]].rows


def _check_members(members: Sequence[zipfile.ZipInfo], size: int) -> None:
    unpacked = sum(member.file_size for member in members)
    check_unpacked(unpacked, min(MAX_TABLE_BYTES, MAX_ARCHIVE_EXPANSION * size))
    # zipfile would unpack any other method without regard to the size that the member states.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise ValueError("it is compressed by a method that workbooks do not use")


def _worksheets(content: bytes, values: bool) -> dict[str, Any]:
    """openpyxl gives either the formulas or their saved values."""
    import openpyxl

    sheets = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=values).worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # Many writers state a wrong size.
    return {sheet.title: sheet for sheet in sheets}


def _offered(sheets: dict[str, Any], wanted: str | None) -> list[Any]:
    if not wanted:
        return [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
    by_name = {title.strip().casefold(): sheet for title, sheet in sheets.items()}
    if (name := wanted.strip().casefold()) not in by_name:
        raise unknown_name("sheet", wanted, sheets)
    return [by_name[name]]


def _read(worksheets: Sequence[Any], zero_is_unsaved: bool) -> dict[str, _Sheet]:
    sheets, cells = {}, 0
    for worksheet in worksheets:
        sheet = sheets[worksheet.title] = _Sheet()
        for row in worksheet.iter_rows():
            check_cells(cells := cells + len(row) + 1)
            if any(texts := [_cell_text(cell) for cell in row]):
                sheet.rows.append(texts)
            sheet.valueless.update(
                (cell.row, cell.column) for cell in row if _lacks_value(cell, zero_is_unsaved)
            )
    return sheets


def _lacks_value(cell: Any, zero_is_unsaved: bool) -> bool:
    """A formula whose saved value is empty text has the type `str`. A gap in a row has no position."""
    if cell.value is None:
        return cell.data_type != "str" and hasattr(cell, "row")
    return zero_is_unsaved and cell.value == 0


def _refuse_unsaved_formulas(worksheet: Any, valueless: set[tuple[int, int]]) -> None:
    for row in worksheet.iter_rows(max_row=max(valueless)[0]):
        for cell in row:
            if cell.data_type == "f" and (cell.row, cell.column) in valueless:
                raise InputError(
                    f"cell {cell.coordinate} of the sheet {worksheet.title!r} is a formula with no saved "
                    "value; open the workbook in a spreadsheet program, recalculate it and save it"
                )


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # An id shown as 007.
    return str(cell.value).strip()


def _lists_mofs(head: Sequence[Sequence[str]], hints: Hints) -> bool:
    return named_header(head, hints) is not None or any(TAIL_MARK.search(" ".join(row)) for row in head)
