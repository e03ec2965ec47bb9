"""Structure files and corpora as chunks of records, which whoever sees them can read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from mofkit.data.corpus.cached_view import CachedView, views_at_hand
from mofkit.data.corpus.store import MANIFEST, Corpus
from mofkit.runtime.console import say
from mofkit.runtime.distributed.chunks import Chunk, Report, Stamp, Stream
from mofkit.runtime.storage import Location
from mofkit_data.records import CHUNK_ROWS, Record, batched, chunked
from mofkit_data.sources import CifFile, FileOnDisk, cif_files, is_archive, listed_files

if TYPE_CHECKING:
    from mofkit_data.view_spec import ViewSpec

Entry = Record | FileOnDisk
# A larger file is most likely a trajectory or a database, whose structures should not all go to one task.
_LARGEST_SINGLE_FILE = 2**20


def file_record(file: CifFile) -> Record:
    return {"id": file.id, "cif": file.content, "error": file.error}


def file_entries(source: Path, silent: bool = False, skipped: Path | None = None) -> Iterator[Entry | Stream]:
    if source.is_file() and (is_archive(source.name) or source.stat().st_size > _LARGEST_SINGLE_FILE):
        stamp = Stamp.of(Location.of(source))
        yield Stream(stamp, partial(_tables, source, Path.cwd(), silent=silent))
        return
    for file in listed_files(source, None if silent else say, skipped):
        yield file if isinstance(file, FileOnDisk) else file_record(file)


def _tables(source: Path, folder: Path, report: Report, silent: bool) -> Iterator[pa.Table]:
    return chunked(map(file_record, cif_files(source, None if silent else report, folder)))


def count_structures(sources: Iterable[Path], enough: int, is_known: Callable[[str], bool]) -> int:
    """Those whose id is not known, up to `enough`. A small file counts as one, unread."""
    count = 0
    for file in (file for file in chain.from_iterable(map(listed_files, sources)) if not is_known(file.id)):
        count += len(file.read()) if isinstance(file, FileOnDisk) and file.size > _LARGEST_SINGLE_FILE else 1
        if count >= enough:
            break
    return count


def gathered(items: Iterable[Entry | Chunk]) -> Iterator[Chunk]:
    """Runs of entries become chunks."""
    for are_entries, run in groupby(items, lambda item: isinstance(item, dict | FileOnDisk)):
        alike: Iterator[Any] = run
        yield from map(_Entries, batched(alike, _size)) if are_entries else alike


def _size(entry: Entry) -> int:
    return entry.size if isinstance(entry, FileOnDisk) else len(entry.get("cif") or b"")


def records_of(entry: Entry | Stream) -> Iterable[Record]:
    if isinstance(entry, Stream):
        return (record for table in entry.read() for record in table.to_pylist())
    return map(file_record, entry.read()) if isinstance(entry, FileOnDisk) else [entry]


@dataclass(frozen=True)
class _Entries:
    entries: list[Entry]

    def is_visible(self) -> bool:
        return all(entry.is_visible() for entry in self.entries if isinstance(entry, FileOnDisk))

    def read(self) -> Iterator[pa.Table]:
        return chunked(chain.from_iterable(map(records_of, self.entries)))


def corpus_chunks(
    corpus: Corpus,
    carried: Mapping[str, pa.ChunkedArray] | None = None,
    skipped: Collection[int] = (),
    readings: Iterable["ViewSpec"] = (),
) -> Iterator[Chunk]:
    """`carried` are further columns, of all the corpus's rows. `skipped` are shards.

    Each of the `readings` that the corpus has cached comes along as a column, named by its key.
    """
    views = views_at_hand(corpus, readings)
    stamp, bare, first = Stamp.of(corpus.location / MANIFEST), corpus.unloaded(), 0
    for shard, rows in enumerate(corpus.shard_rows):
        stamps = [stamp, *(Stamp.of(view.file(shard)) for view in views.values())]
        for start in range(0, 0 if shard in skipped else rows, CHUNK_ROWS):
            count = min(CHUNK_ROWS, rows - start)
            columns = pa.table(carried or {}).slice(first + start, count)
            yield _ShardRows(stamps, bare, shard, range(start, start + count), columns, views)
        first += rows


@dataclass(frozen=True)
class _ShardRows:
    stamps: list[Stamp]
    corpus: Corpus
    shard: int
    rows: range
    carried: pa.Table
    views: dict[str, CachedView]

    def is_visible(self) -> bool:
        return all(map(Stamp.holds, self.stamps))

    def read(self) -> Iterator[pa.Table]:
        table = self.corpus.shard(self.shard, self.rows)
        for name in self.carried.column_names:
            table = table.append_column(name, self.carried[name])
        for key, view in self.views.items():
            numbers = np.add(self.rows, sum(self.corpus.shard_rows[: self.shard]))
            table = table.append_column(key, view.read(numbers).to_struct_array())
        yield table
