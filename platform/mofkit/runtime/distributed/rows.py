"""Work on rows: on this machine if they are few and no cluster is at hand, and otherwise on Ray."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import pyarrow as pa

from mofkit.runtime.console import say
from mofkit.runtime.distributed.chunks import Chunk, read_here
from mofkit.runtime.distributed.connection import connect, ray_at_hand
from mofkit.runtime.distributed.helpers import RowFunction, map_tables
from mofkit.runtime.distributed.parts import Part, Scratch, scratch_in
from mofkit.runtime.storage import Location

CRASHED = "the process that read this row died each time it tried"
# About the work that one core does while Ray starts.
FEW_STRUCTURES, FEW_MOFIDS = 1_000, 10_000


def needs_ray(structures: int, rows: int) -> bool:
    return structures > FEW_STRUCTURES or rows > FEW_MOFIDS or ray_at_hand()


def map_chunks(function: RowFunction, chunks: Iterable[Chunk], on_ray: bool) -> Iterator[pa.Table]:
    """The results in order, brought to this process."""
    return _datasets().map_rows(function, chunks) if on_ray else map_tables(function, read_here(chunks))


@dataclass(frozen=True)
class Writers:
    """Those who compute results and write them: Ray's workers, or this process."""

    scratch: Scratch
    on_ray: bool

    def parts(
        self, function: RowFunction, chunks: Iterable[Chunk], shown: Sequence[str]
    ) -> Iterator[tuple[Part, pa.Table]]:
        """The results in order. Only their `shown` columns come to this process."""
        save = partial(self.scratch.save, shown=shown)
        if not self.on_ray:
            return map(save, map_chunks(function, chunks, False))
        return _datasets().map_rows(function, chunks, save, self.scratch.stamp)

    def run(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """Each reads parts and writes files beside them, and may be run twice."""
        return _datasets().run_at(self.scratch.stamp, tasks) if self.on_ray else [task() for task in tasks]


@contextmanager
def writing_in(place: Location, on_ray: bool) -> Iterator[Writers]:
    with scratch_in(place) as scratch:
        if scratch.after_crash and not on_ray:
            say("The last attempt crashed, so this one runs on Ray, where a crash loses only its own row.")
        yield Writers(scratch, on_ray or scratch.after_crash)


def _datasets() -> ModuleType:
    connect()
    from mofkit.runtime.distributed import datasets

    return datasets
