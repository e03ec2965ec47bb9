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
from mofkit.data.corpus.destination import Manifest, new_corpus
from mofkit.data.corpus.parsing import STORED
from mofkit.data.corpus.store import DUPLICATES, INDEX, LABELS, REJECTED, SHARDS, shard_name
from mofkit.runtime.distributed.parts import Part, joined, regrouped
from mofkit.runtime.distributed.rows import Writers
from mofkit.runtime.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.io.results import csv_bytes
from mofkit_data.records import CHUNK_ROWS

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
        hashes = writers.run([partial(_write_shard, next(files), shard) for shard in shards])
        return manifest | {"hash": hashlib.sha256(b"".join([*hashes, label_text])).hexdigest()}

    return new_corpus(out, overwrite, write, on_ray)


def _write_tables(
    out: Location, parts: list[Part], labels: pa.Table, shard_rows: int
) -> tuple[Manifest, list[list[Part]], bytes]:
    """Writes all but the shards, and returns the rows of each."""
    usable, summary, rejected = _sorted_out(parts)
    labels = labels.take(summary["row"]).set_column(0, "id", summary["id"])
    structures = _structure_groups(summary)
    summary = summary.drop_columns("vector")
    original = _originals(structures, labels)
    kept = original == np.arange(len(summary))
    sizes = [int(kept[start : start + shard_rows].sum()) for start in range(0, len(kept), shard_rows)]
    masks = np.split(kept, np.cumsum([*map(len, usable)]))
    shards = regrouped((part[mask] for part, mask in zip(usable, masks, strict=False)), sizes)

    index = summary.select(["id", "mofid"]).append_column("group", pa.array(_copies(summary, structures)))
    (out / INDEX).write_table(index.filter(kept))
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


def _sorted_out(parts: list[Part]) -> tuple[list[Part], pa.Table, pa.Table]:
    """The usable rows, what tells copies among them, and the rejected rows."""
    usable, summaries, failures = [], [], []
    for part in filter(len, parts):
        table = part.read(["id", "mofid", "row", "key", "vector", "error"])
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


def _write_shard(file: Location, parts: list[Part]) -> bytes:
    """Returns a hash of the content, whatever Parquet's encoding of it."""
    file.write_table(shard := joined(parts, STORED), CHUNK_ROWS)
    digest = hashlib.sha256(json.dumps(shard.select(["id", "mofid"]).to_pydict()).encode())
    for name in ("cell", "fractional", "numbers", "listed_bonds"):
        digest.update(pc.list_flatten(shard[name]).to_numpy().tobytes())
    if shard["doubt"].null_count < len(shard):
        digest.update(json.dumps(shard["doubt"].to_pylist()).encode())
    return digest.digest()


def _structure_groups(summary: pa.Table) -> np.ndarray:
    """Equal for rows with the same structure. A row without a structure is alone."""
    from mofkit_data.crystal.duplicates import duplicate_groups

    groups = np.arange(len(summary))
    rows = np.flatnonzero(summary["key"].is_valid())
    if len(rows):
        vectors = np.concatenate([chunk.flatten() for chunk in summary["vector"].chunks]).reshape(
            len(rows), -1
        )
        formulas = summary["key"].drop_null().combine_chunks().dictionary_encode().indices
        groups[rows] = len(summary) + duplicate_groups(formulas.to_numpy(), vectors)
    return groups


def _originals(structures: np.ndarray, labels: pa.Table) -> np.ndarray:
    """For each row the one that stays in its place: itself, unless it is an unlabelled duplicate."""
    labelled = np.zeros(len(labels), bool)
    for column in labels.columns[1:]:
        labelled |= np.asarray(column.is_valid())
    order = np.argsort(~labelled, kind="stable")
    groups, first = np.unique(structures[order], return_index=True)
    return np.where(labelled, np.arange(len(labels)), order[first][np.searchsorted(groups, structures)])


def _copies(summary: pa.Table, structures: np.ndarray) -> np.ndarray:
    """Rows are copies of one MOF if they share an id, a MOFid or a structure."""
    from scipy.sparse import coo_matrix  # Slow to import, and on Ray only one worker needs it.
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(summary))
    links = []
    for values in (summary["id"], summary["mofid"], pa.chunked_array([structures])):
        first = pc.index_in(values, values.combine_chunks(), skip_nulls=True)
        links.append(pc.coalesce(first, pa.array(rows, pa.int32())).to_numpy())
    graph = coo_matrix((np.ones(3 * len(rows)), (np.tile(rows, 3), np.concatenate(links))), (len(rows),) * 2)
    return connected_components(graph, directed=False)[1]
