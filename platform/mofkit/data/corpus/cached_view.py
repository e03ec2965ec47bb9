"""A view of every row of a corpus, computed on first use and kept beside it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mofkit.data.corpus.store import Corpus, shard_name
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError

if TYPE_CHECKING:
    from mofkit_data.view_spec import ViewSpec

# Small, since each worker reads short runs of rows from all over its part of the corpus.
ROW_GROUP = 32


@dataclass(frozen=True)
class CachedView:
    location: Location
    shard_rows: list[int]
    fields: list[str]
    bytes_per_row: float
    files: list[str] | None = None
    """The name for each shard, if it is not the shard's own."""

    def read(self, rows: np.ndarray) -> pa.Table:
        """The model's fields of the given rows, in that order. Only their row groups are read."""
        starts = np.cumsum([0, *self.shard_rows])
        wanted, order = np.unique(rows, return_inverse=True)
        shards = np.searchsorted(starts, wanted, side="right") - 1
        tables = []
        for shard in np.unique(shards):
            group, offset = np.divmod(wanted[shards == shard] - starts[shard], ROW_GROUP)
            groups, place = np.unique(group, return_inverse=True)
            with self._open(shard) as file:
                table = file.read_row_groups(groups.tolist(), self.fields, use_threads=False)
            tables.append(table.take(place * ROW_GROUP + offset))
        return pa.concat_tables(tables).take(order)

    def shards(self, *columns: str) -> Iterator[pa.Table]:
        for number in range(len(self.shard_rows)):
            with self._open(number) as file:
                yield file.read(list(columns))

    def summary(self) -> pa.Table:
        """The `size` and `error` of every row."""
        return pa.concat_tables(self.shards("size", "error"))

    def count(self, column: str, rows: np.ndarray) -> Counter[str]:
        """How often each text occurs in a column of lists, among the given rows."""
        chosen = np.zeros(sum(self.shard_rows), bool)
        chosen[rows] = True
        counts: Counter[str] = Counter()
        for table, mask in zip(
            self.shards(column), np.split(chosen, np.cumsum(self.shard_rows)), strict=False
        ):
            found = pc.value_counts(pc.list_flatten(table[column].filter(mask)))
            counts.update(dict(zip(*(part.to_pylist() for part in found.flatten()), strict=True)))
        return counts

    def file(self, shard: int) -> Location:
        return self.location / (self.files[shard] if self.files else shard_name(shard))

    def _open(self, shard: int) -> pq.ParquetFile:
        try:
            return self.file(shard).parquet()
        except FileNotFoundError:
            raise InputError(
                f"the view {self.location} was deleted while in use, or its corpus replaced; "
                "run the command again"
            ) from None


def cached_view(corpus: Corpus, reading: "ViewSpec") -> CachedView:
    """Looked up once for each opened corpus, so that all folds and trials of a run see the same rows."""
    if reading.key not in corpus.open_views:
        # Training reads views without the chemistry libraries.
        from mofkit.data.corpus.viewing import manifest_name, up_to_date

        location = up_to_date(corpus, reading)
        size = (location / manifest_name(corpus)).read_json()["bytes_per_row"]
        corpus.open_views[reading.key] = CachedView(
            location, corpus.shard_rows, [*reading.view.fields, "size"], size, corpus.view_files
        )
    return corpus.open_views[reading.key]


def views_at_hand(corpus: Corpus, readings: Iterable["ViewSpec"]) -> dict[str, CachedView]:
    """Those that the corpus has already, by key and with all their columns."""
    views = {}
    for reading in readings:
        from mofkit.data.corpus.viewing import is_cached

        if is_cached(corpus, reading):
            with suppress(OSError):  # It lacks the rows of an update, and the corpus is read-only.
                views[reading.key] = replace(cached_view(corpus, reading), fields=reading.schema.names)
    return views
