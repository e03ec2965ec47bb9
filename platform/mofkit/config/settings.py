"""The settings that are not a model's own. The docstring under each is its entry in the reference."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

STRICT = {"extra": "forbid", "use_attribute_docstrings": True, "allow_inf_nan": False}


@dataclass(frozen=True)
class Optimisation:
    __pydantic_config__ = STRICT

    epochs: PositiveInt = 60
    """Passes over the training rows."""
    warm_up: Annotated[float, Field(ge=0, lt=1)] = 0
    """The fraction of epochs in a first cycle, in which the encoders train at a tenth of their rate."""
    keep: Literal["best", "ends"] = "best"
    """best keeps the best epoch on validation. ends picks among the ends of cycles, for small data."""
    batch_size: PositiveInt = 48
    """The rows in one step, summed over all workers."""
    learning_rate: PositiveFloat = 2e-3
    """The encoders' learning rate, at the schedule's peak."""
    head_learning_rate: PositiveFloat | None = None
    """The head's learning rate, if it differs."""
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    """one-cycle rises for a tenth of the steps, then falls along a cosine."""
    optimiser: Literal["adam", "adamw", "muon"] = "adamw"
    """adam adds weight decay to the gradient. muon is adamw with orthogonalised steps for matrices."""
    weight_decay: NonNegativeFloat = 0.01
    """The weight decay coefficient."""
    clip: PositiveFloat | None = 1.0
    """Clip each step's gradient to this norm."""
    precision: Literal["auto", "float32", "float64", "bfloat16"] = "auto"
    """auto is bfloat16 on a GPU or CPU that has it, else float32. Prediction always runs in float32."""


@dataclass(frozen=True)
class Finetuning(Optimisation):
    head: tuple[PositiveInt, ...] = (256, 128)
    """The widths of the head's hidden layers."""


@dataclass(frozen=True)
class Pretraining(Optimisation):
    validation_share: float = Field(default=0.05, gt=0, lt=1)
    """The fraction of rows held out for validation."""
    family_rows: PositiveInt | None = None
    """Sample at most this many rows with the same elements and net in each epoch."""


@dataclass(frozen=True)
class Running:
    """A run may resume with other values of these."""

    __pydantic_config__ = STRICT

    device: Literal["auto", "cpu", "gpu"] = "auto"
    """auto takes the cluster's GPUs if it has any."""
    threads: PositiveInt | None = None
    """CPU threads for each worker. By default the workers divide the CPUs, up to 8 each."""
    replay: bool = True
    """On one GPU, replay the steps as CUDA graphs, so that the host does not launch each small kernel."""
    checkpoint_seconds: NonNegativeFloat = 300
    """The seconds between checkpoints within an epoch. Each epoch ends with one too."""
    memory_mb: NonNegativeFloat = 1024
    """Rows that fit in this many MB stay in memory. More are streamed, and are less well shuffled."""
    max_failures: NonNegativeInt = 10
    """How many lost workers or nodes a run survives."""
