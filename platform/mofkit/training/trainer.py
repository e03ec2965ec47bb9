"""Run jobs on Ray Train, side by side where they fit, and follow their progress."""

import logging
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

from ray.train import FailureConfig, RunConfig, ScalingConfig
from ray.train.backend import Backend, BackendConfig
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from mofkit.distributed.resources import Allocation
from mofkit.training.job import Job, Progress
from mofkit_data.errors import InputError

SECONDS_BETWEEN_LOOKS = 0.25
SECONDS_TO_STOP = 30


class _OwnGroup(BackendConfig):
    """The workers form their process group themselves; see `Group`."""

    class backend_cls(Backend):
        share_cuda_visible_devices = True


def _work(arguments: dict[str, Any]) -> None:
    from mofkit.training.worker import work

    work(**arguments)


class _Run(threading.Thread):
    """One group of workers, which takes its jobs in turn: starting a group costs more than a small job."""

    def __init__(self, jobs: Sequence[Job], allocation: Allocation) -> None:
        super().__init__(daemon=True)
        self.jobs, self.allocation = jobs, allocation
        self.error: Exception | None = None

    def run(self) -> None:
        first, allocation = self.jobs[0], self.allocation
        avoided = ",".join(allocation.avoided_nodes)
        logging.getLogger("ray.train").setLevel(logging.CRITICAL)
        try:
            DataParallelTrainer(
                _work,
                train_loop_config={"jobs": self.jobs, "threads": allocation.threads, "gpu": allocation.gpu},
                backend_config=_OwnGroup(),
                scaling_config=ScalingConfig(
                    num_workers=allocation.workers,
                    use_gpu=allocation.gpu,
                    resources_per_worker={"CPU": allocation.threads} | ({"GPU": 1} if allocation.gpu else {}),
                    label_selector={"ray.io/node-id": f"!in({avoided})"} if avoided else None,
                ),
                run_config=RunConfig(
                    name=first.attempt,
                    storage_path=(first.folder / "ray").path,
                    storage_filesystem=first.folder.filesystem,
                    failure_config=FailureConfig(max_failures=first.running.max_failures),
                ),
            ).fit()
        except Exception as error:
            self.error = error

    def failure(self) -> str | None:
        return next(
            (job.failure_file.read().decode() for job in self.jobs if job.failure_file.exists()), None
        )

    def check(self) -> None:
        if failure := self.failure():
            raise InputError(failure)
        if self.error:
            cause = str(self.error).strip().splitlines()[-1]
            raise InputError(f"training failed ({cause}); the same command resumes it") from self.error


def train(jobs: Sequence[Job], allocation: Allocation) -> Generator[list[Progress], None, None]:
    """Yields the jobs' progress until all are done. Closing it stops them, each after a checkpoint."""
    waiting = [job for job in jobs if not job.weights_file.exists()]
    groups = min(allocation.side_by_side, len(waiting))
    running = [_Run(waiting[first::groups], allocation) for first in range(groups)]
    try:
        for run in running:
            run.start()
        while running:
            time.sleep(SECONDS_BETWEEN_LOOKS)
            for run in list(running):
                ended = not run.is_alive()
                run.check()
                if ended:
                    running.remove(run)
            yield [job.progress() for job in jobs]
        yield [job.progress() for job in jobs]
    finally:
        # The last first, so that a group that stops finds its later jobs stopped too.
        for job in reversed([job for run in running for job in run.jobs]):
            with suppress(OSError):
                job.stop_file.write(b"", durable=False)
        for run in running:
            if run.is_alive() and not run.failure():
                run.join(SECONDS_TO_STOP)
