"""Compute a view of every row of a corpus, and keep it beside the corpus."""

from functools import partial

import numpy as np
import pyarrow as pa

from mofkit.data.corpus.cached_view import ROW_GROUP
from mofkit.data.corpus.chunks import corpus_chunks
from mofkit.data.corpus.store import MANIFEST, VIEWS, Corpus, shard_name, views_name
from mofkit.runtime.console import progress, say
from mofkit.runtime.distributed.parts import Part, joined, regrouped
from mofkit.runtime.distributed.rows import CRASHED, map_chunks, needs_ray, writing_in
from mofkit.runtime.storage import Location
from mofkit_data.records import UNEXPECTED, slices
from mofkit_data.view_spec import ViewSpec


def up_to_date(corpus: Corpus, reading: ViewSpec) -> Location:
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


def _compute(corpus: Corpus, reading: ViewSpec, place: Location) -> None:
    with (
        writing_in(place, needs_ray(corpus.manifest["with_structure"], len(corpus))) as writers,
        progress(f"Computing {reading.name}", len(corpus)) as bar,
    ):
        parts = []
        for part, _ in writers.parts(reading, corpus_chunks(corpus), ()):
            parts.append(part)
            bar.update(len(part))
        write = partial(_write_shard, reading.schema, list(reading.view.fields))
        groups = enumerate(regrouped(parts, corpus.shard_rows))
        sizes, failed = zip(
            *writers.run([partial(write, group, place / shard_name(n)) for n, group in groups]), strict=True
        )
    retry = np.flatnonzero(failed).tolist()
    manifest = {"settings": reading.settings, "bytes_per_row": sum(sizes) / len(corpus), "retry": retry}
    (place / MANIFEST).write_json(manifest)


def _write_shard(schema: pa.Schema, fields: list[str], parts: list[Part], file: Location) -> tuple[int, bool]:
    """Returns the size of the model's fields, and whether some row should be tried again."""
    file.write_table(table := joined(parts, schema), ROW_GROUP)
    return table.select(fields).nbytes, bool(_failed_by_accident(table).any())


def _retry(corpus: Corpus, reading: ViewSpec, place: Location) -> None:
    manifest, still_failing = (place / MANIFEST).read_json(), []
    for number in manifest["retry"]:
        table = (place / shard_name(number)).read_table()
        failed = _failed_by_accident(table)
        on_ray = CRASHED in table["error"].to_pylist() or needs_ray(failed.sum(), 0)
        again = map_chunks(reading, slices(corpus.shard(number).filter(failed)), on_ray)
        rows = np.where(failed, len(table) + failed.cumsum() - 1, np.arange(len(table)))
        table = pa.concat_tables([table.cast(reading.schema), *again]).take(rows)
        (place / shard_name(number)).write_table(table, ROW_GROUP)
        if _failed_by_accident(table).any():
            still_failing.append(number)
    (place / MANIFEST).write_json(manifest | {"retry": still_failing})


def _failed_by_accident(table: pa.Table) -> np.ndarray:
    """Rows whose error may be the machine's, as when a process is killed for its memory."""
    errors = table["error"].fill_null("").to_pylist()
    return np.array([error.startswith((CRASHED, UNEXPECTED)) for error in errors], bool)
