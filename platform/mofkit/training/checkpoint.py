"""Checkpoints: a folder each, with one safetensors file that is written whole or not at all.

The step is the position in the data and in the schedule, and with the seed it fixes the random state.
"""

import json
from dataclasses import dataclass, field

import numpy as np
from safetensors import numpy as safetensors

from mofkit.config.formats import VERSIONS, check_version
from mofkit.runtime.storage import Location
from mofkit.training.job import Epoch
from mofkit_models.blueprint import Weights

KEPT = 2
PREFIX = "checkpoint-"


@dataclass
class Checkpoint:
    step: int = 0
    history: list[Epoch] = field(default_factory=list)
    epoch_sums: Epoch = field(default_factory=dict)
    """The seconds and loss terms of the epoch so far."""
    network: Weights = field(default_factory=dict)
    optimiser: Weights = field(default_factory=dict)
    best: Weights = field(default_factory=dict)
    """The network at its best epoch so far."""

    def write(self, folder: Location) -> Location:
        facts = {"format": VERSIONS["checkpoint"], "step": self.step}
        facts_json = json.dumps(facts | {"history": self.history, "epoch_sums": self.epoch_sums})
        arrays = {"facts": np.frombuffer(facts_json.encode(), np.uint8)}
        for part in ("network", "optimiser", "best"):
            arrays |= {f"{part}/{name}": array for name, array in getattr(self, part).items()}
        place = folder / f"{PREFIX}{self.step:010}"
        _file(place).write(safetensors.save(arrays))
        return place


def read(place: Location) -> Checkpoint:
    arrays = safetensors.load(_file(place).read())
    facts = json.loads(arrays.pop("facts").tobytes())
    check_version("checkpoint", facts.pop("format"), place)
    checkpoint = Checkpoint(**facts)
    for key, array in arrays.items():
        part, name = key.split("/", 1)
        getattr(checkpoint, part)[name] = array
    return checkpoint


def read_latest(folder: Location) -> Checkpoint:
    return read(folder / names[-1]) if (names := _whole(folder)) else Checkpoint()


def latest_step(folder: Location) -> int:
    return max((int(name.removeprefix(PREFIX).partition(".")[0]) for name in _whole(folder)), default=0)


def prune(folder: Location, kept: int) -> None:
    """Also removes what a killed writer left half done."""
    latest = _whole(folder)[-kept:] if kept else []
    for name in folder.names():
        if name not in latest and (name.startswith(PREFIX) or name.endswith(".partial")):
            (folder / name).remove()


def _whole(folder: Location) -> list[str]:
    return [name for name in folder.names() if name.startswith(PREFIX) and _file(folder / name).exists()]


def _file(place: Location) -> Location:
    """A checkpoint of mofkit 0.4.0 is the file alone."""
    return place if place.uri.endswith(".safetensors") else place / "state.safetensors"


@dataclass(frozen=True)
class Checkpoints:
    """How the loop keeps them, where Ray Train does not."""

    folder: Location

    def restore(self) -> Checkpoint:
        return read_latest(self.folder)

    def prune(self, kept: int) -> None:
        prune(self.folder, kept)
