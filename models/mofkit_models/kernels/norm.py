"""Batch normalisation in which rows carry weights, and the batch may span workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from mofkit_models.batch import BatchSum

EPSILON = 1e-5
MOMENTUM = 0.1


@contextmanager
def fixed_statistics(model: nn.Module) -> Iterator[None]:
    """For a pass on corrupted input: running statistics are for prediction, which never sees any."""
    norms: dict[Any, Any] = {part: part.momentum for part in model.modules() if hasattr(part, "running_mean")}
    for norm in norms:
        norm.momentum = 0.0
    try:
        yield
    finally:
        for norm, momentum in norms.items():
            norm.momentum = momentum


class WeightedBatchNorm(nn.Module):
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))
        self.register_buffer("running_mean", torch.zeros(width))
        self.register_buffer("running_var", torch.ones(width))
        self.batch_sum, self.momentum = BatchSum(), MOMENTUM

    def forward(self, rows: Tensor, weights: Tensor) -> Tensor:
        rows = rows.to(self.weight.dtype)
        mean, variance = self.running_mean, self.running_var
        if self.training:
            # No matrix product, which autocast would round until the variance was lost.
            weighted = rows * weights[:, None]
            mean, variance = self.observe(weights.sum(), weighted.sum(0), (weighted * rows).sum(0))
        scale, shift = self.affine(mean, variance)
        return torch.addcmul(shift, rows, scale)

    def observe(self, total_weight: Tensor, total: Tensor, total_square: Tensor) -> tuple[Tensor, Tensor]:
        """The whole batch's mean and variance from this worker's weighted sums. Moves the running ones."""
        sums = self.batch_sum(torch.cat([total_weight[None], total, total_square]))
        filled = sums[0] > 0
        mean, mean_square = (sums[1:] / torch.where(filled, sums[0], 1)).chunk(2)
        variance = (mean_square - mean.square()).clamp(min=0)
        with torch.no_grad():
            momentum = filled.to(mean.dtype) * self.momentum
            self.running_mean.lerp_(mean, momentum)
            self.running_var.lerp_(variance, momentum)
        return mean, variance

    def affine(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The scale and shift that normalise rows with these statistics."""
        scale = self.weight * torch.rsqrt(variance + EPSILON)
        return scale, self.bias - mean * scale
