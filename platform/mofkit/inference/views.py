"""The rows of a model that reads several views."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.records import joined
from mofkit_data.view_spec import as_rows
from mofkit_models.blueprint import nested


def joined_views(tables: dict[str, pa.Table]) -> pa.Table:
    """The errors, traits, notes and doubts of every view hold for the row."""
    if len(tables) == 1:
        return next(iter(tables.values()))

    def cells(column: str) -> Iterator[tuple[Any, ...]]:
        return zip(*(table[column].to_pylist() for table in tables.values()), strict=True)

    rows = nested([*tables], [*map(as_rows, tables.values())])
    columns = dict(zip(rows.type.names, rows.flatten(), strict=True))
    columns["error"] = pc.coalesce(*(table["error"] for table in tables.values()))
    traits = [sorted({trait for own in row for trait in own or ()}) for row in cells("traits")]
    columns["traits"] = pa.array(traits, pa.list_(pa.string()))
    for name in ("note", "doubt"):
        texts = [joined(part for text in row if text for part in text.split("; ")) for row in cells(name)]
        columns[name] = pa.array(texts, pa.string())
    return pa.table(columns)
