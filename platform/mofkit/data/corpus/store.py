"""Reading a corpus."""

import bisect
import copy
import os
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any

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
SHARDS = "shards"
VIEWS = "views"
STAGING = ".staging"


def shard_name(number: int) -> str:
    return f"{number:05}.parquet"


def is_corpus(location: Location) -> bool:
    return (location / SHARDS).exists() and any((location / name).exists() for name in (MANIFEST, UNFINISHED))


def views_name(corpus_hash: str) -> str:
    """Views are kept by the content that they show, so that none outlives its rows under the same name."""
    return corpus_hash[:16]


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
        """`id`, `mofid`, and a `group` number that copies of one MOF share."""
        return self._read(INDEX)

    @cached_property
    def labels(self) -> pa.Table:
        """`id` and the user's other columns, as text."""
        return self._read(LABELS)

    def unloaded(self) -> "Corpus":
        """A copy that is cheap to send to a worker."""
        bare = copy.copy(self)
        bare.open_views = {}
        for name in ("index", "labels"):
            vars(bare).pop(name, None)
        return bare

    def shard(self, number: int, rows: range | None = None) -> pa.Table:
        return self._read(f"{SHARDS}/{shard_name(number)}", rows)

    def records(self) -> Iterator[pa.Table]:
        for number in range(len(self.shard_rows)):
            yield from slices(self.shard(number))

    def _read(self, name: str, rows: range | None = None) -> pa.Table:
        """The manifest changes before any file does, so a file is ours if it is still the same afterwards."""
        while True:
            folder = self._folder()
            try:
                table = _rows_of(folder / name, rows) if rows else (folder / name).read_table()
            except (OSError, pa.ArrowException):
                if self._folder() == folder:
                    raise
            else:
                if self._folder() == folder:
                    return table

    def _folder(self) -> Location:
        try:
            manifest = (self.location / MANIFEST).read_json()
        except FileNotFoundError:
            manifest = {}
        if manifest.get("hash") != self.hash:
            raise InputError(
                f"the corpus {self.location} was replaced or deleted while in use; run the command again"
            )
        return self.location / STAGING / manifest["staged"] if "staged" in manifest else self.location
