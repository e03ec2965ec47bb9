"""A worker takes a stream apart, and its chunks go from there to the other workers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import count, islice
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import RayError

from mofkit.runtime.console import say
from mofkit.runtime.distributed.chunks import Chunk, Stream


def unpacked(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    # It takes no CPU, since it works only while the tasks wait for it.
    reader = cache(lambda: ray.remote(num_cpus=0)(_Reader).remote())
    for chunk in chunks:
        yield from _handed_out(chunk, reader()) if isinstance(chunk, Stream) else [chunk]


def _handed_out(stream: Stream, reader: Any) -> Iterator[Chunk]:
    spare, number = _Spare(stream), 0
    # If the worker is lost, or the archive is damaged, the driver goes on from there.
    with suppress(RayError):
        if ray.get(reader.open.remote(stream)):
            for number in count():
                table, ending = reader.next.options(num_returns=2).remote()
                if (messages := ray.get(ending)) is not None:
                    for message in messages:
                        say(message)
                    return
                yield _Held(table, number, spare)
    yield from islice(stream.read(), number, None)


class _Reader:
    def open(self, stream: Stream) -> bool:
        self.messages: list[str] = []
        self.tables = stream.tables(self.messages.append)
        return stream.is_visible()

    def next(self) -> tuple[pa.Table | None, list[str] | None]:
        table = next(self.tables, None)
        return table, self.messages if table is None else None


class _Spare:
    """The driver's own way through a stream. Chunks are asked for in order, so one pass serves all."""

    def __init__(self, stream: Stream) -> None:
        self.tables = enumerate(stream.tables(lambda _: None))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # Workers have no use for it.

    def table(self, wanted: int) -> pa.Table:
        return next(table for number, table in self.tables if number == wanted)


@dataclass(frozen=True)
class _Held:
    """A chunk in Ray's object store, where it is lost with the reader's node."""

    table: Any
    number: int
    spare: _Spare

    def is_visible(self) -> bool:
        try:
            ray.get(self.table)
        except RayError:
            return False
        return True

    def read(self) -> Iterator[pa.Table]:
        yield ray.get(self.table) if self.is_visible() else self.spare.table(self.number)
