"""All that is needed to build a model, short of its weights. It is stored in the bundle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from mofkit_models.registry import ENCODERS, TREES, kind_of, model_class, task_class
from mofkit_models.settings import Views

Weights = dict[str, np.ndarray]


class Examples(NamedTuple):
    """For a model that is fitted to all its rows at once."""

    rows: pa.StructArray
    features: np.ndarray
    labels: np.ndarray


class Model(Protocol):
    """A model of any kind, as prediction uses it. `features` holds extra standardised inputs."""

    def load_weights(self, weights: Weights) -> None: ...

    def infer(self, rows: pa.StructArray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The standardised numbers followed by each class target's logits; and the embeddings."""

    def embed(self, rows: pa.StructArray, kind: str | None = None) -> np.ndarray: ...


@dataclass(frozen=True)
class Blueprint:
    models: dict[str, dict[str, Any]]
    """The config of each model, by its name in the registry: two for twins, otherwise one."""
    tasks: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The config of each task of a network. Other models learn the targets alone."""
    numbers: int = 0
    """How many targets are numbers. They come first."""
    classes: list[int] = field(default_factory=list)
    """The number of classes of each further target."""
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

    @property
    def is_network(self) -> bool:
        return kind_of(self.kind) in ENCODERS

    def config(self, name: str) -> Any:
        """Of a model or a task."""
        if name in self.models:
            return model_class(name).Config(**self.models[name])
        return task_class(name).Config(**self.tasks[name])

    def views(self) -> dict[str, Views]:
        """What each model reads, and then each task. A run lists its views in this order."""
        configs = {name: self.config(name) for name in (*self.models, *self.tasks)}
        models = [configs[name] for name in self.models]
        return {name: config.views_beside(models) for name, config in configs.items()}

    def build(self) -> Any:
        if not self.is_network:
            return model_class(self.kind)(self)
        from mofkit_models.network import Network  # Trees predict without importing torch.

        return Network(self)


def rows_by_reader(views: dict[str, Views], columns: Iterable[pa.StructArray]) -> dict[str, pa.StructArray]:
    """From one column for each view of `Blueprint.views`, the rows of each model or task that reads any."""
    rest = iter(columns)
    return {name: nested([*own], [*islice(rest, len(own))]) for name, own in views.items() if own}


def nested(names: Sequence[str], columns: Sequence[pa.StructArray]) -> pa.StructArray:
    """The fields of the first view, and each further view as the struct `<name>_view`."""
    first, *others = columns
    if not others:
        return first
    return pa.StructArray.from_arrays(
        [*first.flatten(), *others], [*first.type.names, *(f"{name}_view" for name in names[1:])]
    )
