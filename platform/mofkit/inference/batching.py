"""Small requests that reach a server at the same time are predicted together, for about the cost of one."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from threading import Condition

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
        self.function, self.changed, self.waiting = function, Condition(), list[_Request]()
        self.is_busy, self.expected, self.patience = False, 1, 0.0
        self.libraries: ThreadpoolController | None = None

    def __call__(self, rows: pa.Table) -> pa.Table:
        if requests := self._take_turn(own := _Request(rows)):
            try:
                self._answer(requests)
            finally:
                with self.changed:
                    self.is_busy = False
                    self.changed.notify_all()
        assert own.results is not None
        return own.results

    def _take_turn(self, own: _Request) -> list[_Request]:
        """The requests to answer, or none if another call has answered this one."""
        with self.changed:
            self.waiting.append(own)
            if len(self.waiting) >= self.expected:
                self.changed.notify_all()
            self.changed.wait_for(lambda: own.results is not None or not self.is_busy)
            if own.results is not None:
                return []
            self.is_busy = True
            self.changed.wait_for(lambda: len(self.waiting) >= self.expected, self.patience)
            others, self.waiting = self.waiting, []
        return [own, *(other for other in others if other is not own)]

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
