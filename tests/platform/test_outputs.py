"""A file of results appears whole or not at all."""

import pyarrow as pa
import pytest

from mofkit.data.outputs import write
from mofkit_data.errors import InputError

RESULT = pa.table({"id": ["a"], "error": pa.nulls(1, pa.string())})


def failing():
    yield RESULT
    raise RuntimeError("interrupted")


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(RuntimeError):
        write(failing(), tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("name", "cause"), [("out.xlsx", ".csv or .parquet"), ("no/out.csv", "no folder")])
def test_a_wrong_destination_is_refused_before_any_work(tmp_path, name, cause):
    tables = iter([RESULT])
    with pytest.raises(InputError, match=cause):
        write(tables, tmp_path / name)
    assert next(tables) is RESULT
