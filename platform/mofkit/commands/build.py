"""`mofkit build`"""

from collections.abc import Iterator

import pyarrow as pa

from mofkit.commands.files import check_files
from mofkit.config.options import Build
from mofkit.data.inputs import Inputs
from mofkit.runtime.distributed.chunks import read_here
from mofkit.runtime.distributed.rows import map_chunks
from mofkit.screening.cif_folder import CifFolder
from mofkit.screening.orders import ORDER, Orders
from mofkit.screening.structures import CHUNK_ROWS, built
from mofkit_data.records import joined, slices

SCHEMA = ORDER.insert(ORDER.get_field_index("net_probability"), pa.field("file", pa.string()))


def run(options: Build) -> Iterator[pa.Table]:
    check_files(options)
    folder, orders = CifFolder(options.out, "--out"), Orders(options)
    inputs = Inputs(options.inputs, options.id_column, options.mofid_column, options.sheet)
    chunks = (part for records in read_here(inputs.chunks()) for part in slices(orders(records), CHUNK_ROWS))
    return (_saved(table, folder) for table in map_chunks(_filled, chunks, options.ray))


def _filled(orders: pa.Table) -> pa.Table:
    records = built(orders)
    for name in ("mofid", "net", "net_probability", "note"):
        records = records.append_column(f"ordered_{name}", orders[name])
    return records


def _saved(records: pa.Table, folder: CifFolder) -> pa.Table:
    rows = [
        row
        | {
            "mofid": row["mofid"] or row["ordered_mofid"],
            "net": row["ordered_net"],
            "net_probability": row["ordered_net_probability"],
            "file": None if row["error"] else folder.add(row["id"], row["ordered_net"], row),
            "note": joined([row["ordered_note"], row["note"]]),
        }
        for row in records.to_pylist()
    ]
    return pa.Table.from_pylist(rows, SCHEMA)
