"""Reading a corpus."""

import os
from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa

from mofkit.formats import check_version
from mofkit.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.records import slices

MANIFEST = "manifest.json"
UNFINISHED = "unfinished"
INDEX = "index.parquet"
LABELS = "labels.parquet"
SHARDS = "shards"
VIEWS = "views"


def shard_name(number: int) -> str:
    return f"{number:05}.parquet"


def is_corpus(location: Location) -> bool:
    return (location / SHARDS).exists() and any((location / name).exists() for name in (MANIFEST, UNFINISHED))


class Corpus:
    def __init__(self, place: str | os.PathLike[str]) -> None:
        self.location = Location.of(place)
        if not (self.location / MANIFEST).exists():
            if (self.location / UNFINISHED).exists():
                raise InputError(f"{place} is an unfinished corpus; run `mofkit prepare` for it again")
            raise InputError(f"{place} is not a corpus; make one with `mofkit prepare --out CORPUS`")
        self.manifest = (self.location / MANIFEST).read_json()
        check_version("corpus", self.manifest.get("format"), place)
        self.hash: str = self.manifest["hash"]
        self.shard_rows: list[int] = self.manifest["shards"]

    def __len__(self) -> int:
        return sum(self.shard_rows)

    @cached_property
    def index(self) -> pa.Table:
        """`id`, `mofid`, and a `group` number that copies of one MOF share."""
        return (self.location / INDEX).read_table()

    @cached_property
    def labels(self) -> pa.Table:
        """`id` and the user's other columns, as text."""
        return (self.location / LABELS).read_table()

    def records(self) -> Iterator[pa.Table]:
        for number in range(len(self.shard_rows)):
            yield from slices((self.location / SHARDS / shard_name(number)).read_table())
