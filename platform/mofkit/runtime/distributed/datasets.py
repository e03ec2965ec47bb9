"""Ray Data as mofkit uses it: in order, in bounded memory, and through lost processes and nodes.

A worker reads its chunk and writes its result. Where it cannot see the one or the other, the driver does.
"""

import gc
import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import chain, islice
from typing import Any

import pyarrow as pa
import ray
import ray.data

from mofkit.runtime.distributed.chunks import Chunk, Stamp, read_here
from mofkit.runtime.distributed.rows import CRASHED, RowFunction
from mofkit.runtime.distributed.streams import unpacked
from mofkit_data.errors import InputError
from mofkit_data.records import slices

CHUNKS_PER_CPU = 24
CHUNKS_PER_TASK = 8
SPLIT = 16
Save = Callable[[pa.Table], Any]


class Failure(Enum):
    DIED = auto()
    UNSEEN = auto()


@dataclass(frozen=True)
class _Several:
    chunks: list[Chunk]

    def is_visible(self) -> bool:
        return all(isinstance(chunk, pa.Table) or chunk.is_visible() for chunk in self.chunks)

    def read(self) -> Iterator[pa.Table]:
        return read_here(self.chunks)


def map_rows(
    function: RowFunction, chunks: Iterable[Chunk], save: Save | None = None, place: Stamp | None = None
) -> Iterator[Any]:
    """`function` of the chunks, in order; or `save` of that, which writes at `place`."""
    chunks, cpus = unpacked(chunks), max(1, int(ray.cluster_resources().get("CPU", 1)))
    # Ray Data takes no iterator, and a list of all chunks would hold an unseen source whole.
    while window := list(islice(chunks, CHUNKS_PER_CPU * cpus)):
        for result in _surviving(partial(_work, function, save, place), [*_tasks(window, cpus)]):
            yield save(result) if save and isinstance(result, pa.Table) else result
        if len(window) == CHUNKS_PER_CPU * cpus:
            gc.collect()  # A finished dataset lies in a cycle, and keeps its chunks in the object store.


def _tasks(chunks: list[Chunk], cpus: int) -> Iterator[_Several]:
    """Large at first, since each costs the driver about 10 ms, and small at the end, so that no CPU waits."""
    while chunks:
        size = min(max(len(chunks) // (2 * cpus), 1), CHUNKS_PER_TASK)
        yield _Several(chunks[:size])
        chunks = chunks[size:]


def run_at(place: Stamp, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    outcomes = list(_outcomes(partial(_run_if_seen, place), tasks))
    return [task() if isinstance(one, Failure) else one for task, one in zip(tasks, outcomes, strict=True)]


def _work(function: RowFunction, save: Save | None, place: Stamp | None, chunk: Chunk) -> Any:
    if not isinstance(chunk, pa.Table) and not chunk.is_visible():
        return Failure.UNSEEN
    table = pa.concat_tables(map(function, read_here([chunk])))
    saved = _run_if_seen(place, partial(save, table)) if save and place else Failure.UNSEEN
    return table if saved is Failure.UNSEEN else saved


def _run_if_seen(place: Stamp, task: Callable[[], Any]) -> Any:
    try:
        return task() if place.holds() else Failure.UNSEEN
    except OSError:  # Such as a read-only mount. If the driver fails too, the user gets its error.
        return Failure.UNSEEN


def _surviving(work: partial[Any], chunks: Sequence[Chunk]) -> Iterator[Any]:
    """Ray Data can only drop a chunk that kills its process. So it is split, until that row is alone."""
    later: list[tuple[Chunk, Any]] = []
    for chunk, outcome in zip(chunks, _outcomes(work, chunks), strict=True):
        if later or isinstance(outcome, Failure):
            later.append((chunk, outcome))
        else:
            yield outcome
    pieces = [_second_try(chunk, outcome) for chunk, outcome in later]
    unsaved = partial(_work, work.args[0], None, None)
    tables = _surviving(unsaved, [*chain.from_iterable(pieces)]) if later else iter(())
    for (_, outcome), own in zip(later, pieces, strict=True):
        yield pa.concat_tables(islice(tables, len(own))) if own else outcome


def _second_try(chunk: Chunk, outcome: Any) -> list[pa.Table]:
    if not isinstance(outcome, Failure):
        return []
    tables = list(read_here([chunk]))
    if outcome is Failure.UNSEEN:
        return tables
    if len(tables) > 1 or len(tables[0]) > 1:
        return [piece for table in tables for piece in slices(table, -(-len(table) // SPLIT))]
    row = tables[0].to_pydict()
    if row.get("error") == [CRASHED]:
        raise InputError("Ray's workers crash on every row; see Ray's logs for the cause")
    others = [name for name in row if name != "error"]
    return [tables[0].select(others).append_column("error", [[CRASHED]])]


def _outcomes(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """`function` of each item, or `DIED` where its process did on every try."""
    for name in ("ray.data", "ray.data._internal"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    dataset = ray.data.from_blocks([pa.table({"number": [number]}) for number in range(len(items))])
    context = dataset.context
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    context.max_errored_blocks, context.target_max_block_size = -1, None
    with warnings.catch_warnings(action="ignore"):  # Ray Data has no other way to bound its retries.
        dataset = dataset.map_batches(
            partial(_apply, function, [*map(ray.put, items)]),
            batch_size=None,
            batch_format="pyarrow",
            max_retries=2,
        )
    given = 0
    for block in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        number, outcome = pickle.loads(block["outcome"][0].as_py())
        if isinstance(outcome, InputError):
            raise outcome
        yield from [*[Failure.DIED] * (number - given), outcome]
        given = number + 1
    yield from [Failure.DIED] * (len(items) - given)


def _apply(function: Callable[[Any], Any], items: Sequence[Any], block: pa.Table) -> pa.Table:
    number = block["number"][0].as_py()
    try:
        outcome = function(ray.get(items[number]))
    except Exception as error:  # Not a row's fault, so it must not pass for a crash.
        outcome = InputError(_cause(error))
    return pa.table({"outcome": pa.array([pickle.dumps((number, outcome))], pa.large_binary())})


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "a worker ran out of memory; free some, or allow it fewer CPUs, and run the command again"
    if isinstance(error, ImportError):
        return f"a worker cannot import a library ({error}); install it on every node, and try again"
    return f"a worker failed: {error!r}"
