"""Tables of ids, MOFids and labels, however they were saved."""

from pathlib import Path

import pyarrow as pa

from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_TABLE_BYTES
from mofkit_data.table.columns import find_column, has_ids, name_columns, same_id
from mofkit_data.table.delimited import read_delimited
from mofkit_data.table.formats import read_json_lines, read_parquet, read_smi, read_xlsx
from mofkit_data.table.header import without_margins
from mofkit_data.table.values import categories, numbers, with_decimal_points

__all__ = [
    "categories",
    "find_column",
    "has_ids",
    "is_table",
    "is_workbook",
    "numbers",
    "read_table",
    "same_id",
]

_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".xlsx": read_xlsx,
    ".parquet": read_parquet,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".smi": read_smi,
}


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _READERS


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def read_table(path: Path, *, id_column: str | None = None, mofid_column: str | None = None) -> pa.Table:
    """Every column as text, null where blank: `id`, then `mofid` if there is one, then the others."""
    try:
        if not is_table(path):
            raise InputError(f"a table must be saved as one of {', '.join(_READERS)}")
        if (size := path.stat().st_size) > MAX_TABLE_BYTES:
            raise InputError(f"the table has {size:,} bytes; the limit is {MAX_TABLE_BYTES / 2**30:g} GiB")
        given = [name for name in (id_column, mofid_column) if name]
        grid = _READERS[path.suffix.lower()](path, given).tidy()
        return with_decimal_points(without_margins(name_columns(grid, id_column, mofid_column)))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path.name}: the text is not UTF-8; save it as 'CSV UTF-8' or as .xlsx") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
