"""Training jobs on a sample's rows, for a machine that has no corpus and no chemistry library."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.speed.models import Sample
from mofkit.config.resolving import Config
from mofkit.data.corpus.cached_view import ROW_GROUP, CachedView
from mofkit.data.corpus.store import shard_name
from mofkit.runtime.storage import Location
from mofkit.training.job import Job, Rows

SHARD_ROWS = 2_048
VALIDATION_EVERY = 20


def sample_job(sample: Sample, config: Config, rows: int, folder: Path) -> Job:
    """On `rows` rows, which repeat the sample's: Barlow Twins for two encoders, else the label."""
    order = np.random.default_rng(0).permutation(SHARD_ROWS) % len(sample.table)
    shard, numbers = sample.table.take(order), np.arange(rows)
    views = [_view(shard[model.view], rows, folder.parent / model.view) for model in config.models.values()]
    twins = len(views) == 2
    sizes = sum(view.summary()["size"].to_numpy()[:rows] / view.bytes_per_row for view in views)
    label = shard["label"].to_numpy()
    labels = np.zeros((rows, 0)) if twins else np.resize((label - label.mean()) / label.std(), (rows, 1))
    held_out = numbers % VALIDATION_EVERY == 0
    train, val = (
        Rows(numbers[part], sizes[part], labels[part], labels[part, :0]) for part in (~held_out, held_out)
    )
    blueprint = config.blueprint(numbers=labels.shape[1], **vars(sample.vocabulary))
    return Job(Location.of(folder), blueprint, config.train, config.run, 0, views, train, val, [1.0])


def _view(column: pa.ChunkedArray, rows: int, folder: Path) -> CachedView:
    """Every shard is a link to the first."""
    table, shards = pa.Table.from_struct_array(column), -(-rows // SHARD_ROWS)
    fields = [name for name in table.column_names if name not in ("traits", "note", "doubt")]
    first, *others = (folder / shard_name(number) for number in range(shards))
    if not first.exists():
        errors = pa.nulls(len(table), pa.string())
        Location.of(first).write_table(table.append_column("error", errors), ROW_GROUP)
    for other in others:
        if not other.exists():
            other.hardlink_to(first)
    return CachedView(
        Location.of(folder), [SHARD_ROWS] * shards, fields, table.select(fields).nbytes / len(table)
    )
