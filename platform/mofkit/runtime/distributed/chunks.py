"""Chunks of rows that have not been read yet, so that a worker can read them in place of the driver."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import pyarrow as pa

from mofkit.runtime.console import say
from mofkit.runtime.storage import Location, endpoint

Report = Callable[[str], None]


class Unread(Protocol):
    def is_visible(self) -> bool:
        """Whether this node would read what the driver would."""

    def read(self) -> Iterator[pa.Table]: ...


Chunk: TypeAlias = pa.Table | Unread
"""The rows of one task."""


@dataclass(frozen=True)
class Stamp:
    """What the driver found under a name. On another node that name may mean nothing, or another file."""

    file: Location
    endpoint: str | None
    version: tuple[int, int] | None

    @classmethod
    def of(cls, file: Location) -> "Stamp":
        return cls(file, endpoint(), _version(file))

    def holds(self) -> bool:
        if self.file.is_remote and endpoint() != self.endpoint:
            return False  # Asking would reach a server that the user never named.
        return self.version is not None and _version(self.file) == self.version


def _version(file: Location) -> tuple[int, int] | None:
    try:
        found = file.filesystem.get_file_info(file.path)
    except OSError:
        return None
    readable = found.is_file and (file.is_remote or os.access(file.path, os.R_OK))
    return (found.size, found.mtime_ns // 10**9) if readable else None


@dataclass(frozen=True)
class Stream:
    """A file of many chunks that only one process can take apart, such as a compressed archive."""

    stamp: Stamp
    tables: Callable[[Report], Iterator[pa.Table]]
    """The same each time."""

    def is_visible(self) -> bool:
        return self.stamp.holds()

    def read(self) -> Iterator[pa.Table]:
        return self.tables(say)


def read_here(chunks: Iterable[Chunk]) -> Iterator[pa.Table]:
    for chunk in chunks:
        yield from [chunk] if isinstance(chunk, pa.Table) else chunk.read()
