"""Run jobs: in this process where one worker does and no cluster is at hand, else on Ray."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from mofkit.runtime.distributed.connection import has_cluster
from mofkit.runtime.distributed.resources import Allocation
from mofkit.training.job import Job, Progress, Report
from mofkit.training.worker import explained, may_pass, train_job
from mofkit_data.errors import InputError

# Below this many rows in all epochs of all jobs, starting Ray costs more than training side by side saves.
ROWS_WORTH_RAY = 30_000
# Growing trees counts as this many epochs of a network.
TREE_EPOCHS = 10
SECONDS_BETWEEN_TRIES = 5

Follow = Callable[[int, Progress], bool | None]
"""Takes a job's number and its progress. True stops all jobs, each after a checkpoint."""


def train(jobs: Sequence[Job], allocation: Allocation, follow: Follow = lambda *_: None) -> None:
    """Ctrl-C too stops the jobs after a checkpoint."""
    waiting = {number: job for number, job in enumerate(jobs) if not job.weights_file.exists()}
    if waiting and _needs_ray(list(waiting.values()), allocation):
        from mofkit.training.on_ray import train_on_ray

        train_on_ray(waiting, allocation, follow)
        return
    with _deferred_interrupt() as interrupted:

        def report(number: int, progress: Progress) -> bool:
            return follow(number, progress) or interrupted.is_set()

        for number, job in waiting.items():
            _train_here(job, partial(report, number), allocation)
            if interrupted.is_set() or not job.weights_file.exists():
                break


def _train_here(job: Job, report: Report, allocation: Allocation) -> None:
    for tries_left in reversed(range(job.running.max_failures + 1)):
        try:
            train_job(job, report, allocation.threads, allocation.gpu)
            return
        except (InputError, MemoryError, ImportError):
            raise
        except Exception as error:
            if not (tries_left and may_pass(error, job)):
                raise explained(error) from error
        time.sleep(SECONDS_BETWEEN_TRIES)


def _needs_ray(jobs: Sequence[Job], allocation: Allocation) -> bool:
    if allocation.workers > 1 or has_cluster():
        return True
    rows = sum(
        len(job.train.numbers) * (job.settings.epochs if job.settings else TREE_EPOCHS) for job in jobs
    )
    return min(allocation.side_by_side, len(jobs)) > 1 and rows >= ROWS_WORTH_RAY


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C sets the event, and is raised at the end: in mid-step there is no state to save."""
    interrupted = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    # A scheduler's SIGTERM has a handler from the command line, or from Ray.
    handlers: dict[int, Any] = {
        number: handler
        for number in (signal.SIGINT, signal.SIGTERM)
        if is_main and callable(handler := signal.getsignal(number))
    }

    def defer(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()
        os.write(2, b"\nStopping after a checkpoint. Ctrl-C stops at once.\n")

    for number in handlers:
        signal.signal(number, defer)
    try:
        yield interrupted
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if interrupted.is_set():
        raise KeyboardInterrupt
