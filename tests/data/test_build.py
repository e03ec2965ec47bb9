import ase.io
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymatgen.core import Structure as PymatgenStructure

from mofkit_data.build import energy, terms
from mofkit_data.build.assembly import assembled
from mofkit_data.build.blueprints import primitive
from mofkit_data.build.building import build
from mofkit_data.build.checks import check_geometry
from mofkit_data.build.ingredients import ingredients
from mofkit_data.build.model import relaxed
from mofkit_data.build.node_choice import best_layouts
from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.cif import read_cif
from mofkit_data.crystal.cif.write import write_cif
from mofkit_data.crystal.neighbours import neighbour_pairs, volume
from mofkit_data.errors import InputError
from mofkit_data.identify import identify
from mofkit_data.identify.nets import name_net
from mofkit_data.identify.protons import as_bound
from mofkit_data.identify.reduce import simplify


def bound(text):
    return as_bound(parse_mofid(text))


# The published cell's volume in Å³, and the metal atoms in it.
KNOWN = {
    "MOF-5": ("Zn4O.BDC&&pcu", 25.83**3, 32),
    "HKUST-1": ("Cu-paddlewheel.BTC&&tbo", 26.34**3, 48),
    "UiO-66": ("Zr6.BDC&&fcu", 20.75**3, 24),
    "ZIF-8": ("Zn.mIM&&sod", 16.99**3, 12),
    "MOF-808": ("Zr6.BTC&&spn", 35.08**3, 96),
    "NU-1000": ("Zr6.TBAPy&&csq", 39.39**2 * 16.48 * 0.866, 18),
    "DMOF-1": ("Zn-paddlewheel.BDC.DABCO&&pcu", 10.93**2 * 9.61, 2),
    "MOF-177": ("Zn4O.BTB&&qom", 37.07**2 * 30.03 * 0.866, 32),
    "MIL-53": ("Al-rod.BDC&&rna", 6.61 * 16.68 * 12.81, 4),
    "MOF-74": ("Zn.DOBDC&&etb", 25.93**2 * 6.84 * 0.866, 18),
    "MIL-125": ("Ti8.BDC&&fcu", 18.65**2 * 18.14, 16),
    "MOF-525": ("Zr6.TCPP&&ftw", 19.39**3, 6),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_mof_comes_out_with_its_blocks_net_and_cell(name):
    text, published, metals = KNOWN[name]
    mofid = bound(text)
    structure = read_cif(write_cif(build(mofid).structure).encode())
    found = identify(structure).mofid
    assert (found.net, found.catenation, len(found.fragments)) == (mofid.net, 0, len(mofid.fragments))
    assert not structure.doubts and not structure.notes
    assert volume(structure.cell) / (structure.numbers > 8).sum() == pytest.approx(
        published / metals, rel=0.07
    )


def test_mof_5_has_flat_linkers():
    structure = build(bound("Zn4O.BDC&&pcu")).structure
    pairs = neighbour_pairs(structure, 3.0)
    oxygen_to_hydrogen = (structure.numbers[pairs.ends] == [[8], [1]]).all(axis=0)
    # Twisted by 45°, a carboxylate's oxygens would lie 2.7 Å from the ring's hydrogens.
    assert oxygen_to_hydrogen.sum() == 24 and pairs.distance[oxygen_to_hydrogen].max() < 2.55


@pytest.mark.parametrize(
    "text",
    [
        "Zn4O.BPDC&&pcu.cat1",
        "Zn.INA&&dia.cat2",
        "Zn4O.BDC.NH2-BDC.BPDC&&pcu.cat0",
        "Zn4O.BDC.BTB&&muo.cat0",
        "Cu-paddlewheel.mBDC&&kgm.cat0",
        "Cu-paddlewheel.BPTC&&nbo,fof.cat0",
        "Cu-paddlewheel.BDC&&lvt.cat0",
        "Zn.pyrazine.SiF6&&pcu.cat0",
        "[Mn][Cl]([Mn])([Mn])[Mn].BTT&&the.cat0",
        "[OH2][Cr][O]([Cr][OH2])[Cr]F.BDC&&acs.cat0",
    ],
)
def test_mixed_linkers_layers_pillars_and_catenation_read_back_exactly(text):
    assert build(bound(text)).mofid == bound(text)


def test_what_the_blocks_do_not_say_is_noted():
    assert build(bound("Zr6.BTC&&spn")).notes == ["6 formates cap each node's vacant sites"]
    assert (
        "[Cu][Cu]" in (hkust := build(bound("Cu.BTC&&tbo"))).mofid.fragments
        and "cluster of 2" in hkust.notes[0]
    )
    assert "[OH]" in (mil := build(bound("Al.BDC&&rna"))).mofid.fragments and "hydroxide" in mil.notes[0]
    assert build(bound("Cr3O.BDC.CN(C)C=O&&acs")).notes == ["left out, as they link nothing: CN(C)C=O"]
    assert "charge of -2" in build(bound("In.BDC&&dia")).notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Zn4O.BDC&&sql", "sql does not fit"),
        ("Zn4O.BDC&&acs", "would bend too far"),
        ("Zn4O.BDC.bipy&&pcu", "pcu"),
        ("Zn4O.fumarate&&pcu.cat5", "clash|strained"),
        ("Zn4O.BDC&&pcu.cat999", "the limit is 30,000"),
        ("Al-rod.BDC&&pcu", "only as MIL-53"),
        ("[Zn][O][Zn][O][Zn][O][Zn][O][Zn].BDC&&pcu", "no shape is known"),
        ("Zn4O.BDC.OC(=O)c1ccc(cc1)-c1ccccc1&&pcu", "has no two groups"),
        ("Zn4O.BDC&&UNKNOWN", "names no net"),
    ],
)
def test_what_cannot_be_built_names_its_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        build(bound(text))


