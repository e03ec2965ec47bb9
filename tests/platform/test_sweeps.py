"""Sweeps, and their dashboards in a real browser."""

import json
import os
import time
from collections import Counter
from pathlib import Path

import optuna
import psutil
import pytest
from optuna.trial import TrialState
from ray import tune

import mofkit
from benchmarks.rigs.running import background, environment, run, unused_port, wait_for
from mofkit.config.options import Finetune
from mofkit.runtime.distributed.connection import connect
from mofkit.runtime.storage import Location
from mofkit.tracking.client import client
from mofkit.tracking.run import Run
from mofkit.training.setup import finetuning_recipe
from mofkit.training.worker import train_job
from mofkit.tuning.search import StudySearch
from mofkit.tuning.space import search_space
from mofkit_models.registry import KINDS
from tests.platform.browser import page

STUDIES = "sqlite:///optuna.db"
OPTIONS = {"target": "density", "model": "stoich-xgb", "preset": "tiny", "name": "swept", "folds": 1}
ONE_AT_A_TIME = {"threads": 3}


def trials_of(name, studies=STUDIES):
    [study] = [study for study in optuna.get_all_study_names(studies) if study.startswith(name)]
    return optuna.load_study(study_name=study, storage=studies).trials


def finished(name):
    return {trial.number: trial.datetime_complete for trial in trials_of(name) if trial.state.is_finished()}


def results_of(name, number):
    """What Ray Tune logged of a trial."""
    [file] = Path("runs", name).glob(f"*/ray/*/trial-{number}/result.json")
    return [json.loads(line) for line in file.read_text().splitlines()]


KILLED_IN_TRIAL_1 = """
import os, mofkit
from mofkit.tuning.search import StudySearch
record = StudySearch.on_trial_result
def record_and_die(self, trial_id, result):
    record(self, trial_id, result)
    if result["config/number"] == 1:
        os.kill(os.getpid(), 9)
StudySearch.on_trial_result = record_and_die
"""


@pytest.fixture(scope="module")
def sweep(corpus):
    """Killed halfway through two trials, resumed, and extended by one. Gives each stage's finished ones."""
    options = OPTIONS | {"corpus": str(corpus), "set": ONE_AT_A_TIME}
    script = f"{KILLED_IN_TRIAL_1}mofkit.tune(**{options}, trials=2, early_stopping=False)"
    killed = run("python", "-c", script, check=False)
    assert killed.returncode == -9, killed.stderr
    stages = [finished("swept")]
    for trials, members in ((2, 1), (3, 2)):
        winner = mofkit.tune(**options, trials=trials, ensemble=members)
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
    assert "leaderboard.csv" in {file.path for file in client().list_artifacts(parent)}
    best = min(trial.value for trial in trials_of("swept") if trial.state == TrialState.COMPLETE)
    assert sweep[1].scores["best_val_error"] == pytest.approx(best)


@pytest.fixture(scope="module")
def halved(corpus, tmp_path_factory):
    """Trial 0's process is killed after its second epoch. The other two trials learn nothing."""
    space = tmp_path_factory.mktemp("space") / "space.yaml"
    space.write_text("learning_rate: [6.0e-3, 1.0e-7, 2.0e-7, 3.0e-7, 4.0e-7, 5.0e-7]")
    options = {"corpus": corpus, "target": "density", "name": "halved", "preset": "tiny"}
    options["set"] = ONE_AT_A_TIME | {"epochs": 8}
    record, killed = StudySearch.on_trial_result, []

    def record_and_kill(self, trial_id, result):
        record(self, trial_id, result)
        if result["training_iteration"] == 2 and not killed:
            killed.append(result["pid"])
            os.kill(result["pid"], 9)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(StudySearch, "on_trial_result", record_and_kill)
        mofkit.tune(**options, space=space, trials=3, folds=1)
    return options


def test_a_stopped_trials_process_is_reused(halved):
    trials = trials_of("halved")
    assert [trial.state for trial in trials] == [TrialState.COMPLETE, TrialState.PRUNED, TrialState.PRUNED]
    assert len({results_of("halved", trial.number)[-1]["pid"] for trial in trials}) == 1


def test_ray_mlflow_and_the_study_have_each_epoch_of_a_trial(halved):
    for trial in trials_of("halved"):
        epochs = trial.user_attrs["epochs"]
        assert epochs in ((1, 3) if trial.number else (8,))
        results = results_of("halved", trial.number)[-epochs:]
        logged = client().get_metric_history(trial.user_attrs["run_id"], "val_error")
        curve = [(result["training_iteration"], result["val_error"]) for result in results]
        assert [(point.step, point.value) for point in logged] == curve
        assert trial.intermediate_values == {n: min(error for _, error in curve[:n]) for n, _ in curve}


def test_a_trial_whose_process_dies_ends_as_an_undisturbed_run(halved, tmp_path):
    assert len({result["pid"] for result in results_of("halved", 0)}) == 2
    job = finetuning_recipe(Finetune(**halved)).plan().job(Location.of(tmp_path))
    train_job(job, lambda _: None, threads=3)
    assert trials_of("halved")[0].value == pytest.approx(min(epoch["val_error"] for epoch in job.history()))


