"""Ray Data as mofkit uses it: in order, in bounded memory, and through lost processes and nodes."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
import ray.data

from mofkit.distributed.rows import CRASHED
from mofkit_data.errors import InputError
from mofkit_data.records import slices

RowFunction = Callable[[pa.Table], pa.Table]
"""One row out for each row in, with the cause of a failure in an `error` column."""

CHUNKS_PER_CPU = 24
SPLIT = 16
NUMBER, FAULT = "__chunk", "__fault"


def _configured(dataset: Any) -> Any:
    for name in ("ray.data", "ray.data._internal"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    context = dataset.context
    context.enable_progress_bars = context.print_on_execution_start = False
    context.execution_options.preserve_order = True
    return dataset


def map_rows(function: RowFunction, chunks: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """`function` of each chunk, in order. Only the driver needs to see the files behind the chunks."""
    chunks, cpus = iter(chunks), max(1, int(ray.cluster_resources().get("CPU", 1)))
    while window := list(islice(chunks, CHUNKS_PER_CPU * cpus)):
        yield from _surviving(function, window, schema)


def _surviving(function: RowFunction, chunks: list[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """A chunk that keeps killing its process is split, until the row to blame is alone."""
    done, given = {}, 0
    for number, result in _results(function, chunks):
        done[number] = result.select(schema.names)
        while given in done:
            yield done.pop(given)
            given += 1
    for number, chunk in enumerate(chunks[given:], given):
        if number in done:
            yield done.pop(number)
        elif len(chunk) == 1:
            yield pa.Table.from_pylist([{"id": chunk["id"][0].as_py(), "error": CRASHED}], schema)
        else:
            yield pa.concat_tables(_surviving(function, [*slices(chunk, -(-len(chunk) // SPLIT))], schema))


def _results(function: RowFunction, chunks: list[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    """Each with the number of its chunk. Those whose process died on every try are missing."""
    numbered = [chunk.append_column(NUMBER, pa.repeat(n, len(chunk))) for n, chunk in enumerate(chunks)]
    dataset = _configured(ray.data.from_blocks(numbered))
    dataset.context.max_errored_blocks = -1
    dataset.context.target_max_block_size = None
    with warnings.catch_warnings(action="ignore"):  # Ray Data has no other way to bound its retries.
        dataset = dataset.map_batches(
            partial(_apply, function), batch_size=None, batch_format="pyarrow", max_retries=2
        )
    for result in _tables(dataset):
        yield result[NUMBER][0].as_py(), result


def _apply(function: RowFunction, chunk: pa.Table) -> pa.Table:
    try:
        return function(chunk.drop_columns(NUMBER)).append_column(NUMBER, chunk[NUMBER])
    except Exception as error:  # Not a row's fault, so it must not pass for a crash.
        return _fault(error)


def _fault(error: Exception) -> pa.Table:
    if isinstance(error, InputError):
        cause = str(error)
    elif isinstance(error, MemoryError):
        cause = "a worker ran out of memory; free some, or allow it fewer CPUs, and run the command again"
    elif isinstance(error, ImportError):
        cause = f"a worker cannot import a library ({error}); install it on every node, and try again"
    else:
        cause = f"a worker failed: {error!r}"
    return pa.table({FAULT: [cause]})


def _tables(dataset: Any) -> Iterator[pa.Table]:
    for table in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        if FAULT in table.column_names:
            raise InputError(table[FAULT][0].as_py())
        yield table
