"""Intervals, probabilities, domains and extra inputs."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import mofkit
from mofkit.data.labels.scaling import Feature, Target
from mofkit.inference.calibration import Interval, Outputs, calibrate
from mofkit.inference.differences import Difference, Estimate
from mofkit.inference.landmarks import Landmarks
from mofkit.inference.scores import target_scores
from mofkit_models.outputs import softmax

MOF_5 = "[O-]C(=O)c1ccc(cc1)C(=O)[O-].[Zn][O]([Zn])([Zn])[Zn] MOFid-v1.pcu.cat0"


def test_intervals_cover_nine_in_ten_whatever_the_spread_and_the_distance():
    rng = np.random.default_rng(0)
    spread, distance = rng.lognormal(size=(2, 12_000))
    residuals = rng.laplace(size=12_000) * (0.3 + spread + distance)
    interval = Interval.fitted(residuals[:3_000], spread[:3_000], distance[:3_000], np.zeros(3_000))
    covered = (np.abs(residuals) <= interval.width * interval.std(spread, distance))[3_000:]
    for cause in (spread, distance):
        for third in np.array_split(covered[cause[3_000:].argsort()], 3):
            assert third.mean() == pytest.approx(0.9, abs=0.025)


def coverage_by_prediction(val_rows, rng, mistyped=0):
    """Errors grow with the prediction, as those of uptakes do."""
    predictions = rng.gamma(2, size=(1, val_rows + 5_000, 1))
    labels = predictions[0] + rng.laplace(size=predictions.shape[1:]) * (0.05 + 0.3 * predictions[0])
    labels[:mistyped] = 99_999
    val, test = (Outputs(part, np.zeros(part.shape[1])) for part in np.split(predictions, [val_rows], axis=1))
    calibration = calibrate(val, labels[:val_rows], classes=[])
    stds = calibration.stds(test)
    covered = np.abs(labels[val_rows:] - test.members[0]) <= calibration.intervals[0].width * stds
    return covered[test.members.ravel().argsort()].reshape(10, -1).mean(axis=1), stds


def test_intervals_cover_the_top_of_a_ranking_as_well_as_its_bottom():
    tenths, _ = coverage_by_prediction(2_000, np.random.default_rng(0))
    np.testing.assert_allclose(tenths, 0.9, atol=0.04)


def test_the_top_is_covered_where_its_errors_have_heavier_tails_of_the_same_mean():
    rng = np.random.default_rng(0)
    predictions, nothing = rng.random(8_000), np.zeros(8_000)
    residuals = np.where(predictions > 0.8, rng.exponential(size=8_000), rng.uniform(0.5, 1.5, 8_000))
    interval = Interval.fitted(*(part[:2_000] for part in (residuals, nothing, nothing, predictions)))
    covered = residuals <= interval.width * interval.std(nothing, nothing) * interval.factor(predictions)
    assert covered[2_000:][predictions[2_000:] > 0.9].mean() == pytest.approx(0.9, abs=0.03)


def test_thirty_validation_rows_widen_the_top_and_keep_the_coverage():
    rng = np.random.default_rng(0)
    tenths = np.mean([coverage_by_prediction(30, rng)[0] for _ in range(40)], axis=0)
    assert tenths.mean() > 0.86 and tenths[-1] > 0.8


def test_mistyped_labels_do_not_set_the_standard_deviation():
    (_, clean), (_, spoilt) = (
        coverage_by_prediction(200, np.random.default_rng(0), count) for count in (0, 2)
    )
    assert np.median(spoilt / clean) < 2.5


@pytest.mark.parametrize("correlation", [0.95, 0, -0.9])
def test_the_interval_of_a_difference_follows_the_joint_errors(correlation):
    rng = np.random.default_rng(0)
    values, scales = rng.normal(size=(2, 6_000)), rng.uniform(1, 2, 6_000) * np.array([[1], [0.8]])
    labels = values + scales * rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], 6_000).T
    first, second = (Estimate(v, v - 1.645 * s, v + 1.645 * s) for v, s in zip(values, scales, strict=True))
    val = np.where(np.arange(6_000) < 2_000, labels, np.nan).T
    difference = Difference.fitted(first, second, val)
    _, low, high = difference.of(first, second)
    covered = (low <= labels[0] - labels[1]) & (labels[0] - labels[1] <= high)
    assert covered[2_000:].mean() == pytest.approx(0.9, abs=0.02)
    np.testing.assert_allclose(difference.of(second, first).high, -low)
    val[8:, 0] = np.nan
    assert Difference.fitted(first, second, val) is None


def test_screen_narrows_the_difference_of_two_uptakes_whose_errors_go_together():
    blocks = MOF_5.split(" ")[0]
    row = mofkit.screen(blocks, model="hmof-uptake", property="CH4_4.5", minus="CH4_2.5", nets="pcu").iloc[0]
    alone = mofkit.predict("hmof-uptake", MOF_5).iloc[0]
    assert row["best_lo"] < alone["CH4_4.5"] - alone["CH4_2.5"] < row["best_hi"]
    assert row["best_hi"] - row["best_lo"] < 0.7 * (alone["CH4_4.5_hi"] - alone["CH4_4.5_lo"])


def test_a_training_row_is_no_surer_than_the_nearest_validation_rows():
    distance = np.linspace(1, 3, 201)
    interval = Interval.fitted(distance, np.zeros(201), distance, np.zeros(201))
    itself, near, far = interval.std(np.zeros(3), np.array([0, 1.2, 3]))
    assert itself == pytest.approx(near)
    assert far > 2 * near


def test_distances_are_to_the_nearest_landmark_in_units_of_their_spread():
    rng = np.random.default_rng(0)
    centres, new = (5 + 100 * rng.normal(size=(rows, 20)).astype(np.float32) for rows in (50, 600))
    known = np.concatenate([centres - 1, centres, centres + 1])
    plain = np.linalg.norm(new[:, None] - centres, axis=2).min(1) / known.var(0).sum() ** 0.5
    np.testing.assert_allclose(Landmarks.of(known).distances(new), plain, atol=1e-3)
    assert Landmarks.of(known[:1]).distances(known[:1]) == 0


def test_no_landmark_is_a_training_row_even_one_with_many_labels():
    known = np.random.default_rng(0).normal(size=(100, 20)).astype(np.float32)
    assert Landmarks.of(known.repeat(5, axis=0)).distances(known).min() > 0.1


def test_too_few_rows_promise_no_interval():
    assert Interval.fitted(np.ones(8), *np.zeros((3, 8))).width is None
    assert Interval.fitted(np.ones(9), *np.zeros((3, 9))).width == pytest.approx(1)


def test_overconfident_probabilities_are_mended():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(1, 4_000, 3))
    labels = (logits[0] + rng.gumbel(size=(4_000, 3))).argmax(1)
    outputs = Outputs(3 * logits, np.zeros(4_000))
    [mended] = calibrate(outputs, labels[:, None], [3]).probabilities(outputs, [3])
    np.testing.assert_allclose(mended, softmax(logits[0]), atol=0.04)


def test_scores_on_a_table_whose_answers_are_plain():
    truth = np.arange(40.0)
    predicted = np.where(truth == 39, 0, truth + 1)
    columns = {
        "y_true": truth,
        "y": predicted,
        "y_lo": predicted - 2,
        "y_hi": predicted + 2,
        "y_guess": truth * 0,
        "in_domain": truth < 30,
    }
    scores = target_scores(pa.table(columns), Target("y"))
    expected = {
        "mae": 1.95,
        "rmse": 39**0.5,
        "top5_found": 0.5,
        "coverage": 0.975,
        "guess_mae": 19.5,
        "in_domain": 0.75,
        "in_domain_coverage": 1,
        "rows": 40,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_scaling_comes_back_to_the_users_units():
    values = np.array([0.01, 1, np.nan, 250])
    target = Target("uptake", log=True).fitted(values)
    np.testing.assert_allclose(target.decode(target.encode(values)), values)
    pressure = Feature.fitted("pressure", np.array([0.01, 0.1, 1, 10]))
    assert np.ptp(np.diff(pressure.encode(np.array([0.1, 1, 10])))) < 0.01


def test_an_ensemble_has_intervals_scaled_by_row_and_keeps_its_minimum(ensemble, corpus):
    rows = mofkit.predict(ensemble.model, corpus)
    assert mofkit.load(ensemble.model).bundle.members == 2
    for name in ("void_fraction", "sparse_density"):
        assert ((rows[f"{name}_lo"] <= rows[name]) & (rows[name] < rows[f"{name}_hi"])).all()
        assert rows[f"{name}_lo"].min() >= 0
        assert ensemble.scores[f"{name}/mae"] < ensemble.scores[f"{name}/guess_mae"]
    disputed = rows["note"].str.contains("members disagree", na=False)
    assert 0 < disputed.mean() < 0.2
    assert not rows["in_domain"][disputed].any()


def test_an_extra_input_comes_from_a_column_or_an_option(ensemble, cifs):
    model, cif = mofkit.load(ensemble.model), min(cifs.iterdir())
    table = pd.DataFrame({"cif": cif.read_text(), "Largest_Cavity_Diameter": ["4", "6", None, "6 Å", "900"]})
    rows = model.predict(table)
    assert rows["void_fraction"][0] != rows["void_fraction"][1]
    assert ["needs largest_cavity" in rows["error"][2], "plain number" in rows["error"][3]] == [True, True]
    assert "outside the training range" in rows["note"][4]
    given = model.predict(cif, features={"largest_cavity_diameter": 6})
    assert given["void_fraction"][0] == pytest.approx(rows["void_fraction"][1], abs=1e-5)


def test_what_training_never_saw_is_out_of_domain(moformer, corpus):
    known = pd.read_parquet(corpus / "index.parquet")["mofid"].dropna()
    model = mofkit.load(moformer.model)
    seen = model.predict(known.tolist())
    assert seen["in_domain"].mean() > 0.7
    assert (seen["density_lo"] < seen["density_hi"]).all()
    blocks, tail = seen["id"][seen["in_domain"]].iloc[0].split(" ")
    odd = model.predict([f"[Pu].{blocks} {tail}", f"{blocks} MOFid-v1.zzz.cat0", f"{blocks} {tail}99"])
    assert not odd["in_domain"].any()
    for note, cause in zip(odd["note"], ("element Pu", "net zzz", "token cat"), strict=True):
        assert cause in note


def test_a_classifier_ranks_its_classes(classifier, corpus):
    rows = mofkit.predict(classifier.model, corpus).dropna(subset="has_open_metal_site")
    first, second = (rows[f"has_open_metal_site{rank}_probability"] for rank in ("", "_2"))
    np.testing.assert_allclose(first + second, 1)
    assert (first >= second).all()
    assert set(rows["has_open_metal_site"]) == {"Yes", "No"}
    assert rows["has_open_metal_site_3"].isna().all()
