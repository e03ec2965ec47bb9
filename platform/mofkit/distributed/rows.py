"""Work on rows: in this process if they are few and no cluster is at hand, and otherwise on Ray."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from mofkit.distributed import local

CRASHED = "the process that read this row died each time it tried"
# About the work that one core does while Ray starts.
FEW_STRUCTURES, FEW_MOFIDS = 1_000, 10_000


def cluster_at_hand() -> bool:
    ray = sys.modules.get("ray")
    return bool(os.environ.get("RAY_ADDRESS") or local.running_cluster() or (ray and ray.is_initialized()))


def needs_ray(structures: int, rows: int) -> bool:
    return structures > FEW_STRUCTURES or rows > FEW_MOFIDS or cluster_at_hand()


def map_chunks(
    function: Callable[[pa.Table], pa.Table], chunks: Iterable[pa.Table], schema: pa.Schema, on_ray: bool
) -> Iterator[pa.Table]:
    if not on_ray:
        return map(function, chunks)
    from mofkit.distributed.connection import connect

    connect()
    from mofkit.distributed.datasets import map_rows

    return map_rows(function, chunks, schema)
