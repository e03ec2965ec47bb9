"""The Optuna study as Ray Tune's searcher. All of a sweep's state is in the database, so it resumes."""

import time
from typing import Any

import optuna
from optuna.trial import TrialState
from ray.tune.search import Searcher

from mofkit import project
from mofkit.console import counted, say
from mofkit.formats import VERSIONS, check_version
from mofkit.sweeps.measure import ERROR, RETRIEVAL, Measure
from mofkit.sweeps.space import Space
from mofkit.tracking.run import Run

ENDED = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
# Trials are compared after an eighth of the epochs and after three eighths, and a third go on each time.
FIRST_RUNG = 8
KEPT_ONE_IN = 3


def open_study(
    name: str, epochs: int, seed: int, early_stopping: bool, measure: Measure = ERROR
) -> optuna.Study:
    """A stored study keeps the measure that it began with."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with project.store_lock():
        storage = optuna.storages.RDBStorage(project.study_uri())
    halving = optuna.pruners.SuccessiveHalvingPruner(
        min_resource=max(1, round(epochs / FIRST_RUNG)), reduction_factor=KEPT_ONE_IN
    )
    pruner = halving if early_stopping else optuna.pruners.NopPruner()
    study = optuna.create_study(
        study_name=name, storage=storage, pruner=pruner, direction=measure.direction, load_if_exists=True
    )
    if "format" not in study.user_attrs:
        study.set_user_attr("format", VERSIONS["study"])
    check_version("study", study.user_attrs["format"], name)
    # With the same seed, a resumed sweep would draw its first trials again.
    study.sampler = optuna.samplers.TPESampler(seed=seed + 1_000 * len(study.trials), n_startup_trials=8)
    return study


def measure_of(study: optuna.Study) -> Measure:
    return RETRIEVAL if study.direction == RETRIEVAL.direction else ERROR


class StudySearcher(Searcher):
    def __init__(
        self, study: optuna.Study, space: Space, parent: Run, trials: int | None, minutes: float | None
    ) -> None:
        super().__init__(metric="val_error", mode="min")
        self.study, self.space, self.parent, self.budget = study, space, parent, trials
        self.measure = measure_of(study)
        self.deadline = None if minutes is None else time.monotonic() + 60 * minutes
        if not study.trials:
            study.enqueue_trial(space.first_trial())
        self.interrupted = study.get_trials(states=[TrialState.RUNNING])
        self.live: dict[str, tuple[optuna.Trial, Run]] = {}
        self.outcomes: dict[str, tuple[TrialState, Any]] = {}

    def has_work(self) -> bool:
        started = len(self.study.get_trials(False, [*ENDED, TrialState.RUNNING]))
        in_time = self.deadline is None or time.monotonic() < self.deadline
        return bool(self.interrupted) or not started or (in_time and started < (self.budget or started + 1))

    def suggest(self, trial_id: str) -> Any:
        if not self.has_work():
            return Searcher.FINISHED
        trial = (
            optuna.Trial(self.study, self.interrupted.pop(0)._trial_id)
            if self.interrupted
            else self.study.ask()
        )
        settings = self.space.suggest(trial)
        run = self.parent.child(f"trial-{trial.number}", settings)
        run.store.update_run(run.id, "RUNNING")
        trial.set_user_attr("run_id", run.id)
        trial.set_user_attr("settings", settings)
        self.live[trial_id] = trial, run
        return {"number": trial.number, "settings": list(settings.items())}

    def should_stop(self, trial_id: str, result: dict[str, Any]) -> bool:
        """Records one report of a trial, and says whether its outcome is settled."""
        if trial_id not in self.live or trial_id in self.outcomes:
            return True
        trial, run = self.live[trial_id]
        if "failure" in result:
            self.outcomes[trial_id] = TrialState.FAIL, result["failure"]
            return True
        history = result["history"]
        run.log_history(history)
        trial.set_user_attr("epochs", len(history))
        reported = self.study.get_trials(False)[trial.number].intermediate_values
        behind = False
        for epoch in range(len(reported) + 1, len(history) + 1):
            trial.report(self.measure.of(history[:epoch]), epoch)
            behind = behind or trial.should_prune()
        if result["finished"]:
            self.outcomes[trial_id] = TrialState.COMPLETE, self.measure.of(history)
        elif behind and trial.number:  # The default settings always finish: the rest are measured by them.
            self.outcomes[trial_id] = TrialState.PRUNED, self.measure.of(history)
        return trial_id in self.outcomes

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if trial_id not in self.live:
            return
        trial, run = self.live.pop(trial_id)
        state, value = self.outcomes.get(trial_id, (TrialState.FAIL, "its process died"))
        if state == TrialState.FAIL:
            trial.set_user_attr("failure", value)
            run.end("FAILED", value)
            outcome = f"failed: {value}"
        else:
            run.log({f"best_{self.measure.key}": value})
            run.tag(stopped_early=state == TrialState.PRUNED)
            run.end("FINISHED")
            ending = "stopped early" if state == TrialState.PRUNED else "finished"
            epochs = counted(trial.user_attrs["epochs"], "epoch")
            outcome = f"{ending} after {epochs}, {self.measure.label} {value:.4g}"
        self.study.tell(trial, value if state == TrialState.COMPLETE else None, state)
        say(f"Trial {trial.number}{f' of {self.budget}' if self.budget else ''} {outcome}")

    def mark_interrupted(self) -> None:
        for _, run in self.live.values():
            run.end("KILLED")

    def __getstate__(self) -> dict[str, Any]:
        """Ray Tune stores its searcher, which would put the database's address on disk."""
        return {}
