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

    def fitted(self, values: np.ndarray) -> "Target":
        if self.classes:
            return self
        plain = np.log(values) if self.log else values
        return replace(self, mean=float(np.nanmean(plain)), std=float(np.nanstd(plain)))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return ((np.log(values) if self.log else values) - self.mean) / self.std

    def decode(self, outputs: np.ndarray) -> np.ndarray:
        values = outputs * self.std + self.mean
        values = np.exp(values) if self.log else values
        return values if self.minimum is None else np.maximum(values, self.minimum)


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


def encoded(scales: Sequence[Target | Feature], values: np.ndarray) -> np.ndarray:
    result = np.empty(values.shape)
    for column, scale in enumerate(scales):
        result[:, column] = scale.encode(values[:, column])
    return result
