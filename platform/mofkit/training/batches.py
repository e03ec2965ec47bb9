"""A worker's share of each batch: read from the corpus's views, and kept in memory if it fits."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from mofkit.training.job import Rows
from mofkit.training.order import EMPTY

if TYPE_CHECKING:
    from mofkit.data.corpus.cached_view import CachedView

PIECE_ROWS = 4_096
Item = TypeVar("Item")
Result = TypeVar("Result")


class Examples(NamedTuple):
    views: list[pa.StructArray]
    features: np.ndarray
    labels: np.ndarray


def read_all(views: Sequence["CachedView"], numbers: np.ndarray) -> list[pa.StructArray]:
    pieces = np.array_split(numbers, -(-len(numbers) // PIECE_ROWS))
    return [pa.concat_tables(map(view.read, pieces)).to_struct_array().combine_chunks() for view in views]


def fit_in(memory_mb: float, views: Sequence["CachedView"], rows: int) -> bool:
    return rows * sum(view.bytes_per_row for view in views) <= memory_mb * 2**20


def relative_sizes(views: Sequence["CachedView"], numbers: np.ndarray) -> np.ndarray:
    """(rows, views): the tokens or edges of each, as a multiple of their mean."""
    sizes = np.column_stack([view.summary()["size"].fill_null(0).to_numpy()[numbers] for view in views])
    return sizes / sizes.mean(0).clip(1)


def map_ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """`map`, with this many results on their way while one is used."""
    with ThreadPoolExecutor(threads) as pool:
        coming: deque[Future[Result]] = deque()
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


class Source:
    """Threads read the rows, since each pass of Ray Data takes seconds to start and starves a GPU."""

    def __init__(
        self, views: Sequence["CachedView"], rows: Rows, own: np.ndarray, memory_mb: float, readers: int
    ) -> None:
        """`own` holds the positions in `rows`, ascending, that this worker will ask for."""
        self.views, self.rows, self.own, self.readers = views, rows, own, readers
        self.nothing = [column[:0] for column in read_all(views, rows.numbers[:1])]
        is_kept = len(own) and fit_in(memory_mb, views, len(own))
        # In the background: validation rows lie all over a corpus, and training need not wait for them.
        self.kept = ThreadPoolExecutor(1).submit(read_all, views, rows.numbers[own]) if is_kept else None

    def batches(self, windows: Sequence[np.ndarray]) -> Iterator[Examples]:
        """One batch, which may be empty, for each row of each (steps, lanes) window of positions."""
        pieces = [window[window != EMPTY] for window in windows]
        loaded = map_ahead(self._load, pieces, self.readers, self.readers)
        for window, piece, views in zip(windows, pieces, loaded, strict=True):
            for start, stop in pairwise([0, *np.cumsum((window != EMPTY).sum(1))]):
                positions = piece[start:stop]
                yield Examples(
                    [rows[start:stop] for rows in views],
                    self.rows.features[positions],
                    self.rows.labels[positions],
                )

    def _load(self, positions: np.ndarray) -> list[pa.StructArray]:
        if not len(positions):
            return self.nothing
        if self.kept is None:
            return read_all(self.views, self.rows.numbers[positions])
        return [rows.take(np.searchsorted(self.own, positions)) for rows in self.kept.result()]
