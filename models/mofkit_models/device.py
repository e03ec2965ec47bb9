"""All that differs between a CPU and a GPU, as the trainer sees it."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from mofkit_models.encoder import Batch

Precision = Literal["auto", "float32", "float64", "bfloat16"]


def pick_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def to_device(batch: Batch, device: torch.device) -> Batch:
    """On a GPU the copy is queued from pinned memory, so the host goes on while the last step runs."""

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return to_device(value, device)
        if not isinstance(value, Tensor):
            return value
        if device.type == "cuda" and value.is_cpu:
            return value.pin_memory().to(device, non_blocking=True)
        return value.to(device)

    return {name: moved(value) for name, value in batch.items()}


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    """The context for a forward pass. For "float64", the caller converts the model itself."""
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    enabled = precision == "bfloat16" or (precision == "auto" and native)
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def optimiser(groups: Iterable[dict[str, Any]], weight_decay: float, decoupled: bool) -> torch.optim.Adam:
    """Adam, or AdamW if `decoupled`, as one kernel over all parameters. Each group has its own "lr"."""
    return torch.optim.Adam(groups, weight_decay=weight_decay, decoupled_weight_decay=decoupled, fused=True)


def compiled(encoder: nn.Module, device: torch.device) -> nn.Module:
    return encoder
