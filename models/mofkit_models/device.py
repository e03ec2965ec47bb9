"""All that differs between a CPU and a GPU, as the trainer sees it."""

import ctypes
import platform
from collections.abc import Iterable
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn

from mofkit_models.encoder import Batch

Precision = Literal["auto", "float32", "float64", "bfloat16"]
AnyModule = TypeVar("AnyModule", bound=nn.Module)

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4


def keep_freed_memory() -> None:
    """Stop glibc from handing each step's memory back, only to fault it in again page by page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(_M_TOP_PAD, 64 * 2**20)  # The size of a thread's heap, which then is kept too.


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


def product_dtype(device: torch.device, precision: Precision) -> torch.dtype:
    """The type of matrix products in training. Without instructions for it, bfloat16 is the slowest."""
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def autocast(device: torch.device, precision: Precision) -> torch.autocast:
    """The context for a forward pass. For "float64", the caller converts the model itself."""
    return torch.autocast(device.type, torch.bfloat16, product_dtype(device, precision) == torch.bfloat16)


def optimiser(groups: Iterable[dict[str, Any]], weight_decay: float, decoupled: bool) -> torch.optim.Adam:
    """Adam, or AdamW if `decoupled`, as one kernel over all parameters. Each group has its own "lr"."""
    return torch.optim.Adam(groups, weight_decay=weight_decay, decoupled_weight_decay=decoupled, fused=True)


def compiled(encoder: AnyModule, device: torch.device) -> AnyModule:
    """The same module, with its element-wise work fused on a GPU. Its `state_dict` does not change."""
    if device.type == "cuda":
        compile_parts(encoder)
    return encoder


def compile_parts(encoder: nn.Module, **options: Any) -> None:
    """A module offers work to the compiler as `fusable`: an unbound method, so that copies can share it."""
    part: Any
    for part in encoder.modules():
        if hasattr(part, "fusable"):
            part.fusable = torch.compile(part.fusable, dynamic=True, **options)
