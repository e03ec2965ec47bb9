"""Prediction starts on the CPU, and moves to a GPU once there has been enough work to repay that."""

import os
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any, TypeVar

Result = TypeVar("Result")
# About what CUDA takes to start, so a run that ends just after the move has lost no more than it had spent.
SECONDS_BEFORE_MOVING = 2.0
# Fewer, as in most requests to a server, would keep a GPU waiting for the host.
FEWEST_ROWS = 32


def usable_gpu() -> str | None:
    """A cluster's GPUs are for Ray to hand out, so no process that Ray started takes one."""
    if "RAY_RAYLET_PID" in os.environ:
        return None
    import torch  # Trees predict without it.

    from mofkit_models.device import kernel_fault

    return None if kernel_fault(torch.device("cuda")) else "cuda"


class Placement:
    """A GPU gets copies of the networks, in float32 as on the CPU. The trees of a blend stay."""

    def __init__(self, models: Sequence[Any], may_move: bool) -> None:
        self.models, self.may_move, self.cpu_seconds = models, may_move, 0.0
        self.gpu: str | None = None
        self.copies: list[Any] = []

    def run(self, work: Callable[[Sequence[Any]], Result], rows: int) -> Result:
        if rows < FEWEST_ROWS:
            return work(self.models)
        if self.may_move and self.cpu_seconds >= SECONDS_BEFORE_MOVING:
            self.may_move, self.gpu = False, usable_gpu()
        if self.gpu:
            import torch

            try:
                self.copies = self.copies or [
                    deepcopy(model).to(self.gpu) if hasattr(model, "to") else model for model in self.models
                ]
                return work(self.copies)
            except torch.OutOfMemoryError:  # Another program has filled the card.
                self.gpu, self.copies = None, []
        started = time.monotonic()
        result = work(self.models)
        self.cpu_seconds += time.monotonic() - started
        return result
