"""Muon (Jordan et al., 2024): each weight matrix steps equally far along all its singular directions."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mofkit_models.optim.adam import FusedAdam

_MOMENTUM = 0.95
_NARROWEST = 17
# A quintic that drives every singular value from 0 to 1 near to 1 within these rounds.
_ROUNDS, _LINEAR, _CUBIC, _QUINTIC = 5, 3.4445, -4.775, 2.0315
# The usual root mean square of Adam's step, so that one learning rate suits both.
_STEP_SIZE = 0.2

MapStacks = Callable[[Callable[[Tensor], Tensor], Sequence[Tensor]], Iterable[Tensor]]


class Muon(FusedAdam):
    """Muon for the network's linear layers, and AdamW for its embeddings, biases and narrow matrices.

    Unlike torch's own, it works on all matrices of one shape at once, and in the given `dtype`. Workers that
    hold the same gradients can share that work out, with another `map_stacks`.
    """

    def __init__(
        self,
        groups: Iterable[dict[str, Any]],
        weight_decay: float,
        network: nn.Module,
        dtype: torch.dtype,
        map_stacks: MapStacks = map,
    ) -> None:
        super().__init__(groups, weight_decay, decoupled=True)
        weights = (layer.weight for layer in network.modules() if isinstance(layer, nn.Linear))
        self.matrices = {weight for weight in weights if min(weight.shape) >= _NARROWEST}
        self.dtype, self.map_stacks = dtype, map_stacks

    def update(self, groups: list[list[Any]]) -> None:
        super().update([[weight for weight in group if weight not in self.matrices] for group in groups])
        alike = defaultdict(list)
        for number, group in enumerate(groups):
            for weight in filter(self.matrices.__contains__, group):
                alike[number, weight.shape].append(weight)
        stacks = [self._lookahead(weights).to(self.dtype) for weights in alike.values()]
        for ((number, shape), weights), directions in zip(
            alike.items(), self.map_stacks(orthogonalised, stacks), strict=True
        ):
            rate = self.rates[number]
            steps = directions.to(weights[0].dtype).contiguous() * (rate * (_STEP_SIZE * max(shape) ** 0.5))
            torch._foreach_mul_(weights, 1 - rate * self.weight_decay)
            torch._foreach_sub_(weights, steps.unbind())

    def _lookahead(self, weights: list[Any]) -> Tensor:
        """Nesterov's momentum of each weight, stacked."""
        for weight in weights:
            if not self.states[weight]:
                self.states[weight]["momentum"] = torch.zeros_like(weight)
        gradients, momenta = [one.grad for one in weights], [self.states[one]["momentum"] for one in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        return torch.stack(gradients).lerp_(torch.stack(momenta), _MOMENTUM)


def orthogonalised(matrices: Tensor) -> Tensor:
    """A stack of matrices with their singular values brought near to 1, by Newton and Schulz's iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT.contiguous()).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    for _ in range(_ROUNDS):
        gram = matrices @ matrices.mT
        factor = torch.baddbmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC)
        matrices = torch.baddbmm(matrices, factor, matrices, beta=_LINEAR)
    return matrices
