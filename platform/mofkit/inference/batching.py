"""Small requests that reach a server at the same time are predicted together, for about the cost of one."""

import time
from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass
from threading import Event, Lock

import pyarrow as pa
from threadpoolctl import ThreadpoolController

from mofkit.runtime.distributed.helpers import RowFunction

# The longest wait for company: this many times the last batch's work, and at most these seconds.
_PATIENCE, _LONGEST_WAIT = 2, 0.05


@dataclass
class _Request:
    rows: pa.Table
    results: pa.Table | None = None


class Batching:
    """The call whose turn it is takes along all others that have come.

    It waits briefly for as many as were there the last time. Their clients are about to ask again, and
    reading their requests meanwhile would only take turns with the prediction. A lone client never waits.
    """

    def __init__(self, function: RowFunction) -> None:
        self.function, self.turn, self.waiting = function, Lock(), deque[_Request]()
        self.expected, self.patience, self.all_here = 1, 0.0, Event()
        self.libraries: ThreadpoolController | None = None

    def __call__(self, rows: pa.Table) -> pa.Table:
        self.waiting.append(own := _Request(rows))
        if len(self.waiting) >= self.expected:
            self.all_here.set()
        with self.turn:
            if own.results is None:
                self._answer([own, *(other for other in self._gathered() if other is not own)])
        assert own.results is not None
        return own.results

    def _gathered(self) -> list[_Request]:
        self.all_here.clear()
        if len(self.waiting) < self.expected:
            self.all_here.wait(self.patience)
        return [self.waiting.popleft() for _ in range(len(self.waiting))]

    def _answer(self, requests: list[_Request]) -> None:
        rows = pa.concat_tables([request.rows for request in requests], promote_options="default")
        started = time.monotonic()
        # So few rows would only keep further threads waiting. The first call loads their libraries.
        with self.libraries.limit(limits=1) if self.libraries else nullcontext():
            results = self.function(rows)
        self.libraries = self.libraries or ThreadpoolController()
        self.expected = len(requests) + len(self.waiting)
        self.patience = min(_PATIENCE * (time.monotonic() - started), _LONGEST_WAIT)
        for request in requests:
            request.results, results = results[: len(request.rows)], results[len(request.rows) :]
