"""Adam as one kernel, with rates that a replayed step can read."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class FusedAdam(torch.optim.Adam):
    """Adam, or AdamW if `decoupled`, as one kernel over all parameters. Each group has its own "lr"."""

    def __init__(self, groups: Iterable[dict[str, Any]], weight_decay: float, decoupled: bool) -> None:
        super().__init__(groups, weight_decay=weight_decay, decoupled_weight_decay=decoupled, fused=True)
        for group in self.param_groups:
            if (first := group["params"][0]).is_cuda:  # A replayed step reads its rate from the device.
                group |= {"capturable": True, "lr": torch.tensor(group["lr"], device=first.device)}

    def set_rates(self, rates: Iterable[float]) -> None:
        for group, rate in zip(self.param_groups, rates, strict=True):
            group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
