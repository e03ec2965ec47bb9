"""Encoders with their heads: one for a property, two for Barlow Twins."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn

from mofkit_models.batch import Batch
from mofkit_models.blueprint import Blueprint, Weights
from mofkit_models.encoders.base import Encoder, Vocabulary
from mofkit_models.registry import encoder_class
from mofkit_models.replay import side_by_side

# The tokens or edges of one inference pass: enough for fast matrix products, few enough for the cache.
INFERENCE_SIZE = 4_096


def perceptron(widths: Sequence[int]) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Network(nn.Module):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__()
        vocabulary = Vocabulary(blueprint.tokens, blueprint.elements)
        self.twins = blueprint.task == "twins"
        self.parts: dict[str, Encoder] = {
            kind: encoder_class(kind)(blueprint.config(kind), vocabulary) for kind in blueprint.models
        }
        self.encoders = nn.ModuleDict(self.parts)
        self.heads = nn.ModuleList(
            perceptron([encoder.embedding_width + blueprint.features, *blueprint.head, blueprint.outputs])
            for encoder in self.parts.values()
        )

    def collate(self, views: Sequence[pa.StructArray], features: np.ndarray) -> Batch:
        encoders = zip(self.parts.items(), views, strict=True)
        batch: Batch = {kind: encoder.collate(rows) for (kind, encoder), rows in encoders}
        return batch | {"features": torch.tensor(features)}

    def forward(self, batch: Batch) -> Tensor:
        features = batch["features"]
        encoders = [partial(encoder, batch[kind]) for kind, encoder in self.parts.items()]
        return self._answers(side_by_side(encoders, features.device), features)

    def _answers(self, embeddings: list[Tensor], features: Tensor) -> Tensor:
        outputs = []
        for embedding, head in zip(embeddings, self.heads, strict=True):
            # Never in reduced precision: bfloat16 would round a prediction to three digits.
            with torch.autocast(embedding.device.type, enabled=False):
                dtype = next(head.parameters()).dtype
                outputs.append(head(torch.cat([embedding.to(dtype), features.to(dtype)], 1)))
        return torch.stack(outputs, 1) if self.twins else outputs[0]

    def load_weights(self, weights: Weights) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        self.eval()

    def start_from(self, pretrained: Weights) -> None:
        """Take the encoders' weights. Rows for tokens that are new keep their random start."""
        for name, tensor in self.encoders.state_dict(prefix="encoders.").items():
            old = torch.tensor(pretrained[name])
            (tensor[: len(old)] if old.ndim else tensor).copy_(old)

    @torch.inference_mode()
    def infer(self, rows: pa.StructArray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        embeddings = self.embed(rows)
        return self._answers([torch.from_numpy(embeddings)], torch.tensor(features)).numpy(), embeddings

    @torch.inference_mode()
    def embed(self, rows: pa.StructArray, view: int = 0) -> np.ndarray:
        encoder = list(self.parts.values())[view]
        return np.concatenate([encoder(encoder.collate(rows[part])) for part in passes(rows)])


def passes(rows: pa.StructArray) -> Iterator[slice]:
    numbers = np.cumsum(rows.field("size").to_numpy()) // INFERENCE_SIZE
    cuts = np.flatnonzero(np.diff(numbers)) + 1
    return (slice(*ends) for ends in pairwise([0, *cuts.tolist(), len(rows)]))
