"""One trial, in its own process, which imports neither MLflow nor Optuna."""

import os
from typing import Any

import ray
from ray import tune

from mofkit.runtime.distributed.resources import Allocation
from mofkit.runtime.storage import Location
from mofkit.training.job import Epoch, Progress
from mofkit.training.recipe import Recipe
from mofkit.training.trainer import train
from mofkit.training.worker import explained, may_pass, train_job
from mofkit.tuning.measure import Measure


def member_folder(sweep: Location, trial: int, member: int) -> Location:
    return sweep / f"trial-{trial}-member-{member}"


class StopList:
    """The actor that tells trials which hold a Ray Train run to end by themselves.

    Ray Tune kills a stopped trial's process without waiting for it, and the run would keep its CPUs for ever.
    """

    def __init__(self) -> None:
        self.numbers: set[int] = set()

    def add(self, number: int) -> None:
        self.numbers.add(number)

    def has(self, number: int) -> bool:
        return number in self.numbers


class Reporter:
    """Reports every epoch from the first, also after a restart, so Ray Tune's iteration is the epoch."""

    def __init__(self, number: int, measure: Measure, stop_list: Any) -> None:
        self.number, self.measure, self.stop_list = number, measure, stop_list
        self.reported, self.stopped = 0, False

    def __call__(self, progress: Progress) -> bool:
        return progress.step < progress.steps and self.report(progress.history)

    def report(self, history: list[Epoch], trained: bool = False) -> bool:
        while self.reported < len(history) and not self.stopped:
            self.reported += 1
            epoch = history[self.reported - 1]
            best = {self.measure.metric: self.measure.of(history[: self.reported])}
            is_last = trained and self.reported == len(history)
            tune.report(epoch | best | {"curves": list(epoch), "is_last": is_last})
            self.stopped = bool(self.stop_list and ray.get(self.stop_list.has.remote(self.number)))
        return self.stopped


def run_trial(
    config: dict[str, Any],
    recipe: Recipe,
    folder: Location,
    allocation: Allocation,
    measure: Measure,
    stop_list: Any,
) -> None:
    """Trains in this process, unless it has a `StopList`. A job holds no test row."""
    # By default Ray Tune gives a stopped trial two seconds to make way, and then drops the next one.
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "600"
    if allocation.gpu and not stop_list:
        _reset_gpu()
    settings = dict(config)
    number = settings.pop("number")
    reporter, job = Reporter(number, measure, stop_list), None
    try:
        job = recipe.with_settings(settings).plan().job(member_folder(folder, number, 0))
        if stop_list:
            train([job], allocation, lambda _, progress: reporter(progress))
        else:
            train_job(job, reporter, allocation.threads, allocation.gpu)
        reporter.report(job.history(), trained=True)
    except Exception as error:
        if job and may_pass(error, job):
            raise
        # As a result: after an exception, Ray Tune would try again, in a new process.
        tune.report({"failure": str(explained(error)), "done": True})


def _reset_gpu() -> None:
    """Undo what the last trial in this process left behind."""
    import torch

    torch.cuda.synchronize()  # Raises after a CUDA fault, so that this trial gets a new process.
    torch.compiler.reset()  # Each trial's shapes would count towards the limit on recompiling.
