"""The work of an update on the corpus's own shards. It reads and writes as few as it can."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from mofkit.data.corpus import writing
from mofkit.data.corpus.destination import Manifest
from mofkit.data.corpus.parsing import STORED
from mofkit.data.corpus.store import SHARDS, Corpus, shard_name
from mofkit.runtime.distributed.parts import Part, regrouped
from mofkit.runtime.distributed.rows import Writers
from mofkit.runtime.storage import Location
from mofkit_data.records import Record, read_mof, structure_record


def by_shard(corpus: Corpus, rows: Iterable[int]) -> Iterator[tuple[int, int, list[int]]]:
    """Each shard that has some of the rows: its number, its first row, and their places in it."""
    starts, wanted = np.cumsum([0, *corpus.shard_rows]).tolist(), np.array(sorted(rows), int)
    for number, own in enumerate(np.split(wanted, wanted.searchsorted(starts[1:-1]))):
        if len(own):
            yield number, starts[number], (own - starts[number]).tolist()


def stored_records(corpus: Corpus, rows: Iterable[int]) -> dict[int, Record]:
    return {
        start + place: record
        for number, start, places in by_shard(corpus, rows)
        for place, record in zip(places, _records(corpus.shard(number).take(places)), strict=True)
    }


def _records(shard: pa.Table) -> list[Record]:
    """With the doubts that a corpus of 0.4.0 did not store."""

    def checked(record: Record) -> Record:
        return record | structure_record(read_mof(record | {"mofid": None}).structure)

    return [checked(one) if one["numbers"] and "doubt" not in one else one for one in shard.to_pylist()]


def compositions(numbers: pa.ChunkedArray) -> list[float | None]:
    """A number that the cells of one formula share, and hardly any other."""
    return [np.mean(row.values.to_numpy().astype(float) ** 3) if row.is_valid else None for row in numbers]


def signatures(corpus: Corpus, wanted: Collection[float], writers: Writers) -> dict[int, Record]:
    """Of the rows with one of these compositions. No other can be the copy of a new structure."""
    shards = [*by_shard(corpus, range(len(corpus)))] if wanted and corpus.manifest["with_structure"] else []
    tasks = [partial(_signatures, corpus.unloaded(), number, start, wanted) for number, start, _ in shards]
    return {row: one for found in (writers.run(tasks) if tasks else []) for row, one in found.items()}


def _signatures(corpus: Corpus, number: int, start: int, wanted: Collection[float]) -> dict[int, Record]:
    from mofkit_data.crystal.duplicates import signature

    shard = corpus.shard(number)
    places = [place for place, own in enumerate(compositions(shard["numbers"])) if own in wanted]
    records = shard.take(pa.array(places, pa.int64())).to_pylist()
    found = (signature(read_mof(record | {"mofid": None, "doubt": None}).structure) for record in records)
    return {
        start + place: {"key": key, "vector": vector}
        for place, (key, vector) in zip(places, found, strict=True)
    }


def saved(records: Sequence[Record], writers: Writers) -> Part:
    return writers.scratch.save(pa.Table.from_pylist(records, STORED), ())[0]


def write_shards(
    corpus: Corpus, changed: Mapping[int, Record], appended: list[Part], out: Location, writers: Writers
) -> Manifest:
    """New rows get new shards, so that the others and their views stay as they are."""
    contents, places_of = {}, {}
    for number, start, places in by_shard(corpus, changed):
        records = _records(corpus.shard(number))
        contents[number] = [saved([changed.get(row, one) for row, one in enumerate(records, start)], writers)]
        places_of[number] = places
    count = sum(map(len, appended))
    sizes = [min(writing.SHARD_ROWS, count - start) for start in range(0, count, writing.SHARD_ROWS)]
    contents |= dict(enumerate(regrouped(appended, sizes), len(corpus.shard_rows)))

    tasks = [partial(writing.write_shard, out / SHARDS / shard_name(n), own) for n, own in contents.items()]
    revisions = dict(corpus.manifest.get("revisions", {}))
    for number, digest in zip(contents, writers.run(tasks) if tasks else [], strict=True):
        revision = [f"{number:05}-{digest.hex()[:16]}.parquet", places_of.get(number, [])]
        revisions[str(number)] = [*revisions.get(str(number), []), revision]
    unchanged = (number for number in range(len(corpus.shard_rows)) if number not in contents)
    return {
        "shards": [*corpus.shard_rows, *sizes],
        "revisions": revisions,
        "unstaged": [f"{SHARDS}/{shard_name(number)}" for number in unchanged],
    }
