"""`suggest` finds the best MOFs, in varied batches, and says how far it can be trusted."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse

import mofkit
from mofkit.suggestion import gaussian_process
from mofkit.suggestion.descriptors import Descriptors
from mofkit.suggestion.gaussian_process import GaussianProcess, Kernel
from mofkit.suggestion.picking import promising, spread_out
from mofkit.tracking.client import client
from tests.platform.corpora import made_up_mofs

COLUMNS = ["id", "y", "y_std", "y_lo", "y_hi", "in_domain", "score", "mofid", "note", "error"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("campaigns"))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture(scope="module")
def mofs(home):
    """`y` peaks at linkers of 20 carbons, and the late 3d metals double it."""
    table = made_up_mofs(400).set_index("id")
    carbons = table["mofid"].str.count(r"C(?![a-z])")
    noise = np.random.default_rng(0).normal(0, 0.05, len(table))
    table["y"] = (
        np.exp(-(((carbons - 20) / 8) ** 2)) * (1 + table["mofid"].str.contains("Co|Ni|Cu|Zn")) + noise
    )
    return table.assign(carbons=carbons)


def corpus_with(mofs, labelled, out):
    return mofkit.prepare(table=mofs.assign(y=mofs["y"][:labelled]), out=out).location.path


def random_mofs(count, random):
    fragments = sparse.csr_array((random.random((count, 9)) < 0.5).astype(np.float32))
    return Descriptors(random.normal(size=(count, 6)).astype(np.float32), fragments)


def test_a_campaign_finds_the_best_through_its_own_files_and_is_tracked(mofs):
    mofkit.prepare(table=mofs[["mofid"]], out="campaign")
    found = []
    for number in range(4):
        mofkit.suggest(corpus="campaign", target="y", count=15, out="next.csv")
        picks = pd.read_csv("next.csv")
        assert picks.columns.tolist() == COLUMNS
        assert picks["score"].is_monotonic_decreasing if number else picks["y"].isna().all()
        picks.assign(y=mofs["y"][picks["id"]].to_numpy()).to_csv("next.csv", index=False)
        with pytest.raises(mofkit.InputError, match="has labels that the corpus lacks"):
            mofkit.suggest(corpus="campaign", target="y", out="next.csv")
        corpus = mofkit.prepare(table="next.csv", out="campaign", update=True)
        found += picks["id"].tolist()
    assert corpus.labels.column_names == ["id", "y"]
    assert len(set(found)) == len(corpus) - corpus.labels["y"].null_count == 60
    assert len({*found} & {*mofs["y"].nlargest(10).index}) >= 5  # By chance: 1.5.

    runs = client().search_runs([one.experiment_id for one in client().search_experiments()])
    runs = {run.info.run_name: run for run in runs if run.data.params["corpus"] == "campaign"}
    assert [runs[f"round {number + 1}"].data.metrics["labels"] for number in range(4)] == [0, 15, 30, 45]
    best = client().get_metric_history(runs["suggest y"].info.run_id, "best")
    assert [one.value for one in best] == pytest.approx([mofs["y"][found[:n]].max() for n in (15, 30, 45)])


@pytest.mark.parametrize("lowest", [False, True])
def test_predictions_have_intervals_that_hold_and_are_never_taken_for_labels(mofs, tmp_path, lowest):
    corpus = corpus_with(mofs, 100, tmp_path / "corpus")
    picks = mofkit.suggest(corpus=corpus, target="y", count=1_000, lowest=lowest).set_index("id")
    truth = mofs["y"][picks.index]
    assert sorted(picks.index) == sorted(mofs.index[100:])
    assert (truth[:20].mean() < truth.quantile(0.2)) if lowest else (truth[:20].mean() > truth.quantile(0.8))
    assert truth.between(picks["y_lo"], picks["y_hi"])[picks["in_domain"]].mean() > 0.85
    assert (picks["y_hi"] - picks["y_lo"]).median() < np.ptp(truth.quantile([0.05, 0.95]))  # With no model.
    assert picks["note"][~picks["in_domain"]].notna().all()
    assert mofkit.prepare(table=picks, out=corpus, update=True).labels["y"].null_count == 300


def test_where_and_skip_narrow_the_candidates_and_wrong_calls_are_refused(mofs, tmp_path):
    corpus = corpus_with(mofs, 60, tmp_path / "corpus")
    first = mofkit.suggest(corpus=corpus, target="Y", count=5, where="carbons < 14 and in_domain and y > 0")
    assert (mofs["carbons"][first["id"]] < 14).all() and first["in_domain"].all()
    first.to_csv(tmp_path / "running.csv")
    second = mofkit.suggest(corpus=corpus, target="y", where="carbons < 14", skip=tmp_path / "running.csv")
    assert not {*first["id"]} & {*second["id"]}
    (tmp_path / "plain.txt").write_text("\n".join(first["id"]))
    again = mofkit.suggest(corpus=corpus, target="y", where="carbons < 14", skip=tmp_path / "plain.txt")
    assert again["id"].equals(second["id"])
    for options, cause in [
        ({"target": "carbon"}, "did you mean 'carbons'"),
        ({"target": "carbons"}, "no row of .* is left to label"),
        ({"where": "carbons > 99"}, "holds for none"),
        ({"where": "density < 1"}, "no structures to measure"),
        ({"target": "new", "where": "new > 1"}, "too few labels"),
        ({"out": Path(corpus, "labels.parquet")}, "cannot write"),
    ]:
        with pytest.raises(mofkit.InputError, match=cause):
            mofkit.suggest(**{"corpus": corpus, "target": "y"} | options)


def test_conditions_heavy_tails_and_a_failed_simulation(mofs, tmp_path, capsys):
    points = pd.concat([mofs[:50].assign(bar=bar) for bar in (0.1, 10)]).reset_index()
    truth = points["bar"] * np.exp(points["carbons"] / 3)
    points["y"] = truth.where(points.index % 3 > 0).mask(points.index == 1, 1e15)
    mofkit.prepare(table=points, out=tmp_path / "corpus")
    picks = mofkit.suggest(corpus=tmp_path / "corpus", target="y", features="bar", count=5)
    assert "Not learning from 1 outlier" in capsys.readouterr().err
    expected = picks["bar"] * np.exp(mofs["carbons"][picks["id"]].to_numpy() / 3)
    assert (picks["bar"] == 10).all()
    np.testing.assert_allclose(picks["y"], expected, rtol=0.5)


def test_the_gradient_is_that_of_the_misfit():
    random = np.random.default_rng(0)
    mofs = random_mofs(12, random)
    given = mofs, mofs.likeness(mofs).astype(float), random.normal(size=12)
    start = random.normal(size=len(gaussian_process.VARIANCES) + 7)
    slopes = optimize.approx_fprime(start, lambda at: gaussian_process._misfit(at, *given)[0], 1e-6)
    np.testing.assert_allclose(gaussian_process._misfit(start, *given)[1], slopes, atol=1e-3)


def test_a_batch_holds_no_copies_while_other_mofs_are_left():
    random = np.random.default_rng(0)
    labelled, distinct = random_mofs(30, random), random_mofs(10, random)
    labels, owners = labelled.numbers[:, 0].astype(float), np.arange(50) % 10
    process = GaussianProcess(Kernel.fitted(labelled, labels), labelled, labels)
    picked = promising(process, distinct[owners], np.zeros((2, 50)), 12)
    assert (sorted(owners[picked[:10]]), len({*picked})) == ([*range(10)], 12)
    assert owners[picked[0]] == distinct.numbers[:, 0].argmax()
    start = spread_out(distinct.numbers[owners], 8, distinct.numbers[:2], random)
    assert sorted(owners[start]) == [*range(2, 10)]