def test_a_stretched_bond_fails_the_check():
    random = np.random.default_rng(0)
    [layout, *_] = best_layouts("pcu", ingredients(bound("Zn4O.BDC")), 0, random)
    check_geometry(model := relaxed(assembled(layout, random), 100))
    model.positions[(model.numbers == 1).argmax()] += 0.5
    with pytest.raises(InputError, match="too strained"):
        check_geometry(model)


def test_other_programs_read_the_file_and_it_is_the_same_each_time(tmp_path):
    structure, again = (build(bound("Zr6.NH2-BDC&&fcu")).structure for _ in range(2))
    assert write_cif(structure) == write_cif(again)
    (file := tmp_path / "built.cif").write_text(write_cif(structure))
    for other in (ase.io.read(file), PymatgenStructure.from_file(file).to_ase_atoms()):
        assert len(other) == len(structure) and other.get_volume() == pytest.approx(volume(structure.cell))


@pytest.mark.parametrize("name", ["pcu", "sql", "hcb", "srs", "qom", "rtl", "ths", "lvt"])
def test_a_net_stays_itself_in_every_cell(name):
    net = primitive(name)
    for form in filter(None, (net, net.doubled(), net.alternating, net.subdivided)):
        assert name_net(simplify(form.graph)) == name


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1))
def test_the_gradient_is_that_of_the_energy(seed):
    random = np.random.default_rng(seed)
    widths = {terms.BOND: 2, terms.ANGLE: 3, terms.PLANAR: 4, terms.STAGGERED: 4, terms.CONTACT: 2}
    table = terms.combined(
        [terms.terms(kind, random.permutation(7)[:width], 3.0, 2.5) for kind, width in widths.items()]
    )
    columns = (np.ascontiguousarray(table[name]) for name in table.dtype.names)
    cell_terms = random.random((2, 3, 3))
    problem = energy.Problem(
        np.arange(7) % 5, random.normal(size=(7, 3)), *columns, 0.1 * cell_terms[0], cell_terms[1]
    )
    variables = random.normal(size=24)
    slopes = [
        (energy.evaluate(problem, variables + step)[0] - energy.evaluate(problem, variables - step)[0]) / 2e-6
        for step in 1e-6 * np.eye(24)
    ]
    np.testing.assert_allclose(energy.evaluate(problem, variables)[1], slopes, atol=1e-4)
