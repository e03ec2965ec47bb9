"""Run jobs on Ray, side by side where they fit, and follow their reports."""

import time
from collections.abc import Callable, Mapping
from multiprocessing.pool import ThreadPool
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from mofkit.runtime.console import say
from mofkit.runtime.distributed.connection import connect
from mofkit.runtime.distributed.mailbox import open_mailbox
from mofkit.runtime.distributed.resources import Allocation
from mofkit.training.job import Job, Progress
from mofkit.training.worker import explained, gave_up, train_job

SECONDS_BETWEEN_POLLS, SECONDS_BEFORE_NOTICE, SECONDS_TO_STOP = 0.5, 20, 30


def train_on_ray(
    jobs: Mapping[int, Job], allocation: Allocation, follow: Callable[[int, Progress], bool | None]
) -> None:
    connect()
    # A Train run starts five processes, which cost more than most members of an ensemble. Tasks share one.
    as_tasks = allocation.workers == 1 and (len(jobs) > 1 or not jobs[min(jobs)].blueprint.is_network)
    launch = _run_as_task
    if not as_tasks:
        from mofkit.training.ray_train import fit as launch
    mailbox, pool = open_mailbox(), ThreadPool(allocation.side_by_side)
    running = [
        pool.apply_async(_unless_stopped, (launch, *item, allocation, mailbox)) for item in jobs.items()
    ]
    pool.close()

    def deliver() -> bool:
        messages = ray.get(mailbox.take.remote())
        answers = [follow(number, Progress(*message)) for number, message in messages.items()]
        return any(answers)

    notice_time: float | None = time.monotonic() + SECONDS_BEFORE_NOTICE
    try:
        while running:
            running[0].wait(SECONDS_BETWEEN_POLLS)
            for run in [run for run in running if run.ready()]:
                running.remove(run)
                run.get()
            if deliver():
                return
            if notice_time and time.monotonic() > notice_time:
                notice_time = None
                if not ray.get(mailbox.has_begun.remote()) and (as_tasks or _has_queue()):
                    say("Waiting for the cluster, which other runs are using.")
    finally:
        if running:
            mailbox.stop.remote()
            deadline = time.monotonic() + SECONDS_TO_STOP
            for run in running:
                run.wait(max(0, deadline - time.monotonic()))


def _unless_stopped(launch: Any, number: int, job: Job, allocation: Allocation, mailbox: Any) -> None:
    if not ray.get(mailbox.is_stopping.remote()):
        launch(number, job, allocation, mailbox)


def _has_queue() -> bool:
    """Whether some run waits for CPUs or GPUs that others hold."""
    return any(group["state"] == "PENDING" for group in ray.util.placement_group_table().values())


def _run_as_task(number: int, job: Job, allocation: Allocation, mailbox: Any) -> None:
    task = ray.remote(
        num_cpus=allocation.threads,
        num_gpus=int(allocation.gpu),
        label_selector=allocation.label_selector,
        scheduling_strategy="DEFAULT",  # Not in the placement group of a Ray Tune trial that calls this.
        max_retries=job.running.max_failures,
        retry_exceptions=[OSError] if job.folder.is_remote else False,
    )(_task)
    try:
        ray.get(task.remote(number, job, allocation, mailbox))
    except RayTaskError as error:
        raise explained(error.cause) from error
    except RayError as error:
        raise gave_up(error) from error


def _task(number: int, job: Job, allocation: Allocation, mailbox: Any) -> None:
    def report(progress: Progress) -> bool:
        mailbox.post.remote(number, (progress.step, progress.steps, progress.history))
        return ray.get(mailbox.is_stopping.remote())

    if ray.get(mailbox.begin.remote()):
        train_job(job, report, allocation.threads, allocation.gpu)
