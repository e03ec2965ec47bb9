"""Train one job in this process: the command's own, a Ray Tune trial's or a Ray Train worker's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import geometric_mean
from typing import TYPE_CHECKING

from mofkit.training.batches import read_all
from mofkit.training.checkpoint import Checkpoints
from mofkit.training.job import Epoch, Job, LostWorker, Progress, Report
from mofkit_data.errors import InputError
from mofkit_models.blueprint import Examples, nested
from mofkit_models.memory import keeping_freed_memory
from mofkit_models.outputs import target_errors

if TYPE_CHECKING:
    from mofkit.training.group import Group


def train_job(
    job: Job,
    report: Report,
    threads: int,
    gpu: bool = False,
    group: "Group | None" = None,
    checkpoints: Checkpoints | None = None,
) -> None:
    """From its last checkpoint, until it is done or `report` stops it. The process is left as it was."""
    if job.weights_file.exists():
        return
    if job.blueprint.is_trees:
        _grow_trees(job, report, threads)
        return
    import torch

    from mofkit.training.group import Group
    from mofkit.training.loop import Loop

    group = group or Group(torch.device("cuda", torch.cuda.current_device()) if gpu else torch.device("cpu"))
    with _own_torch_state(group, threads), keeping_freed_memory():
        if job.blueprint.is_network:
            Loop(job, group, report, checkpoints or Checkpoints(job.folder)).run()
        else:
            _fit_process(job, report)


def may_pass(error: BaseException, job: Job) -> bool:
    """Whether another try is worth it. S3 may be back by then, while a NaN would only come again."""
    return isinstance(error, LostWorker) or (isinstance(error, OSError) and job.folder.is_remote)


def explained(error: BaseException) -> InputError:
    return InputError(
        str(error) if isinstance(error, InputError | OSError) else f"training failed: {error!r}"
    )


def gave_up(error: Exception) -> InputError:
    """After `max_failures` tries."""
    cause = str(error).strip().splitlines()[-1]
    return InputError(f"training failed ({cause}); the same command resumes it")


@contextmanager
def _own_torch_state(group: "Group", threads: int) -> Iterator[None]:
    """A notebook's settings neither change the model, nor are changed by it."""
    import torch

    gpus = [group.device] if group.device.type == "cuda" else []
    their_threads, their_dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.random.fork_rng(gpus, device_type="cuda"), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(their_threads)
        torch.set_default_dtype(their_dtype)
        torch.cuda.empty_cache()


def _examples(job: Job) -> list[Examples]:
    """The training rows, and the validation rows."""
    views = [*job.blueprint.config(job.blueprint.kind).views]
    return [
        Examples(nested(views, read_all(job.views, rows.numbers)), rows.features, rows.labels)
        for rows in (job.train, job.val)
    ]


def _fit_process(job: Job, report: Report) -> None:
    started, (train, val), process = time.time(), _examples(job), job.blueprint.build()
    process.load_weights(weights := process.fit(train, job.pretrained))
    errors = target_errors(process.infer(val.rows, val.features)[0], job.blueprint.classes, val.labels)
    error, now = float(errors.mean()) * geometric_mean(job.scales), time.time()
    job.write_result(weights, history := [{"val_error": error, "seconds": now - started, "time": now}])
    report(Progress(1, 1, history))


def _grow_trees(job: Job, report: Report, threads: int) -> None:
    train, val = _examples(job)
    trees = job.blueprint.build()
    history: list[Epoch] = []
    started, stopped = time.time(), False

    def after_epoch(error: float) -> bool:
        nonlocal stopped
        now = time.time()
        seconds = now - (history[-1]["time"] if history else started)
        history.append({"val_error": error, "seconds": seconds, "time": now})
        if len(history) < trees.config.epochs:
            stopped = bool(report(Progress(len(history), trees.config.epochs, history.copy())))
        return not stopped

    weights = trees.fit(train, val, job.scales, {"seed": job.seed, "nthread": threads}, after_epoch)
    if not stopped:
        job.write_result(weights, history)
        report(Progress(len(history), len(history), history))
