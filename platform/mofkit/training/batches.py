"""A worker's share of each batch: read by Ray Data, and kept in memory if it fits."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from mofkit.corpus.cached_view import CachedView
from mofkit.distributed.datasets import read_pieces
from mofkit.training.job import Rows
from mofkit.training.order import EMPTY
from mofkit_data.reading import as_rows

PIECE_ROWS = 4_096
# Streamed rows come in loads of about this size. A worker holds one, and reads the next.
LOAD_BYTES = 48 * 2**20
Item = TypeVar("Item")


class Examples(NamedTuple):
    views: list[pa.StructArray]
    features: np.ndarray
    labels: np.ndarray


def _read(views: Sequence[CachedView], numbers: np.ndarray) -> pa.Table:
    return pa.table({str(position): as_rows(view.read(numbers)) for position, view in enumerate(views)})


def _columns(table: pa.Table) -> list[pa.StructArray]:
    return [column.combine_chunks() for column in table.columns]


def read_all(views: Sequence[CachedView], numbers: np.ndarray) -> list[pa.StructArray]:
    pieces = np.array_split(numbers, -(-len(numbers) // PIECE_ROWS))
    return _columns(pa.concat_tables(read_pieces(partial(_read, views), pieces)))


def prefetched(items: Iterator[Item]) -> Iterator[Item]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class Source:
    def __init__(self, views: Sequence[CachedView], rows: Rows, own: np.ndarray, memory_mb: float) -> None:
        """`own` holds the positions in `rows`, ascending, that this worker will ask for."""
        self.views, self.rows, self.own = views, rows, own
        self.nothing = [column[:0] for column in _columns(_read(views, rows.numbers[:1]))]
        self.bytes_per_row = sum(view.bytes_per_row for view in views)
        fits = len(own) * self.bytes_per_row <= memory_mb * 2**20
        self.kept = read_all(views, rows.numbers[own]) if fits and len(own) else None

    def batches(self, windows: Sequence[np.ndarray]) -> Iterator[Examples]:
        """One batch, which may be empty, for each row of each (steps, lanes) window of positions."""
        pieces = [window[window != EMPTY] for window in windows]
        loaded = self._load([piece for piece in pieces if len(piece)])
        for window, piece in zip(windows, pieces, strict=True):
            views = next(loaded) if len(piece) else self.nothing
            for start, stop in pairwise([0, *np.cumsum((window != EMPTY).sum(1))]):
                positions = piece[start:stop]
                yield Examples(
                    [rows[start:stop] for rows in views],
                    self.rows.features[positions],
                    self.rows.labels[positions],
                )

    def _load(self, pieces: list[np.ndarray]) -> Iterator[list[pa.StructArray]]:
        if self.kept is not None:
            for piece in pieces:
                yield [rows.take(np.searchsorted(self.own, piece)) for rows in self.kept]
        else:
            numbers = [self.rows.numbers[piece] for piece in pieces]
            count = max(1, int(LOAD_BYTES / (self.bytes_per_row * max(map(len, pieces)))))
            loads = (numbers[start : start + count] for start in range(0, len(numbers), count))
            for tables in prefetched(read_pieces(partial(_read, self.views), load) for load in loads):
                yield from map(_columns, tables)
