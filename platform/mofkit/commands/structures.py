"""What the commands that read structures, and need no model, have in common."""

from collections.abc import Callable
from functools import partial

import pyarrow as pa

from mofkit.commands.files import check_files
from mofkit.config.options import Batch
from mofkit.data.inputs import input_chunks
from mofkit.data.outputs import Results
from mofkit_data.mof import MOF
from mofkit_data.records import Record, each_mof, joined


def row_for_each(
    options: Batch, function: Callable[[MOF], Record], fields: dict[str, pa.DataType]
) -> Results:
    check_files(options)
    chunks = input_chunks(options.inputs, (), options.id_column, options.mofid_column, options.sheet)
    schema = pa.schema({"id": pa.string()} | fields | {"note": pa.string(), "error": pa.string()})
    return Results(partial(_rows, function, schema), chunks, options.ray)


def _rows(function: Callable[[MOF], Record], schema: pa.Schema, records: pa.Table) -> pa.Table:
    rows = [
        row | {"note": joined([row.get("doubt"), row.get("note")])} for row in each_mof(function, records)
    ]
    return pa.Table.from_pylist(rows, schema)
