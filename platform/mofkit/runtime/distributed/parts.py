"""Results that wait in a scratch folder, as each task wrote them, to be joined into their final files."""

import socket
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import getpid

import numpy as np
import psutil
import pyarrow as pa

from mofkit.runtime.distributed.chunks import Stamp
from mofkit.runtime.storage import PARTIAL, Location


@dataclass(frozen=True)
class Part:
    file: Location
    rows: np.ndarray
    """Those of the file that count."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Part":
        return Part(self.file, self.rows[chosen])

    def read(self, names: Sequence[str] | None = None) -> pa.Table:
        with self.file.filesystem.open_input_file(self.file.path) as source:
            schema = pa.ipc.open_file(source).schema
            options = pa.ipc.IpcReadOptions(included_fields=[*map(schema.names.index, names or [])])
            table = pa.ipc.open_file(source, options=options).read_all()
        return table.select(names or schema.names).take(self.rows)


def joined(parts: Iterable[Part], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([schema.empty_table(), *(part.read(schema.names) for part in parts)])


def regrouped(parts: Iterable[Part], sizes: Iterable[int]) -> Iterator[list[Part]]:
    """The same rows in the same order, in groups of the given sizes."""
    waiting = list(parts)[::-1]
    for size in sizes:
        group = []
        while size:
            if len(part := waiting.pop()) > size:
                waiting.append(part[size:])
            group.append(part[:size])
            size -= len(group[-1])
        yield group


@dataclass(frozen=True)
class Scratch:
    folder: Location
    stamp: Stamp
    after_crash: bool
    """Whether the last process to work in this place died at it."""

    def save(self, table: pa.Table, shown: Sequence[str]) -> tuple[Part, pa.Table]:
        """The part, and those of its columns that the driver needs."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            writer.write_table(table)
        # A task that is run twice leaves two files, and only one of them is ever named.
        (file := self.folder / uuid.uuid4().hex).write(sink.getvalue().to_pybytes(), durable=False)
        return Part(file, np.arange(len(table))), table.select(shown)


@contextmanager
def scratch_in(place: Location) -> Iterator[Scratch]:
    """Beside the final files, so that a node which sees the one sees the other."""
    host = f".{socket.gethostname()}@"
    owners = {
        name: name.removeprefix(host).partition("@")[0] for name in place.names() if name.endswith(PARTIAL)
    }
    dead = [name for name, pid in owners.items() if name.startswith(host) and not psutil.pid_exists(int(pid))]
    for name in dead:
        with suppress(OSError):  # It may be another user's.
            (place / name).remove()
    folder = place / f"{host}{getpid()}@{uuid.uuid4().hex[:8]}{PARTIAL}"
    try:
        (folder / "stamp").write(b"", durable=False)
        yield Scratch(folder, Stamp.of(folder / "stamp"), bool(dead))
    finally:
        with suppress(OSError):
            folder.remove()
