"""The stored record of a model's training and test."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mofkit_data.errors import InputError
from mofkit_data.results import write_results

EVALUATION_FOLDER = "evaluation"


@dataclass(frozen=True)
class Evaluation:
    """What a report needs. It holds the user's labels, so it goes with the run and not into the bundle."""

    histories: list[list[dict[str, float]]]
    predictions: pa.Table | None = None
    embeddings: np.ndarray | None = None
    """Of the first rows of `predictions`."""

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "histories.json").write_text(json.dumps(self.histories))
        if self.predictions is not None and self.embeddings is not None:
            pq.write_table(self.predictions, folder / "test.parquet", compression="zstd")
            plain = [field.name for field in self.predictions.schema if not pa.types.is_list(field.type)]
            write_results([self.predictions.select(plain)], folder / "test_predictions.csv")
            np.save(folder / "embeddings.npy", self.embeddings)

    @classmethod
    def read(cls, folder: Path) -> "Evaluation":
        try:
            histories = json.loads((folder / "histories.json").read_bytes())
            if not (folder / "test.parquet").exists():
                return cls(histories)
            return cls(histories, pq.read_table(folder / "test.parquet"), np.load(folder / "embeddings.npy"))
        except (ValueError, EOFError, OSError) as error:
            raise InputError(f"the evaluation in {folder} is damaged: {str(error).splitlines()[0]}") from None
