"""A view of every row of a corpus, computed on first use and kept beside it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mofkit.console import progress, say
from mofkit.corpus.store import MANIFEST, VIEWS, Corpus, shard_name, views_name
from mofkit.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.reading import Reading
from mofkit_data.records import CHUNK_ROWS, slices

# Small, since each worker reads short runs of rows from all over its part of the corpus.
ROW_GROUP = 32
_UNEXPECTED = "mofkit failed on this row"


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

    def _open(self, shard: int) -> pq.ParquetFile:
        try:
            return (self.location / shard_name(shard)).parquet()
        except FileNotFoundError:
            raise InputError(
                f"the view {self.location} was deleted while in use, or its corpus replaced; "
                "run the command again"
            ) from None


def cached_view(corpus: Corpus, reading: Reading) -> CachedView:
    """Looked up once for each opened corpus, so that all folds and trials of a run see the same rows."""
    if reading.key not in corpus.open_views:
        location = _up_to_date(corpus, reading)
        size = (location / MANIFEST).read_json()["bytes_per_row"]
        corpus.open_views[reading.key] = CachedView(
            location, corpus.shard_rows, [*reading.view.fields, "size"], size
        )
    return corpus.open_views[reading.key]


def _up_to_date(corpus: Corpus, reading: Reading) -> Location:
    homes = [corpus.location / VIEWS, *filter(None, [corpus.spare_views])]
    places = [home / views_name(corpus.hash) / reading.key for home in homes]
    for place in places:
        if (place / MANIFEST).exists() and not (place / MANIFEST).read_json()["retry"]:
            return place
    place = next(filter(Location.is_writable, places[:-1]), places[-1])
    if place != places[0]:
        say(f"The corpus is read-only, so its views are kept in {homes[-1]}.")
        homes[-1].keep_out_of_uploads()
    (_retry if (place / MANIFEST).exists() else _compute)(corpus, reading, place)
    return place


def _compute(corpus: Corpus, reading: Reading, place: Location) -> None:
    from mofkit.distributed.datasets import map_rows

    chunks = map_rows(reading, corpus.records(), reading.schema)
    size, retry = 0, []
    with progress(f"Computing {reading.name}", len(corpus)) as bar:
        for number, rows in enumerate(corpus.shard_rows):
            table = pa.concat_tables([reading.schema.empty_table(), *islice(chunks, -(-rows // CHUNK_ROWS))])
            (place / shard_name(number)).write_table(table, ROW_GROUP)
            size += table.select(list(reading.view.fields)).nbytes
            if _failed_by_accident(table).any():
                retry.append(number)
            bar.update(rows)
    manifest = {"settings": reading.settings, "bytes_per_row": size / len(corpus), "retry": retry}
    (place / MANIFEST).write_json(manifest)


def _retry(corpus: Corpus, reading: Reading, place: Location) -> None:
    from mofkit.distributed.datasets import map_rows

    manifest, still_failing = (place / MANIFEST).read_json(), []
    for number in manifest["retry"]:
        table = (place / shard_name(number)).read_table()
        failed = _failed_by_accident(table)
        again = map_rows(reading, slices(corpus.shard(number).filter(failed)), reading.schema)
        rows = np.where(failed, len(table) + failed.cumsum() - 1, np.arange(len(table)))
        table = pa.concat_tables([table.cast(reading.schema), *again]).take(rows)
        (place / shard_name(number)).write_table(table, ROW_GROUP)
        if _failed_by_accident(table).any():
            still_failing.append(number)
    (place / MANIFEST).write_json(manifest | {"retry": still_failing})


def _failed_by_accident(table: pa.Table) -> np.ndarray:
    """Rows whose error may be the machine's, as when a process is killed for its memory."""
    from mofkit.distributed.datasets import CRASHED

    errors = table["error"].fill_null("").to_pylist()
    return np.array([error.startswith((CRASHED, _UNEXPECTED)) for error in errors], bool)
