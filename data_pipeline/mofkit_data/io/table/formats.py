"""Parquet and `.smi`."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from mofkit_data.errors import InputError
from mofkit_data.io.table.grid import Grid, Hints, as_text, check_cells, check_unpacked
from mofkit_data.io.table.text import decoded, filled_lines
from mofkit_data.limits import MAX_TABLE_BYTES

_SMI_LINE = re.compile(r"([^\s;]*(?:\s+MOFid-v1\.[^\s;]*)?)(?:;([^\t]*))?\s*(.*)", re.IGNORECASE)


def read_parquet(content: bytes, _hints: Hints) -> Grid:
    import pyarrow.parquet as pq

    try:
        meta = pq.read_metadata(pa.BufferReader(content))
        check_cells(meta.num_rows * meta.num_columns)
        size = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
        check_unpacked(size, MAX_TABLE_BYTES)
        # Repeated text is stored once, so it is measured before it is spelt out.
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=range(meta.num_columns)).read()
        check_unpacked(
            sum(_text_bytes(chunk) for column in table for chunk in column.chunks), MAX_TABLE_BYTES
        )
        return Grid(table.column_names, [as_text(column) for column in table])
    except pa.ArrowException as error:
        raise InputError(f"this is not a readable Parquet file ({error})") from None


def _text_bytes(chunk: pa.Array) -> int:
    if not pa.types.is_dictionary(chunk.type):
        return chunk.nbytes
    return pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def read_smi(content: bytes, _hints: Hints) -> Grid:
    """Each line is a MOFid or bare SMILES, and then perhaps a name."""
    matches = (
        _SMI_LINE.match(line) for _, line in filled_lines(decoded(content)) if not line.startswith("#")
    )
    rows = [[match[1], match[2] or match[3]] for match in matches if match]
    if rows and rows[0][0].lower() in ("smiles", "mofid"):
        del rows[0]
    return Grid.of_rows(["mofid", "id"] if any(name for _, name in rows) else ["mofid"], rows)
