"""The workers of one job. Distribution is applied to a model from outside, here."""

import os
import socket
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import psutil
import ray
import torch
import torch.distributed as dist
from ray.train import collective, get_context
from torch import Tensor, nn

from mofkit.distributed.local import LOOPBACK
from mofkit.training.job import LostWorker
from mofkit_models.encoder import BatchSum
from mofkit_models.memory import keep_freed_memory


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostWorker(str(error)) from error


class _SumOverWorkers(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, partial_sum: Tensor) -> Tensor:
        total = partial_sum.clone(memory_format=torch.contiguous_format)
        with _together():
            dist.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:  # type: ignore[override]
        return _SumOverWorkers.apply(gradient)


class Group:
    def __init__(self, gpu: bool) -> None:
        self.rank, self.size = get_context().get_world_rank(), get_context().get_world_size()
        self.device = torch.device("cpu")
        keep_freed_memory()
        if gpu:
            visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
            self.device = torch.device("cuda", visible.index(str(ray.get_gpu_ids()[0])))
            torch.cuda.set_device(self.device)
        if self.size > 1:
            self._join("cpu:gloo,cuda:nccl" if gpu else "gloo")

    def _join(self, backend: str) -> None:
        """On the node's own address: torch would listen on every interface of the machine."""
        address = ray.util.get_node_ip_address()
        for interface, entries in psutil.net_if_addrs().items():
            if any(entry.address == address for entry in entries):
                os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
                os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
        if sys.platform == "linux":
            # Gloo's threads inherit this. Else they displace each other on busy cores, and spin on a lock.
            with suppress(OSError):
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        store = self._store(address)
        with _together():
            dist.init_process_group(
                backend, store=store, rank=self.rank, world_size=self.size, timeout=timedelta(minutes=30)
            )

    def _store(self, address: str) -> dist.Store:
        if address == LOOPBACK:  # A TCPStore would ask the name server about its peers.
            file = Path(ray._private.worker.global_worker.node.get_session_dir_path(), uuid.uuid4().hex)
            return dist.FileStore(str(collective.broadcast_from_rank_zero(file)), self.size)
        listener = socket.create_server((address, 0)) if self.rank == 0 else None
        host, port = collective.broadcast_from_rank_zero(listener.getsockname() if listener else None)
        return dist.TCPStore(
            host, port, self.size, self.rank == 0, master_listen_fd=listener.detach() if listener else None
        )

    def share_batch(self, *modules: nn.Module) -> None:
        """Make every sum over a batch's rows a sum over all workers' rows."""
        for part in (part for module in modules for part in module.modules()):
            if isinstance(part, BatchSum) and self.size > 1:
                part.forward = _SumOverWorkers.apply  # type: ignore[method-assign]

    def add_up(self, tensor: Tensor) -> None:
        if self.size > 1:
            with _together():
                dist.all_reduce(tensor)

    def gather(self, value: Any) -> list[Any]:
        values = [value] * self.size
        if self.size > 1:
            with _together():
                dist.all_gather_object(values, value)
        return values

    def agree(self, flag: bool) -> bool:
        """Whether any worker raised the flag."""
        count = torch.tensor([int(flag)])
        self.add_up(count)
        return bool(count)


@cache
def own_group(gpu: bool) -> Group:
    """A process joins one group in its life. Ray Train starts new processes after a loss."""
    return Group(gpu)
