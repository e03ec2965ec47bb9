"""Work on rows with all of this machine's cores: in this process, and for large inputs in helpers too.

A helper is a new interpreter. A fork is unsafe beside torch's threads, and multiprocessing would run the
user's script again. It ends when its input does, so it outlives no command. What it fails at is done here.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import chain, islice
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from threadpoolctl import ThreadpoolController, threadpool_limits

from mofkit.runtime.distributed import allowance
from mofkit_models.memory import keep_freed_memory

RowFunction = Callable[[pa.Table], pa.Table]
"""Gives a failure's cause in the row's `error` column, and does no work on a row that comes with one."""

# Work is counted in MOFids. A helper's share must be a few times what its imports take.
STRUCTURE_WORK, PIECE_WORK, HELPER_WORK = 8, 256, 4_096
_TABLES_AHEAD = 2  # For each process.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Piece(NamedTuple):
    rows: pa.Table
    result: Future[pa.Table | None]


def map_tables(function: RowFunction, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """`function` of each table, in order."""
    tables, ahead, work = iter(tables), deque[pa.Table](), 0
    most = allowance.own_cpus() - 1
    while work < most * HELPER_WORK and (table := next(tables, None)) is not None:
        ahead.append(table)
        work += len(table) * _work_per_row(table)
    tables = chain((ahead.popleft() for _ in range(len(ahead))), tables)
    if helpers := min(most, work // HELPER_WORK):
        yield from _with_helpers(function, tables, helpers, max(ahead, key=len).take([0]))
        return
    for table in tables:
        # A molecule's matrices are tiny, and idle threads would spin beside the one that works.
        with _numpy_threads().limit(limits=1):
            result = function(table)
        yield result


@cache
def _numpy_threads() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _work_per_row(table: pa.Table) -> int:
    structures = (table[name] for name in ("cif", "numbers") if name in table.column_names)
    return STRUCTURE_WORK if any(column.null_count < len(table) for column in structures) else 1


def _with_helpers(
    function: RowFunction, tables: Iterator[pa.Table], helpers: int, example: pa.Table
) -> Iterator[pa.Table]:
    import cloudpickle

    waiting, begun = SimpleQueue[_Piece | None](), deque[list[_Piece]]()
    pickled = cloudpickle.dumps(function)
    with ExitStack() as running:
        for _ in range(helpers):
            running.enter_context(_helper(pickled, example, waiting))
        while True:
            begun += (
                _queued(table, waiting)
                for table in islice(tables, _TABLES_AHEAD * (helpers + 1) - len(begun))
            )
            if not begun:
                return
            if all(piece.result.done() for piece in begun[0]):
                results = ((piece.rows, piece.result.result()) for piece in begun.popleft())
                yield pa.concat_tables([function(rows) if got is None else got for rows, got in results])
                continue
            try:
                piece = waiting.get_nowait()
            except Empty:
                wait([piece.result for piece in begun[0]])
                continue
            assert piece
            with threadpool_limits(1):
                piece.result.set_result(function(piece.rows))


def _queued(table: pa.Table, waiting: SimpleQueue[_Piece | None]) -> list[_Piece]:
    step = PIECE_WORK // _work_per_row(table)
    # A slice would be pickled with all of its table.
    parts = np.split(np.arange(len(table)), range(step, len(table), step))
    pieces = [_Piece(table.take(rows), Future()) for rows in parts]
    for piece in pieces:
        waiting.put(piece)
    return pieces


@contextmanager
def _helper(function: bytes, example: pa.Table, waiting: SimpleQueue[_Piece | None]) -> Iterator[None]:
    own = {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "CUDA_VISIBLE_DEVICES": ""}
    process: Any = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ONE_THREAD | own,
        start_new_session=True,  # Ctrl-C is for the command to handle.
    )

    def answer(rows: pa.Table) -> pa.Table:
        pickle.dump(rows, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)

    def feed() -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError), process:
            process.stdin.write(function)
            answer(example)  # It takes no piece until it has loaded all that it needs.
            while piece := waiting.get():
                result = None
                try:
                    result = answer(piece.rows)
                finally:
                    piece.result.set_result(result)

    Thread(target=feed, daemon=True).start()
    try:
        yield
    finally:
        process.kill()
        process.wait()
        waiting.put(None)


def _serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # For libraries that print.
    gc.set_threshold(50_000)
    keep_freed_memory()
    function = pickle.load(sys.stdin.buffer)
    while True:
        pickle.dump(function(pickle.load(sys.stdin.buffer)), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
