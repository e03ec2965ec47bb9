"""`mofkit identify`"""

import pyarrow as pa

from mofkit.commands.files import check_files
from mofkit.config.options import Identify
from mofkit.data.inputs import input_chunks
from mofkit.data.outputs import Results
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.mof import MOF
from mofkit_data.records import Record, each_mof, joined

TEXT = pa.string()
SCHEMA = pa.schema(
    dict.fromkeys(("id", "mofid", "nodes", "linkers", "net"), TEXT)
    | {"catenation": pa.int64(), "note": TEXT, "error": TEXT}
)


def run(options: Identify) -> Results:
    check_files(options)
    chunks = input_chunks(options.inputs, (), options.id_column, options.mofid_column, options.sheet)
    return Results(_identify_chunk, chunks, options.ray)


def _identify_chunk(records: pa.Table) -> pa.Table:
    rows = each_mof(_identify_one, records)
    return pa.Table.from_pylist(
        [row | {"note": joined([row.get("doubt"), row.get("note")])} for row in rows], SCHEMA
    )


def _identify_one(mof: MOF) -> Record:
    if mof.given_structure is None:
        raise InputError("identify reads a structure, and the row has no CIF")
    identity = identify(mof.given_structure)
    return {
        "mofid": str(identity.mofid),
        "nodes": ".".join(identity.nodes),
        "linkers": ".".join(identity.linkers),
        "net": ",".join(identity.mofid.nets),
        "catenation": identity.mofid.catenation,
        "note": joined(identity.notes),
    }
