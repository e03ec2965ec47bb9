"""Pretraining at `cpu` size: against a bare loop, and on two workers against one."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from time import perf_counter

import numpy as np
import psutil
import torch

from benchmarks.speed.timing import Row, Timing
from mofkit.config.options import Training
from mofkit.runtime.distributed.resources import Allocation
from mofkit.runtime.storage import Location
from mofkit.training import order
from mofkit.training.batches import Examples
from mofkit.training.group import Group
from mofkit.training.job import Job
from mofkit.training.learner import Learner
from mofkit.training.recipe import Plan
from mofkit.training.setup import pretraining_recipe
from mofkit.training.trainer import train
from mofkit_data.view_spec import as_rows
from mofkit_models.memory import keep_freed_memory

# The first epoch is not timed: Ray is still starting its helpers, and memory is touched for the first time.
EPOCHS = 1 + 3
# About four batches for training, after a twentieth is held out.
MOFS = 538
Measured = tuple[float, float]
"""Seconds, and the resident bytes of a training process."""


def trained(job: Job, workers: int) -> Measured:
    """With collation, validation and checkpoints."""
    train([job], Allocation(workers, 1, False, 1))
    history = job.history()
    return sum(epoch["seconds"] for epoch in history[1:]), history[-1]["memory_mb"] * 2**20


def bare_loop(job: Job) -> Measured:
    """The same steps, on batches that are collated beforehand."""
    torch.set_num_threads(1)
    keep_freed_memory()
    rows = job.train
    epochs = (order.epoch_order(rows.sizes, job.settings.batch_size, job.seed, n) for n in range(EPOCHS))
    steps = [step[step != order.EMPTY] for windows in epochs for step in np.concatenate(windows)]
    learner = Learner(job, Group(torch.device("cpu")), len(steps))
    views = [as_rows(view.read(rows.numbers)) for view in job.views]
    batches = [
        learner.trainable.collate(
            Examples([view.take(step) for view in views], rows.features[step], rows.labels[step])
        )
        for step in steps
    ]
    starts = []
    for number, batch in enumerate(batches):
        starts.append(perf_counter())
        learner.step(number, batch)
    return perf_counter() - starts[len(steps) // EPOCHS], psutil.Process().memory_info().rss


def bare_loops(job: Job, count: int) -> Measured:
    """In fresh processes that never wait for each other. The time is shared among them."""
    with ProcessPoolExecutor(count, get_context("spawn")) as fresh:
        seconds, memory = np.mean([*fresh.map(bare_loop, [job] * count)], axis=0)
    return seconds / count, memory


def plan(corpus: str) -> Plan:
    options = Training(corpus=corpus, name="speed", preset="cpu", set={"epochs": EPOCHS})
    return pretraining_recipe(options, []).plan()


def rows(corpus: str, repeats: int) -> list[Row]:
    results, planned = [], plan(corpus)
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            first, second = (planned.job(Location.of(folder) / name) for name in "12")
            results.append(
                [bare_loops(first, 1), bare_loops(first, 2), trained(first, 1), trained(second, 2)]
            )
    bare, both, one, two = (
        Timing(list(seconds), int(memory.max())) for seconds, memory in np.transpose(results, (1, 2, 0))
    )
    return [
        Row("Three epochs of training, against a bare loop", one, bare, 1.1, at_most=True),
        Row("Two workers, against one", two, one, 1.7),
        Row("The machine's ceiling for that: two bare loops at once, against one", both, bare, None),
    ]
