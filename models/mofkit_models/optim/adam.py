"""Adam as one kernel, with rates that a replayed step can read."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class FusedAdam:
    """Adam, or AdamW if `decoupled`. Each group has its "params", and an "lr" unless `set_rates` gives it.

    A `torch.optim.Optimizer` would import torch's compiler, which takes longer than a small run trains.
    """

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float, decoupled: bool) -> None:
        self.weight_decay, self.decoupled = weight_decay, decoupled
        self.groups: list[list[Any]] = []
        self.rates: list[Any] = []
        for group in groups:
            self.groups.append(weights := list(group["params"]))
            rate = group.get("lr", 0.0)  # A replayed step reads it from the device.
            self.rates.append(torch.tensor(rate, device=weights[0].device) if weights[0].is_cuda else rate)
        self.states: dict[Tensor, dict[str, Tensor]] = {weight: {} for weight in chain(*self.groups)}

    def set_rates(self, rates: Iterable[float]) -> None:
        pairs = zip(self.rates, rates, strict=True)
        self.rates = [old.fill_(new) if isinstance(old, Tensor) else new for old, new in pairs]

    def zero_grad(self) -> None:
        for weight in self.states:
            weight.grad = None

    @torch.no_grad()
    def step(self) -> None:
        self.update([[weight for weight in group if weight.grad is not None] for group in self.groups])

    def update(self, groups: list[list[Any]]) -> None:
        for weights, rate in zip(groups, self.rates, strict=True):
            states = [self._adam_state(weight) for weight in weights]
            adam(
                weights,
                [weight.grad for weight in weights],
                [state["exp_avg"] for state in states],
                [state["exp_avg_sq"] for state in states],
                [],
                [state["step"] for state in states],
                fused=True,
                decoupled_weight_decay=self.decoupled,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self.weight_decay,
                eps=1e-8,
                maximize=False,
            )

    def _adam_state(self, weight: Tensor) -> dict[str, Tensor]:
        if not (state := self.states[weight]):
            state["step"] = weight.new_zeros((), dtype=torch.float32)
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(weight), torch.zeros_like(weight)
        return state

    def state_dict(self) -> dict[str, Tensor]:
        """By the weight's number and the state's name."""
        states = enumerate(self.states.values())
        return {f"{number}/{name}": value for number, state in states for name, value in state.items()}

    def load_state_dict(self, values: Mapping[str, Any]) -> None:
        weights = list(self.states)
        for key, value in values.items():
            number, name = key.split("/")
            weight = weights[int(number)]
            self.states[weight][name] = torch.tensor(value, device=weight.device)
