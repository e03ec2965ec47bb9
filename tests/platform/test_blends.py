"""The search across models: its candidates, its order, its blend, and the blend as one model."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import mofkit
from mofkit.config.options import Tune
from mofkit.data.labels.splits import Split
from mofkit.inference import requests
from mofkit.inference.bundle import Bundle, Member, read_bundle
from mofkit.inference.ensemble import Ensemble
from mofkit.inference.predictor import Predictor
from mofkit.tracking.client import client
from mofkit.training.blending import Scale
from mofkit.tuning.blend import Blend
from mofkit.tuning.chooser import Chooser
from mofkit.tuning.preparing import set_up
from mofkit.tuning.scheduler import HalvingByModel
from mofkit.tuning.space import Range, Space
from mofkit.tuning.validation import Validation
from mofkit_data.view_spec import read_views
from tests.platform.corpora import corpus_of, made_up_mofs, problem_of
from tests.stored.test_formats import FORMATS

MOFS = made_up_mofs(200)


def setup_of(tmp_path, table=MOFS, **options):
    corpus_of(tmp_path, table)
    return set_up(Tune(corpus=tmp_path, target="y", name="mixed", trials=9, **options))


def test_auto_takes_the_kinds_that_read_the_corpus_and_no_start_that_has_seen_labels(tmp_path):
    setup = setup_of(tmp_path, model="auto", set={"epochs": 3, "depth": 2})
    kinds = {name.split()[0] for name in setup.recipes}
    assert kinds == {"bondnet", "gp", "moformer", "cg2nn", "fingerprint-xgb"}
    assert {"moformer", "moformer from mofkit-twins"} <= set(setup.recipes)
    assert not any(recipe.pretrained.labels for recipe in setup.recipes.values() if recipe.pretrained)
    assert setup.recipes["fingerprint-xgb"].config.flat()["model.depth"] == 2
    assert setup.recipes["moformer"].config.train.epochs == 3
    assert (
        "log" in setup.spaces["moformer"].ranges
        and "model.depth" not in setup.spaces["fingerprint-xgb"].ranges
    )
    assert not any(
        "log" in point for point in setup_of(tmp_path, MOFS.assign(y=MOFS["y"] - 6), model="auto").known
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": ["auto", "bondnet"]}, "give it alone"),
        ({"model": "bondnet,cgcnn"}, "cgcnn reads structures"),
        ({"model": "auto", "set": {"train.epocs": 3}}, "did you mean 'train.epochs'"),
        ({"model": "auto", "pretrained": "nowhere"}, "no model 'nowhere'"),
        ({"model": "fingerprint-xgb", "folds": 500}, "500 folds need as many"),
    ],
)
def test_a_wrong_search_is_refused(tmp_path, options, message):
    with pytest.raises(mofkit.InputError, match=message):
        setup_of(tmp_path, **options)


@pytest.mark.parametrize("split", ["random", "metal"])
def test_few_rows_validate_once_each_and_the_test_rows_are_finetunes(tmp_path, split):
    [plain] = problem_of(tmp_path, MOFS, split=split).splits
    folds = setup_of(tmp_path, model="fingerprint-xgb", split=split).recipe.problem.splits
    assert sorted(np.concatenate([fold.val for fold in folds])) == sorted(plain.seen)
    families = (MOFS["mofid"].str[:3] if split == "metal" else MOFS["id"]).to_numpy()
    for fold in folds:
        assert list(fold.test) == list(plain.test) and not set(families[fold.val]) & set(families[fold.train])
    assert len(folds) == 5


def test_known_settings_come_first_then_the_best_models_and_none_that_would_be_late():
    space = Space({"model.depth": Range(low=1, high=9)}, {"model.depth": 5})
    known = [{"model": "poor"}, {"model": "good", "model.depth": 2, "model.l2": 7}, {"model": "fair"}]
    chooser, study, drawn = (
        Chooser(dict.fromkeys(("poor", "good", "fair"), space), known),
        optuna.create_study(),
        [],
    )
    for _ in range(40):
        assert chooser.enqueue(study, 0, 60)
        drawn.append(chooser.draw(trial := study.ask()))
        trial.set_user_attr("seconds", 10)
        study.tell(trial, ["good", "fair", "poor"].index(drawn[-1]["model"]))
    assert drawn[:3] == [{"model.depth": 5} | point for point in known]
    counts = [sum(one["model"] == name for one in drawn) for name in ("good", "fair", "poor")]
    assert counts == sorted(counts, reverse=True)
    assert not chooser.enqueue(study, 0, 9)


def test_a_known_trial_is_stopped_only_if_it_is_hopeless():
    study = optuna.create_study()
    scheduler = HalvingByModel(study, SimpleNamespace(folds=5, steps=lambda _: 5))
    for number, (error, attrs) in enumerate(
        [(1, {}), (9, {}), (1.2, {"known": {}}), (1.2, {}), (2, {"known": {}})]
    ):
        study.enqueue_trial({}, attrs)
        trial = SimpleNamespace(
            trial_id=number, config={"number": number, "model": "slow" if number == 1 else "a"}
        )
        scheduler.on_trial_add(None, trial)
        scheduler.on_trial_result(
            None, trial, {"training_iteration": 1, "best_val_error": error, "is_last": False}
        )
    assert scheduler.stopped == {3, 4}


@pytest.fixture(scope="module")
def validation(tmp_path_factory):
    problem = problem_of(tmp_path_factory.mktemp("validation"), MOFS)
    rows = np.arange(200)
    problem = replace(problem, splits=[Split(rows[:100], rows[100:], rows[:0])])
    return Validation(Scale.of(problem, problem.splits))


def test_a_blend_joins_the_trials_that_err_apart_within_its_budget(validation):
    noise = np.random.default_rng(0).normal(size=(4, 100, 1))
    answers = validation.labels + np.stack([noise[0], noise[0] * 1.1, noise[1], noise[2], 30 * noise[3]])
    one, three = (Blend.chosen(validation, answers, most) for most in (1, 3))
    assert list(one.votes.values()) == [1] and sorted(three.votes) == [0, 2, 3]
    assert three.error < 0.75 * one.error


def test_choosing_among_many_trials_does_not_shrink_the_errors_that_calibrate(validation):
    """No blend of at most three can do better on new rows than their plain mean."""
    rng, best_possible, chosen, honest = np.random.default_rng(0), (2 / np.pi / 3) ** 0.5, [], []
    for _ in range(4):
        answers = validation.labels + rng.normal(size=(60, 100, 1))
        blend = Blend.chosen(validation, answers, 3)
        own = np.average(answers[list(blend.votes)], 0, list(blend.votes.values()))
        chosen.append(np.abs(own - validation.labels).mean())
        honest.append(np.abs(blend.answers(validation.numbers).mean(0) - validation.labels).mean())
    assert np.mean(chosen) < 0.85 * best_possible < 0.95 * best_possible < np.mean(honest)


def test_a_blend_is_its_members_mean_reads_each_view_once_and_does_without_a_member_that_cannot_read(
    monkeypatch,
):
    stored = FORMATS[-1]
    kinds, votes = ["fingerprint-xgb", "moformer", "moformer", "stoich-xgb"], [3, 1, 1, 2]
    bundles, weights = zip(*(read_bundle(stored / "bundles" / kind) for kind in kinds), strict=True)
    bundles[1].targets[0] = replace(bundles[1].targets[0], log=True, offset=0.5, mean=0.5)
    alone = [
        Predictor("", [Ensemble(*pair)]).predict(stored / "corpus")
        for pair in zip(bundles, weights, strict=True)
    ]
    blend = bundles[0].model_copy(update={"blend": [*map(Member.of, bundles, votes)], "members": 4})
    blend = Bundle.model_validate_json(blend.model_dump_json())
    model = Predictor("blend", [Ensemble(blend, [own for [own] in weights])])
    seen = []
    monkeypatch.setattr(
        "mofkit.inference.bundle.read_views",
        lambda specs, rows: seen.extend(spec.name for spec in specs) or read_views(specs, rows),
    )
    rows = model.predict(stored / "corpus")
    assert sorted(seen) == ["fingerprint", "stoichiometry", "tokens"]
    each = np.array([own["density"] for own in alone])
    whole = np.isfinite(each).all(0)
    np.testing.assert_allclose(rows["density"][whole], np.average(each, 0, votes)[whole], rtol=1e-5)
    [row] = model.predict(MOFS["mofid"][0]).itertuples()
    assert np.isfinite(row.density) and not row.in_domain and "the row has no CIF" in row.note


def test_a_search_across_kinds_registers_a_blend_that_serves_and_reports(corpus, capsys, tmp_path):
    options = {"corpus": corpus, "target": "density", "preset": "tiny", "name": "blended", "folds": 2}
    options |= {"model": ["fingerprint-xgb", "bondnet"], "set": {"threads": 3, "epochs": 4}}
    trained = mofkit.tune(**options, trials=2, ensemble=2)
    board = capsys.readouterr().err.partition("Leaderboard")[2]
    assert "guess the median (baseline)" in board and "pores-xgb (baseline)" in board
    model = mofkit.load(trained.model)
    assert set(model.bundle.kinds) <= {"fingerprint-xgb", "bondnet"} and model.bundle.folds == 2
    assert trained.scores["density/mae"] < trained.scores["density/guess_mae"]
    answer = requests.answer(model, requests.example(model))
    assert answer["density_lo"][0] < answer["density"][0] < answer["density_hi"][0]
    assert "Parity" in mofkit.report(trained.model, out=tmp_path / "report.html").read_text()
    assert client().get_run(trained.run_id).data.params["blend"] == model.bundle.made_from["blend"]

    # A trial that is running when the time is up waits for the next command.
    [name] = [
        name for name in optuna.get_all_study_names("sqlite:///optuna.db") if name.startswith("blended")
    ]
    study = optuna.load_study(study_name=name, storage="sqlite:///optuna.db")
    study.enqueue_trial({}, {"model": study.trials[1].user_attrs["model"]})
    assert mofkit.tune(**options, minutes=0, ensemble=2).model == trained.model
    assert "The time ran out for 1 more trial" in capsys.readouterr().err
    assert study.trials[2].state == TrialState.RUNNING
