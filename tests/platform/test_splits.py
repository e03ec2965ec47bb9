"""A row keeps its side of the split, whatever becomes of the other rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mofkit.data.labels.problem import pretraining_problem
from mofkit.data.labels.splits import Splitter
from mofkit.runtime.storage import Location
from tests.platform.corpora import corpus_of, made_up_mofs, problem_of

MOFS = made_up_mofs(1_220).assign(side=["train", "train", "train", "test"] * 305)
KINDS = [
    {},
    {"folds": 5},
    {"split_column": "side"},
    {"split": "metal"},
    {"split": "scaffold"},
    {"split": "net", "folds": 3},
    {"target": "net"},
]
# Of the first 300 rows, as mofkit 0.4.0 recorded them.
HASHES = [
    "1814ab562728",
    "a1d802b0880b",
    "3efa842bedc3",
    "fd61ddceeed0",
    "a40321c2dfba",
    "91e95560881f",
    "1814ab562728",
]


def sides(problem, by="mofid"):
    names = problem.corpus.index[by].to_numpy()
    return {
        (fold, name): part
        for fold, split in enumerate(problem.splits)
        for part, rows in vars(split).items()
        for name in names[rows]
    }


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_rows_keep_their_sides_as_others_are_added_removed_and_reordered(tmp_path, options):
    before = sides(problem_of(tmp_path / "before", MOFS[:1_200], **options))
    copies = MOFS[100:140].assign(id=lambda rows: "copy-of-" + rows["id"])
    changed = pd.concat([MOFS[50:], copies]).sample(frac=1, random_state=0)
    after = sides(problem_of(tmp_path / "after", changed, **options))
    kept = before.keys() & after.keys()
    assert len(kept) == 1_150 * options.get("folds", 1)
    assert {before[row] for row in kept} == {"train", "val", "test"}
    assert not [row for row in kept if before[row] != after[row]]


def test_a_net_that_is_listed_on_both_sides_is_tested_in_either_order(tmp_path):
    table = pd.concat([MOFS[:40].assign(id=lambda rows: "again-" + rows["id"], side="train"), MOFS[:40]])
    for rows in (table, table[::-1]):
        found = sides(problem_of(tmp_path, rows, target="net", split_column="side"), by="id")
        assert {name for (_, name), part in found.items() if part == "test"} == set(MOFS["id"][3:40:4])


def test_pretraining_keeps_its_validation_rows(tmp_path):
    before, after = (
        sides(pretraining_problem(corpus_of(tmp_path / str(len(table)), table), 0.05, seed=0))
        for table in (MOFS[:1_200], MOFS[::-1])
    )
    assert before.items() < after.items()
    assert list(before.values()).count("val") == pytest.approx(60, abs=20)


def test_the_seed_draws_another_split_and_train_rows_ignores_the_order(tmp_path):
    first = sides(problem_of(tmp_path, MOFS, train_rows=100))
    assert list(first.values()).count("train") == 100
    assert first == sides(problem_of(tmp_path, MOFS[::-1], train_rows=100))
    other = sides(problem_of(tmp_path, MOFS, seed=1))
    assert sum(other[row] == "test" for row, part in first.items() if part == "test") < 50


def test_a_structure_without_a_mofid_keeps_its_side_under_another_id_and_cell(tmp_path):
    def split(names, repeats):
        atoms = [[30, *[6] * carbons] * repeats for carbons in range(1, 201)]
        cells = [np.diag([len(numbers), 3.0, 4.0]).ravel() for numbers in atoms]
        (Location.of(tmp_path) / "shards/00000.parquet").write_table(
            pa.table({"cell": cells, "numbers": atoms})
        )
        return problem_of(tmp_path, pd.DataFrame({"id": names, "mofid": None, "y": range(200)})).splits[0]

    np.testing.assert_equal(*(vars(split([f"{n}-{row}" for row in range(200)], n)) for n in (1, 2)))


@given(st.lists(st.integers(1, 400), min_size=3, max_size=40), st.integers(0, 99), st.sampled_from([None, 3]))
def test_no_part_is_empty_and_no_group_is_cut_however_uneven_the_groups(sizes, seed, folds):
    groups = np.repeat(np.arange(len(sizes) + 3), [*sizes, 1, 1, 1])
    splits = Splitter(groups.astype(str), groups, seed).at_random(np.arange(len(groups)), folds)
    for split in splits:
        parts = [set(groups[rows]) for rows in vars(split).values()]
        assert all(parts) and sum(map(len, parts)) == len(set(groups))
    if folds:
        assert sorted(np.concatenate([split.test for split in splits])) == list(range(len(groups)))


def test_sixty_rows_always_leave_enough_validation_rows_for_an_interval(tmp_path):
    for seed in range(20):
        assert len(problem_of(tmp_path, MOFS[:60], seed=seed).splits[0].val) >= 9


@pytest.mark.parametrize(("options", "stored"), list(zip(KINDS, HASHES, strict=True)), ids=str)
def test_the_splits_of_0_4_0_can_be_made_again(tmp_path, options, stored):
    assert problem_of(tmp_path, MOFS[:300], **options).legacy().split_hash == stored