def test_a_child_run_is_found_again_after_a_kill_as_it_was_made(corpus):
    parent, other = Run.open(None, "parent", {}), Run.open(None, "parent", {})
    begun = parent.child("trial-1", {})
    assert parent.child("trial-1", {"depth": 3}).id == begun.id
    assert client().get_run(begun.id).data.params == {"depth": "3"}
    assert len({begun.id, parent.child("trial-10", {}).id, other.child("trial-1", {}).id}) == 3


def test_the_dashboards_show_the_trials(sweep, halved):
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
        tab.goto(f"http://127.0.0.1:{sweeps}")
        tab.get_by_text("halved-").first.click()
        tab.get_by_text("Intermediate values").first.wait_for()
        tab.goto(f"{tab.url}/trials")
        tab.get_by_text("Pruned").first.wait_for()
        parent = record.data.tags["mlflow.parentRunId"]
        tab.goto(f"http://127.0.0.1:{mlflow}/#/experiments/{record.info.experiment_id}/runs/{parent}")
        tab.get_by_text("trial-2").first.wait_for()


def test_a_failing_trial_is_recorded_and_if_all_fail_so_does_the_sweep(corpus, tmp_path):
    options = OPTIONS | {"corpus": corpus, "space": tmp_path / "space.yaml", "set": ONE_AT_A_TIME}
    options["space"].write_text("depth: [0, -1]")
    with pytest.raises(mofkit.InputError, match=r"no trial finished.*must be positive"):
        mofkit.tune(**options | {"name": "doomed"}, trials=2)
    assert [trial.state for trial in trials_of("doomed")] == [TrialState.FAIL] * 2


def test_a_trial_that_takes_all_cpus_computes_the_view_that_its_settings_need(corpus, tmp_path):
    (tmp_path / "space.yaml").write_text("radius: [1]")
    options = OPTIONS | {
        "corpus": corpus,
        "model": "fingerprint-xgb",
        "name": "viewed",
        "set": {"threads": 4},
    }
    winner = mofkit.tune(**options, space=tmp_path / "space.yaml", trials=1)
    assert mofkit.load(winner.model).bundle.blueprint.models["fingerprint-xgb"]["radius"] == 1


def test_ray_tune_kills_a_stopped_trial_without_waiting_for_it(project, tmp_path):
    """Why a trial that holds a Ray Train run is told to end by itself."""

    def trial(_):
        try:
            tune.report({})
            tune.report({})
        finally:
            time.sleep(30)
            (tmp_path / "freed").touch()

    connect()
    run_config = tune.RunConfig(storage_path=str(tmp_path), stop={"training_iteration": 1}, verbose=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TUNE_DISABLE_SIGINT_HANDLER", "1")
        [result] = tune.Tuner(trial, run_config=run_config).fit()
    wait_for(lambda: not psutil.pid_exists(result.metrics["pid"]))
    assert not (tmp_path / "freed").exists()


def test_two_workers_tune_pretraining_past_a_failing_trial_and_a_stopped_one_frees_its_cpus(
    cifs, labels, laptop
):
    """On a command's own Ray, which has no dashboard to free them."""
    mofkit.prepare(table=labels, cifs=cifs, out="corpus")
    (laptop / "space.yaml").write_text("train: {learning_rate: [3.0e-3, 1.0e-7, -1.0]}")
    options = {"corpus": "corpus", "name": "pairs", "space": "space.yaml", "preset": "tiny"}
    # This seed draws the impossible rate, and then the useless one.
    options |= {"pretraining": True, "trials": 3, "workers": 2, "seed": 13, "set": {"epochs": 8}}
    script = f"""
import mofkit, ray, time
winner = mofkit.tune(**{options})
while ray.available_resources().get("CPU") != 2:
    time.sleep(0.1)
print(winner.scores["best_val_retrieval"], *mofkit.load(winner.model).bundle.blueprint.models)
"""
    two_cpus = environment(RAY_OVERRIDE_RESOURCES='{"CPU": 2}')
    retrieval, *models = run("python", "-c", script, cwd=laptop, env=two_cpus).stdout.split()
    trials = trials_of("pairs", f"sqlite:///{laptop}/optuna.db")
    assert [trial.state for trial in trials] == [TrialState.COMPLETE, TrialState.FAIL, TrialState.PRUNED]
    assert (trials[0].value, models) == (float(retrieval), ["moformer", "cgcnn"])
    assert len(list(laptop.glob("runs/pairs/*/trial-*/weights.safetensors"))) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_has_a_space_that_holds_its_defaults(corpus, kind):
    recipe = finetuning_recipe(
        Finetune(corpus=corpus, name="space", target="density", model=kind, preset="cpu", pretrained="none")
    )
    space = search_space(recipe, None)
    assert len(space.ranges) >= 4
    assert set(space.point({})) == set(space.ranges)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    drawn = [recipe.with_settings(space.suggest(study.ask())).config.flat() for _ in range(10)]
    assert len(set(map(str, drawn))) == 10
