"""A job's network with its objective: all that the loop knows of what is learnt."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mofkit.training.batches import Examples
from mofkit.training.job import Epoch, Job
from mofkit_models.batch import Batch, Terms
from mofkit_models.tasks.objectives import BarlowTwins, Classification, Objective, Regression


def _objective(job: Job) -> Objective:
    if job.blueprint.task == "twins":
        return BarlowTwins(job.settings.redundancy_weight)
    if job.blueprint.task == "classification":
        return Classification(job.settings.label_smoothing)
    return Regression(job.settings.loss, job.scales)


class Trainable(nn.Module):
    def __init__(self, job: Job, dtype: torch.dtype) -> None:
        super().__init__()
        self.job, self.dtype = job, dtype
        self.network, self.objective = job.blueprint.build(), _objective(job)
        if job.pretrained:
            self.network.start_from(job.pretrained)

    def collate(self, examples: Examples) -> Batch:
        batch = self.network.collate(examples.views, examples.features)
        return batch | {"labels": torch.tensor(examples.labels, dtype=self.dtype)}

    def forward(self, batch: Batch) -> Terms:
        """`loss` and its parts."""
        outputs = self.network(batch)
        with torch.autocast(outputs.device.type, enabled=False):
            return self.objective(outputs, batch["labels"])

    def validation_outputs(self, batch: Batch) -> Tensor:
        """On the host. It makes no sum over workers, as their numbers of validation batches differ."""
        return self.network(batch).cpu()

    def validation_scores(self, parts: Sequence[Tensor]) -> Epoch:
        """From the outputs of all workers, in the rows' order. The least `error` is the best."""
        outputs = torch.cat(list(parts))
        scores = _objective(self.job).score(outputs, torch.tensor(self.job.val.labels, dtype=outputs.dtype))
        return {name: float(score) for name, score in scores.items()}
