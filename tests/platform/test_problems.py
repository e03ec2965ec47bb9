"""Splits, and the faults in labels and options that show before training starts."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mofkit
from mofkit.config.options import PRESETS, Finetune
from mofkit.config.resolving import finetuning_config, overrides, pretraining_config
from mofkit.data.corpus.store import Corpus
from mofkit.data.labels import splits
from mofkit.data.labels.problem import labelled_problem
from mofkit_data.chem.families import families
from mofkit_models.registry import KINDS


@pytest.fixture(scope="module")
def odd(corpus):
    mofids = pd.read_parquet(corpus / "index.parquet")["mofid"].dropna().drop_duplicates()[:40].tolist()
    numbers = [str(number) for number in range(40)]
    columns = {
        "id": ["twice", "twice", *numbers[2:]],
        "mofid": mofids,
        "clash": numbers,
        "gap": ["1", "1", "n/a", *numbers[3:]],
        "with_unit": ["1", "1", "1.2 eV", *numbers[3:]],
        "flat": "2",
        "no_training": ["Val", "TEST"] * 20,
        "fold": ["train", "holdout"] * 20,
    }
    pd.DataFrame(columns).to_csv("odd.csv", index=False)
    mofkit.prepare(table="odd.csv", out="odd")
    return "odd"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "gapp"}, "did you mean 'gap'"),
        ({"target": []}, "name a --target; the corpus has: clash, gap"),
        ({"target": "with_unit"}, "1.2 eV"),
        ({"target": "flat"}, "constant"),
        ({"split_column": "no_training"}, "train split is empty"),
        ({"split_column": "fold"}, "holds 'holdout'"),
        ({"split_column": "fodl"}, "did you mean 'fold'"),
        ({"split": "metals"}, "did you mean 'metal'"),
        ({"model": "mofformer"}, "did you mean 'moformer'"),
        ({"preset": "tinny"}, "did you mean 'tiny'"),
        ({"set": {"train.epoch": 3}}, "did you mean 'train.epochs'"),
        ({"set": {"epochs": -3}}, "train.epochs = -3"),
        ({"features": "gap"}, "cannot be a target"),
        ({"task": "classification"}, "too many classes"),
        ({"pretrained": "nowhere"}, "no model 'nowhere'"),
        ({"name": "../up"}, "only letters"),
        ({"corpus": "nothing"}, "not a corpus"),
        ({"model": "cgcnn"}, "none of the training rows.*no CIF"),
    ],
)
def test_a_fault_is_named_before_training(odd, options, message, project):
    with pytest.raises(mofkit.InputError, match=message):
        mofkit.finetune(**{"corpus": odd, "target": "gap", "name": "faulty", "preset": "tiny"} | options)
    assert not list(project.glob("runs/faulty/*/*/"))


def problem(corpus, **options):
    return labelled_problem(
        Corpus(corpus), Finetune(corpus=corpus, name="", **{"target": "density"} | options)
    )


def test_a_blank_label_leaves_its_row_out(odd):
    [split] = problem(odd, target="gap").splits
    assert sorted(np.concatenate([split.train, split.val, split.test])) == [0, 1, *range(3, 40)]


def test_the_default_split_is_70_15_15_with_copies_together(corpus):
    [split], index = problem(corpus).splits, Corpus(corpus).index.to_pandas()
    shares = [len(part) / len(index) for part in vars(split).values()]
    assert shares == pytest.approx([0.7, 0.15, 0.15], abs=0.04)
    assert index["mofid"].dropna().duplicated().any()
    train, val, test = (set(index["mofid"][part].dropna()) for part in vars(split).values())
    assert not (train & val or train & test or val & test)


@pytest.mark.parametrize("by", ["metal", "scaffold", "net"])
def test_a_chemical_split_tests_on_new_chemistry(corpus, by):
    [split], mofids = problem(corpus, split=by).splits, Corpus(corpus).index["mofid"].to_pylist()
    seen = set().union(*(families(mofids[row], by) for row in [*split.train, *split.val]))
    assert len(split.test) > 10
    assert all(families(mofids[row], by) - seen for row in split.test)


@given(st.integers(30, 300), st.integers(2, 5), st.integers(0, 99))
def test_folds_test_every_row_once_and_never_part_a_group(rows, folds, seed):
    groups = np.random.default_rng(seed).integers(rows // 2, size=rows)
    parts = splits.Splitter(groups.astype(str), groups, seed).at_random(np.arange(rows), folds)
    assert sorted(np.concatenate([split.test for split in parts])) == list(range(rows))
    for split in parts:
        assert sum(len(set(groups[part])) for part in vars(split).values()) == len(set(groups))


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_serves_every_kind(preset):
    for kind in KINDS:
        assert list(finetuning_config(kind, preset, pretrained=False).models) == [kind]
    assert pretraining_config(["moformer", "cgcnn"], preset).flat()["train.redundancy_weight"] == 0.0051


def test_the_paper_preset_has_the_published_schedule():
    def schedule(config):
        return config.train.epochs, config.train.batch_size, config.train.learning_rate

    assert schedule(pretraining_config(["moformer", "cgcnn"], "paper")) == (15, 32, 1e-5)
    assert schedule(finetuning_config("moformer", "paper", False)) == (200, 64, 5e-5)
    assert schedule(finetuning_config("cgcnn", "paper", False)) == (200, 128, 0.01)
    assert schedule(finetuning_config("cgcnn", "paper", True)) == (200, 128, 0.002)


def test_set_overrides_the_file_and_the_file_the_preset(tmp_path):
    (tmp_path / "config.yaml").write_text("train: {epochs: 7, batch_size: 9}")
    settings = overrides(tmp_path / "config.yaml", ["epochs=8", "learning_rate=1e-4"])
    train = finetuning_config("moformer", "tiny", False).updated(settings).train
    assert (train.epochs, train.batch_size, train.learning_rate, train.head) == (8, 9, 1e-4, (64,))
