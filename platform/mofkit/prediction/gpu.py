"""Prediction starts on the CPU, and moves to a GPU once the work has shown that to pay."""

import os
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Result = TypeVar("Result")
# About what CUDA takes to start, so that a run which ends just after the move has lost no more than it spent.
SECONDS_BEFORE_MOVING = 2.0


def usable_gpu() -> str | None:
    """The GPUs of a cluster are for Ray to hand out, so no process that Ray started takes one."""
    import torch

    from mofkit_models.device import kernel_fault

    if "RAY_RAYLET_PID" in os.environ or kernel_fault(torch.device("cuda")):
        return None
    return "cuda"


class Placement:
    """Where an ensemble's networks run. They stay in float32."""

    def __init__(self, networks: Sequence[Any]) -> None:
        self.networks, self.device, self.cpu_seconds = networks, "cpu", 0.0
        self.may_move = bool(networks)

    def run(self, work: Callable[[], Result]) -> Result:
        started = time.monotonic()
        if self.may_move and self.cpu_seconds >= SECONDS_BEFORE_MOVING:
            self.may_move, self.device = False, usable_gpu() or "cpu"
        if self.device != "cpu":
            import torch

            try:
                return self._on_device(work)
            except torch.OutOfMemoryError:  # Another program has filled the card.
                self.device = "cpu"
                return self._on_device(work)
        result = work()
        self.cpu_seconds += time.monotonic() - started
        return result

    def _on_device(self, work: Callable[[], Result]) -> Result:
        for network in self.networks:
            if next(network.parameters()).device.type != self.device:
                network.to(self.device)
        return work()
