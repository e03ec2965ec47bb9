"""Dropout for one forward pass, at little cost in random numbers."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mofkit_models.kernels.linear import is_eager_cpu

# How many different masks there are of the largest size.
_WINDOWS = 2**16


class Dropout:
    """On a CPU, drawing a mask takes about as long as a narrow layer's matrix product.

    So a pass draws one long mask, and each use takes a window of it that starts at random.
    """

    def __init__(self, rate: float, largest: int, like: Tensor) -> None:
        """No mask may have more than `largest` items. They have the type and device of `like`."""
        self.rate = rate
        self._pool = None
        if rate and is_eager_cpu(like):
            words = torch.empty((largest + _WINDOWS) // 4, dtype=torch.int64).random_(-(2**63), None)
            dropped = min(round(rate * 2**16), 2**16 - 1)
            kept = words.view(torch.int16).ge_(dropped - 2**15)
            self._pool = kept.to(like.dtype).mul_(1 / (1 - rate))

    def __call__(self, values: Tensor) -> Tensor:
        if self._pool is None:
            return F.dropout(values, self.rate) if self.rate else values
        return values * self.mask(values)

    def add(self, residual: Tensor, values: Tensor) -> Tensor:
        if self._pool is None:
            return residual + self(values)
        return _AddMasked.apply(residual, values, self.mask(values))

    def mask(self, values: Tensor) -> Tensor:
        if self._pool is None:
            return self(torch.ones_like(values))
        size = math.prod(values.shape)
        start = int(torch.randint(len(self._pool) - size, ()))
        return self._pool[start : start + size].view(values.shape)


class _AddMasked(torch.autograd.Function):
    """`addcmul`, whose own backward makes one more pass over memory."""

    @staticmethod
    def forward(ctx: Any, residual: Tensor, values: Tensor, mask: Tensor) -> Tensor:
        ctx.save_for_backward(mask)
        return torch.addcmul(residual, values, mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        return grad, grad * ctx.saved_tensors[0], None
