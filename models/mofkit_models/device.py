"""All that differs between a CPU and a GPU, as the trainer sees it."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from mofkit_models.batch import Batch
from mofkit_models.encoders.base import Encoder
from mofkit_models.kernels.attention import has_flash

Precision = Literal["auto", "float32", "float64", "bfloat16"]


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


def prepare_replay(encoders: Sequence[Encoder], device: torch.device, precision: Precision) -> bool:
    """Whether these encoders' steps can be replayed. If so, they collate to few shapes from now on."""
    possible = has_flash(device, product_dtype(device, precision)) and all(one.replayable for one in encoders)
    for encoder in encoders:
        encoder.few_shapes = possible
    return possible


def kernel_fault(device: torch.device) -> str | None:
    """Why torch cannot use this GPU, if it cannot. A driver may list a card that no kernel runs on."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(2, 2, device=device)
            (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # The latter from a torch that is built without CUDA.
        return str(error).strip().partition("\n")[0]
    return None


def can_compile(device: torch.device) -> bool:
    """The compiler needs a C compiler and Python's headers, and on a GPU also Triton."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(2, device=device))
    except RuntimeError:
        return False
    return True


def compile_parts(encoder: nn.Module, **options: Any) -> None:
    """Fuse the element-wise work of training. The `state_dict` does not change.

    A module offers work to the compiler as `fusable`: an unbound method, so that copies can share it.
    """

    def in_training(plain: Callable[..., Tensor]) -> Callable[..., Tensor]:
        fused = torch.compile(plain, dynamic=True, **options)
        return lambda module, *inputs: (fused if module.training else plain)(module, *inputs)

    part: Any
    for part in encoder.modules():
        if hasattr(part, "fusable"):
            part.fusable = in_training(part.fusable)
