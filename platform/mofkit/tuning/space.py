"""A search space: for each setting `{low, high}`, with `log: true` if need be, or `{choices: [...]}`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from optuna import Trial
from pydantic import BaseModel, ValidationError, model_validator

from mofkit.config.resolving import Flat, read_yaml
from mofkit.training.recipe import Recipe
from mofkit_data.errors import InputError

LEARNING_RATE_REACH = 4
WEIGHT_DECAY = "train.weight_decay"
# The optimisers whose decay is decoupled from the gradient, with the range that is searched.
WEIGHT_DECAYS = {"adamw": (1e-3, 0.3), "muon": (1e-2, 1.0)}
_RANGE_KEYS = {"low", "high", "log", "choices"}


class Range(BaseModel, extra="forbid"):
    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: list[Any] = []

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.choices and self.low is None and self.high is None and not self.log:
            return self
        if self.choices or self.low is None or self.high is None or self.low > self.high:
            raise ValueError("give a list of choices, or low and high with low <= high")
        if self.log and self.low <= 0:
            raise ValueError("a logarithmic range must lie above zero")
        return self

    def holds(self, value: Any) -> bool:
        if self.choices:
            return _stored(value) in map(_stored, self.choices)
        return isinstance(value, int | float) and self.low <= value <= self.high  # type: ignore[operator]

    def widened_to(self, value: Any) -> "Range":
        if self.holds(value):
            return self
        if self.choices:
            return Range(choices=[*self.choices, value])
        ends: list[Any] = [self.low, self.high, value]
        low, _, high = sorted(ends)
        return Range(low=low, high=high, log=self.log and value > 0)


def _stored(value: Any) -> Any:
    """A study holds no lists."""
    return json.dumps(value) if isinstance(value, list | tuple) else value


@dataclass(frozen=True)
class Space:
    ranges: dict[str, Range]
    defaults: Flat

    def only(self, keys: Iterable[str]) -> "Space":
        return Space({key: self.ranges[key] for key in keys}, self.defaults)

    def changes_views(self, recipe: Recipe) -> bool:
        for key, span in self.ranges.items():
            for value in span.choices or (span.low, span.high):
                with suppress(InputError):
                    if any(
                        one not in recipe.readings() for one in recipe.with_settings({key: value}).readings()
                    ):
                        return True
        return False

    def point(self, changes: Flat) -> Flat:
        """The defaults with these changes, as far as the ranges hold them, and as a study stores them."""
        values = self.defaults | changes
        return {key: _stored(values[key]) for key, span in self.ranges.items() if span.holds(values[key])}

    def suggest(self, trial: Trial, prefix: str = "") -> Flat:
        settings: Flat = {}
        for key, span in self.ranges.items():
            if span.choices:
                stored = {_stored(choice): choice for choice in span.choices}
                settings[key] = stored[trial.suggest_categorical(prefix + key, list(stored))]
            else:
                suggest: Any = (
                    trial.suggest_int if isinstance(self.defaults[key], int) else trial.suggest_float
                )
                settings[key] = suggest(prefix + key, span.low, span.high, log=span.log)
        return settings


def search_space(recipe: Recipe, file: str | None) -> Space:
    defaults = recipe.config.flat()
    if not file:
        spans = {key: Range(**span).widened_to(defaults[key]) for key, span in _default_ranges(recipe)}
        return Space(spans, defaults)
    ranges = {}
    for key, span in _entries(read_yaml(file)):
        try:
            ranges[recipe.config.full_name(key)] = Range.model_validate(span)
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(f"{file}, {key}: {cause}") from None
    if not ranges:
        raise InputError(f"{file} names no setting to search")
    recipe.config.require_use(ranges)
    if "train.validation_share" in ranges:
        raise InputError(f"{file}: train.validation_share cannot be searched, as all trials share one split")
    if fixed := next((key for key in ranges if key not in defaults or key in _fixed(recipe)), None):
        raise InputError(
            f"{file}: {fixed} cannot be searched, as --from fixes it or it does not shape the model"
        )
    return Space(ranges, defaults)


def _entries(nested: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, Mapping) and not _RANGE_KEYS & set(value):
            yield from _entries(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", {"choices": value} if isinstance(value, list) else value


def _fixed(recipe: Recipe) -> set[str]:
    sizes = [recipe.pretrained.sizes(kind) for kind in recipe.config.kinds] if recipe.pretrained else []
    return {f"model.{name}" for names in sizes for name in names}


def _default_ranges(recipe: Recipe) -> Iterator[tuple[str, dict[str, Any]]]:
    config = recipe.config
    for kind, model in config.models.items():
        for key, span in model.space.items():
            if key not in _fixed(recipe):
                yield config.kinds[kind] + key.removeprefix("model"), span
    if config.train:
        rate, size = config.train.learning_rate, config.train.batch_size
        yield (
            "train.learning_rate",
            {"low": rate / LEARNING_RATE_REACH, "high": rate * LEARNING_RATE_REACH, "log": True},
        )
        yield "train.batch_size", {"choices": sorted({max(2, size // 2), size, size * 2})}
        if ends := WEIGHT_DECAYS.get(config.train.optimiser):
            yield WEIGHT_DECAY, {"low": ends[0], "high": ends[1], "log": True}
