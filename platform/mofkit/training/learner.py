"""A network with its objective and optimiser: one step, and its state."""

import math

import numpy as np
import torch
from torch import Tensor

from mofkit.training.batches import Examples
from mofkit.training.checkpoint import Checkpoint
from mofkit.training.group import Group
from mofkit.training.job import Job
from mofkit_models import device as devices
from mofkit_models.blueprint import Weights
from mofkit_models.encoder import Batch
from mofkit_models.muon import Muon
from mofkit_models.objectives import BarlowTwins, Classification, Objective, Regression, Terms
from mofkit_models.replay import Replayed

WARM_UP = 0.1
# A shorter run would not win back the time that compiling takes.
ROWS_WORTH_COMPILING = 1_000_000


def objective_of(job: Job) -> Objective:
    if job.blueprint.task == "twins":
        return BarlowTwins(job.settings.redundancy_weight)
    if job.blueprint.task == "classification":
        return Classification(job.settings.label_smoothing)
    return Regression(job.settings.loss, job.scales)


def one_cycle(share_done: float) -> float:
    if share_done < WARM_UP:
        return share_done / WARM_UP
    return (1 + math.cos(math.pi * (share_done - WARM_UP) / (1 - WARM_UP))) / 2


class Learner:
    def __init__(self, job: Job, group: Group, steps: int) -> None:
        self.job, self.settings, self.group, self.steps = job, job.settings, group, steps
        self.dtype = torch.float64 if self.settings.precision == "float64" else torch.float32
        torch.manual_seed(job.seed)
        self.network = job.blueprint.build()
        if job.pretrained:
            self.network.start_from(job.pretrained)
        self.network.to(group.device, self.dtype)
        self.objective = objective_of(job)
        group.share_batch(self.network, self.objective)
        is_long = steps * self.settings.batch_size / group.size >= ROWS_WORTH_COMPILING
        if group.device.type == "cuda" and is_long and devices.can_compile(group.device):
            devices.compile_parts(self.network)
        self.descend = Replayed(self._descend, group.device) if self._replays() else self._descend

        self.peaks = [
            self.settings.learning_rate,
            self.settings.head_learning_rate or self.settings.learning_rate,
        ]
        self.optimiser = self._optimiser()
        # All gradients are views of one tensor, which one call fills, sums over workers or clips.
        self.parameters = list(self.network.parameters())
        sizes = [parameter.numel() for parameter in self.parameters]
        self.gradients = torch.zeros(sum(sizes), dtype=self.dtype, device=group.device)
        for parameter, gradient in zip(self.parameters, self.gradients.split(sizes), strict=True):
            parameter.grad = gradient.view_as(parameter)

    def _replays(self) -> bool:
        # Several workers would record at different steps, while their sums over the batch must meet.
        wanted, encoders = self.job.running.replay and self.group.size == 1, [*self.network.parts.values()]
        return wanted and devices.prepare_replay(encoders, self.group.device, self.settings.precision)

    def _optimiser(self) -> devices.FusedAdam:
        settings = self.settings
        groups = [{"params": list(part.parameters())} for part in (self.network.encoders, self.network.heads)]
        if settings.optimiser == "muon":
            dtype = devices.product_dtype(self.group.device, settings.precision)
            return Muon(groups, settings.weight_decay, self.network, dtype)
        return devices.FusedAdam(groups, settings.weight_decay, decoupled=settings.optimiser == "adamw")

    def collate(self, examples: Examples) -> Batch:
        batch = self.network.collate(examples.views, examples.features)
        return batch | {"labels": torch.tensor(examples.labels, dtype=self.dtype)}

    def outputs(self, batch: Batch) -> tuple[Tensor, Tensor]:
        batch = devices.to_device(batch, self.group.device)
        with devices.autocast(self.group.device, self.settings.precision):
            return self.network(batch), batch["labels"]

    def step(self, number: int, batch: Batch) -> Terms:
        self._seed(number)
        factor = one_cycle((number + 0.5) / self.steps) if self.settings.schedule == "one-cycle" else 1
        self.optimiser.set_rates(peak * factor for peak in self.peaks)
        return self.descend(batch)

    def _descend(self, batch: Batch) -> Terms:
        terms = self.objective(*self.outputs(batch))
        # Every worker holds the whole batch's loss, so their gradients add up to `size` times its gradient.
        own = torch.autograd.grad(terms["loss"] / self.group.size, self.parameters, materialize_grads=True)
        torch.cat([gradient.flatten() for gradient in own], out=self.gradients)
        self.group.add_up(self.gradients)
        norm = torch.linalg.vector_norm(self.gradients)
        if self.settings.clip:
            self.gradients.mul_((self.settings.clip / norm).clamp(max=1))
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
        states = self.optimiser.state_dict()["state"]
        return {
            f"{number}/{name}": _array(value) for number in states for name, value in states[number].items()
        }

    def restore(self, checkpoint: Checkpoint) -> None:
        self.network.load_weights(checkpoint.network)
        states: dict[int, dict[str, Tensor]] = {}
        for key, array in checkpoint.optimiser.items():
            number, name = key.split("/")
            states.setdefault(int(number), {})[name] = torch.tensor(array)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": states})


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().cpu().numpy().copy()
