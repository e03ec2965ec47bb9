import pandas as pd
import pytest

import mofkit
from mofkit.cli import main
from mofkit_data.errors import InputError
from tests.data.cif_text import cif
from tests.data.mof5_text import mof5

COLUMNS = (
    "id,formula,density,largest_cavity_diameter,pore_limiting_diameter,largest_free_path_diameter,"
    "channel_dimensions,void_fraction,pore_volume,surface_area,volumetric_surface_area,"
    "has_open_metal_site,note,error"
)


@pytest.fixture
def cifs(tmp_path):
    (folder := tmp_path / "cifs").mkdir()
    (folder / "a.cif").write_text(mof5())
    (folder / "b.cif").write_text(cif("Zn1 Zn 0 0 0\n", cell=(400, 400, 400, 90, 90, 90)))
    (folder / "c.cif").write_text("data_nothing\n")
    return folder


def test_each_input_keeps_its_row_and_a_failure_names_its_cause(cifs, tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["describe", str(cifs), "[Zn].c1ccncc1", "--out", str(out := tmp_path / "pores.csv")])
    rows = pd.read_csv(out)
    assert ",".join(rows) == COLUMNS and rows["id"].tolist() == ["a", "b", "c", "[Zn].c1ccncc1"]
    assert rows["error"].notna().tolist() == rows["density"].isna().tolist() == [False, True, True, True]
    assert "nearly empty" in rows["error"][1] and "no CIF" in rows["error"][3]
    assert rows["density"][0] == pytest.approx(0.59, abs=0.005)
    assert rows["largest_cavity_diameter"][0] == pytest.approx(15.1, abs=0.1)


def test_the_probe_sets_only_the_areas_and_the_channels():
    usual, large = (mofkit.describe(mof5(), **probe).iloc[0].dropna() for probe in ({}, {"probe": 5}))
    changed = {"channel_dimensions": 0, "surface_area": 0, "volumetric_surface_area": 0}
    assert large[large != usual].to_dict() == changed


@pytest.mark.parametrize("probe", [-1, float("nan"), "wide"])
def test_a_probe_that_is_no_radius_is_refused(probe):
    with pytest.raises(InputError, match="probe must be"):
        mofkit.describe(mof5(), probe=probe)


def test_ray_gives_the_same_rows(project, cifs):
    pd.testing.assert_frame_equal(mofkit.describe(cifs, probe=2, ray=True), mofkit.describe(cifs, probe=2))
