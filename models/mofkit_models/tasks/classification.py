"""Targets that are classes. They come as class numbers."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Terms
from mofkit_models.settings import Settings
from mofkit_models.tasks.base import LabelTask, Outputs


@dataclass(frozen=True)
class ClassificationConfig(Settings):
    label_smoothing: float = 0.0
    """The share of a class label that is spread over all classes."""

    def __post_init__(self) -> None:
        if not 0 <= self.label_smoothing < 1:
            raise ValueError(f"label_smoothing must be at least 0 and below 1, not {self.label_smoothing}")


class Classification(LabelTask):
    Config = ClassificationConfig

    @property
    def columns(self) -> slice:
        return slice(self.blueprint.numbers, None)

    def build_heads(self) -> list[nn.Module]:
        return [self.label_head(sum(self.blueprint.classes))]

    def loss(self, outputs: Outputs) -> Terms:
        known, truths = ~outputs["labels"].isnan(), outputs["labels"].nan_to_num().long().unbind(1)
        losses = [
            F.cross_entropy(logits, truth, reduction="none", label_smoothing=self.config.label_smoothing)
            for logits, truth in zip(self._logits(outputs), truths, strict=True)
        ]
        return {"loss": self.mean((torch.stack(losses, 1) * known).sum(), known.sum())}

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        labels, chosen = outputs["labels"], torch.stack([one.argmax(1) for one in self._logits(outputs)], 1)
        return self.loss(outputs) | {
            "error": self.error(outputs, self.blueprint.classes),
            "accuracy": (chosen == labels)[~labels.isnan()].double().mean(),
        }

    def _logits(self, outputs: Outputs) -> tuple[Tensor, ...]:
        return outputs["predicted"].split(self.blueprint.classes, 1)
