"""A view of every row of a corpus, computed on first use and kept beside it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.console import progress
from mofkit.corpus.store import MANIFEST, VIEWS, Corpus, shard_name
from mofkit.storage import Location
from mofkit_data.reading import Reading
from mofkit_data.records import CHUNK_ROWS

# Small, since each worker reads short runs of rows from all over its part of the corpus.
ROW_GROUP = 32


@dataclass(frozen=True)
class CachedView:
    location: Location
    shard_rows: list[int]
    fields: list[str]
    bytes_per_row: float

    def read(self, rows: np.ndarray) -> pa.Table:
        """The model's fields of the given rows, in that order. Only their row groups are read."""
        starts = np.cumsum([0, *self.shard_rows])
        wanted, order = np.unique(rows, return_inverse=True)
        shards = np.searchsorted(starts, wanted, side="right") - 1
        tables = []
        for shard in np.unique(shards):
            group, offset = np.divmod(wanted[shards == shard] - starts[shard], ROW_GROUP)
            groups, place = np.unique(group, return_inverse=True)
            with (self.location / shard_name(shard)).parquet() as file:
                table = file.read_row_groups(groups.tolist(), self.fields, use_threads=False)
            tables.append(table.take(place * ROW_GROUP + offset))
        return pa.concat_tables(tables).take(order)

    def shards(self, *columns: str) -> Iterator[pa.Table]:
        for number in range(len(self.shard_rows)):
            yield (self.location / shard_name(number)).read_table(list(columns))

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


def cached_view(corpus: Corpus, reading: Reading) -> CachedView:
    location = corpus.location / VIEWS / reading.key
    if not (location / MANIFEST).exists():
        _compute(corpus, reading, location)
    fields = [*reading.view.fields, "size"]
    return CachedView(location, corpus.shard_rows, fields, (location / MANIFEST).read_json()["bytes_per_row"])


def _compute(corpus: Corpus, reading: Reading, location: Location) -> None:
    from mofkit.distributed.datasets import map_rows

    chunks = map_rows(reading, corpus.records(), reading.schema)
    size = 0
    with progress(f"Computing {reading.name}", len(corpus)) as bar:
        for number, rows in enumerate(corpus.shard_rows):
            table = pa.concat_tables([reading.schema.empty_table(), *islice(chunks, -(-rows // CHUNK_ROWS))])
            (location / shard_name(number)).write_table(table, ROW_GROUP)
            size += table.select(list(reading.view.fields)).nbytes
            bar.update(rows)
    (location / MANIFEST).write_json({"settings": reading.settings, "bytes_per_row": size / len(corpus)})
