"""What a training step takes and gives."""

from typing import Any

from torch import Tensor, nn

Batch = dict[str, Any]
"""Tensors, which are moved to the model's device, and plain Python values, which stay on the host."""
Terms = dict[str, Tensor]
"""A loss, or scores, by name."""


class BatchSum(nn.Module):
    """Marks a sum over the rows of a batch. On one device it is complete, so this does nothing.

    A trainer that spreads the batch over workers replaces each with a differentiable sum over them.
    """

    def forward(self, partial_sum: Tensor) -> Tensor:
        return partial_sum
