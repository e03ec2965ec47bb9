"""Attention within each of many sequences that lie end to end."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from mofkit_models.kernels.dropout import Dropout
from mofkit_models.kernels.linear import full_precision

_FLASH_MAX_HEAD_WIDTH = 256


@dataclass(frozen=True)
class Runs:
    """How packed rows divide into sequences."""

    lengths: list[int]
    bounds: Tensor
    """(sequences + 1,) int32, on the device: where each starts, and where the last one ends."""
    longest: int
    """No sequence is longer. Flash attention reads this and `bounds`, and never `lengths`."""

    def followed_by(self, length: int) -> "Runs":
        bounds = torch.cat([self.bounds, self.bounds[-1:] + length])
        return Runs([*self.lengths, length], bounds, max(self.longest, length))


def attend(query: Tensor, key_value: Tensor, queries: Runs, keys: Runs, dropout: Dropout) -> Tensor:
    """`query` and the result are (queries, heads, width); `key_value` is (keys, 2, heads, width)."""
    if len(query) and flash_takes(query.shape[2]) and has_flash(query.device, query.dtype):
        return flash_attention(query, key_value, queries, keys, dropout.rate)
    with full_precision(query.device):
        keep = torch.is_grad_enabled()
        return _SequenceAttention.apply(query, key_value, queries.lengths, keys.lengths, dropout, keep)


def flash_attention(query: Tensor, key_value: Tensor, queries: Runs, keys: Runs, dropout: float) -> Tensor:
    """The kernel behind `torch.nn.attention.varlen`, which does not pass its dropout on."""
    key, value = key_value.unbind(1)
    return torch.ops.aten._flash_attention_forward(
        query, key, value, queries.bounds, keys.bounds, queries.longest, keys.longest, dropout, False, False
    )[0]


def attention_weights(query: Tensor, key: Tensor) -> Tensor:
    """(heads, queries, keys) for one sequence, from (heads, queries or keys, head width)."""
    scale = query.shape[2] ** -0.5
    return torch.baddbmm(query.new_empty(()), query, key.mT, beta=0, alpha=scale).softmax(2)


def has_flash(device: torch.device, dtype: torch.dtype) -> bool:
    return (
        device.type == "cuda"
        and dtype == torch.bfloat16
        and torch.cuda.get_device_capability(device) >= (8, 0)
    )


def flash_takes(head_width: int) -> bool:
    return head_width % 8 == 0 and head_width <= _FLASH_MAX_HEAD_WIDTH


def _by_sequence(packed: Tensor, lengths: list[int]) -> tuple[Tensor, ...]:
    return packed.transpose(0, 1).split_with_sizes(lengths, 1)


def _widened(tensor: Tensor) -> Tensor:
    """Small bfloat16 products of ever-changing shapes are slower than float32 ones."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


class _SequenceAttention(torch.autograd.Function):
    """One sequence at a time, so that its weights stay in cache, and in place in the packed tensors."""

    @staticmethod
    def forward(
        ctx: Any,
        query: Tensor,
        key_value: Tensor,
        queries: list[int],
        keys: list[int],
        dropout: Dropout,
        keep: bool,
    ) -> Tensor:
        result = torch.empty_like(query)
        query, key_value = _widened(query), _widened(key_value)
        saved = []
        for q, out, k, v in zip(
            *(_by_sequence(part, queries) for part in (query, result)),
            *(_by_sequence(part, keys) for part in key_value.unbind(1)),
            strict=True,
        ):
            weights = kept = attention_weights(q, k)
            if dropout.rate:
                kept = weights * dropout.mask(weights)
            out.copy_(torch.bmm(kept, v))
            if keep:
                saved += [q, k, v, weights, kept]
        ctx.save_for_backward(*saved)
        ctx.lengths = queries, keys
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        queries, keys = ctx.lengths
        saved = ctx.saved_tensors
        grad_query, grad_key_value = grad.new_empty(grad.shape), grad.new_empty(sum(keys), 2, *grad.shape[1:])
        scale = grad.shape[2] ** -0.5
        for i, (g, grad_q, grad_k, grad_v) in enumerate(
            zip(
                *(_by_sequence(part, queries) for part in (_widened(grad), grad_query)),
                *(_by_sequence(part, keys) for part in grad_key_value.unbind(1)),
                strict=True,
            )
        ):
            q, k, v, weights, kept = saved[5 * i : 5 * i + 5]
            grad_v.copy_(torch.bmm(kept.mT, g))
            grad_scores = torch.baddbmm(kept, g, v.mT, beta=0, alpha=scale).mul_(kept)
            grad_scores.addcmul_(weights, grad_scores.sum(2, keepdim=True), value=-1)
            grad_q.copy_(torch.bmm(grad_scores, k))
            grad_k.copy_(torch.bmm(grad_scores.mT, q))
        return grad_query, grad_key_value, None, None, None, None
