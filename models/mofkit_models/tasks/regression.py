"""Targets that are numbers. They come standardised."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import nn
from torch.nn import functional as F

from mofkit_models.batch import Terms
from mofkit_models.settings import Settings
from mofkit_models.tasks.base import LabelTask, Outputs

HUBER_WIDTH = 0.1


@dataclass(frozen=True)
class RegressionConfig(Settings):
    loss: Literal["squared", "huber"] = "huber"
    """The regression loss. Huber's is all but the absolute error."""


class Regression(LabelTask):
    Config = RegressionConfig

    @property
    def columns(self) -> slice:
        return slice(self.blueprint.numbers)

    def build_heads(self) -> list[nn.Module]:
        return [self.label_head(self.blueprint.numbers)]

    def loss(self, outputs: Outputs) -> Terms:
        known = ~outputs["labels"].isnan()
        residuals = torch.where(known, outputs["predicted"] - outputs["labels"].nan_to_num(), 0)
        if self.config.loss == "squared":
            losses = residuals.square()
        else:
            losses = F.smooth_l1_loss(
                residuals, torch.zeros_like(residuals), reduction="none", beta=HUBER_WIDTH
            )
        return {"loss": self.mean(losses.sum(), known.sum())}

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        return self.loss(outputs) | {"error": self.error(outputs, [])}
