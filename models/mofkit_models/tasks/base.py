"""What every task is: heads on the encoders' vectors, a loss, and scores."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from mofkit_models.batch import Batch, BatchSum, Terms
from mofkit_models.blueprint import Blueprint
from mofkit_models.encoders.base import Encoded, Encoder
from mofkit_models.outputs import target_errors
from mofkit_models.settings import Settings, TaskConfig

Outputs = dict[str, Tensor]
"""All that a loss needs, labels too. Those of several batches are joined along the first axis."""


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Task(ABC):
    """A task works in the precision of the weights, and takes a batch of any size, zero too."""

    Config: ClassVar[type[Settings]] = TaskConfig
    reads_items = False
    """Whether it needs the vector of each atom or token."""
    replayable = False
    """As for an encoder: its work on a GPU follows from a batch's shapes alone."""

    def __init__(self, config: Any, encoders: dict[str, Encoder], blueprint: Blueprint) -> None:
        self.config, self.encoders, self.blueprint = config, encoders, blueprint
        self.total = BatchSum()
        self.heads = self.build_heads()

    @classmethod
    def unsuited(cls, encoders: Sequence[type[Encoder]]) -> str | None:
        """Why the task cannot train these encoders, if it cannot."""
        return None

    @abstractmethod
    def build_heads(self) -> list[nn.Module]:
        """All that the task trains."""

    def collate(self, rows: pa.StructArray | None, labels: np.ndarray) -> Batch:
        """The task's own host tensors, from the rows of its config's `views` or from the run's labels."""
        return {}

    def augment(self, batch: Batch) -> Batch:
        """The batch that all the run's tasks train on. Unlike `corrupt`, it costs no second pass."""
        return batch

    def corrupt(self, batch: Batch, training: bool) -> Batch | None:
        """The batch, with other input under some encoders' names. `outputs` then gets their vectors of it."""
        return None

    @abstractmethod
    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs: ...

    @abstractmethod
    def loss(self, outputs: Outputs) -> Terms:
        """`loss` and its parts. Every sum over rows goes through `total` or `mean`, to span the workers."""

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        """Of all validation rows. The epoch that is kept has the least sum of the tasks' `error`, if any."""
        return self.loss(outputs)

    def mean(self, partial_sum: Tensor, count: Tensor) -> Tensor:
        total, count = self.total(torch.stack([partial_sum, count.to(partial_sum.dtype)]))
        return total / torch.where(count > 0, count, 1)


class LabelTask(Task):
    """It learns some of the user's targets, from one encoder and the extra inputs. NaN is a blank label."""

    replayable = True

    @property
    @abstractmethod
    def columns(self) -> slice:
        """Its own among the run's labels."""

    def label_head(self, width: int) -> nn.Module:
        [encoder] = self.encoders.values()
        return perceptron([encoder.embedding_width + self.blueprint.features, *self.blueprint.head, width])

    def collate(self, rows: pa.StructArray | None, labels: np.ndarray) -> Batch:
        return {"labels": torch.tensor(labels[:, self.columns], dtype=next(self.heads[0].parameters()).dtype)}

    def predict(self, embeddings: Tensor, features: Tensor) -> Tensor:
        return self.heads[0](torch.cat([embeddings, features.to(embeddings)], 1))

    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs:
        [vectors] = encoded.values()
        return {"predicted": self.predict(vectors.mofs, batch["features"]), "labels": batch["labels"]}

    def error(self, outputs: Outputs, classes: Sequence[int]) -> float:
        """Its part of the mean over all the run's targets, which count alike."""
        own = target_errors(outputs["predicted"].numpy(), classes, outputs["labels"].numpy())
        return own.sum() / (self.blueprint.numbers + len(self.blueprint.classes))
