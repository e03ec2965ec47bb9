"""One trial, in its own process, which imports neither MLflow nor Optuna."""

import math
import os
import time
from dataclasses import replace
from typing import Any

import ray
from ray import tune

from mofkit.runtime.distributed.resources import Allocation
from mofkit.training.job import Epoch, Job, Progress, Report
from mofkit.training.trainer import train
from mofkit.training.worker import explained, may_pass, train_job
from mofkit.tuning.measure import Measure
from mofkit.tuning.sweep import Entrant, Sweep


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
    """Reports every step from the first, also after a restart, so Ray Tune's iteration is the step."""

    def __init__(self, number: int, measure: Measure, stop_list: Any, cutoff: float) -> None:
        self.number, self.measure, self.stop_list = number, measure, stop_list
        self.cutoff = cutoff if number else math.inf
        self.reported, self.stopped = 0, False

    def is_late(self, _: Progress | None = None) -> bool:
        return time.time() > self.cutoff

    def __call__(self, progress: Progress) -> bool:
        return progress.step < progress.steps and (self.report(progress.history) or self.is_late())

    def report(self, history: list[Epoch], trained: bool = False) -> bool:
        while self.reported < len(history) and not self.stopped:
            value = self.measure.of(history[: self.reported + 1])
            self.step(history[self.reported], value, trained and self.reported + 1 == len(history))
        return self.stopped

    def step(self, scores: Epoch, value: float, is_last: bool) -> None:
        self.reported += 1
        tune.report(scores | {self.measure.metric: value, "curves": list(scores), "is_last": is_last})
        self.stopped = bool(self.stop_list and ray.get(self.stop_list.has.remote(self.number)))


def run_trial(
    config: dict[str, Any],
    sweep: Sweep,
    allocation: Allocation,
    measure: Measure,
    stop_list: Any,
    cutoff: float,
) -> None:
    """Trains in this process, unless it has a `StopList`. A job holds no test row."""
    # By default Ray Tune gives a stopped trial two seconds to make way, and then drops the next one.
    os.environ["TUNE_FUNCTION_THREAD_TIMEOUT_S"] = "600"
    if allocation.gpu and not stop_list:
        _reset_gpu()
    settings = dict(config)
    entrant = Entrant(settings.pop("number"), settings)
    reporter, job = Reporter(entrant.number, measure, stop_list, cutoff), None
    try:
        for fold in range(sweep.folds):
            job = (fit := sweep.fit(entrant, fold)).job
            _train(job, reporter if sweep.folds == 1 else reporter.is_late, allocation, bool(stop_list))
            if not job.weights_file.exists():
                break
            if sweep.folds == 1:
                reporter.report(job.history(), trained=True)
                if sweep.is_mixed:  # Its own error may be of logarithms, or of fewer rows.
                    tune.report({measure.metric: sweep.error(entrant), "done": True})
                return
            sweep.keep_answers(entrant, fold, fit)
            error, seconds = sweep.error(entrant, fold + 1), sum(epoch["seconds"] for epoch in job.history())
            scores = {"val_error": error, "seconds": seconds, "time": job.history()[-1]["time"]}
            reporter.step(scores, error, is_last := fold + 1 == sweep.folds)
            if reporter.stopped or is_last:
                return
        if not reporter.stopped:
            tune.report({"out_of_time": True, "done": True})
    except Exception as error:
        if job and may_pass(error, job):
            raise
        # As a result: after an exception, Ray Tune would try again, in a new process.
        tune.report({"failure": str(explained(error)), "done": True})


def _train(job: Job, report: Report, allocation: Allocation, elsewhere: bool) -> None:
    if not job.blueprint.is_network:
        allocation = replace(allocation, workers=1, gpu=False)
    if elsewhere:
        train([job], allocation, lambda _, progress: report(progress))
    else:
        train_job(job, report, allocation.threads, allocation.gpu)


def _reset_gpu() -> None:
    """Undo what the last trial in this process left behind."""
    import torch

    torch.cuda.synchronize()  # Raises after a CUDA fault, so that this trial gets a new process.
    torch.compiler.reset()  # Each trial's shapes would count towards the limit on recompiling.
