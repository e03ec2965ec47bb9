"""What a sweep ranks its trials by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from optuna.study import StudyDirection

from mofkit.training.finishing import best_epoch
from mofkit.training.job import Epoch


@dataclass(frozen=True)
class Measure:
    key: str
    label: str
    direction: StudyDirection

    def of(self, history: Sequence[Epoch]) -> float:
        """At the epoch whose weights are kept."""
        return best_epoch(history)[self.key]

    def best(self, values: Mapping[int, float]) -> int:
        """The first among equals."""
        return (max if self.direction == StudyDirection.MAXIMIZE else min)(values, key=values.__getitem__)


ERROR = Measure("val_error", "validation error", StudyDirection.MINIMIZE)
# The twins' loss cannot compare trials: the projector's width and the redundancy's weight rescale it.
RETRIEVAL = Measure("val_retrieval", "retrieval", StudyDirection.MAXIMIZE)
