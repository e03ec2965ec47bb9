"""The interval of the difference of two targets. Their errors often go together, and then largely cancel."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mofkit.inference.conformal import conformal_quantile

# Nearer to one, the interval would all but vanish wherever the two widths happen to be equal.
_MOST_CORRELATION = 0.98


class Estimate(NamedTuple):
    """Predictions and the ends of their intervals, in the user's units."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


@dataclass(frozen=True)
class Difference:
    """By default, the errors count as independent."""

    correlation: float = 0.0
    width: float = 1.0
    """The factor that gives the interval its coverage on validation."""

    @classmethod
    def fitted(cls, first: Estimate, second: Estimate, labels: np.ndarray) -> "Difference | None":
        """`labels` is (rows, 2). None if too few rows have both."""
        known = ~np.isnan(labels).any(axis=1)
        first, second = (Estimate(*(part[known] for part in one)) for one in (first, second))
        errors = labels[known].T - [first.value, second.value]
        # In units of each row's interval, and clipped, so that no single row sets the correlation.
        one, other = (errors / np.maximum([first.high - first.low, second.high - second.low], 1e-12)).clip(
            -1, 1
        )
        cosine = one @ other / max(np.linalg.norm(one) * np.linalg.norm(other), 1e-12)
        correlation = float(np.clip(cosine, -_MOST_CORRELATION, _MOST_CORRELATION))
        value, low, high = cls(correlation).of(first, second)
        error = errors[0] - errors[1]
        width = conformal_quantile(np.abs(error) / np.where(error > 0, high - value, value - low).clip(1e-12))
        return None if width is None or np.isnan(width) else cls(correlation, width)

    def of(self, first: Estimate, second: Estimate) -> Estimate:
        """`first` less `second`."""
        value = first.value - second.value
        below = self._reach(first.value - first.low, second.high - second.value)
        above = self._reach(first.high - first.value, second.value - second.low)
        return Estimate(value, value - below, value + above)

    def _reach(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return self.width * np.sqrt(one**2 + other**2 - 2 * self.correlation * one * other)
