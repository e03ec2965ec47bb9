"""Between the user's units and the numbers that a model sees. Both are stored in the bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

# An input whose values span this factor, as pressures do, is read on a logarithmic scale.
WIDE_RANGE = 20


@dataclass(frozen=True)
class Target:
    name: str
    unit: str | None = None
    log: bool = False
    minimum: float | None = None
    classes: list[str] = field(default_factory=list)
    mean: float = 0.0
    std: float = 1.0
    offset: float = 0.0
    """Added before the logarithm, so that a member of a blend can learn that of labels that reach zero."""
    class_weights: list[float] = field(default_factory=list)
    """If any: classes are ranked by their probabilities times these."""
    learnt: int = 0
    """If above 0: members learn only the first so many classes. Rarer nets are left to their ranker."""

    @property
    def outputs(self) -> int:
        """A member's logits."""
        return self.learnt or len(self.classes)

    def fitted(self, values: np.ndarray) -> "Target":
        if self.class_weights:
            sizes = self.class_sizes(values)
            return replace(
                self, class_weights=[sum(sizes) / len(sizes) / size if size else 0 for size in sizes]
            )
        if self.classes:
            return self
        plain = np.log(values + self.offset) if self.log else values
        return replace(self, mean=float(np.nanmean(plain)), std=float(np.nanstd(plain)))

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.learnt:
            return np.where(values < self.learnt, values, np.nan)
        return ((np.log(values + self.offset) if self.log else values) - self.mean) / self.std

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values = outputs * self.std + self.mean
        values = np.exp(values) - self.offset if self.log else values
        return values if self.minimum is None else np.maximum(values, self.minimum)

    def class_sizes(self, values: np.ndarray) -> list[int]:
        return np.bincount(values[~np.isnan(values)].astype(int), minlength=len(self.classes)).tolist()

    def guess(self, values: np.ndarray) -> float:
        """What a model that learnt nothing says: the median, or the number of the commonest class."""
        if self.classes or np.isnan(values).all():
            return float(np.argmax(self.class_sizes(values) or [0]))
        return float(np.nanmedian(values))


@dataclass(frozen=True)
class Feature:
    name: str
    low: float
    high: float
    log_above: float | None = None
    mean: float = 0.0
    std: float = 1.0

    @classmethod
    def fitted(cls, name: str, values: np.ndarray) -> "Feature":
        low, high = float(values.min()), float(values.max())
        unscaled = cls(name, low, high, low if 0 < low * WIDE_RANGE <= high else None)
        plain = unscaled.encode(values)
        return replace(unscaled, mean=float(plain.mean()), std=float(plain.std()) or 1.0)

    def encode(self, values: np.ndarray) -> np.ndarray:
        # Unlike the logarithm, arcsinh takes whatever value a later user gives.
        plain = np.arcsinh(values / self.log_above) if self.log_above else values
        return (plain - self.mean) / self.std

    def decode(self, inputs: np.ndarray) -> np.ndarray:
        plain = inputs * self.std + self.mean
        return np.sinh(plain) * self.log_above if self.log_above else plain


def encoded(scales: Sequence[Target | Feature], values: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape)
    for column, scale in enumerate(scales):
        result[:, column] = scale.encode(values[:, column])
    return result


def rescaled(
    values: np.ndarray, old: Sequence[Target | Feature], new: Sequence[Target | Feature]
) -> np.ndarray:
    """The first columns go from the `old` scales to the `new` ones."""
    result = values.astype(np.float64)
    for column, (source, goal) in enumerate(zip(old, new, strict=True)):
        if source != goal:
            result[:, column] = goal.encode(source.decode(result[:, column]))
    return result
