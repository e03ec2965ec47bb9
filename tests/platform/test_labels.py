"""Names of targets, outliers, conditions, copies among the test rows, and settings for the wrong task."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mofkit
from benchmarks.rigs.running import ONE_THREAD
from mofkit.config.options import Finetune
from mofkit.data.labels.outliers import outliers
from mofkit.training.setup import finetuning_recipe
from mofkit.tuning.space import search_space
from tests.platform.corpora import corpus_of, made_up_mofs, problem_of

MOFS = made_up_mofs(200)
CLASSIFY = {"target": "kind", "task": "classification"}
LONG_NAME = "uptake " * 35 + "of CO2"


@pytest.fixture(scope="module")
def unfit(tmp_path_factory):
    table = MOFS.assign(kind=["a", "b"] * 100, below=MOFS["y"].where(MOFS["id"] != "mof7", -0.5))
    table = table.assign(**dict.fromkeys(["y_std", "y_hi", "note", "error", "in_domain"], MOFS["y"]))
    return corpus_of(tmp_path_factory.mktemp("unfit"), table).location.uri


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ["y", "y_std"]}, "'y_std' cannot be a target: the results for 'y' have"),
        ({"target": ["y_hi", "y"]}, "'y_hi' cannot be a target"),
        ({"target": "note"}, "'note' cannot be a target"),
        ({"target": "in_domain"}, "'in_domain' cannot be a target"),
        ({"features": "error"}, "'error' cannot be a feature"),
        ({"target": "below", "minimum": 0}, "--minimum 0 .* below is -0.5 for mof7"),
        (CLASSIFY | {"unit": "eV"}, "--unit does not apply to classification"),
        (CLASSIFY | {"set": {"loss": "squared"}}, "train.loss applies to regression"),
        (
            CLASSIFY | {"model": "fingerprint-xgb", "set": {"huber_width": 1}},
            "huber_width has no effect on classes",
        ),
        ({"set": {"label_smoothing": 0.1}}, "train.label_smoothing applies to classification"),
    ],
)
def test_what_would_be_mixed_up_or_ignored_is_refused(unfit, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        finetuning_recipe(Finetune(**{"corpus": unfit, "target": "y", "name": "unfit"} | options))


def test_a_sweep_searches_weight_decay_under_muon_and_no_setting_of_another_task(unfit, tmp_path):
    recipe = finetuning_recipe(Finetune(corpus=unfit, target="y", name="swept", model="cg2nn"))
    assert (recipe.preset, recipe.config.train.optimiser) == ("cpu", "muon")
    decay = search_space(recipe, None).ranges["train.weight_decay"]
    assert decay.low < recipe.config.train.weight_decay < decay.high
    (tmp_path / "space.yaml").write_text("label_smoothing: [0, 0.1]")
    with pytest.raises(mofkit.InputError, match="applies to classification"):
        search_space(recipe, tmp_path / "space.yaml")


def test_a_net_counts_once_for_each_condition(tmp_path):
    table = pd.concat([MOFS.assign(temperature=kelvin) for kelvin in (300, 400, 400)], ignore_index=True)
    problem = problem_of(tmp_path, table, target="net", features="temperature")
    parts = [table.iloc[rows] for rows in vars(problem.splits[0]).values()]
    assert sum(map(len, parts)) == 2 * len(MOFS)
    assert all((part.groupby("mofid")["temperature"].sum() == 700).all() for part in parts)


@given(st.integers(30, 2_000), st.sampled_from([99_999, -999, 1e30]), st.integers(1, 3), st.integers(0, 99))
def test_a_few_placeholders_are_outliers_and_nothing_else_is(count, placeholder, wrong, seed):
    values = np.random.default_rng(seed).normal(5, 2, count)
    values[:wrong], values[-1] = placeholder, np.nan
    assert np.flatnonzero(outliers(values)).tolist() == list(range(wrong))


def test_honest_tails_and_populations_have_no_outliers():
    random = np.random.default_rng(0)
    plain = random.normal(5, 1, 1_000)
    henry = 10 ** random.normal(-4, 1.2, 1_000)
    mostly_zero = np.where(np.arange(1_000) < 990, 0, plain)
    two_kinds = np.where(np.arange(1_000) < 950, plain, 1_000 * plain)
    for values in (henry, mostly_zero, two_kinds, np.ones(50), np.full(50, np.nan)):
        assert not outliers(values).any()
    assert outliers(np.append(henry, 99_999)).sum() == 1


def test_test_labels_have_no_say_in_training(tmp_path):
    problem = problem_of(tmp_path, MOFS)
    [split] = problem.splits
    problem.labels[split.train[0]] = 500
    alone = problem.without_outliers(split)[0].labels[split.seen]
    problem.labels[split.test, 0] = np.linspace(10, 600, len(split.test))
    np.testing.assert_equal(problem.without_outliers(split)[0].labels[split.seen], alone)
    assert np.nanmax(alone) <= MOFS["y"].max()


def test_awkward_names_outliers_and_copies_are_all_scored_rightly(project, capsys):
    table = MOFS.assign(side=[("test", "val", "train", "train", "train")[row % 5] for row in range(200)])
    table = pd.concat([table, table[2:4].assign(id=["again-2", "again-3"], side="test")], ignore_index=True)
    scales = {"y_true": 100, "fold": 10, "variance": 0.1, LONG_NAME: 1}
    table = table.assign(**{name: table["y"] * scale for name, scale in scales.items()})
    table.loc[[0, 1, 7, 8], "y"] = 99_999
    table.to_csv("awkward.csv", index=False)
    mofkit.prepare(table="awkward.csv", out="awkward")
    options = {"corpus": "awkward", "model": "fingerprint-xgb", "split_column": "side"}
    trained = mofkit.finetune(**options, **ONE_THREAD, target=["y", *scales], name="awkward")
    said, scores = capsys.readouterr().err, trained.scores

    assert "mof0 (99999), mof1 (99999), mof7 (99999), mof8 (99999)" in said.partition("Training 1 model")[0]
    clean = scores[f"{LONG_NAME}/mae"]
    assert scores["y/without_outliers/mae"] < 1.5 * clean < scores["y/guess_mae"]
    rows = mofkit.predict(trained.model, "awkward")
    assert rows["y_std"].mean() < 1.5 * rows[f"{LONG_NAME}_std"].mean()

    tested = table["side"] == "test"
    for name in scales:
        errors = (rows[name] - table[name]).abs()[tested]
        assert scores[f"{name}/mae"] == pytest.approx(errors.mean())
        assert scores[f"{name}/without_copies/mae"] == pytest.approx(errors[:-2].mean())
    assert "Copies of a training MOF: 2 of those rows. Without them:\n  MAE" in said
    assert "y_true" in Path(mofkit.report(trained.model, out="awkward.html")).read_text()
