"""What a sweep ranks its trials by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from mofkit.training.job import Epoch, best_epoch


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    mode: Literal["min", "max"]

    @property
    def metric(self) -> str:
        """The name of `of` in Ray Tune and MLflow."""
        return f"best_{self.key}"

    def of(self, history: Sequence[Epoch]) -> float:
        """At the epoch whose weights are kept."""
        return best_epoch(history)[self.key]

    def best(self, values: Mapping[int, float]) -> int:
        """The first among equals."""
        return (max if self.mode == "max" else min)(values, key=values.__getitem__)


ERROR = Measure("val_error", "validation error", "min")
# The twins' loss cannot compare trials: the projector's width and the redundancy's weight rescale it.
RETRIEVAL = Measure("val_retrieval", "retrieval", "max")
