"""Small requests that reach a server at the same time are predicted together, for about the cost of one."""

from collections import deque
from contextlib import nullcontext
from dataclasses import dataclass
from threading import Lock

import pyarrow as pa
from threadpoolctl import ThreadpoolController

from mofkit.runtime.distributed.helpers import RowFunction


@dataclass
class _Request:
    rows: pa.Table
    results: pa.Table | None = None


class Batching:
    """No call waits for company: the one whose turn it is takes along those that have come meanwhile."""

    def __init__(self, function: RowFunction) -> None:
        self.function, self.turn, self.waiting = function, Lock(), deque[_Request]()
        self.libraries: ThreadpoolController | None = None

    def __call__(self, rows: pa.Table) -> pa.Table:
        self.waiting.append(own := _Request(rows))
        with self.turn:
            if own.results is None:
                others = [self.waiting.popleft() for _ in range(len(self.waiting))]
                self._answer([own, *(other for other in others if other is not own)])
        assert own.results is not None
        return own.results

    def _answer(self, requests: list[_Request]) -> None:
        rows = pa.concat_tables([request.rows for request in requests], promote_options="default")
        # So few rows would only keep further threads waiting. The first call loads their libraries.
        with self.libraries.limit(limits=1) if self.libraries else nullcontext():
            results = self.function(rows)
        self.libraries = self.libraries or ThreadpoolController()
        for request in requests:
            request.results, results = results[: len(request.rows)], results[len(request.rows) :]
