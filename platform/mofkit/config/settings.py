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
    """The share of the epochs that form a first cycle, with a tenth of the encoders' learning rate."""
    keep: Literal["best", "ends"] = "best"
    """Keep the best epoch on validation, or the best that ends a cycle: few rows choose badly among many."""
    batch_size: PositiveInt = 48
    """The rows of one step, over all workers."""
    learning_rate: PositiveFloat = 2e-3
    """The encoders' learning rate, at the schedule's peak."""
    head_learning_rate: PositiveFloat | None = None
    """The head's, if it differs."""
    schedule: Literal["constant", "one-cycle"] = "one-cycle"
    """One cycle rises for a tenth of the steps, then falls along a cosine."""
    optimiser: Literal["adam", "adamw", "muon"] = "adamw"
    """adam counts weight decay in the gradient. muon is adamw with orthogonalised steps for matrices."""
    weight_decay: NonNegativeFloat = 0.01
    """The pull of each weight towards zero."""
    clip: PositiveFloat | None = 1.0
    """The greatest norm of a step's gradient."""
    precision: Literal["auto", "float32", "float64", "bfloat16"] = "auto"
    """auto is bfloat16 on a GPU or CPU that has it, else float32. Prediction always runs in float32."""


@dataclass(frozen=True)
class Finetuning(Optimisation):
    head: tuple[PositiveInt, ...] = (256, 128)
    """The widths of the head's hidden layers."""


@dataclass(frozen=True)
class Pretraining(Optimisation):
    validation_share: float = Field(default=0.05, gt=0, lt=1)
    """The share of rows that is held out."""
    family_rows: PositiveInt | None = None
    """The most rows with the same elements and net in one epoch. The others take turns."""


@dataclass(frozen=True)
class Running:
    """These leave the model as it is, so a run may resume with other values."""

    __pydantic_config__ = STRICT

    device: Literal["auto", "cpu", "gpu"] = "auto"
    """auto takes the cluster's GPUs if it has any."""
    threads: PositiveInt | None = None
    """The CPUs of each worker. By default the workers share the cluster's, up to 8 each."""
    replay: bool = True
    """On one GPU, replay the steps as CUDA graphs, so that the host does not launch each small kernel."""
    checkpoint_seconds: NonNegativeFloat = 300
    """The time between checkpoints within an epoch. Each epoch ends with one too."""
    memory_mb: NonNegativeFloat = 1024
    """A worker keeps its rows in memory if they fit in this, and otherwise streams them each epoch."""
    max_failures: NonNegativeInt = 10
    """How many lost workers or nodes a run survives."""
