"""Sweeps, and their dashboards in a real browser."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

import mofkit
from benchmarks.rigs.running import background, environment, run, unused_port, wait_for
from mofkit.evaluation.calibration import Outputs
from mofkit.options import Tune
from mofkit.sweeps.sizes import size_curve, smallest_good_size
from mofkit.sweeps.space import search_space
from mofkit.tracking.client import client
from mofkit.tracking.run import Run
from mofkit.training.setup import finetuning_recipe
from mofkit_models.registry import KINDS
from tests.platform.browser import page

STUDIES = "sqlite:///optuna.db"
OPTIONS = {"target": "density", "model": "stoich-xgb", "preset": "tiny", "name": "swept"}


def trials_of(name):
    if not Path("optuna.db").exists():
        return []
    names = [study for study in optuna.get_all_study_names(STUDIES) if study.startswith(name)]
    return optuna.load_study(study_name=names[0], storage=STUDIES).trials if names else []


def finished(name):
    return {trial.number: trial.datetime_complete for trial in trials_of(name) if trial.state.is_finished()}


@pytest.fixture(scope="module")
def sweep(corpus):
    """Killed halfway through two trials, resumed, and extended by one. Gives each stage's finished ones."""
    optuna.storages.RDBStorage(STUDIES)
    words = [word for key, value in OPTIONS.items() for word in (f"--{key}", value)]
    command = ("mofkit", "tune", "--corpus", corpus, *words, "--trials", 2, "--set", "threads=3")
    with background(*command, log="sweep.log") as driver:
        wait_for(lambda: len(trials_of("swept")) == 2, driver)
        driver.kill()
    stages = [finished("swept")]
    for trials, members in ((2, 1), (3, 2)):
        winner = mofkit.tune(corpus=corpus, **OPTIONS, trials=trials, ensemble=members, set={"threads": 3})
        stages.append(finished("swept"))
    return stages, winner


def test_a_killed_sweep_resumes_and_extends_with_exact_counts(sweep):
    (killed, resumed, extended), _ = sweep
    assert list(killed) == [0]
    assert (list(resumed), list(extended)) == ([0, 1], [0, 1, 2])
    assert killed.items() <= resumed.items() <= extended.items()
    trials = trials_of("swept")
    assert len(trials) == len({str(trial.params) for trial in trials}) == 3
    assert TrialState.FAIL not in {trial.state for trial in trials}
    assert trials[0].params["model.depth"] == 5


def test_mlflow_has_a_child_for_each_trial_and_test_scores_for_the_winner_alone(sweep):
    record = client().get_run(sweep[1].run_id)
    parent = record.data.tags["mlflow.parentRunId"]
    children = client().search_runs([record.info.experiment_id], f"tags.mlflow.parentRunId = '{parent}'")
    trials = [child for child in children if child.info.run_name.startswith("trial-")]
    assert Counter(child.info.run_name for child in trials) == {f"trial-{number}": 1 for number in range(3)}
    assert {child.info.status for child in children} == {"FINISHED"}
    assert not any("density/mae" in child.data.metrics for child in trials)
    assert "density/mae" in record.data.metrics
    assert [point.step for point in client().get_metric_history(parent, "size/error")] == [1, 2]
    best = min(trial.value for trial in trials_of("swept") if trial.state == TrialState.COMPLETE)
    assert sweep[1].scores["best_val_error"] == pytest.approx(best)


def test_a_child_run_is_found_again_after_a_kill_as_it_was_made(corpus):
    parent, other = Run.open(None, "parent", {}), Run.open(None, "parent", {})
    begun = parent.child("trial-1", {})
    assert parent.child("trial-1", {"depth": 3}).id == begun.id
    assert client().get_run(begun.id).data.params == {"depth": "3"}
    assert len({begun.id, parent.child("trial-10", {}).id, other.child("trial-1", {}).id}) == 3


