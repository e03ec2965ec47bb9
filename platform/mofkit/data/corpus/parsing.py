"""The work that `prepare` does on each record."""

import hashlib
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from mofkit_data.errors import InputError
from mofkit_data.records import STRUCTURE_FIELDS, Record, each_mof, structure_record

if TYPE_CHECKING:
    from mofkit_data.mof import MOF

STORED = pa.schema(
    {"id": pa.string(), "mofid": pa.string()} | STRUCTURE_FIELDS | {"note": pa.string(), "doubt": pa.string()}
)
SIGNATURE = pa.schema({"key": pa.string(), "vector": pa.list_(pa.float32())})
PARSED = pa.schema([*STORED, ("error", pa.string()), *SIGNATURE])


def parse(records: pa.Table, identify: bool) -> pa.Table:
    parsed = pa.Table.from_pylist(each_mof(partial(_parse_one, identify=identify), records), PARSED)
    return parsed.append_column("checksum", checksums(records))


def checksums(records: pa.Table) -> pa.Array:
    """Of each file's name and content, by which an update knows the file without parsing it."""
    if "cif" not in records.column_names:
        return pa.nulls(len(records), pa.int64())
    files = zip(records["id"].to_pylist(), records["cif"].cast(pa.large_binary()).to_pylist(), strict=True)
    return pa.array(
        [None if cif is None else checksum(f"{id}/".encode() + cif) for id, cif in files], pa.int64()
    )


def checksum(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], signed=True)


def _parse_one(mof: "MOF", identify: bool) -> Record:
    from mofkit_data.crystal.duplicates import signature  # The driver does without the chemistry libraries.

    record: Record = {}
    if mof.given_structure is not None:
        key, vector = signature(mof.given_structure)
        record = structure_record(mof.given_structure) | {
            "key": key,
            "vector": vector,
            "note": None,
            "doubt": None,
        }
    if mof.given_mofid is None and not identify:
        return record
    try:
        return record | {"mofid": str(mof.mofid)}
    except InputError:
        return record  # Structure models can use it. A MOFid model meets the same error, and reports it.
