"""A trainable network with its optimiser: one step, and its state."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from mofkit.training.checkpoint import Checkpoint
from mofkit.training.group import Group, together
from mofkit.training.job import WARM_UP_RATE, Job
from mofkit.training.trainable import Trainable
from mofkit_models import device as devices
from mofkit_models.batch import Batch, Terms
from mofkit_models.blueprint import Weights
from mofkit_models.kernels.norm import WeightedBatchNorm
from mofkit_models.optim.adam import FusedAdam
from mofkit_models.optim.muon import Muon
from mofkit_models.replay import Replayed

Result = TypeVar("Result")
RISE = 0.1
# After this share of the steps, batch norms keep their statistics, as each batch's own would blur the fit.
SETTLING = 0.5
# By then, running statistics have forgotten their start.
_STEPS_OF_STATISTICS = 100
# A shorter run would not win back the time that compiling takes.
ROWS_WORTH_COMPILING = 1_000_000


def one_cycle(share_done: float) -> float:
    if share_done < RISE:
        return share_done / RISE
    return (1 + math.cos(math.pi * (share_done - RISE) / (1 - RISE))) / 2


class Learner:
    def __init__(self, job: Job, group: Group, steps: int) -> None:
        self.job, self.settings, self.group, self.steps = job, job.settings, group, steps
        epochs = self.settings.epochs
        self.warm_up_steps = steps * int(self.settings.warm_up * epochs) // epochs
        dtype = torch.float64 if self.settings.precision == "float64" else torch.float32
        torch.default_generator.manual_seed(job.seed)
        self.trainable = Trainable(job, dtype).to(group.device, dtype)
        self.network = self.trainable.network
        self.synchronised = group.synchronised(self.trainable)
        is_long = steps * self.settings.batch_size / group.size >= ROWS_WORTH_COMPILING
        if group.device.type == "cuda" and is_long and devices.can_compile(group.device):
            devices.compile_parts(self.network)
        self.descend = Replayed(self._descend, group.device) if self._replays() else self._descend

        self.peaks = [
            self.settings.learning_rate,
            self.settings.head_learning_rate or self.settings.learning_rate,
        ]
        self.optimiser = self._optimiser()
        self.parameters = list(self.trainable.parameters())
        self.norms = [part for part in self.network.modules() if isinstance(part, WeightedBatchNorm)]
        has_labels = job.blueprint.numbers or job.blueprint.classes
        settles = self.norms and has_labels and self.settings.schedule == "one-cycle"
        self.settling_step = max(steps * SETTLING, _STEPS_OF_STATISTICS) if settles else steps

    def _replays(self) -> bool:
        # Several workers would record at different steps, while their sums over the batch must meet.
        wanted, encoders = self.job.running.replay and self.group.size == 1, [*self.network.parts.values()]
        return wanted and devices.prepare_replay(encoders, self.group.device, self.settings.precision)

    def _optimiser(self) -> FusedAdam:
        settings = self.settings
        groups = [{"params": list(part.parameters())} for part in (self.network.encoders, self.network.heads)]
        if settings.optimiser == "muon":
            dtype = devices.product_dtype(self.group.device, settings.precision)
            return Muon(groups, settings.weight_decay, self.network, dtype, self.group.map_stacks)
        return FusedAdam(groups, settings.weight_decay, decoupled=settings.optimiser == "adamw")

    def applied(self, function: Callable[[Batch], Result], batch: Batch) -> Result:
        """On the device, and in the precision of training."""
        with devices.autocast(self.group.device, self.settings.precision):
            return function(devices.to_device(batch, self.group.device))

    def step(self, number: int, batch: Batch) -> Terms:
        self._seed(number)
        self.optimiser.set_rates(self.rates(number))
        if number >= self.settling_step:
            for norm in self.norms:
                norm.eval()
            # Another key, since the CUDA graphs recorded so far use each batch's statistics.
            batch = batch | {"settled": True}
        return self.descend(batch)

    def rates(self, step: int) -> list[float]:
        """The encoders' and the heads'."""
        warms_up = step < self.warm_up_steps
        start, stop = (0, self.warm_up_steps) if warms_up else (self.warm_up_steps, self.steps)
        factor = (
            one_cycle((step + 0.5 - start) / (stop - start)) if self.settings.schedule == "one-cycle" else 1
        )
        of_encoders, of_heads = (peak * factor for peak in self.peaks)
        return [of_encoders * (WARM_UP_RATE if warms_up else 1), of_heads]

    def _descend(self, batch: Batch) -> Terms:
        self.optimiser.zero_grad()
        with together():
            terms = self.applied(self.synchronised, batch)
            terms["loss"].backward()
        norm = torch.nn.utils.get_total_norm([one.grad for one in self.parameters if one.grad is not None])
        if self.settings.clip:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm)
        self.optimiser.step()
        return {name: term.detach() for name, term in terms.items()} | {"gradient_norm": norm}

    def _seed(self, step: int) -> None:
        """Dropout depends on the step alone, so a resumed run draws what an undisturbed one would."""
        seed = int(np.random.SeedSequence([self.job.seed, step, self.group.rank]).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.group.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def weights(self) -> Weights:
        return {name: _array(tensor) for name, tensor in self.network.state_dict().items()}

    def optimiser_state(self) -> Weights:
        return {name: _array(tensor) for name, tensor in self.optimiser.state_dict().items()}

    def restore(self, checkpoint: Checkpoint) -> None:
        self.network.load_weights(checkpoint.network)
        self.optimiser.load_state_dict(checkpoint.optimiser)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
