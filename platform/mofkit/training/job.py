"""One model to train, and the folder through which its workers and the driver talk."""

import uuid
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from safetensors import numpy as safetensors

from mofkit.corpus.cached_view import CachedView
from mofkit.settings import Running
from mofkit.storage import Location
from mofkit_models.blueprint import Blueprint, Weights

Epoch = dict[str, float]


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
    step: int = 0
    steps: int = 0
    history: list[Epoch] = field(default_factory=list)


@dataclass(frozen=True)
class Job:
    folder: Location
    blueprint: Blueprint
    settings: Any
    """`Finetuning` or `Pretraining`. Trees have theirs in the blueprint."""
    running: Running
    seed: int
    views: list[CachedView]
    train: Rows
    val: Rows
    scales: list[float]
    """The standard deviation of each target."""
    pretrained: Weights | None = None
    attempt: str = field(default_factory=lambda: uuid.uuid4().hex[:8])

    @property
    def weights_file(self) -> Location:
        """It exists once the job is done."""
        return self.folder / "weights.safetensors"

    @property
    def stop_file(self) -> Location:
        return self.folder / f"stop-{self.attempt}"

    @property
    def failure_file(self) -> Location:
        """Holds the cause of a failure that another try would not mend."""
        return self.folder / f"failure-{self.attempt}.txt"

    def weights(self) -> Weights:
        return safetensors.load(self.weights_file.read())

    def progress(self) -> Progress:
        file = self.folder / "progress.json"
        return Progress(**file.read_json()) if file.exists() else Progress()

    def report(self, progress: Progress) -> None:
        (self.folder / "progress.json").write_json(vars(progress))
