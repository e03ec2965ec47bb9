import re
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mofkit_data.crystal.cif import read_cif, write_cif
from mofkit_data.crystal.duplicates import duplicate_groups, signature
from tests.data.crystals import duplicate_rows, rewritten, small_mofs

MOFS = st.integers(0, 5).map(lambda index: small_mofs()[index])
SEEDS = st.integers(0, 1000)


def rounded(structure, decimals):
    return read_cif(
        re.sub(r"\d+\.\d+(e-\d+)?", lambda x: f"{float(x[0]):.{decimals}f}", write_cif(structure))
    )


@given(MOFS, SEEDS, st.integers(4, 6))
def test_copies_are_found_in_any_writing(structure, seed, decimals):
    copies = [rounded(rewritten(structure, seed + step), decimals) for step in range(2)]
    assert duplicate_rows([structure, *copies]) == [0, 0, 0]


@given(MOFS, SEEDS)
def test_a_slightly_different_crystal_is_no_copy(structure, seed):
    rng = np.random.default_rng(seed)
    steps = rng.normal(size=(len(structure), 3))
    steps *= 0.05 / np.linalg.norm(steps, axis=1, keepdims=True)
    swapped = structure.numbers.copy()
    swapped[[swapped.argmin(), swapped.argmax()]] = swapped.max(), swapped.min()
    others = [
        replace(structure, fractional=structure.fractional + steps @ np.linalg.inv(structure.cell)),
        replace(structure, cell=structure.cell * rng.permutation([1.01, 1, 1])),
        replace(structure, cell=structure.cell * rng.permutation([1.01, 1 / 1.01, 1])),
        replace(structure, numbers=swapped),
    ]
    assert duplicate_rows([structure, *others]) == [0, 1, 2, 3, 4]


def test_a_group_is_numbered_by_its_first_row():
    one, other, third = small_mofs(3)
    assert duplicate_rows([one, other, third, rewritten(other, 0), one]) == [0, 1, 2, 1, 0]


def test_keys_part_equal_vectors():
    vectors = np.array([signature(small_mofs()[0])[1]] * 4)
    assert duplicate_groups(["a", "b", "b", "a"], vectors).tolist() == [0, 1, 1, 0]
    assert duplicate_groups([], np.empty(0)).tolist() == []
