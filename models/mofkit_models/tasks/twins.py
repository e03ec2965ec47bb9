"""Barlow Twins (Zbontar et al., 2021): two encoders' projections of a MOF agree. No label is read."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Batch, Terms
from mofkit_models.encoders.base import Encoded
from mofkit_models.settings import Settings
from mofkit_models.tasks.base import Outputs, Task, perceptron

EPSILON = 1e-5
RETRIEVAL_CANDIDATES = 1_000


@dataclass(frozen=True)
class TwinsConfig(Settings):
    projector: int = 512
    """The width of both projectors."""
    redundancy_weight: float = 0.0051
    """Barlow Twins' lambda."""

    def __post_init__(self) -> None:
        if self.projector < 1:
            raise ValueError(f"projector must be at least 1, not {self.projector}")
        if self.redundancy_weight < 0:
            raise ValueError(f"redundancy_weight must be at least 0, not {self.redundancy_weight}")


class BarlowTwins(Task):
    Config = TwinsConfig
    replayable = True

    def build_heads(self) -> list[nn.Module]:
        width = self.config.projector
        return [perceptron([encoder.embedding_width, width, width]) for encoder in self.encoders.values()]

    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs:
        pairs = zip(self.heads, encoded.values(), strict=True)
        return {"projections": torch.stack([head(vectors.mofs) for head, vectors in pairs], 1)}

    def loss(self, outputs: Outputs) -> Terms:
        standard, count = self._standardised(outputs["projections"])
        correlation = self.total(standard[:, 0].T @ standard[:, 1]) / count
        invariance = (1 - correlation.diagonal()).square().sum()
        redundancy = correlation.square().sum() - correlation.diagonal().square().sum()
        loss = invariance + self.config.redundancy_weight * redundancy
        return {"loss": loss, "invariance": invariance, "redundancy": redundancy}

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        """`retrieval` is the share of rows whose first view is nearest to their own second view."""
        directions = F.normalize(self._standardised(outputs["projections"])[0], dim=-1)
        found = [
            (pool[:, 0] @ pool[:, 1].T).argmax(1) == torch.arange(len(pool))
            for pool in directions.tensor_split(-(-len(directions) // RETRIEVAL_CANDIDATES))
        ]
        terms = self.loss(outputs)
        return terms | {"error": terms["loss"], "retrieval": torch.cat(found).double().mean()}

    def _standardised(self, projections: Tensor) -> tuple[Tensor, Tensor]:
        sums = self.total(torch.cat([projections, torch.ones_like(projections[..., :1])], -1).sum(0))
        count = sums[0, -1]
        centred = projections - sums[:, :-1] / count
        variance = self.total(centred.square().sum(0)) / count
        return centred * (variance + EPSILON).rsqrt(), count
