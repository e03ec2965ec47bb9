"""From a file, perhaps compressed, to its cells."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mofkit_data.errors import InputError
from mofkit_data.io.archives import DAMAGED, DECOMPRESSORS, Allowance
from mofkit_data.io.table.delimited import read_delimited
from mofkit_data.io.table.formats import read_parquet, read_smi
from mofkit_data.io.table.grid import Grid, Hints
from mofkit_data.io.table.json_tables import read_json, read_json_lines
from mofkit_data.io.table.workbook import read_workbook
from mofkit_data.limits import MAX_ARCHIVE_EXPANSION, MAX_TABLE_BYTES

_READERS = {
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".txt": read_delimited,
    ".xlsx": read_workbook,
    ".xlsm": read_workbook,
    ".parquet": read_parquet,
    ".json": read_json,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".smi": read_smi,
}


def is_table(path: Path) -> bool:
    return _format(path) in _READERS


def is_workbook(path: Path) -> bool:
    return _READERS.get(_format(path)) is read_workbook


def _format(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in DECOMPRESSORS else path).suffix.lower()


def read_grid(path: Path, hints: Hints, limit: int = MAX_TABLE_BYTES) -> Grid:
    with named_errors(path):
        if not (is_table(path) or hints.is_list):
            raise InputError(f"a table must be saved as one of {', '.join(_READERS)}")
        return _READERS.get(_format(path), read_delimited)(_content(path, limit), hints).tidy()


@contextmanager
def named_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    except (UnicodeError, RecursionError):  # JSON can spell half a character, and nest without end.
        raise InputError(f"{path.name}: the text holds a broken character, or nests too deeply") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def _content(path: Path, limit: int) -> bytes:
    stated = f"{limit / 2**30:g} GiB" if limit >= 2**30 else f"{limit / 2**20:g} MiB"
    if (size := path.stat().st_size) > limit:
        raise InputError(f"the table has {size:,} bytes; the limit is {stated}")
    if (unpack := DECOMPRESSORS.get(path.suffix.lower())) is None:
        return path.read_bytes()
    most = min(limit, Allowance.of(path.name, size).left)
    with path.open("rb") as packed, unpack(packed) as file:
        try:
            # Seeking unpacks and forgets, so a file past the limit is never held in memory.
            if file.seek(most + 1) > most:
                raise InputError(
                    f"the table unpacks past the limit: {stated}, or {MAX_ARCHIVE_EXPANSION:,} times its size"
                )
        except DAMAGED as error:
            raise InputError(f"the compressed file is damaged or cut off ({error})") from None
        file.seek(0)
        return file.read()
