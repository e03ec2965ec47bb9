"""Tables of ids, MOFids and labels, however they were saved."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa

from mofkit_data.io.table.classes import categories
from mofkit_data.io.table.columns import find_column, has_ids, name_columns, same_id
from mofkit_data.io.table.files import is_table, is_workbook, named_errors, read_grid
from mofkit_data.io.table.grid import Hints
from mofkit_data.io.table.header import without_margins
from mofkit_data.io.table.values import numbers, with_decimal_points

__all__ = [
    "Hints",
    "categories",
    "find_column",
    "has_ids",
    "is_table",
    "is_workbook",
    "numbers",
    "read_grid",
    "read_table",
    "same_id",
    "with_decimal_points",
]


def read_table(
    path: Path,
    *,
    id_column: str | None = None,
    mofid_column: str | None = None,
    sheet: str | None = None,
    is_id: Callable[[str], bool] | None = None,
) -> pa.Table:
    """Every column as text, null where blank: `id`, then `mofid` if there is one, then the others.

    `is_id` tells a first row of data from a header, as in a plain list of ids.
    """
    grid = read_grid(path, Hints([name for name in (id_column, mofid_column) if name], sheet, is_id))
    with named_errors(path):
        return with_decimal_points(without_margins(name_columns(grid, id_column, mofid_column)))
