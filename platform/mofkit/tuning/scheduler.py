"""Early stopping: Ray Tune's asynchronous successive halving, which remembers the stored study."""

from types import SimpleNamespace
from typing import Any

import optuna
import ray
from ray.tune.schedulers import ASHAScheduler

from mofkit.tuning.study import ENDED, measure_of

# Trials are compared after an eighth of the epochs and after three eighths, and a third go on each time.
FIRST_RUNG = 8
KEPT_ONE_IN = 3
EPOCH = "training_iteration"


class Halving(ASHAScheduler):
    def __init__(self, study: optuna.Study, epochs: int, stop_list: Any = None) -> None:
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
        self.stored_curves = {trial.number: trial.intermediate_values for trial in study.trials}
        for trial in study.get_trials(states=ENDED):
            self.on_trial_add(None, SimpleNamespace(trial_id=trial.number, config={"number": trial.number}))

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        """A trial is not judged again at a rung that it passed before it was interrupted."""
        super().on_trial_add(tune_controller, trial)
        for epoch, value in sorted(self.stored_curves.pop(trial.config["number"], {}).items()):
            super().on_trial_result(tune_controller, trial, {EPOCH: epoch, self.metric: value})

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        number = trial.config["number"]
        is_behind = super().on_trial_result(tune_controller, trial, result) == self.STOP
        # The default settings always finish: the rest are measured by them.
        if not is_behind or number == 0 or result["is_last"]:
            return self.CONTINUE
        self.stopped.add(number)
        if self.stop_list is None:
            return self.STOP
        ray.get(self.stop_list.add.remote(number))
        return self.CONTINUE
