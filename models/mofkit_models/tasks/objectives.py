"""What a network is trained for. Every sum over rows goes through `BatchSum`."""

from collections.abc import Sequence
from statistics import geometric_mean

import torch
from torch import Tensor, nn
from torch.nn import functional

from mofkit_models.batch import BatchSum, Terms

RETRIEVAL_CANDIDATES = 1_000


class Objective(nn.Module):
    """`forward` gives `loss` and its parts. `score` gives `error`, by which the best epoch is chosen."""

    def __init__(self) -> None:
        super().__init__()
        self.total = BatchSum()

    def mean(self, partial_sum: Tensor, count: Tensor) -> Tensor:
        total, count = self.total(torch.stack([partial_sum, count.to(partial_sum.dtype)]))
        return total / count.clamp(min=1)

    def score(self, outputs: Tensor, labels: Tensor) -> Terms:
        raise NotImplementedError


class Regression(Objective):
    """Standardised targets, with NaN for a blank label."""

    HUBER_WIDTH = 0.1

    def __init__(self, loss: str, scales: Sequence[float]) -> None:
        super().__init__()
        self.squared = loss == "squared"
        self.scale = geometric_mean(scales)

    def forward(self, outputs: Tensor, labels: Tensor) -> Terms:
        known = ~labels.isnan()
        residuals = torch.where(known, outputs - labels.nan_to_num(), 0)
        if self.squared:
            losses = residuals.square()
        else:
            losses = functional.smooth_l1_loss(
                residuals, torch.zeros_like(residuals), reduction="none", beta=self.HUBER_WIDTH
            )
        return {"loss": self.mean(losses.sum(), known.sum())}

    def score(self, outputs: Tensor, labels: Tensor) -> Terms:
        """With one target the error is the MAE in its own unit. Several targets count alike."""
        known = ~labels.isnan()
        errors = torch.where(known, (outputs - labels).abs(), 0).sum(0) / known.sum(0)
        return self(outputs, labels) | {"error": errors.mean() * self.scale}


class Classification(Objective):
    """One column of class numbers."""

    def __init__(self, smoothing: float) -> None:
        super().__init__()
        self.smoothing = smoothing

    def forward(self, outputs: Tensor, labels: Tensor) -> Terms:
        losses = functional.cross_entropy(
            outputs, labels[:, 0].long(), reduction="none", label_smoothing=self.smoothing
        )
        return {"loss": self.mean(losses.sum(), torch.ones_like(losses).sum())}

    def score(self, outputs: Tensor, labels: Tensor) -> Terms:
        """The error is Brier's score: log loss punishes the overconfidence that calibration mends later."""
        truth = functional.one_hot(labels[:, 0].long(), outputs.shape[1])
        return self(outputs, labels) | {
            "error": (outputs.softmax(1) - truth).square().sum(1).mean(),
            "accuracy": (outputs.argmax(1) == labels[:, 0]).double().mean(),
        }


class BarlowTwins(Objective):
    """Outputs are (MOFs, 2, width): the projections of two views. No label is read."""

    EPSILON = 1e-5

    def __init__(self, redundancy_weight: float) -> None:
        super().__init__()
        self.redundancy_weight = redundancy_weight

    def standardise(self, outputs: Tensor) -> tuple[Tensor, Tensor]:
        sums = self.total(torch.cat([outputs, torch.ones_like(outputs[..., :1])], -1).sum(0))
        count = sums[0, -1]
        centred = outputs - sums[:, :-1] / count
        variance = self.total(centred.square().sum(0)) / count
        return centred * (variance + self.EPSILON).rsqrt(), count

    def forward(self, outputs: Tensor, labels: Tensor) -> Terms:
        standard, count = self.standardise(outputs)
        correlation = self.total(standard[:, 0].T @ standard[:, 1]) / count
        invariance = (1 - correlation.diagonal()).square().sum()
        redundancy = correlation.square().sum() - correlation.diagonal().square().sum()
        loss = invariance + self.redundancy_weight * redundancy
        return {"loss": loss, "invariance": invariance, "redundancy": redundancy}

    def score(self, outputs: Tensor, labels: Tensor) -> Terms:
        """`retrieval` is the share of rows whose first view is nearest to their own second view."""
        directions = functional.normalize(self.standardise(outputs)[0], dim=-1)
        found = [
            (pool[:, 0] @ pool[:, 1].T).argmax(1) == torch.arange(len(pool))
            for pool in directions.tensor_split(-(-len(outputs) // RETRIEVAL_CANDIDATES))
        ]
        retrieval = torch.cat(found).double().mean()
        terms = self(outputs, labels)
        return terms | {"error": terms["loss"], "retrieval": retrieval}
