from dataclasses import replace

import numpy as np
import pytest

from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.bonds import bond_vectors, find_bonds
from mofkit_data.crystal.plausibility import checked
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views.bond_graph import BondGraph
from tests.data.crystals import REWRITES, small_mofs
from tests.data.frameworks import MOF5_EDGE, PYRAZINE_EDGE, crystal, mof5, moved, pyrazine_net

MOF5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0"
PORE = np.full(3, MOF5_EDGE / 2)
WATER = [("O", (0, 0, 0)), ("H", (0.96, 0, 0)), ("H", (-0.24, 0.93, 0))]
ACETONITRILE = [("N", (-1.16, 0, 0)), ("C", (0, 0, 0)), ("C", (1.46, 0, 0))]
ACETONITRILE += [("H", (1.83, 1.03, 0)), ("H", (1.83, -0.51, 0.89)), ("H", (1.83, -0.51, -0.89))]
NITRATE = [("N", (0, 0, 0)), ("O", (1.25, 0, 0)), ("O", (-0.62, 1.08, 0)), ("O", (-0.62, -1.08, 0))]


def of_structure(structure):
    return BondGraph().compute(MOF(structure))


def of_mofid(text):
    return BondGraph().compute(MOF(given_mofid=parse_mofid(text)))


def mof5_with(guest=()):
    return crystal(2 * MOF5_EDGE, mof5() + moved(guest, PORE))


def without_hydrogens(structure):
    heavy = structure.numbers > 1
    return Structure(structure.cell, structure.fractional[heavy], structure.numbers[heavy])


def assert_same_graph(row, expected):
    assert (row["tokens"], row["traits"]) == (expected["tokens"], expected["traits"])
    for name in BondGraph.fields.keys() - {"tokens"}:
        np.testing.assert_allclose(row[name], expected[name], atol=1e-5, err_msg=name)


def test_mof5_has_six_classes_of_atoms():
    row = of_structure(mof5_with())
    counts = np.rint(row["share"] * 41).tolist()  # The heavy atoms of Zn4O(C8H4O4)3.
    classes = sorted(zip(row["numbers"].tolist(), counts, strict=True))
    assert classes == [(6, 6), (6, 6), (6, 12), (8, 1), (8, 12), (30, 4)]
    at_zinc = row["numbers"][row["centre"]] == 30
    assert sorted(row["weight"][at_zinc]) == [1, 3]


@pytest.mark.parametrize("rewrite", REWRITES)
def test_a_graph_does_not_depend_on_how_the_crystal_is_written(rewrite):
    rng = np.random.default_rng(0)
    for structure in [*small_mofs(), crystal(PYRAZINE_EDGE, pyrazine_net(3))]:
        assert_same_graph(of_structure(rewrite(structure, rng)), of_structure(structure))


@pytest.mark.parametrize(
    "spelling",
    [
        "[Zn][O]([Zn])([Zn])[Zn].c1cc(C([O-])=O)ccc1C(=O)[O-]&&pcu.cat0",
        "Zn4O.O=C([O-])C1=CC=C(C(=O)[O-])C=C1 MOFid-v1.pcu.cat0;MOF-5",
        f"[O-]C(=O)c1ccc(cc1)C(=O)[O-].{MOF5}",
    ],
)
def test_a_graph_does_not_depend_on_how_the_mofid_is_spelt(spelling):
    assert_same_graph(of_mofid(spelling), of_mofid(MOF5))


def test_the_net_and_the_catenation_are_read():
    assert {"net dia", "catenation 2"} <= set(of_mofid(MOF5.replace("pcu.cat0", "dia.cat2"))["tokens"])


def test_geometry_is_read():
    plain = mof5_with()
    stretched = of_structure(replace(plain, cell=plain.cell * 1.02))
    assert (stretched["stretch"][::2] > of_structure(plain)["stretch"][::2] + 0.02).all()


@pytest.mark.parametrize("solvent", [WATER, WATER[:1], ACETONITRILE])
def test_free_solvent_is_dropped(solvent):
    wet, dry = of_structure(mof5_with(solvent)), of_structure(mof5_with())
    assert_same_graph(wet, dry)
    assert (wet["note"], dry["note"]) == ("free solvent was left out", None)


@pytest.mark.parametrize(("ion", "number"), [(NITRATE, 7), ([("Cl", (0, 0, 0))], 17)])
def test_ions_stay(ion, number):
    assert number in of_structure(mof5_with(ion))["numbers"]


def test_the_only_molecule_with_carbon_is_no_solvent():
    row = of_structure(crystal(12, [("Na", (6, 6, 6)), *ACETONITRILE]))
    assert 6 in row["numbers"] and "no carbon" not in row["traits"]


def test_hydrogens_are_counted_but_their_positions_are_not_read():
    structure = mof5_with()
    bonds = find_bonds(structure)
    steps = 0.14 * bond_vectors(structure, bonds) @ np.linalg.inv(structure.cell)
    fractional = structure.fractional.copy()
    for ends, way in ((bonds.centre, 1), (bonds.neighbour, -1)):
        hydrogen = structure.numbers[ends] == 1
        fractional[ends[hydrogen]] += way * steps[hydrogen]
    shortened = replace(structure, fractional=fractional)
    assert find_bonds(shortened).distance.min() < 0.95 < bonds.distance.min()
    assert_same_graph(of_structure(shortened), of_structure(structure))
    bare = of_structure(without_hydrogens(structure))
    assert bare["atom_facts"].sum() < of_structure(structure)["atom_facts"].sum()


def test_missing_hydrogens_are_a_doubt():
    assert "missing hydrogens" in checked(without_hydrogens(mof5_with())).doubts[0]
    assert not checked(mof5_with()).doubts


def test_a_linker_that_has_no_hydrogens_lacks_none():
    cyanide = [("Fe", (0, 0, 0)), ("C", (1.95, 0, 0)), ("N", (3.1, 0, 0))]
    assert not checked(crystal((5.1, 8, 8), cyanide)).doubts


def test_the_source_decides_what_is_read():
    structure, mofid = mof5_with(), parse_mofid(MOF5)
    assert_same_graph(BondGraph("auto").compute(MOF(structure, mofid)), of_structure(structure))
    assert_same_graph(BondGraph("mofid").compute(MOF(structure, mofid)), of_mofid(MOF5))
    with pytest.raises(InputError, match="no CIF"):
        BondGraph("structure").compute(MOF(given_mofid=mofid))
    with pytest.raises(InputError, match="source"):
        BondGraph("crystal")
