import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.errors import InputError
from mofkit_data.results import csv_bytes, write_results
from mofkit_data.table import read_table

RESULT = pa.table(
    {
        "id": ["=1+1", "-5", 'a,"b"', "@x"],
        "gap": pa.array([-0.1, float("nan"), None, 2], pa.float32()),
        "in_domain": [True, False, None, True],
    }
)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers(capsys):
    write_results([RESULT.slice(0, 1), RESULT.slice(1, 0), RESULT.slice(1)], None)
    assert (
        capsys.readouterr().out == 'id,gap,in_domain\n\'=1+1,-0.1,true\n-5,,false\n"a,""b""",,\n\'@x,2,true\n'
    )


def test_an_empty_table_keeps_its_header():
    assert csv_bytes(RESULT.slice(0, 0)) == b"id,gap,in_domain\n"


def test_parquet_keeps_the_types(tmp_path):
    write_results([RESULT, RESULT], tmp_path / "out.parquet")
    table = pq.read_table(tmp_path / "out.parquet")
    assert table.schema == RESULT.schema and table["id"].to_pylist() == RESULT["id"].to_pylist() * 2


IDS = st.text("=+-@'\",;|\t\n a1é", min_size=1, max_size=6).filter(lambda text: text == text.strip())


@settings(max_examples=150)
@given(st.lists(IDS, min_size=1, max_size=5), st.sampled_from(["csv", "parquet"]))
def test_ids_come_back(tmp_path_factory, ids, extension):
    out = tmp_path_factory.getbasetemp() / f"ids.{extension}"
    write_results([pa.table({"id": ids, "gap": [0.5] * len(ids)})], out)
    assert read_table(out)["id"].to_pylist() == ids


def failing():
    yield RESULT
    raise RuntimeError("interrupted")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(RuntimeError):
        write_results(failing(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "cause"), [("out.xlsx", ".csv or .parquet"), ("no/out.csv", "no folder")])
def test_a_wrong_destination_is_refused_before_any_work(tmp_path, name, cause):
    tables = iter([RESULT])
    with pytest.raises(InputError, match=cause):
        write_results(tables, tmp_path / name)
    assert next(tables) is RESULT
