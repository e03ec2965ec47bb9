import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.crystal.neighbours import neighbour_pairs
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import element_features, element_traits
from tests.data.crystals import as_pymatgen

CELLS = [
    [[9, 0, 0], [0, 10, 0], [0, 0, 11]],
    [[2.1, 0, 0], [0.5, 14, 0], [1, 3, 2.4]],
    [[6, 0, 0], [31, 5, 0], [-17, 22, 4]],
    [[0, 7, 1], [7, 0, 1], [-6, -6, 1]],
]


@given(st.sampled_from(CELLS), st.floats(1, 7), st.integers(0, 1000))
def test_pairs_are_those_of_pymatgen(cell, cutoff, seed):
    rng = np.random.default_rng(seed)
    structure = Structure(np.array(cell) * rng.uniform(1, 1.1), rng.uniform(-1, 2, (5, 3)), np.full(5, 6))
    pairs = neighbour_pairs(structure, cutoff)
    ours, theirs = np.column_stack(pairs), np.column_stack(as_pymatgen(structure).get_neighbor_list(cutoff))
    assert ours.shape == theirs.shape
    assert np.allclose(sorted(ours.tolist()), sorted(theirs.tolist()))
    assert 2 * len(neighbour_pairs(structure, cutoff, both_ways=False).centre) == len(ours)


def test_reading_a_cif_imports_nothing_heavy():
    script = "import sys, mofkit_data.crystal.cif; print({'torch', 'pymatgen', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_element_features_are_nine_one_hot_groups():
    features = np.array(element_features())
    assert len(features) == 119
    assert features[[0, 1, 6, 30, 40]].sum(axis=1).tolist() == [0, 9, 9, 9, 9]
    assert features[27] @ features[28] > features[27] @ features[8]


@pytest.mark.parametrize("numbers", [[30, 8, 8], np.array([8, 30], np.uint8)])
def test_element_traits(numbers):
    assert element_traits(numbers) == ["element O", "element Zn"]
