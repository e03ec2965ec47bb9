import csv
from dataclasses import replace
from itertools import islice

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data import core_mof
from mofkit_data.chem.fragment import canonical_smiles
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.cif import read_cif
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.mof import MOF
from mofkit_data.sources import cif_files
from tests.data.crystals import rewritten, small_mofs, supercell
from tests.data.frameworks import (
    MOF5_EDGE,
    PYRAZINE_EDGE,
    along,
    chain_of,
    crystal,
    mof5,
    moved,
    pyrazine_net,
)

BDC = "[O-]C(=O)c1ccc(cc1)C(=O)[O-]"


def without_hydrogens(structure):
    heavy = structure.numbers != 1
    return replace(structure, fractional=structure.fractional[heavy], numbers=structure.numbers[heavy])


def test_mof5():
    identity = identify(crystal(2 * MOF5_EDGE, mof5()))
    assert identity.mofid == parse_mofid(f"{BDC}.[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0")
    assert (identity.linkers, identity.periodicity, identity.notes) == ((canonical_smiles(BDC),), 3, ())
    assert identity.nodes == (canonical_smiles("[Zn][O]([Zn])([Zn])[Zn]"),)


@pytest.fixture(scope="module")
def famous():
    names = {"ADASIJ_clean": "rht", "FIJDOS_clean": "MOF-74"}
    files = islice((file for file in cif_files(core_mof.archive()) if file.id in names), len(names))
    return {names[file.id]: read_cif(file.content) for file in files}


def test_an_rht_mof_is_not_given_hkust_1s_net(famous):
    identity = identify(famous["rht"])
    assert identity.mofid.nets == ("UNKNOWN", "ntt")
    assert "same neighbours" in identity.notes[-1]


@pytest.mark.parametrize("seed", range(4))
def test_mof_74_is_etb_however_it_is_written(famous, seed):
    identity = identify(rewritten(famous["MOF-74"], seed))
    assert identity.mofid == parse_mofid("[Zn].[O-]C(=O)c1cc([O])c(cc1[O])C(=O)[O-]&&etb.cat0")
    assert "rods" in identity.notes[-1]


def test_a_framework_of_boron_cages_has_a_net_but_no_prediction():
    arm = [("B", (1.22, 0, 0)), ("B", (-1.22, 0, 0)), ("C", (2.77, 0, 0)), ("C", (-2.77, 0, 0))]
    cages = crystal(6.74, [atom for axis in range(3) for atom in along(axis, arm)])
    identity = identify(cages)
    assert (identity.mofid.net, identity.linkers) == ("pcu", ("[C]#[C]",))
    assert "no metal" in identity.notes[0]
    with pytest.raises(InputError, match="no metal"):
        _ = MOF(cages).checked().mofid


def test_a_net_without_a_name_says_why():
    identities = [identify(structure) for structure in small_mofs(40)]
    unnamed = [one.notes for one in identities if "UNKNOWN" in one.mofid.nets]
    assert len(unnamed) > 3 and all("name" in notes[-1] for notes in unnamed)


def test_interpenetration():
    double = mof5() + moved(mof5(), MOF5_EDGE / 2)
    assert identify(crystal(2 * MOF5_EDGE, double)).mofid.catenation == 1


@pytest.mark.parametrize(("axes", "net"), [(1, "UNKNOWN"), (2, "sql"), (3, "pcu")])
def test_chains_layers_and_nets_in_a_supercell(axes, net):
    identity = identify(supercell(crystal(PYRAZINE_EDGE, pyrazine_net(axes)), (2, 2, 3)))
    assert (identity.mofid, identity.periodicity) == (parse_mofid(f"[Fe].n1ccncc1&&{net}.cat0"), axes)


def test_layers_are_counted_per_primitive_cell():
    stack = crystal((PYRAZINE_EDGE, PYRAZINE_EDGE, 13), pyrazine_net(2) + moved(pyrazine_net(2), (1, 2, 6)))
    assert {identify(supercell(stack, (1, 1, n))).mofid.catenation for n in (1, 2, 3)} == {1}


