import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.structure import Structure
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views import view

BDC, BPDC = "[O-]C(=O)c1ccc(cc1)C(=O)[O-]", "[O-]C(=O)c1ccc(cc1)c1ccc(cc1)C(=O)[O-]"
# Thin, skewed and centrosymmetric, so that half of SOAP's terms cancel.
HALF = np.array([[0.13, 0.21, 0.32], [0.41, 0.08, 0.17]])
CRYSTAL = Structure(
    np.array([[3.9, 0, 0], [3.1, 6.2, 0], [-2.5, 1.9, 7.3]]),
    np.vstack([[0, 0, 0], HALF, -HALF]),
    np.array([30, 8, 6, 8, 6]),
)


def entries(name, mof, **settings):
    chosen = view(name, **settings)
    row = chosen.column([chosen.compute(mof)])[0].as_py()
    assert (
        row["index"] == sorted(set(row["index"])) and row["size"] == len(row["index"]) and all(row["value"])
    )
    return dict(zip(row["index"], row["value"], strict=True))


def fingerprint(text, **settings):
    return entries("fingerprint", MOF(given_mofid=parse_mofid(text)), **settings)


def test_a_fingerprint_sees_blocks_net_and_catenation():
    texts = [
        f"{BDC}.[Zn]&&pcu.cat0",
        f"{BDC}.[Zn]&&pcu.cat1",
        f"{BDC}.[Zn]&&dia.cat0",
        f"{BDC}.[Cu]&&pcu.cat0",
    ]
    texts += [f"{BPDC}.[Zn]&&pcu.cat0", f"{BDC}.[Zn]&&pcu,fof.cat0", "NC1=[N]=CN=N1.[Zn][OH2][Zn]&&pcu.cat0"]
    assert len({tuple(fingerprint(text).items()) for text in texts}) == len(texts)


def test_nodes_and_linkers_share_no_entry():
    of_the_net = fingerprint("[Cu]&&pcu").keys() & fingerprint("N&&pcu").keys()
    assert fingerprint("CO[Zn]&&pcu").keys() & fingerprint("CO&&pcu").keys() == of_the_net


def test_a_larger_radius_only_adds_entries():
    assert fingerprint(BPDC, radius=1).items() < fingerprint(BPDC, radius=3).items()


def test_indices_never_move():
    """A saved model knows its columns by these numbers: if this fails, RDKit's hashes have changed."""
    length, carboxylates, aromatic_ch = (
        {71132228: 5},
        {133049526: 2},
        {630163105: 4, 682790614: 4, 802774865: 4},
    )
    assert fingerprint(f"{BDC}.[Zn]&&pcu.cat0").items() >= (length | carboxylates | aromatic_ch).items()


def test_stoichiometry_of_zinc_oxide():
    found = entries("stoichiometry", MOF(Structure(np.eye(3) * 4, HALF, np.array([30, 8]))))
    mass_group_row_number = {103: 40.7, 104: 14, 105: 3, 106: 19}
    radius_electronegativity = {107: 0.975, 108: 2.545}
    ranges = {109: 22, 110: 0.75, 111: 1.79}
    valence = {112: 2, 113: 2, 114: 5, 116: 2 / 9, 117: 2 / 9, 118: 5 / 9}
    expected = {7: 0.5, 29: 0.5} | mass_group_row_number | radius_electronegativity | ranges | valence
    assert found == pytest.approx(expected, rel=1e-3)


def test_stoichiometry_of_every_element():
    for number in range(1, 104):
        found = entries("stoichiometry", MOF(Structure(np.eye(3) * 4, HALF[:1], np.array([number]))))
        assert np.isfinite(list(found.values())).all() and max(found) < 120
        assert sum(found.get(index, 0) for index in range(116, 120)) == pytest.approx(1)


def test_soap_equals_dscribe_with_more_elements_listed():
    from ase import Atoms
    from dscribe.descriptors import SOAP

    elements = [1, 6, 7, 8, 30]
    crossover = {"mode": "crossover"}
    soap = SOAP(8.0, 8, 6, 0.2, species=elements, periodic=True, average="inner", compression=crossover)
    dense = soap.create(Atoms(CRYSTAL.numbers, CRYSTAL.positions, cell=CRYSTAL.cell, pbc=True))
    found = entries("soap", MOF(CRYSTAL))
    ours = [found.get(element * 252 + feature, 0) for element in elements for feature in range(252)]
    np.testing.assert_allclose(ours, dense, rtol=1e-5, atol=1e-13)


@pytest.mark.parametrize("name", ["soap", "stoichiometry"])
@settings(max_examples=8)
@given(seed=st.integers(0, 2**16))
def test_atom_order_origin_rotation_and_supercell_never_matter(name, seed):
    random = np.random.default_rng(seed)
    rotation = np.linalg.qr(random.normal(size=(3, 3)))[0]
    cell = np.array([[2, 0, 0], [random.integers(3), 1, 0], [0, -1, 1]]) @ CRYSTAL.cell
    positions = np.vstack([CRYSTAL.positions, CRYSTAL.positions + CRYSTAL.cell[0]]) + random.normal(0, 9, 3)
    order = random.permutation(len(positions))
    other = Structure(
        cell @ rotation, (positions @ np.linalg.inv(cell))[order], np.tile(CRYSTAL.numbers, 2)[order]
    )
    assert entries(name, MOF(other)) == pytest.approx(entries(name, MOF(CRYSTAL)), rel=1e-6, abs=0)


@pytest.mark.parametrize(("name", "wrong"), [("soap", {"cutoff": 0.5}), ("fingerprint", {"radius": -1})])
def test_impossible_settings_are_refused(name, wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        view(name, **wrong)
