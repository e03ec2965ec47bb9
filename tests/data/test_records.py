from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from mofkit_data.crystal.structure import Structure
from mofkit_data.records import RECORD, each_mof, read_mof, structure_record

OXIDE = Structure(4 * np.eye(3), np.array([[0, 0, 0], [0.5, 0, 0]]), np.array([30, 8]))


def records(structure):
    return pa.Table.from_pylist([{"id": "a"} | structure_record(structure)], RECORD)


def test_doubts_and_listed_bonds_survive_as_a_record():
    bonds = np.array([[0, 1, 0, 0, 0], [0, 1, -1, 0, 0]])
    table = records(replace(OXIDE, doubts=("one", "two"), listed_bonds=bonds))
    assert read_mof(table.to_pylist()[0]).structure.listed_bonds.tolist() == bonds.tolist()
    assert each_mof(lambda mof: {"doubt": "three"}, table)[0]["doubt"] == "one; two; three"


def test_records_without_those_columns_are_read():
    table = records(OXIDE).drop_columns(["doubt", "listed_bonds", "charges"])
    assert each_mof(lambda mof: {"atoms": len(mof.structure)}, table) == [
        {"id": "a", "atoms": 2, "note": None, "doubt": None}
    ]


@pytest.mark.parametrize("fault", [MemoryError, ModuleNotFoundError])
def test_a_fault_of_the_machine_is_no_error_of_the_row(fault):
    def failing(mof):
        raise fault

    with pytest.raises(fault):
        each_mof(failing, records(OXIDE))