def test_free_and_bound_solvent_are_left_out_but_bound_water_stays():
    water = [("O", (0, 0, 2.1)), ("H", (0.55, 0.55, 2.7)), ("H", (-0.55, -0.55, 2.7))]
    nitrile = [("N", (0, 0, -2.1)), ("C", (0, 0, -3.25)), ("H", (0, 0, -4.3))]
    atoms = pyrazine_net(2) + water + nitrile + moved(water, (3.5, 3.5, 3))
    identity = identify(crystal((PYRAZINE_EDGE, PYRAZINE_EDGE, 12), atoms))
    assert identity.mofid == parse_mofid("[OH2][Fe].n1ccncc1&&sql.cat0")
    assert identity.notes == ("free solvent or ions were left out", "ligands that link nothing were left out")


def test_long_bonds_count_only_where_nothing_else_makes_a_framework():
    identity = identify(crystal((PYRAZINE_EDGE + 0.52, 12, 12), pyrazine_net(1)))
    assert identity.periodicity == 1
    assert "0.2 Å longer" in identity.notes[0]


@pytest.mark.parametrize(
    "smiles",
    [
        "c1c[n:1]ccc1C=Cc1cc[n:1]cc1",
        "c1c[n:1]ccc1C#CC#Cc1cc[n:1]cc1",
        "c1c[n:1]ccc1CCc1cc[n:1]cc1",
        "c1c[n:1]ccc1C(=O)Nc1cc[n:1]cc1",
        "[N:1]#Cc1cc(N(=O)=O)c(C#[N:1])cc1C",
        "[N:1]#Cc1cc(O)c(C#[N:1])cc1N",
        "c1c[n:1]ccc1-c1ccc(s1)-c1cc[n:1]cc1",
        "c1c[n:1]ccc1-c1ccc([nH]1)-c1cc[n:1]cc1",
        "C1C[N:1]2CC[N:1]1CC2",
    ],
)
def test_bond_orders_with_and_without_hydrogens(smiles):
    chain = chain_of(smiles)
    assert (
        identify(chain).linkers == identify(without_hydrogens(chain)).linkers == (canonical_smiles(smiles),)
    )


@pytest.mark.parametrize(
    ("structure", "cause"),
    [
        (crystal(PYRAZINE_EDGE, pyrazine_net(3)[1:]), "no metal"),
        (crystal(20, pyrazine_net(3)), "separate molecules"),
        (crystal((5.6, 9, 9), [("Na", (0, 0, 0)), ("Cl", (2.8, 0, 0))]), "no linker"),
        (crystal((1.3, 9, 9), [("C", (0, 0, 0)), ("Li", (0, 4, 4))]), "infinite network"),
        (crystal((4.2, 9, 9), [("Te", (0, 0, 0)), ("Te", (2.1, 0, 0)), ("Li", (0, 4, 4))]), "not part of"),
    ],
)
def test_what_is_no_mof_says_why(structure, cause):
    with pytest.raises(InputError, match=cause):
        identify(structure)


@given(st.integers(0, 5), st.integers(0, 2**32))
def test_the_result_does_not_depend_on_how_the_crystal_is_written(which, seed):
    structure = small_mofs()[which]
    assert identify(rewritten(structure, seed)) == identify(structure)


@pytest.mark.parametrize(
    "name",
    [
        "MIL-47-RASPA",
        "NU-1000_S1",
        "P1-Cu-BTC",
        "ZIF-8-RASPA",
        "hypotheticalMOF_22242_0_0_1_0_9_0",
        "nbob_sym_5_mc_2_sym_5_on_13_L_16",
        "qmof-0009829",
        "super_csq_sym_5_mc_2_sym_8_mc_9_L_12",
    ],
)
def test_published_mofids(shared, name):
    folder = shared / "data/cifs"
    published = dict(csv.reader((folder / "mofids.csv").read_text().splitlines()))
    structure = read_cif((folder / f"{name}.cif").read_text())
    assert identify(rewritten(structure, 0)).mofid == parse_mofid(published[name])
