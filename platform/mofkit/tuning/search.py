"""Ray Tune's `OptunaSearch` on the stored study, within a budget, and with an MLflow run for each trial."""

import math
import time
from collections.abc import Container
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any

import optuna
from optuna.trial import TrialState
from ray.tune.search.optuna import OptunaSearch

from mofkit.runtime.console import counted, say
from mofkit.tracking.run import Run
from mofkit.training.job import Epoch
from mofkit.tuning.chooser import Chooser
from mofkit.tuning.leaderboard import trial_name
from mofkit.tuning.study import measure_of, study_storage

RANDOM_TRIALS = 8
# A trial that is running when the time is up may go on for this share of it.
GRACE = 0.1
SECONDS_FOR_MLFLOW = 5


class LiveTrial:
    def __init__(self, trial: optuna.Trial, run: Run) -> None:
        self.trial, self.run, self.logging = trial, run, ExitStack()
        self.history: list[Epoch] = []
        run.store.update_run(run.id, "RUNNING")
        trial.set_user_attr("run_id", run.id)
        self.logging.enter_context(run.following({"": self.history}))


class StudySearch(OptunaSearch):
    def __init__(
        self,
        study: optuna.Study,
        chooser: Chooser,
        parent: Run,
        seed: int,
        trials: int | None = None,
        minutes: float | None = None,
        folds: int = 1,
    ) -> None:
        self.study, self.chooser, self.parent, self.budget = study, chooser, parent, trials
        self.seed, self.step, self.is_over = seed, "fold" if folds > 1 else "epoch", False
        self.measure, known = measure_of(study), len(study.trials)
        seconds = math.inf if minutes is None else 60 * minutes
        self.deadline, self.cutoff = time.time() + seconds, time.time() + (1 + GRACE) * seconds
        """No trial starts after the first. At the second, all but trial 0 pause."""
        self.drawn: dict[int, optuna.Trial] = {}
        self.live: dict[str, LiveTrial] = {}
        self.stopped: Container[int] = ()
        """The numbers of the trials that the scheduler stopped."""
        self.recorder = ThreadPoolExecutor(1)
        self.endings: list[Future[None]] = []
        super().__init__(
            self._draw,
            self.measure.metric,
            self.measure.mode,
            # With the same seed, a resumed sweep would draw its first trials again.
            sampler=optuna.samplers.TPESampler(seed=seed + 1_000 * known, n_startup_trials=RANDOM_TRIALS),
            study_name=study.study_name,
            storage=study_storage(),
        )
        if not known:
            chooser.enqueue(study, seed, math.inf)

    def _draw(self, trial: optuna.Trial) -> dict[str, Any]:
        settings = self.chooser.draw(trial)
        trial.set_user_attr("settings", settings)
        self.drawn[trial.number] = trial
        return {"number": trial.number}

    def has_work(self) -> bool:
        """Whether a trial waits, or can be put in line. Ray Tune's own time budget would stop trial 0 too."""
        states = [trial.state for trial in self.study.get_trials(deepcopy=False)]
        if TrialState.WAITING in states:
            return True
        if time.time() >= self.deadline or len(states) >= (self.budget or math.inf):
            return False
        return self.chooser.enqueue(self.study, self.seed, self.cutoff - time.time())

    def suggest(self, trial_id: str) -> Any:
        if not self.has_recorded(0 if self.live else None):
            return None
        if not self.has_work():
            self.is_over = True
            return self.FINISHED
        config: Any = super().suggest(trial_id)
        trial = self.drawn.pop(config["number"])
        settings = trial.user_attrs["settings"]
        self.live[trial_id] = LiveTrial(trial, self.parent.child(f"trial-{trial.number}", settings))
        return settings | {"number": trial.number}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        """A trial that restarts reports its epochs again."""
        history = self.live[trial_id].history
        if "curves" in result and result["training_iteration"] > len(history):
            history.append({name: result[name] for name in result["curves"]})
            super().on_trial_result(trial_id, result)

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        if error or not result:
            result = {"failure": "its process died"}
        self.on_trial_result(trial_id, result)  # Ray Tune withholds the one at which it stops a trial.
        # In a thread, so that the other trials go on while MLflow is down.
        self.endings.append(self.recorder.submit(self._end, trial_id, self.live.pop(trial_id), result))
        wait(self.endings[-1:], SECONDS_FOR_MLFLOW)

    def _end(self, trial_id: str, live: LiveTrial, result: dict[str, Any]) -> None:
        """The study last: after a kill before that, the trial is resumed, and its MLflow run is mended."""
        trial, run, failure = live.trial, live.run, result.get("failure")
        is_stopped = trial.number in self.stopped
        live.logging.close()
        trial.set_user_attr("epochs", len(live.history))
        trial.set_user_attr("seconds", sum(step.get("seconds", 0) for step in live.history))
        name = trial_name(trial.user_attrs["settings"], "")
        which = f"Trial {trial.number}{f' of {self.budget}' if self.budget else ''}{name and f' ({name})'}"
        if result.get("out_of_time"):  # It stays open in the study, as an interrupted one does.
            run.end("KILLED", "the sweep's time was up")
            say(f"{which} paused, as the time is up")
            return
        if failure is not None:
            trial.set_user_attr("failure", failure)
            run.end("FAILED", failure)
            outcome = f"failed: {failure}"
        else:
            run.log({self.measure.metric: (value := result[self.measure.metric])})
            run.tag(stopped_early=is_stopped)
            run.end("FINISHED")
            ending = "stopped early" if is_stopped else "finished"
            outcome = (
                f"{ending} after {counted(len(live.history), self.step)}, {self.measure.label} {value:.4g}"
            )
        # OptunaSearch takes a trial without a result for a pruned one.
        super().on_trial_complete(trial_id, None if is_stopped else result, failure is not None)
        say(f"{which} {outcome}")

    def has_recorded(self, timeout: float | None = None) -> bool:
        """Whether all trials that have ended are in the stores. Raises what went wrong there."""
        done, waiting = wait(self.endings, timeout)
        self.endings = list(waiting)
        for ending in done:
            ending.result()
        return not waiting

    def mark_interrupted(self) -> None:
        for live in self.live.values():
            live.logging.close()
            live.run.end("KILLED")

    def save(self, checkpoint_path: str) -> None:
        """Ray Tune pickles its searcher, in two ways. That would put the database's password on disk."""

    def __getstate__(self) -> dict[str, Any]:
        return {}
