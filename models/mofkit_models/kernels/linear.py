"""Linear layers on the CPU's widest vector units.

torch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it on all.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_MIN_MULTIPLICATIONS = 2**22

ROW_BLOCK = 32
"""Models round their rows up to a multiple of this, as oneDNN generates and caches code for every shape.

With ever new shapes, that takes a sixth of a small model's time, and the heap fragments without end.
"""


def is_eager_cpu(tensor: Tensor) -> bool:
    """Whether hand-fused code should run. A GPU and the compiler do better with the plain expression."""
    return tensor.is_cpu and not torch.compiler.is_compiling()


def working_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which autocast would multiply this tensor."""
    device = tensor.device.type
    lowered = tensor.dtype != torch.float64 and not tensor.is_meta and torch.is_autocast_enabled(device)
    return torch.get_autocast_dtype(device) if lowered else tensor.dtype


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Without autocast, which the meta device does not have."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


def linear(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` for a matrix of rows."""
    if (
        _ONEDNN
        and is_eager_cpu(rows)
        and working_dtype(rows) == torch.float32
        and len(rows) % ROW_BLOCK == 0
        and len(rows) * weight.numel() >= _MIN_MULTIPLICATIONS
    ):
        return _OneDNNLinear.apply(rows, weight, bias)
    return F.linear(rows, weight, bias)


class Linear(nn.Linear):
    def forward(self, rows: Tensor) -> Tensor:
        return linear(rows, self.weight, self.bias)


def product(rows: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` on a CPU, for use inside an autograd function, on shapes that recur."""
    if not _ONEDNN or rows.dtype != torch.float32 or not rows.numel():
        return F.linear(rows, weight, bias)
    if not rows.is_contiguous() and rows.T.is_contiguous():
        rows = transposed(rows.T)
    if not weight.T.is_contiguous():
        weight = weight.contiguous()  # With gaps between its rows, oneDNN takes a far slower kernel.
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def plus_product(sums: Tensor, rows: Tensor, weight: Tensor) -> Tensor:
    """`sums + product(rows, weight)` in one pass, for arguments with no gaps in memory."""
    if not _ONEDNN or rows.dtype != torch.float32:
        return sums.addmm(rows, weight.T)
    return torch.ops.mkldnn._linear_pointwise.binary(rows, sums, weight, None, "add")


def transposed(matrix: Tensor) -> Tensor:
    """A contiguous copy. Shuffling channels is torch's only transposition in vector instructions."""
    channels = matrix.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return F.channel_shuffle(channels, len(matrix)).view(matrix.T.shape)


class _OneDNNLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return product(rows, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        # The first factor gets copied in transposed order, so it should be the narrower one.
        grad_weight = product(grad.T, rows.T) if len(weight) <= weight.shape[1] else product(rows.T, grad.T).T
        return (
            product(grad, weight.T) if ctx.needs_input_grad[0] else None,
            grad_weight,
            grad.sum(0) if ctx.needs_input_grad[2] else None,
        )
