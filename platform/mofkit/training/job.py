"""One model to train, and what its training reports."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import numpy as safetensors

from mofkit.runtime.storage import Location
from mofkit_models.blueprint import Blueprint, Weights

if TYPE_CHECKING:
    from mofkit.config.settings import Running
    from mofkit.data.corpus.cached_view import CachedView

WARM_UP_RATE = 0.1
"""The encoders' share of their learning rate in a first cycle."""
Epoch = dict[str, float]
ENDS_CYCLE = "ends_cycle"
"""With `train.keep=ends`, it is 1 in the epochs that may be kept, and 0 in the others."""


def best_epoch(history: Sequence[Epoch]) -> Epoch:
    """The one whose weights are kept."""
    eligible = [epoch for epoch in history if epoch.get(ENDS_CYCLE, 1)] or history[-1:]
    return min(eligible, key=lambda epoch: epoch["val_error"])


class LostWorker(RuntimeError):
    """Another worker is gone. Ray Train starts the group again."""


@dataclass(frozen=True)
class Rows:
    numbers: np.ndarray
    """Their numbers in the corpus, ascending."""
    sizes: np.ndarray
    labels: np.ndarray
    features: np.ndarray


@dataclass(frozen=True)
class Progress:
    step: int
    steps: int
    history: list[Epoch]
    checkpoint: Location | None = None
    """The one that was just written."""


Report = Callable[[Progress], bool | None]
"""Called after each epoch, and about once a second within one. True stops the job, after a checkpoint."""


@dataclass(frozen=True)
class Job:
    folder: Location
    blueprint: Blueprint
    settings: Any
    """`Finetuning` or `Pretraining`. Trees have theirs in the blueprint."""
    running: "Running"
    seed: int
    views: list["CachedView"]
    train: Rows
    val: Rows
    scales: list[float]
    """The standard deviation of each target."""
    pretrained: Weights | None = None
    chances: np.ndarray | None = None
    """Each training row's chance to be in an epoch, unless every epoch has them all."""

    @property
    def weights_file(self) -> Location:
        """It exists once the job is done."""
        return self.folder / "weights.safetensors"

    def write_result(self, weights: Weights, history: list[Epoch]) -> None:
        (self.folder / "history.json").write_json({"history": history})
        self.weights_file.write(safetensors.save(weights))

    def weights(self) -> Weights:
        return safetensors.load(self.weights_file.read())

    def history(self) -> list[Epoch]:
        """Of a job that is done. mofkit 0.4.0 gave the file the second name."""
        files = (self.folder / name for name in ("history.json", "progress.json"))
        return next((file.read_json()["history"] for file in files if file.exists()), [])
