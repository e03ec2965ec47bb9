"""A run's encoders with the heads of its tasks."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from mofkit_models.batch import Batch, BatchSum, Terms
from mofkit_models.blueprint import Blueprint, Weights, rows_by_reader
from mofkit_models.device import to_device
from mofkit_models.encoders.base import INFERENCE_SIZE, Encoded, Encoder, Vocabulary
from mofkit_models.kernels.linear import full_precision
from mofkit_models.kernels.norm import fixed_statistics
from mofkit_models.registry import model_class, task_class
from mofkit_models.replay import side_by_side
from mofkit_models.tasks.base import LabelTask, Outputs, Task

GPU_INFERENCE_SIZE = 32 * INFERENCE_SIZE


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        vocabulary = Vocabulary(blueprint.tokens, blueprint.elements)
        self.kind, self.views = blueprint.kind, blueprint.views()
        self.parts: dict[str, Encoder] = {
            kind: model_class(kind)(blueprint.config(kind), vocabulary) for kind in blueprint.models
        }
        self.tasks: dict[str, Task] = {
            name: task_class(name)(blueprint.config(name), self.parts, blueprint) for name in blueprint.tasks
        }
        self.encoders = nn.ModuleDict(self.parts)
        self.heads = nn.ModuleList(head for task in self.tasks.values() for head in task.heads)
        self.sums = nn.ModuleList(task.total for task in self.tasks.values())
        for encoder in self.parts.values():
            encoder.replayable &= all(task.replayable for task in self.tasks.values())

    def collate(self, views: Sequence[pa.StructArray], features: np.ndarray, labels: np.ndarray) -> Batch:
        rows = rows_by_reader(self.views, views)
        return {
            **{kind: encoder.collate(rows[kind]) for kind, encoder in self.parts.items()},
            "features": torch.tensor(features),
            "tasks": {name: task.collate(rows.get(name), labels) for name, task in self.tasks.items()},
        }

    def forward(self, batch: Batch) -> dict[str, Outputs]:
        """Each task's outputs. The tasks that corrupt nothing share one pass of the encoders."""
        for task in self.tasks.values() if self.training else ():
            batch = task.augment(batch)
        own = {name: batch | batch["tasks"][name] for name in self.tasks}
        corrupted = {name: task.corrupt(own[name], self.training) for name, task in self.tasks.items()}
        sharing = [task for name, task in self.tasks.items() if not corrupted[name]]
        shared = self._encode(batch, [*self.parts], sharing) if sharing else {}
        outputs = {}
        for name, task in self.tasks.items():
            encoded = shared
            if other := corrupted[name]:
                changed = [kind for kind in self.parts if other[kind] is not batch[kind]]
                with fixed_statistics(self.encoders):
                    encoded = self._encode(other, changed, [task])
            # bfloat16 would round a prediction to three digits.
            with full_precision(batch["features"].device):
                outputs[name] = task.outputs(encoded, other or own[name])
        return outputs

    def _encode(self, batch: Batch, kinds: Sequence[str], tasks: Sequence[Task]) -> dict[str, Encoded]:
        dtype = next(self.parameters()).dtype

        def encode(kind: str) -> Encoded:
            if any(task.reads_items for task in tasks):
                return Encoded(*(vectors.to(dtype) for vectors in self.parts[kind].encode(batch[kind])))
            mofs = self.parts[kind](batch[kind]).to(dtype)
            return Encoded(mofs, mofs[:0])

        works = [partial(encode, kind) for kind in kinds]
        return dict(zip(kinds, side_by_side(works, batch["features"].device), strict=True))

    def loss(self, outputs: dict[str, Outputs]) -> Terms:
        with full_precision(next(self.parameters()).device):
            return self._combined({name: task.loss(outputs[name]) for name, task in self.tasks.items()})

    def scores(self, batches: Sequence[dict[str, Outputs]]) -> dict[str, float]:
        """From the outputs of every worker's batches, so no sum spans the workers."""
        scores = {}
        for name, task in self.tasks.items():
            alone = copy(task)
            alone.total = BatchSum()
            joined = {key: torch.cat([batch[name][key] for batch in batches]) for key in batches[0][name]}
            scores[name] = alone.scores(joined)
        error = sum(own.pop("error", 0) for own in scores.values())
        return {name: float(score) for name, score in (self._combined(scores) | {"error": error}).items()}

    def _combined(self, terms: dict[str, dict[str, Any]]) -> dict[str, Any]:
        """Of several tasks, `loss` is the weighted sum, and each one's own is `<task>_loss`."""
        combined = {name: term for own in terms.values() for name, term in own.items()}
        if len(terms) == 1:
            return combined
        weights = {name: getattr(task.config, "weight", 1) for name, task in self.tasks.items()}
        total = sum(weights[name] * own["loss"] for name, own in terms.items())
        return combined | {f"{name}_loss": own["loss"] for name, own in terms.items()} | {"loss": total}

    def load_weights(self, weights: Weights) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        self.eval()

    def start_from(self, pretrained: Weights) -> None:
        copy_weights(self.encoders, pretrained, "encoders.")

    @torch.inference_mode()
    def infer(self, rows: pa.StructArray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        embeddings, extra = self._embeddings(rows, self.kind), torch.tensor(features)
        outputs = [
            one.predict(embeddings, extra) for one in self.tasks.values() if isinstance(one, LabelTask)
        ]
        return torch.cat(outputs, 1).cpu().numpy(), embeddings.cpu().numpy()

    @torch.inference_mode()
    def embed(self, rows: pa.StructArray, kind: str | None = None) -> np.ndarray:
        return self._embeddings(rows, kind or self.kind).cpu().numpy()

    def _embeddings(self, rows: pa.StructArray, kind: str) -> Tensor:
        encoder, device = self.parts[kind], next(self.parameters()).device
        parts = passes(rows, encoder.inference_size if device.type == "cpu" else GPU_INFERENCE_SIZE)
        return torch.cat([encoder(to_device(encoder.collate(rows[part]), device)) for part in parts])


def copy_weights(module: nn.Module, weights: Weights, prefix: str = "") -> None:
    """Those of new tokens, and of an input that is new, keep their start."""
    for name, tensor in module.state_dict(prefix=prefix).items():
        if name in weights:
            old = torch.tensor(weights[name])
            shared = slice(min(len(old), len(tensor))) if old.ndim else ...
            tensor[shared] = old[shared]


def passes(rows: pa.StructArray, size: int = INFERENCE_SIZE) -> Iterator[slice]:
    numbers = np.cumsum(rows.field("size").to_numpy()) // size
    cuts = np.flatnonzero(np.diff(numbers)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(rows)]))
