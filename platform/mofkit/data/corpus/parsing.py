"""The work that `prepare` does on each record."""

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
PARSED = pa.schema(
    [*STORED, ("error", pa.string()), ("key", pa.string()), ("vector", pa.list_(pa.float32()))]
)


def parse(records: pa.Table, identify: bool) -> pa.Table:
    return pa.Table.from_pylist(each_mof(partial(_parse_one, identify=identify), records), PARSED)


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
