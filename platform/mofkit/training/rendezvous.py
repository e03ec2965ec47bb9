"""How a Ray Train worker finds its device and its peers."""

import os
import socket
import sys
import uuid
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil
import ray
import torch
import torch.distributed as dist
from ray.train import collective, get_context

from mofkit.distributed.local import LOOPBACK
from mofkit.training.group import Group, together


def own_group(gpu: bool) -> Group:
    device = torch.device("cpu")
    if gpu:
        visible = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        device = torch.device("cuda", visible.index(str(ray.get_gpu_ids()[0])))
        torch.cuda.set_device(device)
    group = Group(device, get_context().get_world_rank(), get_context().get_world_size())
    if group.size > 1:
        _join(group, "cpu:gloo,cuda:nccl" if gpu else "gloo")
    return group


def _join(group: Group, backend: str) -> None:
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
    store = _store(group, address)
    with together():
        dist.init_process_group(
            backend, store=store, rank=group.rank, world_size=group.size, timeout=timedelta(minutes=30)
        )


def _store(group: Group, address: str) -> dist.Store:
    if address == LOOPBACK:  # A TCPStore would ask the name server about its peers.
        runtime = ray.get_runtime_context()
        file = Path(runtime.get_temp_dir(), runtime.get_session_name(), uuid.uuid4().hex)
        return dist.FileStore(str(collective.broadcast_from_rank_zero(file)), group.size)
    listener = socket.create_server((address, 0)) if group.rank == 0 else None
    host, port = collective.broadcast_from_rank_zero(listener.getsockname() if listener else None)
    return dist.TCPStore(
        host, port, group.size, group.rank == 0, master_listen_fd=listener.detach() if listener else None
    )
