"""`mofkit identify`"""

import pyarrow as pa

from mofkit.commands.structures import row_for_each
from mofkit.config.options import Identify
from mofkit.data.outputs import Results
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.mof import MOF
from mofkit_data.records import Record, joined

FIELDS = dict.fromkeys(("mofid", "nodes", "linkers", "net"), pa.string()) | {"catenation": pa.int64()}


def run(options: Identify) -> Results:
    return row_for_each(options, _identify_one, FIELDS)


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
