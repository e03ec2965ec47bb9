"""Records of crystals that are built from MOFids."""

import gzip
import hashlib
import json
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa

from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.records import RECORD, Record, each_mof, joined, structure_record

CHUNK_ROWS = 16
"""A few seconds of building."""


def built(requests: pa.Table, cache: Location | None = None) -> pa.Table:
    """A record for each row's `mofid`, which has its net and catenation; with the MOFid that reads back."""
    return pa.Table.from_pylist(each_mof(partial(_cached, cache) if cache else _built, requests), RECORD)


def _built(mof: MOF) -> Record:
    from mofkit_data.build.building import build  # Slow to import, and a cache may make it needless.

    try:
        structure, mofid, notes = build(mof.mofid)
    except InputError as error:
        return {"error": str(error)}
    return structure_record(structure) | {"mofid": str(mofid), "note": joined(notes)}


def _cached(cache: Location, mof: MOF) -> Record:
    """A failure is kept too, since it takes longest."""
    from mofkit_data.build import REVISION

    key = hashlib.sha256(f"{REVISION} {mof.mofid}".encode()).hexdigest()
    file = cache / key[:2] / f"{key[2:32]}.json.gz"
    with suppress(OSError, EOFError, ValueError):  # It is missing, or a power cut has cut it short.
        return json.loads(gzip.decompress(file.read()))
    record = _built(mof)
    with suppress(OSError):  # A cluster's node may not have the project's folder.
        file.write(gzip.compress(json.dumps(record, default=np.ndarray.tolist).encode(), 1), durable=False)
    return record
