"""Work on rows with all of this machine's cores: in this process, and for large inputs in helpers too.

A helper is a new interpreter. A fork is unsafe beside torch's threads, and multiprocessing would run the
user's script again. It ends when its input does, so it outlives no command. What it fails at is done here.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, cached_property
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
from threadpoolctl import ThreadpoolController, threadpool_limits

from mofkit.runtime.distributed import allowance
from mofkit_models.memory import keep_freed_memory

RowFunction = Callable[[pa.Table], pa.Table]
"""Gives a failure's cause in the row's `error` column, and does no work on a row that comes with one."""

# Work is counted in MOFids, of about a millisecond each, until this process has timed some.
STRUCTURE_WORK, PIECE_WORK, _BYTES_PER_WORK, _SECONDS_PER_WORK = 8, 256, 2**12, 1e-3
# What a process takes to import its libraries, and the least work that is worth one.
_START_SECONDS, HELPER_SECONDS = 2.0, 4.0
_TABLES_AHEAD = 2  # For each process.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Piece(NamedTuple):
    rows: pa.Table
    work: int
    result: Future[pa.Table | None]


def map_tables(function: RowFunction, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """`function` of each table, in order."""
    if (cpus := allowance.own_cpus()) == 1:
        yield from map(function, tables)
        return
    with ExitStack() as running:
        yield from _Team(function, cpus - 1, running).results(iter(tables))


class _Team:
    """Tables are cut into pieces, and whichever process is free takes the next."""

    def __init__(self, function: RowFunction, most_helpers: int, running: ExitStack) -> None:
        self.function, self.most_helpers, self.running = function, most_helpers, running
        self.waiting, self.begun = SimpleQueue[_Piece | None](), deque[list[_Piece]]()
        self.helpers = self.work_ahead = self.own_work = 0
        self.own_seconds = 0.0

    def results(self, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        while self._look_ahead(tables):
            if all(piece.result.done() for piece in self.begun[0]):
                pieces = self.begun.popleft()
                self.work_ahead -= sum(piece.work for piece in pieces)
                given = ((piece, piece.result.result()) for piece in pieces)
                yield pa.concat_tables([self._do(piece) if got is None else got for piece, got in given])
                continue
            try:
                piece = cast(_Piece, self.waiting.get_nowait())
            except Empty:
                wait([piece.result for piece in self.begun[0]])
            else:
                self._add_helpers(piece)
                piece.result.set_result(self._do(piece))

    def _look_ahead(self, tables: Iterator[pa.Table]) -> bool:
        """Far enough to tell whether all helpers would have work."""
        while (
            self.work_ahead * _SECONDS_PER_WORK < self.most_helpers * HELPER_SECONDS
            or len(self.begun) < _TABLES_AHEAD * (self.helpers + 1)
        ) and (table := next(tables, None)) is not None:
            self.begun.append(_pieces(table))
            for piece in self.begun[-1]:
                self.work_ahead += piece.work
                self.waiting.put(piece)
        return bool(self.begun)

    def _add_helpers(self, example: _Piece) -> None:
        pace = max(_SECONDS_PER_WORK, (self.own_seconds - _START_SECONDS) / max(self.own_work, 1))
        wanted = min(self.most_helpers, self.work_ahead * pace // HELPER_SECONDS, self.waiting.qsize())
        while self.helpers < wanted and len(example.rows):
            self.running.enter_context(_helper(self._pickled, example.rows.take([0]), self.waiting))
            self.helpers += 1

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle

        return cloudpickle.dumps(self.function)

    def _do(self, piece: _Piece) -> pa.Table:
        start = time.thread_time()
        # A molecule's matrices are tiny, and numpy's idle threads would spin beside the one that works.
        with threadpool_limits(1) if self.helpers else _numpy_threads().limit(limits=1):
            result = self.function(piece.rows)
        self.own_work += piece.work
        self.own_seconds += time.thread_time() - start
        return result


@cache
def _numpy_threads() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _pieces(table: pa.Table) -> list[_Piece]:
    structures = (table[name] for name in ("cif", "numbers") if name in table.column_names)
    each = STRUCTURE_WORK if any(column.null_count < len(table) for column in structures) else 1
    each = max(each, table.nbytes // _BYTES_PER_WORK // max(len(table), 1))
    step = max(PIECE_WORK // each, 1)
    # A slice would be pickled with all of its table.
    parts = np.split(np.arange(len(table)), range(step, len(table), step))
    return [_Piece(table.take(rows), len(rows) * each, Future()) for rows in parts]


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
