"""Compute a view of every row of a corpus, and keep it beside the corpus."""

import hashlib
from functools import partial

import numpy as np
import pyarrow as pa

from mofkit.data.corpus.cached_view import ROW_GROUP
from mofkit.data.corpus.chunks import corpus_chunks
from mofkit.data.corpus.store import MANIFEST, VIEWS, Corpus, views_of
from mofkit.runtime.console import progress, say
from mofkit.runtime.distributed.parts import Part, joined, regrouped
from mofkit.runtime.distributed.rows import CRASHED, FEW_STRUCTURES, map_chunks, needs_ray, writing_in
from mofkit.runtime.storage import Location
from mofkit_data.records import UNEXPECTED, slices
from mofkit_data.view_spec import ViewSpec


def manifest_name(corpus: Corpus) -> str:
    """A view has a manifest for each set of rows that the corpus has had."""
    if not corpus.manifest.get("revisions"):
        return MANIFEST
    return f"{hashlib.sha256(''.join(corpus.view_files).encode()).hexdigest()[:12]}.{MANIFEST}"


def is_cached(corpus: Corpus, reading: ViewSpec) -> bool:
    """Whether little or nothing is left to compute: at most the few rows of an update."""

    def lacking(place: Location) -> int:
        viewed = _viewed_shards(corpus, place)
        return sum(len(viewed[n][1]) if n in viewed else rows for n, rows in enumerate(corpus.shard_rows))

    return any(lacking(place) <= min(FEW_STRUCTURES, len(corpus) / 10) for place in _places(corpus, reading))


def up_to_date(corpus: Corpus, reading: ViewSpec) -> Location:
    places, manifest = _places(corpus, reading), manifest_name(corpus)
    for place in places:
        if (place / manifest).exists() and not (place / manifest).read_json()["retry"]:
            return place
    place = next(filter(Location.is_writable, places[:-1]), places[-1])
    if corpus.spare_views and place != places[0]:
        say(f"The corpus is read-only, so its views are kept in {corpus.spare_views}.")
        corpus.spare_views.keep_out_of_uploads()
    (_retry if (place / manifest).exists() else _complete)(corpus, reading, place)
    return place


def _places(corpus: Corpus, reading: ViewSpec) -> list[Location]:
    homes = [corpus.location / VIEWS, *filter(None, [corpus.spare_views])]
    return [home / views_of(corpus.manifest) / reading.key for home in homes]


def _viewed_shards(corpus: Corpus, place: Location) -> dict[int, tuple[str, list[int]]]:
    """For each shard that was viewed before an update, its newest file and the rows changed since."""
    present, viewed = set(place.names()), {}
    for number in range(len(corpus.shard_rows) if _manifests(place) else 0):
        changed: list[int] = []
        for file, rows in reversed(corpus.revisions(number)):
            if file in present:
                viewed[number] = file, changed
                break
            changed += rows
    return viewed


def _manifests(place: Location) -> list[str]:
    return [name for name in place.names() if name.endswith(MANIFEST)]


def _complete(corpus: Corpus, reading: ViewSpec, place: Location) -> None:
    viewed, files = _viewed_shards(corpus, place), corpus.view_files
    size, retry = _compute(corpus, reading, place, {*viewed}) if len(viewed) < len(files) else (0, [])
    row_size = (place / _manifests(place)[-1]).read_json()["bytes_per_row"] if viewed else 0
    for number, (file, changed) in viewed.items():
        if file != files[number]:
            table = (place / file).read_table()
            table = _recomputed(corpus, reading, number, table, np.isin(np.arange(len(table)), changed))
            (place / files[number]).write_table(table, ROW_GROUP)
        size += row_size * corpus.shard_rows[number]
        if _failed_by_accident((place / files[number]).read_table(["error"])).any():
            retry.append(number)
    manifest = {"settings": reading.settings, "bytes_per_row": size / len(corpus), "retry": retry}
    (place / manifest_name(corpus)).write_json(manifest)


def _compute(corpus: Corpus, reading: ViewSpec, place: Location, viewed: set[int]) -> tuple[int, list[int]]:
    """Returns the size of the other shards, and those of them with a row to try again."""
    shards = {number: rows for number, rows in enumerate(corpus.shard_rows) if number not in viewed}
    count, files = sum(shards.values()), corpus.view_files
    with (
        writing_in(place, needs_ray(min(corpus.manifest["with_structure"], count), count)) as writers,
        progress(f"Computing {reading.name}", count) as bar,
    ):
        parts = []
        for part, _ in writers.parts(reading, corpus_chunks(corpus, skipped=viewed), ()):
            parts.append(part)
            bar.update(len(part))
        write = partial(_write_shard, reading.schema, list(reading.view.fields))
        groups = zip(shards, regrouped(parts, shards.values()), strict=True)
        sizes, failed = zip(
            *writers.run([partial(write, group, place / files[n]) for n, group in groups]), strict=True
        )
    return sum(sizes), [number for number, again in zip(shards, failed, strict=True) if again]


def _write_shard(schema: pa.Schema, fields: list[str], parts: list[Part], file: Location) -> tuple[int, bool]:
    """Returns the size of the model's fields, and whether some row should be tried again."""
    file.write_table(table := joined(parts, schema), ROW_GROUP)
    return table.select(fields).nbytes, bool(_failed_by_accident(table).any())


def _retry(corpus: Corpus, reading: ViewSpec, place: Location) -> None:
    manifest, still_failing = (place / manifest_name(corpus)).read_json(), []
    for number in manifest["retry"]:
        table = (file := place / corpus.view_files[number]).read_table()
        table = _recomputed(corpus, reading, number, table, _failed_by_accident(table))
        file.write_table(table, ROW_GROUP)
        if _failed_by_accident(table).any():
            still_failing.append(number)
    (place / manifest_name(corpus)).write_json(manifest | {"retry": still_failing})


def _recomputed(
    corpus: Corpus, reading: ViewSpec, shard: int, table: pa.Table, stale: np.ndarray
) -> pa.Table:
    on_ray = CRASHED in table["error"].filter(stale).to_pylist() or needs_ray(stale.sum(), 0)
    again = map_chunks(reading, slices(corpus.shard(shard).filter(stale)), on_ray)
    rows = np.where(stale, len(table) + stale.cumsum() - 1, np.arange(len(table)))
    return pa.concat_tables([table.cast(reading.schema), *again]).take(rows)


def _failed_by_accident(table: pa.Table) -> np.ndarray:
    """Rows whose error may be the machine's, as when a process is killed for its memory."""
    errors = table["error"].fill_null("").to_pylist()
    return np.array([error.startswith((CRASHED, UNEXPECTED)) for error in errors], bool)
