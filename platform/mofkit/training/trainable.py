"""A job's network with its tasks: all that the loop knows of what is learnt."""

from collections.abc import Sequence
from statistics import geometric_mean

import torch
from torch import nn

from mofkit.training.batches import Examples
from mofkit.training.job import Epoch, Job
from mofkit_models.batch import Batch, Terms
from mofkit_models.device import to_device


class Trainable(nn.Module):
    def __init__(self, job: Job, dtype: torch.dtype) -> None:
        super().__init__()
        self.scale = geometric_mean(job.scales or [1])
        self.network = job.blueprint.build()
        if job.pretrained:
            self.network.start_from(job.pretrained)
        self.to(dtype)

    def collate(self, examples: Examples) -> Batch:
        return self.network.collate(examples.views, examples.features, examples.labels)

    def forward(self, batch: Batch) -> Terms:
        """`loss` and its parts."""
        return self.network.loss(self.network(batch))

    def validation_outputs(self, batch: Batch) -> Batch:
        """On the host. It makes no sum over workers, as their numbers of validation batches differ."""
        return to_device(self.network(batch), torch.device("cpu"))

    def validation_scores(self, parts: Sequence[Batch]) -> Epoch:
        """From the outputs of all workers. The least `error` is the best; of one number, it is the MAE."""
        scores = self.network.scores(parts)
        return scores | {"error": scores["error"] * self.scale}
