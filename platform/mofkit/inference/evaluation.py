"""The stored record of a model's training and test."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mofkit_data.errors import InputError
from mofkit_data.io.results import csv_bytes

EVALUATION_FOLDER = "evaluation"


@dataclass(frozen=True)
class Evaluation:
    """What a report needs. It holds the user's labels, so it goes with the run and not into the bundle."""

    histories: list[list[dict[str, float]]]
    predictions: pa.Table | None = None
    embeddings: np.ndarray | None = None
    """Of the first rows of `predictions`."""
    class_sizes: dict[str, list[int]] = field(default_factory=dict)
    """The rows of each class, target after target: in `all` the data, and in `train`."""

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "histories.json").write_text(json.dumps(self.histories))
        if self.class_sizes:
            (folder / "class_sizes.json").write_text(json.dumps(self.class_sizes))
        if self.predictions is not None and self.embeddings is not None:
            pq.write_table(self.predictions, folder / "test.parquet", compression="zstd")
            plain = [column.name for column in self.predictions.schema if not pa.types.is_list(column.type)]
            (folder / "test_predictions.csv").write_bytes(csv_bytes(self.predictions.select(plain)))
            np.save(folder / "embeddings.npy", self.embeddings.astype(np.float16))  # They only make a plot.

    @classmethod
    def read(cls, folder: Path) -> "Evaluation":
        try:
            histories = json.loads((folder / "histories.json").read_bytes())
            if not (folder / "test.parquet").exists():
                return cls(histories)
            sizes = folder / "class_sizes.json"
            return cls(
                histories,
                pq.read_table(folder / "test.parquet"),
                np.load(folder / "embeddings.npy").astype(np.float32),
                json.loads(sizes.read_bytes()) if sizes.exists() else {},
            )
        except (ValueError, EOFError, OSError) as error:
            raise InputError(f"the evaluation in {folder} is damaged: {str(error).splitlines()[0]}") from None
