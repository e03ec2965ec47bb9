"""Reading a corpus."""

import bisect
import copy
import csv
import io
import os
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeVar

import pyarrow as pa

from mofkit.config.formats import check_version
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.records import slices

MANIFEST = "manifest.json"
UNFINISHED = "unfinished"
INDEX = "index.parquet"
LABELS = "labels.parquet"
REJECTED = "rejected.csv"
DUPLICATES = "duplicates.csv"
REPLACED = "replaced.csv"
SHARDS = "shards"
VIEWS = "views"
STAGING = ".staging"
Content = TypeVar("Content")


def shard_name(number: int) -> str:
    return f"{number:05}.parquet"


def is_corpus(location: Location) -> bool:
    return (location / SHARDS).exists() and any((location / name).exists() for name in (MANIFEST, UNFINISHED))


def views_name(corpus_hash: str) -> str:
    """Views are kept by the content that they show, so that none outlives its rows under the same name."""
    return corpus_hash[:16]


def views_of(manifest: dict[str, Any]) -> str:
    """An updated corpus goes on with the views of the corpus that it began as."""
    return manifest.get("views") or views_name(manifest.get("hash", ""))


def _rows_of(shard: Location, rows: range) -> pa.Table:
    with shard.parquet() as file:
        starts = [0, *accumulate(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))]
        groups = range(bisect.bisect(starts, rows.start) - 1, bisect.bisect_left(starts, rows.stop))
        return file.read_row_groups(groups).slice(rows.start - starts[groups.start], len(rows))


class Corpus:
    """It gives the rows that it had when it was opened, or an `InputError`."""

    def __init__(self, place: str | os.PathLike[str], spare_views: Location | None = None) -> None:
        """`spare_views` takes the views if the corpus is read-only."""
        self.location, self.spare_views = Location.of(place), spare_views
        if not (self.location / MANIFEST).exists():
            if (self.location / UNFINISHED).exists():
                raise InputError(f"{place} is an unfinished corpus; run `mofkit prepare` for it again")
            raise InputError(f"{place} is not a corpus; make one with `mofkit prepare --out CORPUS`")
        self.manifest = (self.location / MANIFEST).read_json()
        check_version("corpus", self.manifest.get("format"), place)
        self.hash: str = self.manifest["hash"]
        self.shard_rows: list[int] = self.manifest["shards"]
        self.open_views: dict[str, Any] = {}

    def __len__(self) -> int:
        return sum(self.shard_rows)

    @cached_property
    def index(self) -> pa.Table:
        """`id`, `mofid`, a `group` number that copies of one MOF share, and perhaps its file's `checksum`."""
        return self._read(INDEX, Location.read_table)

    @cached_property
    def labels(self) -> pa.Table:
        """`id` and the user's other columns, as text."""
        return self._read(LABELS, Location.read_table)

    def listed(self, name: str) -> list[dict[str, str]]:
        """The rows of one of its CSV files."""
        content = self._read(name, lambda file: file.read() if file.exists() else b"")
        return list(csv.DictReader(io.StringIO(content.decode(), newline="")))

    def revisions(self, shard: int) -> list[tuple[str, list[int]]]:
        """Each version of a shard, oldest first: its views' file name, and the rows that it changed."""
        return [(shard_name(shard), []), *self.manifest.get("revisions", {}).get(str(shard), [])]

    @property
    def view_files(self) -> list[str]:
        return [self.revisions(shard)[-1][0] for shard in range(len(self.shard_rows))]

    def unloaded(self) -> "Corpus":
        """A copy that is cheap to send to a worker."""
        bare = copy.copy(self)
        bare.open_views = {}
        for name in ("index", "labels"):
            vars(bare).pop(name, None)
        return bare

    def shard(self, number: int, rows: range | None = None) -> pa.Table:
        name = f"{SHARDS}/{shard_name(number)}"
        return self._read(name, lambda file: _rows_of(file, rows) if rows else file.read_table())

    def records(self) -> Iterator[pa.Table]:
        for number in range(len(self.shard_rows)):
            yield from slices(self.shard(number))

    def _read(self, name: str, read: Callable[[Location], Content]) -> Content:
        """The manifest changes before any file does, so a file is ours if it is still the same afterwards."""
        while True:
            file = self._file(name)
            try:
                content = read(file)
            except (OSError, pa.ArrowException):
                if self._file(name) == file:
                    raise
            else:
                if self._file(name) == file:
                    return content

    def _file(self, name: str) -> Location:
        try:
            manifest = (self.location / MANIFEST).read_json()
        except FileNotFoundError:
            manifest = {}
        if manifest.get("hash") != self.hash:
            raise InputError(
                f"the corpus {self.location} was updated, replaced or deleted while in use; "
                "run the command again"
            )
        is_staged = "staged" in manifest and name not in manifest.get("unstaged", ())
        return (self.location / STAGING / manifest["staged"] if is_staged else self.location) / name
