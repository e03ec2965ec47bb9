"""The bases of every model's and task's typed config."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

Views = dict[str, dict[str, Any]]
"""The names of views, each with its settings."""


@dataclass(frozen=True)
class Settings:
    """The docstring under each field is its entry in the reference page."""

    __pydantic_config__ = {"extra": "forbid", "use_attribute_docstrings": True, "allow_inf_nan": False}

    @property
    def views(self) -> Views:
        """Rows hold the fields of the first view, and each further view as the struct `<name>_view`."""
        return {}

    def views_beside(self, models: Sequence["Settings"]) -> Views:
        """In a run of these models, for a task whose view follows theirs."""
        return self.views

    def unused(self, tasks: Collection[str]) -> dict[str, str]:
        """The fields that have no effect in a run of these tasks, each with the condition that says why."""
        return {}


@dataclass(frozen=True)
class ModelConfig(Settings):
    view: ClassVar[str]
    """The name of the view that the model reads. One that reads several gives `views` instead."""
    view_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that are settings of that view."""
    free_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that may differ from those of a pretrained encoder, since no weight depends on them."""
    space: ClassVar[dict[str, Any]] = {}
    """The model's part of the default search space, as a space file would have it."""
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    """A plug-in's settings for each preset, as a `--config` file would have them."""

    def for_corpus(self, has_structures: bool) -> Self:
        """With every choice made that depends on what the corpus holds."""
        return self

    @property
    def views(self) -> Views:
        return {self.view: {name: getattr(self, name) for name in self.view_fields}}


@dataclass(frozen=True)
class TaskConfig(Settings):
    """Of a task that a setting adds to a run. Its settings go by the task's name, as `masked.weight` does."""

    weight: float = 1.0
    """The factor on this task's loss."""

    def __post_init__(self) -> None:
        if self.weight <= 0:
            raise ValueError(f"weight must be positive, not {self.weight}")
