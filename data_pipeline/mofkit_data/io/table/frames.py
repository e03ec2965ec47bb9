"""Data frames as tables of text. Unlike a file, a frame keeps every row, even an empty one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from mofkit_data.errors import InputError
from mofkit_data.io.table.columns import name_columns
from mofkit_data.io.table.grid import Grid, as_text, stripped


class Frame(NamedTuple):
    table: pa.Table
    """Named as `read_table` names a file's columns."""
    structures: Sequence[Any] | None
    """The cells of the column that holds structures as objects. The table has its text cells as `cif`."""


def is_frame(item: Any) -> bool:
    return hasattr(item, "columns")


def read_frame(
    frame: Any, is_structure: Callable[[Any], bool], id_column: str | None, mofid_column: str | None
) -> Frame:
    """A pandas frame, whose named index counts as columns, or anything that Arrow takes as a table."""
    structures = {}
    if hasattr(frame, "iloc"):
        labelled = [*frame.items()]
        labelled += [
            (name, frame.index.get_level_values(level))
            for level, name in enumerate(frame.index.names)
            if name is not None and name not in frame.columns
        ]
        labels, columns = [label for label, _ in labelled], []
        for label, cells in labelled:
            if cells.dtype == object and any(map(is_structure, cells)):
                structures[_name(label)] = cells.tolist()
            columns.append(_pandas_text(cells, is_structure))
    else:
        table = pa.table(frame)
        labels, columns = table.column_names, [as_text(column) for column in table.columns]
    if not columns or not len(frame):
        raise InputError("the data frame holds no MOF")
    if len(structures) > 1:
        raise InputError(f"the columns {', '.join(map(repr, structures))} each hold structures; keep one")

    headed = (
        any(isinstance(label, str | tuple) for label in labels) or id_column or mofid_column or structures
    )
    names = [_name(label) for label in labels]
    grid = Grid(names if headed else None, [stripped(column) for column in columns])
    table = name_columns(grid, id_column, mofid_column, next(iter(structures), None))
    if not {"mofid", "cif"} & set(table.column_names):
        # No cell is ever taken for a path, so each row will be told that it holds no structure.
        cif_name = next((name for name in names if name.lower() == "cif"), None)
        table = name_columns(grid, id_column, mofid_column, cif_name)
    return Frame(table, next(iter(structures.values()), None))


def _name(label: Any) -> str:
    parts = label if isinstance(label, tuple) else [label]
    return " ".join(".".join(filter(None, map(str, parts))).split())


def _pandas_text(cells: Any, is_structure: Callable[[Any], bool]) -> pa.ChunkedArray:
    if cells.dtype == "string" or (cells.dtype.kind in "iuf" and not hasattr(cells, "sparse")):
        return as_text(pa.chunked_array(pa.array(cells, from_pandas=True)))
    blanks = cells.isna()
    texts = [
        None if blank or is_structure(cell) else _text(cell)
        for cell, blank in zip(cells, blanks, strict=True)
    ]
    return pa.chunked_array([pa.array(texts, pa.string())])


def _text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    # One blank turns pandas' whole numbers into floats: the id 7 must not become 7.0.
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return text.encode(errors="replace").decode()
