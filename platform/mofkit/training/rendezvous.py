"""How a job's workers find each other: on their nodes' own addresses, where torch would listen on all."""

import os
import socket
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import psutil
import torch.distributed as dist

from mofkit.runtime.distributed.local import LOOPBACK
from mofkit.training.group import Group, together


def join(group: Group, address: str, broadcast: Callable[[Any], Any], scratch: Path) -> None:
    """Form torch's process group. `broadcast` gives every worker the first one's value."""
    for interface, entries in psutil.net_if_addrs().items():
        if any(entry.address == address for entry in entries):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    if sys.platform == "linux":
        # Gloo's threads inherit this. Else they displace each other on busy cores, and spin on a lock.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    backend = "cpu:gloo,cuda:nccl" if group.device.type == "cuda" else "gloo"
    with together():
        if address == LOOPBACK:  # A TCPStore would ask the name server about its peers.
            store: dist.Store = dist.FileStore(str(broadcast(scratch / uuid.uuid4().hex)), group.size)
        else:
            listener = socket.create_server((address, 0)) if group.rank == 0 else None
            host, port = broadcast(listener.getsockname() if listener else None)
            own = listener.detach() if listener else None
            store = dist.TCPStore(host, port, group.size, group.rank == 0, master_listen_fd=own)
        dist.init_process_group(
            backend, store=store, rank=group.rank, world_size=group.size, timeout=timedelta(minutes=30)
        )
