"""Targets that are numbers. They come standardised."""

from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Terms
from mofkit_models.settings import Settings
from mofkit_models.tasks.base import LabelTask, Outputs

HUBER_WIDTH = 0.1
# The steps of an increasing head span so many standard deviations of its input, on each side.
_STEPS, _SPAN = 13, 3.0


@dataclass(frozen=True)
class RegressionConfig(Settings):
    loss: Literal["squared", "huber"] = "huber"
    """The regression loss. Huber's is all but the absolute error."""
    increasing: bool = False
    """Predictions never fall as the last of --features rises, as an isotherm's with the pressure."""


class Increasing(nn.Module):
    """A level, plus smooth steps along the last input. The other inputs set the height of each step."""

    def __init__(self, heights: nn.Module) -> None:
        super().__init__()
        self.heights = heights

    def forward(self, inputs: Tensor) -> Tensor:
        others = F.pad(inputs[:, :-1], (0, 1))
        level, heights = self.heights(others).unflatten(1, (-1, 1 + _STEPS)).split([1, _STEPS], 2)
        places = torch.linspace(-_SPAN, _SPAN, _STEPS, device=inputs.device, dtype=inputs.dtype)
        spacing = 2 * _SPAN / (_STEPS - 1)
        # Each is zero at the inputs' mean, so that the level is the prediction there.
        steps = (2 * (inputs[:, -1:] - places) / spacing).sigmoid() - (-2 * places / spacing).sigmoid()
        return level[..., 0] + (F.softplus(heights) * steps[:, None]).sum(2) * spacing


class Regression(LabelTask):
    Config = RegressionConfig

    @property
    def columns(self) -> slice:
        return slice(self.blueprint.numbers)

    def build_heads(self) -> list[nn.Module]:
        if self.config.increasing:
            return [Increasing(self.label_head(self.blueprint.numbers * (1 + _STEPS)))]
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
