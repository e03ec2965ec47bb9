"""Records: MOFs as rows of Arrow tables, from any source.

A record has an `id` and any of `mofid`, `cif` (the file's bytes), the columns of a parsed structure,
a `note`, a `doubt` and an `error`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pyarrow as pa

from mofkit_data.compiled import expect
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError

if TYPE_CHECKING:
    from mofkit_data.mof import MOF

Record = dict[str, Any]
Item = TypeVar("Item")

STRUCTURE_FIELDS = {
    "cell": pa.list_(pa.float64()),
    "fractional": pa.list_(pa.float64()),
    "numbers": pa.list_(pa.uint8()),
    "listed_bonds": pa.list_(pa.int32()),
    "charges": pa.list_(pa.float64()),
}
RECORD = pa.schema(
    {"id": pa.string(), "mofid": pa.string(), "cif": pa.large_binary()}
    | STRUCTURE_FIELDS
    | {"note": pa.string(), "doubt": pa.string(), "error": pa.string()}
)
UNEXPECTED = "mofkit failed on this row"
CHUNK_ROWS = 256
CHUNK_BYTES = 8 * 2**20
_READ_TOGETHER = 32  # Their molecules fit a processor's cache.
_ITEMS_PER_ROW = 2_500  # At least, of the loops over atoms.
_ITEMS_PER_CIF = 7_500  # Besides those of its row.


def structure_record(structure: Structure) -> Record:
    bonds = structure.listed_bonds
    return {
        "cell": structure.cell.ravel(),
        "fractional": structure.fractional.ravel(),
        "numbers": structure.numbers.astype(np.uint8),
        "listed_bonds": None if bonds is None else bonds.ravel().astype(np.int32),
        "charges": structure.charges,
        "note": joined(structure.notes),
        "doubt": joined(structure.doubts),
    }


def read_mof(record: Record) -> "MOF":
    # Not at the top: records are also moved about where there is no chemistry library.
    from mofkit_data.chem.mofid import parse_mofid
    from mofkit_data.mof import MOF

    structure = None
    if record.get("numbers") is not None:
        cell, fractional = (np.reshape(record[name], (-1, 3)) for name in ("cell", "fractional"))
        notes, doubts = ((record[name],) if record.get(name) else () for name in ("note", "doubt"))
        bonds = (
            np.reshape(record["listed_bonds"], (-1, 5)) if record.get("listed_bonds") is not None else None
        )
        charges = np.array(record["charges"]) if record.get("charges") is not None else None
        structure = Structure(cell, fractional, np.array(record["numbers"]), notes, doubts, bonds, charges)
        if "doubt" not in record:  # A corpus of 0.4.0, which stored none.
            from mofkit_data.crystal.plausibility import checked

            structure = checked(structure)
    elif record.get("cif") is not None:
        # A table of MOFids does without it.
        from mofkit_data.io.file_formats.conversion import read_structure

        structure = read_structure(record["cif"])
    text = record.get("mofid")
    mofid = parse_mofid(text) if text and text.strip() else None
    if structure is None and mofid is None:
        raise InputError("the row has neither a MOFid nor a CIF")
    return MOF(structure, mofid)


def each_mof(function: Callable[["MOF"], Record], records: pa.Table) -> list[Record]:
    """`function` of each record's MOF, with `id`, all notes and all doubts. A failure costs only its row."""
    return [row for (row,) in each_mof_by([function], records)]


def each_mof_by(
    functions: Sequence[Callable[["MOF"], Record]],
    records: pa.Table,
    ahead: Callable[[list["MOF"]], None] = lambda mofs: None,
) -> Iterator[list[Record]]:
    """As `each_mof`, for several functions that share one reading of each record.

    `ahead` sees a few MOFs at a time, before the functions do.
    """
    cifs = len(records) - records["cif"].null_count if "cif" in records.column_names else 0
    expect(len(records) * _ITEMS_PER_ROW + cifs * _ITEMS_PER_CIF)
    used = [name for name in RECORD.names if name in records.column_names]
    # A table of isotherms has many rows in turn for each MOF.
    runs = groupby(records.select(used).to_pylist(), lambda row: row | {"id": None})
    while some := [(_read(record), [*copies]) for record, copies in islice(runs, _READ_TOGETHER)]:
        ahead([read for read, _ in some if not isinstance(read, dict)])
        for read, copies in some:
            rows = [read if isinstance(read, dict) else _attempt(_applied, one, read) for one in functions]
            yield from ([{"id": copy["id"]} | row for row in rows] for copy in copies)


def _read(record: Record) -> "MOF | Record":
    return {"error": record["error"]} if record.get("error") else _attempt(read_mof, record)


def _attempt(function: Callable[..., Item], *arguments: Any) -> Item | Record:
    try:
        return function(*arguments)
    except InputError as error:
        return {"error": str(error)}
    except (MemoryError, ImportError, OSError):
        raise  # Faults of the machine. As a row's error they would be cached for good.
    except Exception as error:
        return {"error": f"{UNEXPECTED}: {error!r}"}


def _applied(function: Callable[["MOF"], Record], read: "MOF") -> Record:
    result = function(mof := replace(read, notes=[]))
    structure = mof.given_structure
    repairs, doubts = (structure.notes, structure.doubts) if structure else ((), ())
    return result | {
        "note": joined([*repairs, *mof.notes, result.get("note")]),
        "doubt": joined([*doubts, result.get("doubt")]),
    }


def joined(notes: Iterable[str | None]) -> str | None:
    return "; ".join(dict.fromkeys(filter(None, notes))) or None


def batched(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    size = 0
    for item in items:
        chunk.append(item)
        size += size_of(item)
        if len(chunk) == CHUNK_ROWS or size >= CHUNK_BYTES:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def chunked(records: Iterable[Record]) -> Iterator[pa.Table]:
    for chunk in batched(records, lambda record: len(record.get("cif") or b"")):
        yield pa.Table.from_pylist(chunk, RECORD)


def slices(table: pa.Table, rows: int = CHUNK_ROWS) -> Iterator[pa.Table]:
    return (table.slice(start, rows) for start in range(0, len(table), rows))
