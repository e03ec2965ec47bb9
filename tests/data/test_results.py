import sys

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.io.results import csv_bytes, write_csv, write_results
from mofkit_data.io.table import read_table

RESULT = pa.table(
    {
        "id": ["=1+1", "-5", 'a,"b"', "@x"],
        "gap": pa.array([-0.1, float("nan"), None, 2], pa.float32()),
        "in_domain": [True, False, None, True],
    }
)


def write(tables, path):
    with path.open("wb") as file:
        write_results(tables, file, path.suffix)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(capsys):
    write_csv([RESULT.slice(0, 1), RESULT.slice(1, 0), RESULT.slice(1)], sys.stdout)
    assert (
        capsys.readouterr().out == 'id,gap,in_domain\n\'=1+1,-0.1,true\n-5,,false\n"a,""b""",,\n\'@x,2,true\n'
    )


def test_an_empty_table_keeps_its_header():
    assert csv_bytes(RESULT.slice(0, 0)) == b"id,gap,in_domain\n"


def test_parquet_keeps_the_types(tmp_path):
    write([RESULT, RESULT], tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.schema == RESULT.schema and table["id"].to_pylist() == RESULT["id"].to_pylist() * 2


IDS = st.text("=+-@'\",;|\t\n a1é", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@settings(max_examples=150)
@given(st.lists(IDS, min_size=1, max_size=5), st.sampled_from(["csv", "parquet"]))
def test_ids_come_back(tmp_path_factory, ids, extension):
    out = tmp_path_factory.getbasetemp() / f"ids.{extension}"
    write([pa.table({"id": ids, "gap": [0.5] * len(ids)})], out)
    assert read_table(out)["id"].to_pylist() == ids
