"""Results out: CSV on standard output, or a CSV or Parquet file."""

import codecs
import io
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TextIO

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError
from mofkit_data.io.table.delimited import FORMULA
from mofkit_data.io.table.values import PLAIN_NUMBER

_ROWS_AT_ONCE = 65_536


def write_results(tables: Iterable[pa.Table], file: BinaryIO, suffix: str) -> None:
    """Writes tables of one schema as they come."""
    if suffix.lower() == ".csv":
        write_csv(tables, codecs.getwriter("utf-8")(file))
    else:
        _write_parquet(tables, file)


def csv_bytes(table: pa.Table) -> bytes:
    write_csv([table], text := io.StringIO())
    return text.getvalue().encode()


def check_destination(out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"cannot write {out}: the name must end in .csv or .parquet")
    if out.is_dir():
        raise InputError(f"cannot write {out}: it is a folder")
    if not out.parent.is_dir():
        raise InputError(f"cannot write {out}: there is no folder {out.parent}")
    if not os.access(out.parent, os.W_OK):
        raise InputError(f"cannot write {out}: the folder is read-only")


def holds_results(path: Path) -> bool:
    """Whether a file has the columns that every result begins and ends with."""
    import pyarrow.parquet as pq

    try:
        names = pq.read_schema(path).names
    except pa.ArrowInvalid:
        with path.open(encoding="utf-8", errors="replace") as file:
            names = file.readline(2**20).strip().split(",")
    return [*names[:1], *names[-2:]] == ["id", "note", "error"]


def _write_parquet(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    import pyarrow.parquet as pq

    rest = iter(tables)
    first = next(rest, pa.table({}))
    with pq.ParquetWriter(file, first.schema) as writer:
        for table in chain([first], rest):
            writer.write_table(table)


def write_csv(tables: Iterable[pa.Table], file: TextIO | codecs.StreamWriter) -> None:
    # Arrow's own writer quotes every text cell, which `cut` and `sort` then have to work around.
    for index, table in enumerate(tables):
        if index == 0:
            file.write(",".join(_cells(pa.array(table.column_names)).to_pylist()) + "\n")
        for batch in table.to_batches(_ROWS_AT_ONCE):
            lines = pc.binary_join_element_wise(*map(_cells, batch.columns), ",", null_handling="replace")
            file.write("\n".join([*lines.to_pylist(), ""]))
        file.flush()


def _cells(column: pa.Array) -> pa.Array:
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column).cast(pa.string())
    text = column.cast(pa.string())
    formula = pc.match_substring_regex(text, f"^{FORMULA}")
    if pc.any(formula).as_py():
        formula = pc.and_not(formula, pc.match_substring_regex(text, f"^{PLAIN_NUMBER}$"))
        text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    special = pc.match_substring_regex(text, r'[",;\t\r\n]')
    if pc.any(special).as_py():
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(special, quoted, text)
    return text
