"""Write parsed records as a corpus."""

import hashlib
import json
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.config.formats import VERSIONS
from mofkit.data.corpus.copies import copy_groups, originals, structure_groups
from mofkit.data.corpus.destination import Manifest, new_corpus
from mofkit.data.corpus.parsing import STORED
from mofkit.data.corpus.store import DUPLICATES, INDEX, LABELS, REJECTED, SHARDS, shard_name
from mofkit.runtime.distributed.parts import Part, joined, regrouped
from mofkit.runtime.distributed.rows import Writers
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.io.results import csv_bytes
from mofkit_data.records import CHUNK_ROWS, STRUCTURE_FIELDS

SHARD_ROWS = 2_048


def write_corpus(
    out: Location,
    parsed: Callable[[Writers], Iterable[Part]],
    labels: pa.Table,
    overwrite: bool = False,
    on_ray: bool = False,
) -> Manifest:
    """`parsed` gives the records, each with its `row` in `labels` or with none."""

    def write(folder: Location, writers: Writers) -> Manifest:
        parts = list(parsed(writers))
        [(manifest, shards, label_text)] = writers.run(
            [partial(_write_tables, folder, parts, labels, SHARD_ROWS)]
        )
        files = (folder / SHARDS / shard_name(number) for number in count())
        hashes = writers.run([partial(write_shard, next(files), shard) for shard in shards])
        return manifest | {"hash": hashlib.sha256(b"".join([*hashes, label_text])).hexdigest()}

    return new_corpus(out, overwrite, write, on_ray)


def _write_tables(
    out: Location, parts: list[Part], labels: pa.Table, shard_rows: int
) -> tuple[Manifest, list[list[Part]], bytes]:
    """Writes all but the shards, and returns the rows of each."""
    usable, summary, rejected = _sorted_out(parts)
    labels = labels.take(summary["row"]).set_column(0, "id", summary["id"])
    structures = structure_groups(summary)
    summary = summary.drop_columns("vector")
    original = originals(structures, labels)
    kept = original == np.arange(len(summary))
    sizes = [int(kept[start : start + shard_rows].sum()) for start in range(0, len(kept), shard_rows)]
    masks = np.split(kept, np.cumsum([*map(len, usable)]))
    shards = regrouped((part[mask] for part, mask in zip(usable, masks, strict=False)), sizes)

    (out / INDEX).write_table(index_of(summary, copy_groups(summary, structures)).filter(kept))
    (out / LABELS).write_table(labels := labels.filter(kept))
    (out / REJECTED).write(csv_bytes(rejected))
    duplicates = pa.table({"id": summary["id"], "same_as": summary["id"].take(original)}).filter(~kept)
    (out / DUPLICATES).write(csv_bytes(duplicates))
    manifest = {
        "format": VERSIONS["corpus"],
        "rows": len(labels),
        "with_structure": pc.count(summary["key"].filter(kept)).as_py(),
        "with_mofid": pc.count(summary["mofid"].filter(kept)).as_py(),
        "rejected": len(rejected),
        "duplicates": len(duplicates),
        "columns": labels.column_names[1:],
        "shards": sizes,
    }
    return manifest, list(shards), csv_bytes(labels)


def index_of(summary: pa.Table, groups: np.ndarray) -> pa.Table:
    return summary.select(["id", "mofid", "checksum"]).add_column(2, "group", pa.array(groups))


def _sorted_out(parts: list[Part]) -> tuple[list[Part], pa.Table, pa.Table]:
    """The usable rows, what tells copies among them, and the rejected rows."""
    usable, summaries, failures = [], [], []
    for part in filter(len, parts):
        table = part.read(["id", "mofid", "row", "key", "vector", "checksum", "error"])
        worked = np.asarray(table["error"].is_null())
        usable.append(part[worked])
        summaries.append(table.filter(worked))
        failures.append(table.select(["id", "error"]).filter(~worked))
    if not usable:
        raise InputError("no MOF was found")
    rejected = pa.concat_tables(failures)
    if not any(usable):
        raise InputError(f"no row can be used; {rejected['id'][0]}: {rejected['error'][0]}")
    return usable, pa.concat_tables(summaries), rejected


def write_shard(file: Location, parts: list[Part]) -> bytes:
    """Returns a hash of the content, whatever Parquet's encoding of it."""
    file.write_table(shard := joined(parts, STORED), CHUNK_ROWS)
    digest = hashlib.sha256(json.dumps(shard.select(["id", "mofid"]).to_pydict()).encode())
    for name in STRUCTURE_FIELDS:
        digest.update(pc.list_flatten(shard[name]).to_numpy().tobytes())
    if shard["doubt"].null_count < len(shard):
        digest.update(json.dumps(shard["doubt"].to_pylist()).encode())
    return digest.digest()
