"""`mofkit build`, and `screen` where it builds."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mofkit
from benchmarks.rigs.running import run
from mofkit.screening import structures

UPTAKE = {"model": "hmof-uptake", "property": "CO2_2.5"}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MOFKIT_STORAGE", raising=False)


def test_blocks_get_their_likeliest_nets_and_a_mofid_its_own():
    texts = ["Zr6.BTC", "Zn4O.BPDC MOFid-v1.pcu.cat1", "Zn4O.C1CC("]
    rows = mofkit.build(texts, top=2, out="cifs")
    assert rows.columns[:4].tolist() == ["id", "mofid", "net", "file"]
    assert rows["id"].tolist() == [texts[0], *texts] and rows["net"][[0, 2]].tolist() == ["spn", "pcu"]
    assert rows["net_probability"].notna().tolist() == [True, True, False, False]
    assert "not valid SMILES" in rows["error"][3] and rows["mofid"][2].endswith("pcu.cat1")
    done = rows.dropna(subset="file")
    assert mofkit.identify(done["file"].tolist())["mofid"].tolist() == done["mofid"].tolist()
    assert sorted(map(str, Path("cifs").iterdir())) == sorted(done["file"])


def test_options_overrule_the_mofid_and_a_net_that_fails_is_an_error_row():
    rows = mofkit.build("Zn4O.BPDC&&dia.cat3", net=["PCU", "sql"], catenation=0, out="cifs")
    assert rows["mofid"][0].endswith("pcu.cat0") and rows["file"].notna().tolist() == [True, False]
    assert "sql does not fit" in rows["error"][1]


def test_no_file_is_replaced_and_no_name_leaves_the_folder():
    Path("cifs").mkdir()
    Path("cifs/mine_pcu.cif").write_text("my own work")
    ids = ["mine", "../../up", "-rf /", "é" * 300, "Zn4O.OC(=O)c1ccc(cc1)C(=O)O"]
    table = pd.DataFrame({"id": ids, "mofid": "Zn4O.BDC&&pcu"})
    files = mofkit.build(table, out="cifs")["file"].tolist()
    names = ["mine_pcu_2", "up_pcu", "rf_pcu", f"{'é' * 50}_pcu", "C24H12O13Zn4_pcu"]
    assert files == [f"cifs/{name}.cif" for name in names]
    assert mofkit.build(table, out="cifs")["file"].tolist() == files and len(list(Path().rglob("*.cif"))) == 6
    assert Path("cifs/mine_pcu.cif").read_text() == "my own work"


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"net": "pcuu"}, "did you mean 'pcu'"),
        ({"out": "mof.cif"}, "takes a folder"),
        ({"catenation": -1}, "at least 0"),
    ],
)
def test_a_wrong_call_names_its_cause(wrong, cause):
    with pytest.raises(mofkit.InputError, match=cause):
        mofkit.build("Zn4O.BDC", **{"out": "cifs"} | wrong)
    assert not list(Path().iterdir())


def test_ray_builds_the_same_files():
    texts = ["Zn4O.BDC&&pcu", "Zr6.BDC&&sod", "Cu-paddlewheel.BTC&&tbo"]
    here = mofkit.build(texts, out="cifs")
    assert run("mofkit", "build", *texts, "--out", "cifs", "--ray").stdout == here.to_csv(index=False)


def test_an_unlikely_net_is_not_the_best_and_one_that_does_not_fit_is_blank():
    options = UPTAKE | {"inputs": "Zn4O.BDC", "nets": ["pcu", "acs", "sql"]}
    rows = [mofkit.screen(**options, lowest=lowest).iloc[0] for lowest in (False, True)]
    row = rows[0]
    assert (
        row["net_2"] == "acs" and row["net_2_probability"] < 0.05 and row["net_2_value"] != row["net_value"]
    )
    assert [one["best_net"] for one in rows] == ["pcu", "pcu"]
    assert pd.isna(row["net_3"]) and np.isnan(row["net_3_value"]) and "sql does not fit" in row["note"]
    unlimited = [mofkit.screen(**options, lowest=lowest, min_probability=0) for lowest in (False, True)]
    assert {one["best_net"][0] for one in unlimited} == {"pcu", "acs"}


def test_a_screen_on_pore_sizes_keeps_names_and_cifs_and_builds_only_once(monkeypatch):
    Path("linkers.csv").write_text(
        "name,smiles\nshort,OC(=O)C=CC(=O)O\nlong,OC(=O)c1ccc(cc1)-c1ccc(cc1)C(=O)O\n"
    )
    options = UPTAKE | {"nodes": ["Zn4O", "Zr6"], "linkers": "linkers.csv", "top": 1}
    options |= {"where": "pore_limiting_diameter > 9", "keep_cifs": "best"}
    rows = mofkit.screen(**options)
    assert rows[["id", "file"]].to_numpy().tolist() == [["Zn4O.long", "best/Zn4O-long_pcu.cif"]]
    assert mofkit.describe("best")["pore_limiting_diameter"][0] == pytest.approx(
        rows["pore_limiting_diameter"][0]
    )
    monkeypatch.setattr(structures, "_built", None)
    pd.testing.assert_frame_equal(mofkit.screen(**options), rows)


def test_a_model_that_reads_only_structures_gets_them():
    rows = mofkit.screen("Cr3O.BDC", model="uptake", property="CH4_65", nets=["acs", "pcu"])
    built = mofkit.build("Cr3O.BDC", net=[rows["net"][0], rows["net_2"][0]], out="cifs")
    alone = mofkit.predict("uptake", built["file"].tolist())["CH4_65"]
    np.testing.assert_allclose(rows[["net_value", "net_2_value"]].iloc[0], alone, rtol=1e-3)


def test_a_candidate_that_no_given_net_fits_is_an_error_row():
    for build in (False, True):
        [error] = mofkit.screen("Zn4O.BDC", nets="sql", build=build, **UPTAKE)["error"]
        assert "sql does not fit" in error
