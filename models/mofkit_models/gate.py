"""CGCNN's gated messages on a CPU, a cache-sized chunk of edges at a time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mofkit_models.edges import Edges

_CHUNK_ITEMS = 2**16


def gated_sum(ends: Tensor, of_distance: Tensor, edges: Edges) -> Tensor:
    """For each atom, the weighted sum over its edges of sigmoid(gate) * softplus(core).

    An edge's (gate, core) is the first half of its centre's row of `ends`, plus the second half of its
    neighbour's, plus `of_distance` times its basis.
    """
    with torch.autocast("cpu", enabled=False):
        return _GatedSum.apply(ends, of_distance.to(ends.dtype), edges, torch.is_grad_enabled())


def _chunks(edges: int, width: int) -> list[slice]:
    step = max(1, _CHUNK_ITEMS // width)
    return [slice(start, start + step) for start in range(0, edges, step)]


class _GatedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ends: Tensor, of_distance: Tensor, edges: Edges, keep: bool) -> Tensor:
        count, width = len(edges.centre), len(of_distance) // 2
        halves = ends.detach().view(-1, 2 * width)
        pairs = torch.stack([2 * edges.centre, 2 * edges.neighbour + 1], 1)
        basis, of_distance = edges.basis.to(ends.dtype), of_distance.T.contiguous()
        messages = ends.new_empty(count, width)
        # The derivatives of a message by its gate and its core: all that the backward pass needs.
        slopes = ends.new_empty(count if keep else 0, 2, width)
        for chunk in _chunks(count, 2 * width):
            mixed = F.embedding_bag(pairs[chunk], halves, mode="sum").addmm_(basis[chunk], of_distance)
            gate, core = mixed.chunk(2, 1)
            message = torch.mul(F.softplus(core), gate.sigmoid_(), out=messages[chunk])
            if keep:
                torch.addcmul(message, message, gate, value=-1, out=slopes[chunk, 0])
                torch.mul(gate, core.sigmoid_(), out=slopes[chunk, 1])
        ctx.save_for_backward(slopes, basis)
        ctx.edges = edges
        return edges.by_centre.sum(messages, edges.weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (slopes, basis), edges = ctx.saved_tensors, ctx.edges
        count, _, width = slopes.shape
        weight = edges.weight.to(grad.dtype)[:, None]
        grad_mixed = torch.empty_like(slopes)
        grad_distance = edges.basis.new_zeros(basis.shape[1], 2 * width)
        for chunk in _chunks(count, 2 * width):
            grad_message = grad.index_select(0, edges.centre[chunk]).mul_(weight[chunk])
            part = torch.mul(slopes[chunk], grad_message[:, None], out=grad_mixed[chunk])
            grad_distance += basis[chunk].T @ part.flatten(1)
        grad_ends = [end.sum(grad_mixed.flatten(1)) for end in (edges.by_centre, edges.by_neighbour)]
        return torch.cat(grad_ends, 1), grad_distance.T, None, None