def test_the_dashboards_show_the_trials(sweep):
    mlflow, sweeps = unused_port(), unused_port()
    record = client().get_run(sweep[1].run_id)
    with (
        background("mofkit", "ui", "--port", mlflow, "--sweep-port", sweeps, log="ui.log") as ui,
        page() as tab,
    ):
        wait_for(lambda: "Ctrl-C" in ui.log.read_text(), ui)
        assert "Ray:" in ui.log.read_text()
        tab.set_default_timeout(90_000)
        tab.goto(f"http://127.0.0.1:{sweeps}")
        tab.get_by_text("swept-").first.click()
        tab.get_by_text("Hyperparameter Importance").first.wait_for()
        tab.goto(f"{tab.url}/trials")
        tab.get_by_text("Trial 2").first.wait_for()
        parent = record.data.tags["mlflow.parentRunId"]
        tab.goto(f"http://127.0.0.1:{mlflow}/#/experiments/{record.info.experiment_id}/runs/{parent}")
        tab.get_by_text("trial-2").first.wait_for()


def test_a_failing_trial_is_recorded_and_if_all_fail_so_does_the_sweep(corpus, tmp_path):
    options = OPTIONS | {"corpus": corpus, "space": tmp_path / "space.yaml", "set": {"threads": 1}}
    options["space"].write_text("depth: [0, -1]")
    with pytest.raises(mofkit.InputError, match=r"no trial finished.*must be positive"):
        mofkit.tune(**options | {"name": "doomed"}, trials=2)
    assert [trial.state for trial in trials_of("doomed")] == [TrialState.FAIL] * 2


def test_pretraining_is_tuned_on_two_workers_past_a_failing_trial(corpus, tmp_path):
    (tmp_path / "space.yaml").write_text("train: {projector: [64, 0]}")
    options = {"corpus": corpus, "name": "pairs", "space": tmp_path / "space.yaml", "preset": "tiny"}
    # This seed draws the impossible width for the second trial.
    winner = mofkit.tune(**options, pretraining=True, trials=2, workers=2, seed=0, set={"threads": 1})
    assert [trial.state for trial in trials_of("pairs")] == [TrialState.COMPLETE, TrialState.FAIL]
    assert trials_of("pairs")[0].value == winner.scores["best_val_retrieval"]
    assert list(mofkit.load(winner.model).bundle.blueprint.models) == ["moformer", "cgcnn"]


def test_a_trial_that_is_stopped_early_frees_the_cpus_of_a_commands_own_ray(cifs, labels, tmp_path):
    labels.to_csv(tmp_path / "labels.csv", index=False)
    (tmp_path / "space.yaml").write_text("learning_rate: [6.0e-3, 1.0e-7, 2.0e-7, 3.0e-7, 4.0e-7, 5.0e-7]")
    prepare = f"mofkit.prepare(table='labels.csv', cifs='{cifs}', out='corpus', identify=False)"
    settings = {"epochs": 80}
    options = {"corpus": "corpus", "target": "density", "name": "own", "preset": "tiny", "set": settings}
    tune = f"mofkit.tune(**{options}, space='space.yaml', trials=3)"
    one_cpu = environment(RAY_OVERRIDE_RESOURCES='{"CPU": 1}')  # So that each trial needs the last one's.
    said = run("python", "-c", f"import mofkit; {prepare}; {tune}", cwd=tmp_path, env=one_cpu).stderr
    assert "Trial 1 of 3 stopped early" in said and "Trial 0 wins" in said
    stopped = (tmp_path / "runs").glob("own/*/trial-1-member-0/progress.json")
    assert len(json.loads(next(stopped).read_text())["history"]) < 80


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_space_that_holds_its_defaults(corpus, kind):
    recipe = finetuning_recipe(Tune(corpus=corpus, name="space", target="density", model=kind, preset="cpu"))
    space = search_space(recipe, None)
    assert len(space.ranges) >= 4
    assert set(space.first_trial()) == set(space.ranges)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [recipe.with_settings(space.suggest(study.ask())).config.flat() for _ in range(10)]
    assert len(set(map(str, drawn))) == 10


def test_the_smallest_ensemble_within_noise_is_chosen():
    rng = np.random.default_rng(0)
    labels, shared = rng.normal(size=(2, 400, 1))

    def chosen(own_error):
        outputs = labels + shared + own_error * rng.normal(size=(6, 400, 1))
        return smallest_good_size(size_curve(Outputs(outputs, np.zeros(400)), labels, [], 1.0, 10))

    assert chosen(own_error=0.01) == 1
    assert chosen(own_error=3) >= 5
