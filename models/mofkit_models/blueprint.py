"""All that is needed to build a model, short of its weights. It is stored in the bundle."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
import pyarrow as pa

from mofkit_models.registry import TREES, model_class

Weights = dict[str, np.ndarray]


class Model(Protocol):
    """A network or a set of trees, as prediction uses it. `features` holds extra standardised inputs."""

    def load_weights(self, weights: Weights) -> None: ...

    def infer(self, rows: pa.StructArray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Standardised targets or the classes' logits, and a network's embeddings. Trees give none."""

    def embed(self, rows: pa.StructArray, view: int = 0) -> np.ndarray: ...


@dataclass(frozen=True)
class Blueprint:
    task: Literal["regression", "classification", "twins"]
    models: dict[str, dict[str, Any]]
    """The config of each kind of model: two for twins, otherwise one."""
    outputs: int
    head: list[int] = field(default_factory=list)
    features: int = 0
    tokens: list[str] = field(default_factory=list)
    elements: list[list[float]] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return next(iter(self.models))

    @property
    def is_trees(self) -> bool:
        return self.kind in TREES

    def config(self, kind: str) -> Any:
        return model_class(kind).Config(**self.models[kind])

    def build(self) -> Any:
        if self.is_trees:
            return model_class(self.kind)(self)
        from mofkit_models.network import Network  # Trees predict without importing torch.

        return Network(self)
