"""Write parsed records as a corpus."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from mofkit.corpus.destination import new_corpus
from mofkit.corpus.parsing import STORED
from mofkit.corpus.store import DUPLICATES, INDEX, LABELS, REJECTED, SHARDS, shard_name
from mofkit.formats import VERSIONS
from mofkit.storage import Location
from mofkit_data.errors import InputError
from mofkit_data.results import csv_bytes
from mofkit_data.sameness import duplicate_groups

SHARD_ROWS = 2_048


def write_corpus(
    out: Location, parsed: Iterable[pa.Table], labels: pa.Table, overwrite: bool = False
) -> dict[str, Any]:
    """Returns the manifest. Nothing is written before there is a usable row."""
    rejected: list[pa.Table] = []
    shards = _shards(parsed, rejected)
    if (first_shard := next(shards, None)) is None:
        first = next((table.slice(0, 1).to_pylist()[0] for table in rejected if len(table)), None)
        raise InputError(
            f"no row can be used; {first['id']}: {first['error']}" if first else "no MOF was found"
        )
    return new_corpus(
        out, overwrite, lambda folder: _write_files(folder, chain([first_shard], shards), rejected, labels)
    )


def _write_files(
    out: Location, shards: Iterable[pa.Table], rejected: list[pa.Table], labels: pa.Table
) -> dict[str, Any]:
    summaries, hashes = [], []
    for number, shard in enumerate(shards):
        summaries.append(shard.select(["id", "mofid", "row", "key", "vector"]))
        hashes.append(_write_shard(out, number, shard.select(STORED.names)))

    summary, ends = pa.concat_tables(summaries), np.cumsum([*map(len, summaries)])
    summaries.clear()
    labels = labels.take(summary["row"]).set_column(0, "id", summary["id"])
    structures = _structure_groups(summary)
    summary = summary.drop_columns("vector")
    original = _originals(structures, labels)
    kept = original == np.arange(len(summary))
    masks = np.split(kept, ends[:-1])
    for number, mask in enumerate(masks):
        if not mask.all():
            shard = (out / SHARDS / shard_name(number)).read_table()
            hashes[number] = _write_shard(out, number, shard.filter(mask))

    index = summary.select(["id", "mofid"]).append_column("group", pa.array(_copies(summary, structures)))
    (out / INDEX).write_table(index.filter(kept))
    (out / LABELS).write_table(labels := labels.filter(kept))
    (out / REJECTED).write(csv_bytes(pa.concat_tables(rejected)))
    duplicates = pa.table({"id": summary["id"], "same_as": summary["id"].take(original)}).filter(~kept)
    (out / DUPLICATES).write(csv_bytes(duplicates))
    return {
        "format": VERSIONS["corpus"],
        "rows": len(labels),
        "with_structure": pc.count(summary["key"].filter(kept)).as_py(),
        "with_mofid": pc.count(summary["mofid"].filter(kept)).as_py(),
        "rejected": sum(map(len, rejected)),
        "duplicates": len(duplicates),
        "columns": labels.column_names[1:],
        "shards": [int(mask.sum()) for mask in masks],
        "hash": hashlib.sha256(b"".join([*hashes, csv_bytes(labels)])).hexdigest(),
    }


def _shards(parsed: Iterable[pa.Table], rejected: list[pa.Table]) -> Iterator[pa.Table]:
    waiting = None
    for chunk in parsed:
        failed = chunk["error"].is_valid()
        rejected.append(chunk.filter(failed).select(["id", "error"]))
        usable = chunk.filter(pc.invert(failed))
        waiting = usable if waiting is None else pa.concat_tables([waiting, usable])
        if len(waiting) >= SHARD_ROWS:
            yield waiting.take(np.arange(SHARD_ROWS))  # A copy: a slice would keep its whole window alive.
            waiting = waiting.slice(SHARD_ROWS)
    if waiting:
        yield waiting


def _write_shard(out: Location, number: int, shard: pa.Table) -> bytes:
    """Returns a hash of the content, whatever Parquet's encoding of it."""
    (out / SHARDS / shard_name(number)).write_table(shard)
    digest = hashlib.sha256(json.dumps(shard.select(["id", "mofid"]).to_pydict()).encode())
    for name in ("cell", "fractional", "numbers", "listed_bonds"):
        digest.update(pc.list_flatten(shard[name]).to_numpy().tobytes())
    if shard["doubt"].null_count < len(shard):
        digest.update(json.dumps(shard["doubt"].to_pylist()).encode())
    return digest.digest()


def _structure_groups(summary: pa.Table) -> np.ndarray:
    """Equal for rows with the same structure. A row without a structure is alone."""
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
    rows = np.arange(len(summary))
    links = []
    for values in (summary["id"], summary["mofid"], pa.chunked_array([structures])):
        first = pc.index_in(values, values.combine_chunks(), skip_nulls=True)
        links.append(pc.coalesce(first, pa.array(rows, pa.int32())).to_numpy())
    graph = coo_matrix((np.ones(3 * len(rows)), (np.tile(rows, 3), np.concatenate(links))), (len(rows),) * 2)
    return connected_components(graph, directed=False)[1]
