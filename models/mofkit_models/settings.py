"""The base of every model's typed config."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self


@dataclass(frozen=True)
class ModelConfig:
    """The docstring under each field is its entry in the reference page."""

    __pydantic_config__ = {"extra": "forbid", "use_attribute_docstrings": True}

    view: ClassVar[str]
    """The name of the view that the model reads."""
    view_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that are settings of that view."""
    free_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that may differ from those of a pretrained encoder, since no weight depends on them."""
    space: ClassVar[dict[str, Any]] = {}
    """The model's part of the default search space, as a space file would have it."""

    def for_corpus(self, has_structures: bool) -> Self:
        """With every choice made that depends on what the corpus holds."""
        return self

    @property
    def view_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.view_fields}
