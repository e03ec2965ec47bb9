"""The shipped models of gas uptake, on MOFs that every chemist knows."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import mofkit
from tests.data.crystals import as_pymatgen, rewritten, small_mofs
from tests.data.frameworks import MOF5_EDGE, crystal, mof5

MOF_5 = crystal(2 * MOF5_EDGE, mof5())


def test_mof_5_takes_up_what_simulations_find():
    """With UFF: about 0.2 mol/kg of CO2 at 0.15 bar, and 15 of methane at 65 bar."""
    row = mofkit.predict("uptake", as_pymatgen(MOF_5)).iloc[0]
    assert (row["CO2_0.15"], row["CH4_65"]) == (approx(0.2, abs=0.15), approx(15, abs=1.5))
    assert row["logKH_CH4"] == approx(np.log10(0.42e-5), abs=0.1) and row["in_domain"]


@pytest.mark.parametrize("name", ["uptake", "hmof-uptake"])
def test_another_setting_moves_no_prediction_by_a_tenth_of_its_std(name):
    model, crystals = mofkit.load(name), [MOF_5, *small_mofs()]
    first = model.predict([*map(as_pymatgen, crystals)])
    second = model.predict([as_pymatgen(rewritten(one, seed)) for seed, one in enumerate(crystals)])
    for target in model.bundle.targets:
        assert ((first[target.name] - second[target.name]).abs() < first[f"{target.name}_std"] / 10).all()
        assert first[target.name].min() >= 0 or target.name.startswith("log")


def test_an_isotherm_rises_with_pressure_and_falls_with_temperature():
    points = pd.MultiIndex.from_product(
        [[273, 323], np.geomspace(0.001, 10, 9)], names=["temperature_K", "pressure_bar"]
    ).to_frame(index=False)
    rows = mofkit.predict("isotherm", points.assign(cif=[as_pymatgen(MOF_5)] * len(points)))
    cold, warm = rows["CO2"].to_numpy().reshape(2, -1)
    assert (np.diff([cold, warm]) > 0).all() and (cold > warm).all()
    # Its N2 labels end at 1 bar.
    assert rows["N2"][points["pressure_bar"] <= 1].notna().all() and rows["N2"].isna().any()
    assert "N2 was trained for pressure_bar" in rows["note"].iloc[-1]


def test_hmof_uptake_lists_gas_then_pressure_and_reads_a_cifs_structure():
    model = mofkit.load("hmof-uptake")
    names = [target.name for target in model.bundle.targets]
    assert names == sorted(names, key=lambda name: (name[:3] != "CO2", float(name[4:]))) and len(names) == 10
    assert [[*one.bundle.blueprint.views()["bondnet"]] for one in model.ensembles] == [
        ["bond_graph", "pores"],
        ["bond_graph"],
    ]
