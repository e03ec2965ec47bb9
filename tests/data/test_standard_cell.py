from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from mofkit_data.crystal.standard_cell import standard_cell
from tests.data.crystals import rewritten, same_crystal, small_mofs, supercell
from tests.data.frameworks import MOF5_EDGE, crystal, mof5

CRYSTALS = [*small_mofs(), crystal(2 * MOF5_EDGE, mof5()), crystal((3, 40, 7), [("Cu", (1, 2, 3))])]


@given(st.sampled_from(CRYSTALS), st.integers(0, 10**6))
def test_every_way_to_write_a_crystal_has_one_standard_cell(structure, seed):
    one, other = standard_cell(structure), standard_cell(rewritten(structure, seed))
    assert one.cell == pytest.approx(other.cell, abs=1e-3)
    distances, partners = KDTree(one.fractional, boxsize=1).query(other.fractional)
    assert distances.max() < 1e-3 and (one.numbers[partners] == other.numbers).all()


@pytest.mark.parametrize("structure", CRYSTALS[:7])
def test_it_is_the_same_crystal(structure):
    assert same_crystal(structure, standard_cell(structure))


def test_a_centred_cell_becomes_primitive():
    assert len(standard_cell(crystal(2 * MOF5_EDGE, mof5()))) == 424 // 4


def test_one_moved_atom_keeps_a_supercell_whole():
    large = supercell(standard_cell(CRYSTALS[0]), (2, 1, 2))
    fractional = large.fractional.copy()
    fractional[-1] += np.linalg.solve(large.cell.T, [0.1, 0, 0])
    assert len(standard_cell(replace(large, fractional=fractional))) == len(large)
