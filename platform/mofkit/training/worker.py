"""What runs inside a Ray Train worker. Only here are the models' libraries loaded."""

import time
from collections.abc import Sequence
from contextlib import suppress

from ray.exceptions import RayError
from safetensors import numpy as safetensors

from mofkit.training.batches import read_all
from mofkit.training.job import Epoch, Job, LostWorker, Progress
from mofkit_data.errors import InputError


def work(jobs: Sequence[Job], threads: int, gpu: bool) -> None:
    for job in jobs:
        if job.failure_file.exists() or job.stop_file.exists():
            return
        if not job.weights_file.exists():
            _do(job, threads, gpu)


def _do(job: Job, threads: int, gpu: bool) -> None:
    try:
        if job.blueprint.is_trees:
            _grow_trees(job, threads)
        else:
            _train_network(job, threads, gpu)
    except (LostWorker, RayError):
        raise
    except Exception as error:
        # S3 may be back by the next try. Anything else would only fail again.
        if not (isinstance(error, OSError) and job.folder.is_remote):
            cause = str(error) if isinstance(error, InputError | OSError) else f"training failed: {error!r}"
            with suppress(OSError):
                job.failure_file.write(cause.encode())
        raise


def _train_network(job: Job, threads: int, gpu: bool) -> None:
    import torch

    from mofkit.training.loop import Loop
    from mofkit.training.rendezvous import own_group

    torch.set_num_threads(threads)
    Loop(job, own_group(gpu)).run()


def _grow_trees(job: Job, threads: int) -> None:
    from mofkit_models.trees import Examples

    train, val = (
        Examples(read_all(job.views, rows.numbers)[0], rows.features, rows.labels)
        for rows in (job.train, job.val)
    )
    trees = job.blueprint.build()
    history: list[Epoch] = []
    started = time.time()

    def after_epoch(error: float) -> bool:
        now = time.time()
        seconds = now - (history[-1]["time"] if history else started)
        history.append({"val_error": error, "seconds": seconds, "time": now})
        job.report(Progress(len(history), trees.config.epochs, history))
        return not job.stop_file.exists()

    weights = trees.fit(train, val, job.scales, {"seed": job.seed, "nthread": threads}, after_epoch)
    if not job.stop_file.exists():
        job.report(Progress(len(history), len(history), history))
        job.weights_file.write(safetensors.save(weights))
