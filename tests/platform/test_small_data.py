"""Scores with intervals, folds as one model, refitting, replicates, units and rare classes."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

import mofkit
from mofkit.data.labels.scaling import Target
from mofkit.inference.calibration import Interval
from mofkit.inference.evaluation import with_labels
from mofkit.inference.metrics import class_metrics, number_metrics
from mofkit.inference.scores import all_scores, domain_scores
from mofkit.inference.summary import say_scores
from mofkit.reports.subject import find_subjects
from tests.platform.corpora import made_up_mofs, problem_of, project_without_ray

MOFS = made_up_mofs(200)
Y = Target("y")
TREES = {"model": "fingerprint-xgb", "preset": "tiny", "set": {"threads": 1}}


def scored(errors, groups=None):
    truth = np.arange(len(errors), dtype=float)
    predicted = truth + errors
    columns = {"y": predicted, "y_lo": predicted - 9, "y_hi": predicted + 9, "in_domain": errors < 1}
    return with_labels(pa.table(columns), [Y], truth[:, None], truth if groups is None else groups)


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@given(st.integers(0, 10**6))
def test_a_resamples_scores_are_those_of_its_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    (truth, predicted), counts = rng.integers(5, size=(2, 30)), rng.integers(4, size=(1, 30))
    found = number_metrics(truth, predicted, counts) | class_metrics(truth, predicted, counts)
    for name, score in {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "r2": metrics.r2_score,
        "spearman": lambda *both: stats.spearmanr(*both).statistic,
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "mcc": metrics.matthews_corrcoef,
    }.items():
        assert found[name][0] == pytest.approx(score(truth.repeat(counts[0]), predicted.repeat(counts[0])))


def test_a_scores_interval_holds_the_true_score_and_replicates_do_not_narrow_it():
    rng = np.random.default_rng(0)
    each = [all_scores(scored(rng.exponential(size=60)), [Y]) for _ in range(60)]
    assert 0.85 < np.mean([own["y/mae_lo"] < 1 < own["y/mae_hi"] for own in each]) < 1
    errors = rng.exponential(size=40)
    once, repeated = (all_scores(scored(errors.repeat(n), np.arange(40).repeat(n)), [Y]) for n in (1, 9))
    assert (repeated["y/rows"], repeated["y/mofs"]) == (360, 40)
    assert repeated["y/mae_hi"] == pytest.approx(once["y/mae_hi"])


def test_an_interval_surrounds_its_score_where_many_classes_have_one_row():
    target = Target("y", classes=[*map(str, range(100))])
    truth = np.concatenate([np.arange(20).repeat(30), np.arange(20, 100)])
    named = np.where(truth < 20, truth, 0).astype(str)
    results = pa.table({"y": named, "y_2": named, "y_3": named, "in_domain": truth < 50})
    scores = all_scores(with_labels(results, [target], truth[:, None] * 1.0, np.arange(680)), [target])
    low, score, high = (scores[f"y/balanced_accuracy{end}"] for end in ("_lo", "", "_hi"))
    assert score == pytest.approx(0.2) and low + 0.01 < score < high - 0.01


def test_22_test_rows_are_too_few_and_prove_no_full_coverage(capsys):
    table = scored(np.linspace(0, 2, 22))
    scores = all_scores(table, [Y]) | domain_scores(table, [Y])
    assert (scores["y/coverage"], scores["y/coverage_lo"]) == (1, pytest.approx(0.846, abs=1e-3))
    assert scores["y/inside_domain/mae"] < 1 < scores["y/outside_domain/mae"]
    say_scores(scores, [Y], "Use --folds 5.")
    say_scores(all_scores(scored(np.linspace(0, 2, 80)), [Y]), [Y])
    few, enough = capsys.readouterr().err.split("on 80 test rows")
    assert "22 test rows are too few" in few and "--folds 5" in few and "too few" not in enough


def test_intervals_from_twenty_rows_cover_new_ones():
    rng = np.random.default_rng(0)

    def coverage():
        residuals, spread, distances, predictions = rng.laplace(size=520), *rng.lognormal(0, 0.5, (3, 520))
        interval = Interval.fitted(*(part[:20] for part in (residuals, spread, distances, predictions)))
        reach = interval.width * interval.std(spread, distances) * interval.factor(predictions)
        return np.mean((np.abs(residuals) <= reach)[20:])

    assert np.mean([coverage() for _ in range(60)]) > 0.885


@pytest.mark.parametrize("options", [{}, {"folds": 4}, {"split": "metal"}, {"split_column": "side"}], ids=str)
def test_replicates_stay_on_one_side(tmp_path, capsys, options):
    table = pd.concat([MOFS, MOFS[:60].assign(y=MOFS["y"] + 0.1)])
    table["side"] = np.random.default_rng(0).choice(["train", "val", "test"], len(table))
    problem = problem_of(tmp_path, table, **options)
    assert "60 ids with several labels, such as mof0" in capsys.readouterr().err
    for split in problem.splits:
        sides = [set(table["id"].iloc[rows]) for rows in vars(split).values()]
        assert sum(map(len, sides)) == 200 and sum(map(len, vars(split).values())) == 260


@pytest.mark.parametrize(
    ("unit", "units"),
    [("eV", ["eV", "eV"]), (["K", "mol/kg"], ["K", "mol/kg"]), ({"Y": "eV"}, [None, "eV"]), ([*"abc"], None)],
)
def test_each_target_has_its_own_unit(tmp_path, unit, units):
    options = {"target": ["z", "y"], "unit": unit}
    if units is None:
        with pytest.raises(mofkit.InputError, match="one for each of z, y"):
            problem_of(tmp_path, MOFS.assign(z=MOFS["y"]), **options)
    else:
        assert [
            one.unit for one in problem_of(tmp_path, MOFS.assign(z=MOFS["y"]), **options).targets
        ] == units


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A project without Ray, whose corpus has a label `few` on 20 rows, and a rare class."""
    with project_without_ray(tmp_path_factory.mktemp("small")):
        noisy = MOFS["y"] + np.random.default_rng(0).normal(0, 0.7, len(MOFS))
        grade = np.where(noisy > noisy.quantile(0.85), "rare", "common")
        MOFS.assign(few=MOFS["y"][:20], grade=grade).to_csv("table.csv", index=False)
        mofkit.prepare(table="table.csv", out="corpus")
        yield {"corpus": "corpus"} | TREES


