"""The training loop of every neural model and objective, as each worker runs it."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import psutil
import torch

from mofkit.runtime.storage import Location
from mofkit.training import order
from mofkit.training.batches import Source, fit_in, map_ahead, relative_sizes
from mofkit.training.checkpoint import KEPT, Checkpoints
from mofkit.training.group import Group
from mofkit.training.job import ENDS_CYCLE, Epoch, Job, Progress, Report, best_epoch
from mofkit.training.learner import Learner
from mofkit_data.errors import InputError
from mofkit_models.batch import Batch

SECONDS_BETWEEN_REPORTS = 1.0


class Pace(NamedTuple):
    """How far the host works ahead of the device."""

    readers: int
    collated_batches: int
    steps_between_polls: int
    """Between these steps the host never waits for the device."""
    joined_validation_batches: int
    """A pass with no gradients needs far less memory than a step."""


PACES = {"cpu": Pace(1, 0, 10, 1), "cuda": Pace(3, 8, 50, 4)}


class Loop:
    def __init__(self, job: Job, group: Group, report: Report, checkpoints: Checkpoints) -> None:
        """Every worker of the group calls its `report`, at the same steps."""
        self.report, self.checkpoints = report, checkpoints
        self.job, self.group, self.batch_size = job, group, job.settings.batch_size
        self.pace = PACES[group.device.type]
        self.turns = order.Turns(np.ones(len(job.train.numbers)) if job.chances is None else job.chances)
        self.epoch_steps = order.steps_per_epoch(self.turns.count, self.batch_size)
        self.steps = self.epoch_steps * job.settings.epochs
        self.learner = Learner(job, group, self.steps)
        self.state = checkpoints.restore()
        if self.state.step:
            self.learner.restore(self.state)

        # Rows that are read only once are not worth keeping.
        memory_mb = job.running.memory_mb if job.settings.epochs > 1 else 0
        self.in_memory = fit_in(memory_mb, job.views, len(job.train.numbers))
        # Workers that hold every row can share each step evenly. Otherwise each reads only its own lanes.
        deals = group.size > 1 and self.in_memory
        self.sizes = relative_sizes(job.views, job.train.numbers) if deals else None
        self.lanes = order.own_lanes(self.batch_size, *((0, 1) if deals else (group.rank, group.size)))
        own = self.turns.of_lanes(self.lanes, self.batch_size)
        self.train = Source(job.views, job.train, own, memory_mb, self.pace.readers)
        self.own_val = np.array_split(np.arange(len(job.val.numbers)), group.size)[group.rank]
        self.val = Source(job.views, job.val, self.own_val, memory_mb, self.pace.readers)
        self.sums: dict[str, torch.Tensor] = {}
        self.polled = self.saved = self.reported = time.monotonic()

    def windows(self, epoch: int) -> list[np.ndarray]:
        rows = self.turns.rows(epoch)
        sizes = self.job.train.sizes[rows]
        windows = order.epoch_order(sizes, self.batch_size, self.job.seed, epoch, self.in_memory)
        windows = [np.where(window == order.EMPTY, window, rows[window])[:, self.lanes] for window in windows]
        if self.sizes is None:
            return windows
        return [order.dealt(window, self.sizes, self.group.rank, self.group.size) for window in windows]

    def run(self) -> None:
        while self.state.step < self.steps:
            self.learner.trainable.train()
            for batch in self.rest_of_epoch():
                for name, term in self.learner.step(self.state.step, batch).items():
                    self.sums[name] = self.sums.get(name, 0) + term
                self.state.step += 1
                inside = self.state.step % self.epoch_steps
                if inside and inside % self.pace.steps_between_polls == 0 and self.poll():
                    return
            self.end_epoch()
            if self.state.step < self.steps and self.poll(save=True):
                return
        if self.group.rank == 0:
            self.job.write_result(self.state.best, self.state.history)
            self.checkpoints.prune(kept=0)
        self.report(Progress(self.steps, self.steps, self.state.history))

    def rest_of_epoch(self) -> Iterator[Batch]:
        epoch, done = divmod(self.state.step, self.epoch_steps)
        windows = self.windows(epoch)
        starts = np.cumsum([0, *map(len, windows)])
        rest = [window[max(0, done - start) :] for window, start in zip(windows, starts, strict=False)]
        return self.collated(self.train, rest)

    def collated(self, source: Source, windows: list[np.ndarray]) -> Iterator[Batch]:
        examples, ahead = source.batches(windows), self.pace.collated_batches
        return (
            map_ahead(self.learner.trainable.collate, examples, 1, ahead)
            if ahead
            else map(self.learner.trainable.collate, examples)
        )

    def end_epoch(self) -> None:
        self.add_sums()
        scores = self.validate()
        self.add_sums()
        sums, self.state.epoch_sums = self.state.epoch_sums, {}
        seconds = sums.pop("seconds")
        epoch: Epoch = {name: total / self.epoch_steps for name, total in sums.items()} | scores
        self.require_finite(epoch)
        if self.job.settings.keep == "ends":
            epoch[ENDS_CYCLE] = int(self.state.step in (self.learner.warm_up_steps, self.steps))
        if best_epoch([*self.state.history, epoch]) is epoch:
            self.state.best = self.learner.weights()
        cost = {"seconds": seconds, "mofs_per_second": self.turns.count / seconds}
        cost["memory_mb"] = psutil.Process().memory_info().rss / 2**20
        self.state.history.append(epoch | cost | {"time": time.time()})

    @torch.no_grad()
    def validate(self) -> Epoch:
        """Every row is scored: workers take unequal shares, and meet only at the end."""
        self.learner.trainable.eval()
        joined = self.pace.joined_validation_batches
        size, length = self.batch_size * joined, order.WINDOW // joined
        steps = np.append(self.own_val, np.full(-len(self.own_val) % size, order.EMPTY)).reshape(-1, size)
        windows = [steps[start : start + length] for start in range(0, len(steps), length)]
        trainable, batches = self.learner.trainable, self.collated(self.val, windows)
        own = [self.learner.applied(trainable.validation_outputs, batch) for batch in batches]
        scores = trainable.validation_scores([part for parts in self.group.gather(own) for part in parts])
        return {f"val_{name}": score for name, score in scores.items()}

    def add_sums(self) -> None:
        added = {f"train_{name}": float(total) for name, total in self.sums.items()}
        self.require_finite(added)
        now = time.monotonic()
        for name, value in (added | {"seconds": now - self.polled}).items():
            self.state.epoch_sums[name] = self.state.epoch_sums.get(name, 0) + value
        self.sums, self.polled = {}, now

    def require_finite(self, values: Epoch) -> None:
        if not all(map(math.isfinite, values.values())):
            raise InputError(
                f"the loss became NaN or infinite by step {self.state.step}; lower train.learning_rate. "
                f"The checkpoints in {self.job.folder} are from before that"
            )

    def poll(self, save: bool = False) -> bool:
        """Save and report what is due. Returns whether to stop."""
        self.add_sums()
        save = save or self.group.agree(self.polled - self.saved >= self.job.running.checkpoint_seconds)
        if not save and not self.group.agree(self.polled - self.reported >= SECONDS_BETWEEN_REPORTS):
            return False
        # The checkpoint first, so that no epoch that MLflow has is ever trained again.
        saved = self.save() if save else None
        stop = self.report(Progress(self.state.step, self.steps, self.state.history.copy(), saved))
        self.reported = time.monotonic()
        if (stop := self.group.agree(bool(stop))) and not save:
            self.save()
        return stop

    def save(self) -> Location | None:
        place = None
        if self.group.rank == 0:
            network, optimiser = self.learner.weights(), self.learner.optimiser_state()
            place = replace(self.state, network=network, optimiser=optimiser).write(self.job.folder)
            self.checkpoints.prune(KEPT)
        self.saved = time.monotonic()
        return place
