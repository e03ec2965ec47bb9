"""Checkpoints: one safetensors file each, written whole or not at all.

The step is the position in the data and in the schedule, and with the seed it fixes the random state.
"""

import json
from dataclasses import dataclass, field

import numpy as np
from safetensors import numpy as safetensors

from mofkit.formats import VERSIONS, check_version
from mofkit.storage import Location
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

    def write(self, folder: Location) -> None:
        facts = {"format": VERSIONS["checkpoint"], "step": self.step}
        facts_json = json.dumps(facts | {"history": self.history, "epoch_sums": self.epoch_sums})
        arrays = {"facts": np.frombuffer(facts_json.encode(), np.uint8)}
        for part in ("network", "optimiser", "best"):
            arrays |= {f"{part}/{name}": array for name, array in getattr(self, part).items()}
        (folder / f"{PREFIX}{self.step:010}.safetensors").write(safetensors.save(arrays))
        prune(folder, KEPT)


def _names(folder: Location) -> list[str]:
    return [name for name in folder.names() if name.startswith(PREFIX)]


def latest_step(folder: Location) -> int:
    return max((int(name.removeprefix(PREFIX).partition(".")[0]) for name in _names(folder)), default=0)


def read_latest(folder: Location) -> Checkpoint:
    if not (names := _names(folder)):
        return Checkpoint()
    arrays = safetensors.load((folder / names[-1]).read())
    facts = json.loads(arrays.pop("facts").tobytes())
    check_version("checkpoint", facts.pop("format"), folder / names[-1])
    checkpoint = Checkpoint(**facts)
    for key, array in arrays.items():
        part, name = key.split("/", 1)
        getattr(checkpoint, part)[name] = array
    return checkpoint


def prune(folder: Location, kept: int) -> None:
    """Also removes what a killed writer left half done."""
    for name in [
        *_names(folder)[: -kept or None],
        *(name for name in folder.names() if name.endswith(".partial")),
    ]:
        (folder / name).remove()
