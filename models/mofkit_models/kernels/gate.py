"""CGCNN's gated messages on a CPU, a cache-sized chunk of edges at a time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mofkit_models.kernels.edges import Edges
from mofkit_models.kernels.linear import plus_product, product


def gated_sum(ends: Tensor, of_distance: Tensor, edges: Edges) -> Tensor:
    """For each atom, the weighted sum over its edges of sigmoid(gate) * softplus(core).

    An edge's (gate, core) is the first half of its centre's row of `ends`, plus the second half of its
    neighbour's, plus `of_distance` times its basis.
    """
    return _GatedSum.apply(ends, of_distance, edges, torch.is_grad_enabled())


class _GatedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ends: Tensor, of_distance: Tensor, edges: Edges, keep: bool) -> Tensor:
        count, width = len(edges.centre), len(of_distance) // 2
        halves, by_gaussian = ends.detach().view(-1, 2 * width), of_distance.T.contiguous()
        pairs = torch.arange(0, 2 * count, 2)
        messages = ends.new_empty(count, width)
        # The derivatives of a message by its gate and its core: all that the backward pass needs.
        slopes = ends.new_empty(count if keep else 0, 2, width)
        for chunk, band, basis, both in edges.chunks:
            of_ends = torch.embedding_bag(halves, both, pairs[: len(basis)])[0]
            mixed = plus_product(of_ends, basis, by_gaussian[band].T)
            gate, core = mixed.chunk(2, 1)
            message = torch.mul(F.softplus(core), gate.sigmoid_(), out=messages[chunk])
            if keep:
                torch.addcmul(message, message, gate, value=-1, out=slopes[chunk, 0])
                torch.mul(gate, core.sigmoid_(), out=slopes[chunk, 1])
        ctx.save_for_backward(slopes)
        ctx.edges = edges
        return edges.by_centre.sum(messages, edges.weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        """Turns the slopes into gradients where they lie, so it can run only once."""
        (slopes,), edges = ctx.saved_tensors, ctx.edges
        grad, singles = grad.contiguous(), torch.arange(len(slopes))
        grad_distance = grad.new_zeros(edges.basis.shape[1], 2 * slopes.shape[2])
        for (chunk, band, basis, _), columns in zip(edges.chunks, edges.transposed_bases, strict=True):
            grad_message = torch.embedding_bag(
                grad, edges.centre[chunk], singles[: len(basis)], per_sample_weights=edges.weight[chunk]
            )[0]
            grad_mixed = slopes[chunk].mul_(grad_message[:, None]).flatten(1)
            grad_distance[band] += product(columns, grad_mixed.T)
        grad_ends = [end.sum(slopes.flatten(1)) for end in (edges.by_centre, edges.by_neighbour)]
        return torch.cat(grad_ends, 1), grad_distance.T, None, None
