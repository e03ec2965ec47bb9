import numpy as np
import pytest
from pytest import approx

from mofkit_data.crystal.cif import read_cif
from mofkit_data.mof import MOF
from mofkit_data.pores.open_metals import open_metals
from mofkit_data.views.description import FIELDS, describe
from tests.data.crystals import rewritten, small_mofs
from tests.data.frameworks import MOF5_EDGE, crystal, mof5, moved

OCTAHEDRON = [*np.eye(3), *-np.eye(3)]
TETRAHEDRON = [(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]
WATER = [("O", (0, 0, 0)), ("H", (0.96, 0, 0)), ("H", (-0.24, 0.93, 0))]


def mof5_with(guest):
    return describe(MOF(crystal(2 * MOF5_EDGE, mof5() + moved(guest, MOF5_EDGE / 2))))


@pytest.mark.parametrize(
    ("name", "formula", "cavity", "window", "void", "area", "is_open"),
    [
        ("P1-IRMOF-1", "C24H12O13Zn4", 15.05, 7.92, 0.807, 3706, False),
        ("P1-Cu-BTC", "C6H2CuO4", 13.20, 6.69, 0.723, 2417, True),
        ("ZIF-8-RASPA", "C8H10N4Zn", 11.41, 3.42, 0.641, 1620, False),
        ("16_UiO-66", "C24O16Zr3", 8.86, 3.79, 0.611, 1499, False),
    ],
)
def test_well_known_mofs_have_the_values_of_zeo(shared, name, formula, cavity, window, void, area, is_open):
    """From `network -ha -res -sa 1.655 1.655 2000 -vol 0 0 50000`."""
    row = describe(MOF(read_cif((shared / f"data/cifs/{name}.cif").read_bytes())))
    assert (row["formula"], row["channel_dimensions"], row["has_open_metal_site"]) == (formula, 3, is_open)
    assert [row["largest_cavity_diameter"], row["pore_limiting_diameter"]] == approx(
        [cavity, window], abs=0.1
    )
    assert row["void_fraction"] == approx(void, abs=0.01) and row["surface_area"] == approx(area, rel=0.05)


def test_a_row_does_not_depend_on_how_the_crystal_is_written():
    for seed, structure in enumerate(small_mofs()):
        assert describe(MOF(rewritten(structure, seed))) == describe(MOF(structure))


def test_free_solvent_is_left_out_and_an_ion_stays():
    empty = mof5_with([])
    assert empty["note"] is None and empty["formula"] == "C24H12O13Zn4"
    assert mof5_with(WATER) == empty | {"note": "free solvent was left out"}
    salt = mof5_with([("Cl", (0, 0, 0))])
    assert salt["note"] == "free ions or guests stay in the pores"
    assert "Cl" in salt["formula"] and salt["void_fraction"] < empty["void_fraction"]


def test_a_stray_hydrogen_is_no_solvent():
    row = mof5_with([("H", (0, 0, 0)), ("H", (1.4, 0, 0))])
    assert row["formula"] == "C96H49O52Zn16" and row["note"] is None


def test_a_crystal_of_molecules_is_measured_whole():
    row = describe(MOF(crystal(9, [*WATER, ("Zn", (4, 4, 4)), ("C", (6, 4, 4))])))
    assert row["formula"] == "CH2OZn" and row["note"] == "its atoms form no framework"


def test_only_the_wanted_columns_are_measured():
    mof = MOF(small_mofs()[0])
    assert describe(mof, ["density"]).keys() == {"formula", "density", "note"}
    assert describe(mof).keys() == {*FIELDS, "note"}


@pytest.mark.parametrize(
    ("directions", "is_open"),
    [
        (OCTAHEDRON, False),
        (TETRAHEDRON, False),
        ([(0, 0, 1), (0, 0, -1), (2, 0, 0), (-1, 1.73, 0), (-1, -1.73, 0)], False),  # A trigonal bipyramid.
        (OCTAHEDRON[:5], True),  # A square pyramid.
        ([(1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0)], True),
        (OCTAHEDRON[:4], True),  # A seesaw.
        (TETRAHEDRON[:3], True),
    ],
)
def test_a_metal_is_open_if_one_side_of_it_is_bare(directions, is_open):
    mof = MOF(
        crystal(15, [("Cu", (0, 0, 0)), *(("O", 2 * np.divide(d, np.linalg.norm(d))) for d in directions)])
    )
    assert open_metals(mof.structure, mof.bonds).tolist() == [is_open] + [False] * len(directions)
