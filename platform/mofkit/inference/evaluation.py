"""The stored record of a model's training and test."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mofkit.data.labels.columns import evaluation_column
from mofkit.data.labels.scaling import Target
from mofkit_data.errors import InputError
from mofkit_data.io.results import csv_bytes

EVALUATION_FOLDER = "evaluation"


def with_labels(
    results: pa.Table,
    targets: Sequence[Target],
    labels: np.ndarray,
    groups: Any,
    known: np.ndarray | None = None,
    fold: int = 0,
) -> pa.Table:
    """The columns of `predict`, and those that scores need. `labels` is (rows, targets); NaN is blank.

    The plain guess is the median or the commonest class of the `known` labels, by default of `labels`.
    """
    columns = {"fold": np.full(len(results), fold), "group": np.asarray(groups)}
    for target, truth, seen in zip(targets, labels.T, (labels if known is None else known).T, strict=True):
        blank = np.isnan(truth)
        guess: Any = target.guess(seen)
        if target.name in results.column_names:
            # A row that the model leaves blank cannot be scored, but one that no net fits is a miss.
            blank = blank | np.asarray(results["in_domain" if target.classes else target.name].is_null())
        if target.classes:
            truth, guess = (
                np.array(target.classes)[np.nan_to_num(truth).astype(int)],
                target.classes[int(guess)],
            )
        columns[f"{target.name}_true"] = pa.array(truth, mask=blank)
        columns[f"{target.name}_guess"] = np.full(len(results), guess)
    for name, cells in columns.items():
        results = results.append_column(evaluation_column(name, targets), pa.array(cells))
    return results


@dataclass(frozen=True)
class Evaluation:
    """What a report needs. It holds the user's labels, so it goes with the run and not into the bundle."""

    histories: list[list[dict[str, float]]]
    predictions: pa.Table | None = None
    embeddings: np.ndarray | None = None
    """Of the first rows of `predictions`."""
    class_sizes: dict[str, list[int]] = field(default_factory=dict)
    """The rows of each class, target after target: in `all` the data, and in `train`."""
    training: pa.Table | None = None
    """The rows that shaped the model: `id`, `mofid`, the labels, and their `place` among the landmarks."""

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "histories.json").write_text(json.dumps(self.histories))
        if self.class_sizes:
            (folder / "class_sizes.json").write_text(json.dumps(self.class_sizes))
        if self.training is not None:
            pq.write_table(self.training, folder / "training.parquet", compression="zstd")
        if self.predictions is not None and self.embeddings is not None:
            pq.write_table(self.predictions, folder / "test.parquet", compression="zstd")
            plain = [column.name for column in self.predictions.schema if not pa.types.is_list(column.type)]
            (folder / "test_predictions.csv").write_bytes(csv_bytes(self.predictions.select(plain)))
            np.save(folder / "embeddings.npy", self.embeddings.astype(np.float16))  # They only make a plot.

    @classmethod
    def read(cls, folder: Path) -> "Evaluation":
        try:
            histories = json.loads((folder / "histories.json").read_bytes())
            training = pq.read_table(file) if (file := folder / "training.parquet").exists() else None
            if not (folder / "test.parquet").exists():
                return cls(histories, training=training)
            sizes = folder / "class_sizes.json"
            return cls(
                histories,
                pq.read_table(folder / "test.parquet"),
                np.load(folder / "embeddings.npy").astype(np.float32),
                json.loads(sizes.read_bytes()) if sizes.exists() else {},
                training,
            )
        except (ValueError, EOFError, OSError) as error:
            raise InputError(f"the evaluation in {folder} is damaged: {str(error).splitlines()[0]}") from None
