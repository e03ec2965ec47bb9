"""A shipped model behind a real `mlflow models serve`, in each of its request formats."""

import pandas as pd
import pytest
import requests

import mofkit
from benchmarks.rigs.running import served
from mofkit.tracking.finding import SHIPPED, bundles_in
from mofkit.tracking.registry import _as_mlflow_model
from tests.data.crystals import small_cifs

BUNDLE = bundles_in(SHIPPED / "qmof-bandgap")[-1]
MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]&&pcu.cat0"
ZIF_8 = "CC1=NC=C[N]1.[Zn]&&sod.cat0"
JSON = {
    "dataframe_records": lambda rows: {"dataframe_records": rows},
    "dataframe_split": lambda rows: {
        "dataframe_split": {"columns": list(rows[0]), "data": [list(row.values()) for row in rows]}
    },
    "instances": lambda rows: {"instances": rows},
    "inputs": lambda rows: {"inputs": rows},
    "inputs by column": lambda rows: {"inputs": {key: [row[key] for row in rows] for key in rows[0]}},
}
FORMATS = [*JSON, "text/csv", "application/vnd.apache.parquet"]


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")

    def post(rows, form="dataframe_records"):
        if form in JSON:
            return requests.post(address, json=JSON[form](rows), timeout=120)
        table = pd.DataFrame(rows, dtype=object).astype("string")
        body = table.to_csv(index=False) if form == "text/csv" else table.to_parquet()
        return requests.post(address, body, headers={"Content-Type": form}, timeout=120)

    with served(_as_mlflow_model(BUNDLE, folder), folder) as address:
        yield post


@pytest.fixture(scope="module")
def gaps():
    return pytest.approx(mofkit.load(BUNDLE).predict([MOF_5, ZIF_8])["band_gap"].tolist(), abs=1e-5)


def column(answer, name):
    assert answer.ok, answer.text
    return [row[name] for row in answer.json()["predictions"]]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("ids", [(7, 8), (7, None), (7, 1.5), ("007", "1e3"), ("7.0", 7)])
def test_ids_come_back_as_they_were_sent(post, form, ids):
    answer = post([{"id": one, "mofid": MOF_5} for one in ids], form)
    assert column(answer, "id") == [one and str(one) for one in ids]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("keys", [("ID", "MOFid", "CIF"), ("Name", "mof_id", "cif")])
@pytest.mark.parametrize("blank", ["", " ", None])
def test_keys_in_other_spellings_and_an_empty_cif(post, gaps, form, keys, blank):
    answer = post(
        [dict(zip(keys, row, strict=True)) for row in [("a", MOF_5, blank), ("b", ZIF_8, blank)]], form
    )
    assert column(answer, "id") == ["a", "b"]
    assert column(answer, "band_gap") == gaps


def test_records_may_differ_in_their_keys(post):
    cif = next(iter(small_cifs().values()))
    answer = post(
        [{"id": 7, "MOFid": MOF_5}, {"mofid": ZIF_8, "cif": ""}, {"ID": "c", "mofid": "", "CIF": cif}]
    )
    assert column(answer, "id") == ["7", None, "c"]
    assert column(answer, "error") == [None] * 3


@pytest.mark.parametrize("form", FORMATS)
def test_no_request_names_a_file(post, form, tmp_path):
    (path := tmp_path / "a.cif").write_text(next(iter(small_cifs().values())))
    for key in ("cif", "mofid"):
        assert column(post([{key: str(path)}], form), "band_gap") == [None]
    for key in ("id", "structure", "file"):
        assert post([{key: str(path)}], form).status_code == 400
    assert post([str(path)], "inputs").status_code == 400