def test_twenty_rows_in_folds_give_one_model_with_intervals(small, capsys):
    trained = mofkit.finetune(**small, target="few", folds=5, name="folded")
    assert "20 test rows are too few" in capsys.readouterr().err
    model, [subject] = mofkit.load(trained.model), find_subjects(trained.model)
    assert (model.bundle.members, len(subject.evaluation.training), trained.scores["few/rows"]) == (5, 20, 20)
    rows = model.predict(MOFS["mofid"])
    assert ((rows["few_lo"] < rows["few"]) & (rows["few"] < rows["few_hi"])).all()
    assert ((rows["few_lo"] < MOFS["y"]) & (MOFS["y"] < rows["few_hi"]))[20:].mean() > 0.75
    assert trained.scores["few/coverage_lo"] < trained.scores["few/coverage"]


def test_refitting_learns_the_test_rows_and_keeps_the_scores(small):
    plain, refitted = (mofkit.finetune(**small, target="y", refit=refit, name="y") for refit in (False, True))
    assert refitted.scores["y/mae"] == pytest.approx(plain.scores["y/mae"])
    [subject] = find_subjects(refitted.model)
    assert subject.bundle.training_rows == 200
    tested = subject.rows(Y)
    rows = mofkit.predict(refitted.model, tested["mofid"].tolist())
    assert np.abs(rows["y"] - tested["truth"]).mean() < 0.8 * plain.scores["y/mae"]
    assert rows["y_lo"].notna().all()


def test_balancing_names_a_rare_class_more_often_and_leaves_its_probability(small):
    models = [
        mofkit.finetune(**small, target="grade", balance=on, name="grade").model for on in (False, True)
    ]
    plain, balanced = (mofkit.predict(model, "corpus") for model in models)
    assert (balanced["grade"] == "rare").sum() > (plain["grade"] == "rare").sum()
    chances = [
        rows["grade_probability"].where(rows["grade"] == "rare", rows["grade_2_probability"])
        for rows in (plain, balanced)
    ]
    np.testing.assert_allclose(*chances)


def test_a_target_keeps_its_own_minimum_and_its_own_range_of_an_extra_input(small):
    table = MOFS[:30].merge(pd.DataFrame({"bar": [0.01, 0.1, 1, 10]}), how="cross")
    table = table.assign(
        wide=table["y"] + np.log(table["bar"]) - 6, narrow=table["y"].where(table["bar"] <= 1)
    )
    mofkit.prepare(table=table, out="isotherms")
    options = {"target": ["wide", "narrow"], "features": "bar", "minimum": {"narrow": 0}, "name": "isotherms"}
    trained = mofkit.finetune(corpus="isotherms", **options, **TREES)
    rows = mofkit.predict(trained.model, pd.DataFrame({"mofid": MOFS["mofid"][0], "bar": [0.01, 1.5, 5, 50]}))
    assert rows["narrow"].isna().tolist() == rows["narrow_hi"].isna().tolist() == [False, False, True, True]
    assert "narrow was trained for bar from 0.01 to 1" in rows["note"][2]
    assert rows["wide"].notna().all() and rows["wide"][0] < 0
    assert [target.minimum for target in mofkit.load(trained.model).bundle.targets] == [None, 0]
