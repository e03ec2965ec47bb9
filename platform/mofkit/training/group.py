"""The workers of one job. Distribution is applied to a model from outside, here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mofkit.training.job import LostWorker
from mofkit_models.batch import BatchSum

# Small, so that most gradients of these small networks travel while the backward pass goes on.
BUCKET_MIB = 2


@contextmanager
def together() -> Iterator[None]:
    """Tells a lost peer from this worker's own faults. Gloo's errors have no class, but name its files."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, dist.DistError) or "gloo" in str(error).lower():
            raise LostWorker(str(error)) from error
        raise


class _SumOverWorkers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, partial_sum: Tensor) -> Tensor:
        total = partial_sum.clone(memory_format=torch.contiguous_format)
        dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _SumOverWorkers.apply(gradient)


@dataclass(frozen=True)
class Group:
    """More than one worker need torch's default process group."""

    device: torch.device
    rank: int = 0
    size: int = 1

    def synchronised(self, module: nn.Module) -> nn.Module:
        """`module`, with its sums over a batch's rows and its gradients taken over all workers.

        Every worker then holds the whole batch's loss, so the mean of their gradients is that loss's.
        """
        if self.size == 1:
            return module
        for part in module.modules():
            if isinstance(part, BatchSum):
                # Compiled, the sum would be another collective, with other errors.
                part.forward = torch.compiler.disable(_SumOverWorkers.apply)  # type: ignore[method-assign]
        with together():
            # Allowing for unused parameters also keeps the buckets as they are. Else they would change after
            # the first step, and a resumed run would round its sums differently from an undisturbed one.
            return DistributedDataParallel(
                module,
                broadcast_buffers=False,
                bucket_cap_mb=BUCKET_MIB,
                find_unused_parameters=True,
                gradient_as_bucket_view=True,
            )

    def map_stacks(self, function: Callable[[Tensor], Tensor], stacks: Sequence[Tensor]) -> Iterable[Tensor]:
        """`map`, for stacks of matrices that all workers hold alike. On CPUs each computes a share.

        A GPU takes no longer for a whole stack.
        """
        if self.size == 1 or self.device.type != "cpu" or not stacks:
            return map(function, stacks)
        sizes = [stack.numel() for stack in stacks]
        results = torch.zeros(sum(sizes), dtype=stacks[0].dtype)
        parts = [*map(Tensor.view_as, results.split(sizes), stacks)]
        loads = np.zeros(self.size)
        for stack, part in sorted(zip(stacks, parts, strict=True), key=lambda pair: -_cost(pair[0])):
            own = []
            for number in range(len(stack)):
                loads[idlest := loads.argmin()] += _cost(stack)
                own += [number] * int(idlest == self.rank)
            if own:
                part[own] = function(stack[own])
        self.add_up(results)
        return parts

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            with together():
                dist.all_reduce(tensor)

    def gather(self, value: Any) -> list[Any]:
        values = [value] * self.size
        if self.size > 1:
            with together():
                dist.all_gather_object(values, value)
        return values

    def agree(self, flag: bool) -> bool:
        """Whether any worker raised the flag."""
        count = torch.tensor([int(flag)])
        self.add_up(count)
        return bool(count)


def _cost(stack: Tensor) -> int:
    """Of a product of one of its matrices with its transpose."""
    return stack[0].numel() * min(stack.shape[1:])
