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
    def __init__(self, job: Job, allocation: Allocation) -> None:
        super().__init__(daemon=True)
        self.job, self.allocation = job, allocation
        self.error: Exception | None = None

    def run(self) -> None:
        job, allocation = self.job, self.allocation
        logging.getLogger("ray.train").setLevel(logging.CRITICAL)
        try:
            DataParallelTrainer(
                _work,
                train_loop_config={"job": job, "threads": allocation.threads, "gpu": allocation.gpu},
                backend_config=_OwnGroup(),
                scaling_config=ScalingConfig(
                    num_workers=allocation.workers,
                    use_gpu=allocation.gpu,
                    resources_per_worker={"CPU": allocation.threads} | ({"GPU": 1} if allocation.gpu else {}),
                ),
                run_config=RunConfig(
                    name=job.attempt,
                    storage_path=(job.folder / "ray").path,
                    storage_filesystem=job.folder.filesystem,
                    failure_config=FailureConfig(max_failures=job.running.max_failures),
                ),
            ).fit()
        except Exception as error:
            self.error = error

    def check(self) -> None:
        if self.job.failure_file.exists():
            raise InputError(self.job.failure_file.read().decode())
        if self.error:
            cause = str(self.error).strip().splitlines()[-1]
            raise InputError(f"training failed ({cause}); the same command resumes it") from self.error


def train(jobs: Sequence[Job], allocation: Allocation) -> Generator[list[Progress], None, None]:
    """Yields the jobs' progress until all are done. Closing it stops them, each after a checkpoint."""
    waiting = [_Run(job, allocation) for job in jobs if not job.weights_file.exists()]
    running: list[_Run] = []
    try:
        while waiting or running:
            while waiting and len(running) < allocation.side_by_side:
                running.append(waiting.pop(0))
                running[-1].start()
            time.sleep(SECONDS_BETWEEN_LOOKS)
            for run in list(running):
                ended = not run.is_alive()
                run.check()
                if ended:
                    running.remove(run)
            yield [job.progress() for job in jobs]
        yield [job.progress() for job in jobs]
    finally:
        for run in running:
            with suppress(OSError):
                run.job.stop_file.write(b"", durable=False)
        for run in running:
            if not run.job.failure_file.exists():
                run.join(SECONDS_TO_STOP)
