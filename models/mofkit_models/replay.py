"""Training steps as CUDA graphs. A step has many small kernels, and a replay is one launch."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from mofkit_models.batch import Batch, Terms
from mofkit_models.device import to_device

# The first of them creates the optimiser's state, and compiles. A rare shape is not worth a recording.
PLAIN_STEPS = 2
Result = TypeVar("Result")


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    terms: Terms


class Replayed:
    """`step`, recorded once for each shape of batch. It must launch the same work for all of one shape."""

    def __init__(self, step: Callable[[Batch], Terms], device: torch.device) -> None:
        self.step, self.device = step, device
        self.seen: Counter[Hashable] = Counter()
        self.recordings: dict[Hashable, _Recording] = {}
        self.memory = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Batch) -> Terms:
        shape = shape_of(batch)
        self.seen[shape] += 1
        if self.seen[shape] <= PLAIN_STEPS:
            return self.step(to_device(batch, self.device))
        if shape not in self.recordings:
            self.recordings[shape] = self._record(batch)
        graph, inputs, terms = self.recordings[shape]
        for kept, new in zip(inputs, _tensors(batch), strict=True):
            kept.copy_(new.pin_memory() if new.is_cpu else new, non_blocking=True)
        graph.replay()
        # Copies, since all recordings work in the same memory.
        return {name: term.clone() for name, term in terms.items()}

    def _record(self, batch: Batch) -> _Recording:
        batch, graph = deepcopy(to_device(batch, self.device)), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self.memory, capture_error_mode="thread_local"):
            return _Recording(graph, _tensors(batch), self.step(batch))


def side_by_side(works: Sequence[Callable[[], Result]], device: torch.device) -> list[Result]:
    """Their results. In a recording each is a branch of its own, as no kernel of one fills the GPU."""
    if device.type != "cuda" or not torch.cuda.is_current_stream_capturing():
        return [work() for work in works]
    trunk = torch.cuda.current_stream()
    branches = [trunk, *(_branch(device, number) for number in range(1, len(works)))]
    for branch in branches[1:]:
        branch.wait_stream(trunk)
    results = []
    for work, branch in zip(works, branches, strict=True):
        with torch.cuda.stream(branch):
            results.append(work())
    for branch in branches[1:]:
        trunk.wait_stream(branch)
    return results


@cache
def _branch(device: torch.device, number: int) -> torch.cuda.Stream:
    """Always the same stream, since each keeps memory of its own."""
    return torch.cuda.Stream(device)


def shape_of(batch: Batch) -> Hashable:
    """The sizes of its tensors, and its whole numbers."""
    return tuple(
        getattr(value, "shape", value) for value in _values(batch) if isinstance(value, Tensor | int)
    )


def _values(batch: Batch) -> Iterator[Any]:
    for value in batch.values():
        yield from _values(value) if isinstance(value, dict) else [value]


def _tensors(batch: Batch) -> list[Tensor]:
    return [value for value in _values(batch) if isinstance(value, Tensor)]
