"""Charges in CIFs, and the potentials that they make."""

from dataclasses import replace

import numpy as np
import pytest
from pymatgen.analysis.ewald import EwaldSummation
from pymatgen.core import Structure as PymatgenStructure
from scipy.special import erfc

from mofkit_data.chem.mofid import parse_mofid
from mofkit_data.crystal.cif import read_cif, write_cif
from mofkit_data.crystal.neighbours import neighbour_pairs
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views import view
from mofkit_data.views.potentials import site_potentials
from tests.data.crystals import REWRITES, small_mofs
from tests.data.mof5_text import mof5

SALT = """data_salt
_cell_length_a 5.64
_cell_length_b 5.64
_cell_length_c 5.64
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
_symmetry_space_group_name_H-M 'F m -3 m'
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
{}
Na1 0 0 0 {}
Cl1 0.5 0.5 0.5 {}
"""
MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn]&&pcu.cat0"


def seen(mof, source="structure"):
    """Each class's element, charge and potential, in the order of the potentials."""
    numbers = view("bond_graph", source=source).compute(mof)["numbers"]
    table = view("potentials", source=source).compute(mof)["potentials"].reshape(-1, 2)
    return np.column_stack([numbers, table])[table[:, 1].argsort()]


@pytest.mark.parametrize("tag", ["_atom_site_charge", "_ATOM_SITE_CHARGE", "_atom_site_pbe_ddec_charge"])
def test_charges_follow_their_sites_through_symmetry_and_into_a_new_file(tag):
    salt = read_cif(SALT.format(tag, "0.85(2)", -0.85))
    for structure in (salt, read_cif(write_cif(salt))):
        assert structure.charges.tolist() == [0.85 if number == 11 else -0.85 for number in structure.numbers]


@pytest.mark.parametrize(
    "values", [(0, 0.0), (1, -1), (0.85, "?"), ("plus", 0.5), ("inf", 0.5), (85.5, -0.5)]
)
def test_a_column_that_holds_no_partial_charges_is_passed_over(values):
    salt = read_cif(SALT.format("_atom_site_charge", *values))
    assert (len(salt), salt.charges) == (8, None)


def test_charges_of_only_some_sites_are_passed_over():
    assert read_cif(SALT.format("", "", "") + "loop_\n_atom_site_charge\n0.5\n").charges is None


@pytest.mark.parametrize("seed", range(3))
def test_potentials_agree_with_pymatgens_ewald_sum(seed):
    mof = small_mofs()[seed]
    charges = np.random.default_rng(seed).normal(0, 0.4, len(mof))
    neutral = charges - charges.mean()
    peer = PymatgenStructure(mof.cell, mof.numbers, mof.fractional, site_properties={"charge": neutral})
    of_points = 2 * EwaldSummation(peer).total_energy_matrix.sum(axis=1) / neutral
    pairs = neighbour_pairs(mof, 5)
    overlap = np.bincount(pairs.centre, neutral[pairs.neighbour] * erfc(pairs.distance) / pairs.distance)
    expected = of_points + 14.4 * (2 / np.sqrt(np.pi) * neutral - overlap)
    np.testing.assert_allclose(site_potentials(mof, charges), expected, atol=0.02)


@pytest.mark.parametrize("rewrite", REWRITES)
def test_the_view_does_not_depend_on_how_a_crystal_is_written(rewrite):
    mof = small_mofs()[0]
    np.testing.assert_allclose(seen(MOF(rewrite(mof, np.random.default_rng(0)))), seen(MOF(mof)), atol=0.01)


def test_the_files_charges_come_before_mofkits_own():
    mof = read_cif(mof5())
    own = seen(MOF(mof))
    assert own[-1, 0] == 30 and 0.8 < own[-1, 1] < 1.3 and own[0, 0] == 8
    given = seen(MOF(replace(mof, charges=np.where(mof.numbers == 30, 0.25, 0))))
    np.testing.assert_array_equal(given[:, 1], np.where(given[:, 0] == 30, 0.25, 0))


def test_a_mofids_atoms_get_the_values_of_the_same_atoms_in_the_crystal():
    mof = read_cif(mof5())
    # A SMILES tells a carboxylate's two oxygens apart.
    of_mofid = np.delete(seen(MOF(mof, parse_mofid(MOF_5)), "mofid"), 1, axis=0)
    np.testing.assert_allclose(of_mofid, seen(MOF(mof)), atol=1e-5)
    other = seen(MOF(mof, parse_mofid("[Zn].n1ccc(cc1)c1ccncc1&&sql.cat0")), "mofid")
    np.testing.assert_array_equal(np.isnan(other[:, 1]), other[:, 0] != 30)


def test_a_vast_cell_is_refused():
    mof = small_mofs()[0]
    with pytest.raises(InputError, match="the limit for potentials is 1,000,000"):
        site_potentials(replace(mof, cell=np.eye(3) * 101), np.zeros(len(mof)))
