"""Early stopping: Ray Tune's asynchronous successive halving, which remembers the stored study."""

import math
from types import SimpleNamespace
from typing import Any

import optuna
import ray
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler

from mofkit.config.resolving import Flat
from mofkit.tuning.leaderboard import trial_name
from mofkit.tuning.study import ENDED, measure_of
from mofkit.tuning.sweep import MODEL, Sweep

# Trials are compared after an eighth of the epochs and after three eighths, and a third go on each time.
FIRST_RUNG = 8
KEPT_ONE_IN = 3
EPOCH = "training_iteration"
# After as many folds, a trial with this many times the least error would add nothing to a blend.
HOPELESS = 1.3


class Halving(ASHAScheduler):
    def __init__(self, study: optuna.Study, epochs: int, stop_list: Any = None, model: str = "") -> None:
        """It compares the trials of one `model`."""
        first, measure = max(1, round(epochs / FIRST_RUNG)), measure_of(study)
        super().__init__(
            metric=measure.metric,
            mode=measure.mode,
            grace_period=first,
            max_t=first * KEPT_ONE_IN + 1,
            reduction_factor=KEPT_ONE_IN,
            stop_last_trials=False,
        )
        self.stop_list = stop_list
        self.stopped: set[int] = set()
        trials = [one for one in study.trials if trial_name(one.user_attrs.get("settings", {}), "") == model]
        self.stored_curves = {trial.number: trial.intermediate_values for trial in trials}
        for trial in trials:
            if trial.state in ENDED:
                self.on_trial_add(
                    None, SimpleNamespace(trial_id=trial.number, config={"number": trial.number})
                )

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        """A trial is not judged again at a rung that it passed before it was interrupted."""
        super().on_trial_add(tune_controller, trial)
        for epoch, value in sorted(self.stored_curves.pop(trial.config["number"], {}).items()):
            super().on_trial_result(tune_controller, trial, {EPOCH: epoch, self.metric: value})

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        is_behind = self.is_behind(tune_controller, trial, result)
        # The default settings always finish: the rest are measured by them.
        return _verdict(self, trial, is_behind and trial.config["number"] > 0 and not result["is_last"])

    def is_behind(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> bool:
        return super().on_trial_result(tune_controller, trial, result) == self.STOP


class HalvingByModel(FIFOScheduler):
    """For a search across models. A blend gains from models that are not the best, so each has its own race.

    The portfolio's trials are stopped only if they are hopeless, and the first two never.
    """

    def __init__(self, study: optuna.Study, sweep: Sweep, stop_list: Any = None) -> None:
        super().__init__()
        self.study, self.sweep, self.stop_list, self.measure = study, sweep, stop_list, measure_of(study)
        self.stopped: set[int] = set()
        self.races: dict[str, Halving] = {}
        self.least: dict[int, float] = {}
        for trial in study.trials:
            for step, error in trial.intermediate_values.items():
                self._is_hopeless(step, error)

    def __getstate__(self) -> dict[str, Any]:
        """The study's address may hold a password, which no pickle of Ray Tune's must."""
        return {}

    def _race(self, settings: Flat) -> Halving:
        if (name := trial_name(settings, "")) not in self.races:
            self.races[name] = Halving(self.study, self.sweep.steps(settings[MODEL]), model=name)
        return self.races[name]

    def _is_hopeless(self, step: int, error: float) -> bool:
        """Only folds are the same steps for every model."""
        self.least[step] = min(self.least.get(step, math.inf), error)
        return self.sweep.folds > 1 and error > HOPELESS * self.least[step]

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        self._race(trial.config).on_trial_add(tune_controller, trial)

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        number = trial.config["number"]
        is_behind = self._race(trial.config).is_behind(tune_controller, trial, result)
        is_behind = is_behind and "known" not in self.study.get_trials(deepcopy=False)[number].user_attrs
        is_hopeless = self._is_hopeless(result[EPOCH], result[self.measure.metric])
        return _verdict(self, trial, (is_behind or is_hopeless) and number > 1 and not result["is_last"])


def _verdict(scheduler: Halving | HalvingByModel, trial: Any, stops: bool) -> str:
    if not stops:
        return scheduler.CONTINUE
    scheduler.stopped.add(number := trial.config["number"])
    if scheduler.stop_list is None:
        return scheduler.STOP
    ray.get(scheduler.stop_list.add.remote(number))
    return scheduler.CONTINUE
