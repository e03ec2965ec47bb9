"""The searcher and the scheduler on real stores, called as Ray Tune calls them."""

import pickle
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import optuna
import pytest
from optuna.trial import TrialState
from ray.tune.schedulers import FIFOScheduler

from mofkit.config.options import Finetune
from mofkit.tracking.run import Run
from mofkit.training.setup import finetuning_recipe
from mofkit.tuning.chooser import Chooser
from mofkit.tuning.measure import ERROR, RETRIEVAL
from mofkit.tuning.scheduler import Halving
from mofkit.tuning.search import StudySearch
from mofkit.tuning.space import Range, Space, search_space
from mofkit.tuning.study import measure_of, open_study
from tests.platform.corpora import corpus_of, made_up_mofs

SPACE = Space({"model.depth": Range(low=1, high=10**6)}, {"model.depth": 5})
EPOCHS = 8
COMPLETE, PRUNED = TrialState.COMPLETE, TrialState.PRUNED


@pytest.fixture(scope="module", autouse=True)
def stores(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("stores"))
        for name in ("MLFLOW_TRACKING_URI", "MOFKIT_STUDY_URI"):
            patch.delenv(name, raising=False)
        yield


class Command:
    """One call of `mofkit tune`, whose trials have the curves that a test gives them."""

    def __init__(self, name, measure=ERROR, seed=0, **budget):
        self.study = open_study(name, measure)
        self.search = StudySearch(self.study, Chooser({"": SPACE}), Run.open(None, name, {}), seed, **budget)
        self.scheduler = Halving(self.study, EPOCHS)
        self.search.stopped = self.scheduler.stopped

    def trial(self, errors, retrievals=(0,) * EPOCHS, killed=False):
        trial_id, measure, history = uuid4().hex, self.search.measure, []
        trial = SimpleNamespace(trial_id=trial_id, config=self.search.suggest(trial_id))
        self.scheduler.on_trial_add(None, trial)
        for epoch, (error, retrieval) in enumerate(zip(errors, retrievals, strict=False), 1):
            history.append({"val_error": error, "val_retrieval": retrieval, "time": 0})
            result = history[-1] | {"curves": list(history[-1]), measure.metric: measure.of(history)}
            result |= {"training_iteration": epoch, "is_last": epoch == len(errors) and not killed}
            if self.scheduler.on_trial_result(None, trial, result) == Halving.STOP:
                break
            self.search.on_trial_result(trial_id, result)
        if killed:
            self.search.mark_interrupted()
        else:
            self.search.on_trial_complete(trial_id, result)
        return trial.config

    def outcomes(self):
        self.search.has_recorded()
        return [(trial.state, trial.last_step) for trial in self.study.trials]


def test_an_extended_sweep_compares_new_trials_with_the_stored_ones():
    Command("extended").trial([2] * EPOCHS)
    extended = Command("extended")
    for errors in ([3] * EPOCHS, [1.9] * EPOCHS, [1.95] * EPOCHS):
        extended.trial(errors)
    assert extended.outcomes() == [(COMPLETE, 8), (PRUNED, 1), (COMPLETE, 8), (PRUNED, 3)]


@pytest.mark.filterwarnings("ignore:The reported value is ignored")
def test_an_interrupted_trial_keeps_its_number_its_settings_and_the_rungs_that_it_passed():
    first = Command("resumed", trials=2)
    first.trial([2] * EPOCHS)
    config = first.trial([1, 1], killed=True)
    first.study.add_trial(optuna.create_trial(state=PRUNED, intermediate_values={1: 0.1}))
    resumed = Command("resumed", trials=2, minutes=0)
    assert resumed.trial([1] * EPOCHS) == config
    assert resumed.outcomes()[:2] == [(COMPLETE, 8)] * 2
    assert not resumed.search.has_work()


def test_trial_0_has_the_defaults_and_finishes_however_late_or_poor_it_is():
    command = Command("late", minutes=0)
    command.study.add_trial(optuna.create_trial(value=1, intermediate_values={1: 1, 3: 1}))
    command = Command("late", minutes=0)
    assert command.trial([9] * EPOCHS) == {"number": 0, "model.depth": 5}
    assert command.outcomes()[0] == (COMPLETE, 8)
    assert command.search.suggest("next") == StudySearch.FINISHED


def test_the_seed_chooses_the_settings():
    def drawn(name, seed):
        command = Command(name, seed=seed)
        return [command.trial([1]) for _ in range(2)]

    assert drawn("first", 1) == drawn("again", 1) != drawn("other", 2)


def test_a_study_of_an_earlier_release_continues(monkeypatch):
    stored = shutil.copy(Path(__file__).parents[1] / "stored/format-3/study.db", "stored.db")
    monkeypatch.setenv("MOFKIT_STUDY_URI", f"sqlite:///{stored}")
    [name] = optuna.get_all_study_names(f"sqlite:///{stored}")
    old = open_study(name).trials
    command = Command(name)
    assert command.trial([100] * EPOCHS)["number"] == len(old)
    assert command.outcomes()[-1] == (PRUNED, 1)
    assert command.study.trials[:-1] == old


@pytest.mark.parametrize(("began_with", "values"), [(RETRIEVAL, [0.2, 0.6]), (ERROR, [5, 40])])
def test_pretraining_trials_are_ranked_by_retrieval_unless_the_study_began_with_the_loss(began_with, values):
    open_study(began_with.key, began_with)
    command = Command(began_with.key, RETRIEVAL)
    command.scheduler = FIFOScheduler()
    for loss, retrieval in [(5, 0.2), (40, 0.6)]:
        command.trial([loss, 99], [retrieval, 0.9])
    assert command.outcomes() == [(COMPLETE, 2)] * 2
    assert [trial.value for trial in command.study.trials] == values
    assert (measure_of(command.study), command.study.best_trial.number) == (
        began_with,
        began_with == RETRIEVAL,
    )


def test_running_trials_go_on_while_mlflow_does_not_answer(monkeypatch):
    command, back, end = Command("outage"), threading.Event(), Run.end
    command.search.suggest("running")
    monkeypatch.setattr("mofkit.tuning.search.SECONDS_FOR_MLFLOW", 0)
    monkeypatch.setattr(Run, "end", lambda *arguments: back.wait(60) and end(*arguments))
    command.trial([1])
    assert command.search.suggest("next") is None
    back.set()
    assert command.outcomes() == [(TrialState.RUNNING, None), (COMPLETE, 1)]
    command.search.mark_interrupted()


def test_ray_tune_cannot_store_the_address_of_the_database(tmp_path):
    command = Command("private")
    command.search.save(tmp_path / "state")
    assert b"optuna.db" not in pickle.dumps((command.search, command.scheduler))
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("text", "changes"), [("width: [8, 0]", False), ("source: [mofid, structure]", True)]
)
def test_a_space_tells_whether_its_trials_may_need_new_views(tmp_path, text, changes):
    corpus_of(tmp_path / "corpus", made_up_mofs(100))
    (tmp_path / "space.yaml").write_text(text)
    recipe = finetuning_recipe(
        Finetune(corpus=tmp_path / "corpus", name="views", target="y", pretrained="none")
    )
    assert search_space(recipe, tmp_path / "space.yaml").changes_views(recipe) == changes
