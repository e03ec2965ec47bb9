"""Error bars and probabilities, fitted on validation rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

COVERAGE = 0.9
# The share of validation rows whose members agree well enough to count as in domain.
IN_DOMAIN_SHARE = 0.95
TEMPERATURES = np.geomspace(0.2, 8, 120)
# How finely an error bar is shared out among its terms.
_PARTS = 20


class Outputs(NamedTuple):
    members: np.ndarray
    """(members, rows, targets or classes), standardised or as logits."""
    distances: np.ndarray
    """From each row to the nearest training row, or zero for a model without landmarks."""

    @classmethod
    def joined(cls, parts: Iterable["Outputs"]) -> "Outputs":
        members, distances = zip(*parts, strict=True)
        return cls(np.concatenate(members, axis=1), np.concatenate(distances))


@dataclass(frozen=True)
class Interval:
    """A row's standard deviation is `floor + slope * spread + distance_slope * distance`."""

    floor: float
    slope: float
    width: float | None
    """The deviations each way. None if there were too few validation rows to promise the coverage."""
    distance_slope: float = 0.0
    least_distance: float = 0.0
    """Validation says nothing of rows that are nearer, such as the training rows themselves."""

    @classmethod
    def fitted(cls, residuals: np.ndarray, spread: np.ndarray, distances: np.ndarray) -> "Interval":
        residuals = np.abs(residuals) + 1e-9
        least = float(np.quantile(distances, 1 - COVERAGE))
        terms = np.stack([np.ones(len(spread)), spread, np.maximum(distances, least)])
        typical = terms.mean(1)
        choices = [range(_PARTS) if size > 1e-9 else range(1) for size in typical[1:]]
        # The floor keeps at least a tenth.
        shares = [(_PARTS - sum(pair), *pair) for pair in product(*choices) if sum(pair) <= 0.9 * _PARTS]

        def misfit(mix: np.ndarray) -> float:
            """Under a Laplace distribution, whose tails are heavy, as those of the errors are."""
            scale = mix @ terms
            return np.log(scale).mean() + np.log((residuals / scale).mean())

        mix = min(np.array(shares) / np.maximum(typical, 1e-9), key=misfit)
        scaled = np.sort(residuals / (mix @ terms))
        size = float(np.sqrt(np.mean(scaled**2)))
        rank = math.ceil((len(scaled) + 1) * COVERAGE)
        width = float(scaled[rank - 1]) / size if rank <= len(scaled) else None
        floor, slope, distance_slope = (mix * size).tolist()
        return cls(floor, slope, width, distance_slope, least)

    def std(self, spread: np.ndarray, distances: np.ndarray) -> np.ndarray:
        return (
            self.floor
            + self.slope * spread
            + self.distance_slope * np.maximum(distances, self.least_distance)
        )


@dataclass(frozen=True)
class Calibration:
    intervals: list[Interval] = field(default_factory=list)
    temperature: float = 1.0
    variance_limit: float | None = None
    """Past this variance among its members, an ensemble calls a row out of domain."""

    @property
    def needs_landmarks(self) -> bool:
        return any(interval.distance_slope for interval in self.intervals)


def calibrate(said: Outputs, labels: np.ndarray, classes: bool) -> Calibration:
    outputs, distances = said
    limit = float(np.quantile(variance(outputs, classes), IN_DOMAIN_SHARE)) if len(outputs) > 1 else None
    if classes:
        truth = (np.arange(len(labels)), labels[:, 0].astype(int))
        best = max(TEMPERATURES, key=lambda heat: np.log(probabilities(outputs, heat)[truth] + 1e-12).mean())
        return Calibration(temperature=float(best), variance_limit=limit)
    columns = zip((outputs.mean(0) - labels).T, outputs.std(0).T, ~np.isnan(labels.T), strict=True)
    intervals = [
        Interval.fitted(residuals[known], spread[known], distances[known])
        for residuals, spread, known in columns
    ]
    return Calibration(intervals, variance_limit=limit)


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def probabilities(outputs: np.ndarray, temperature: float) -> np.ndarray:
    return _softmax(outputs / temperature).mean(0)


def variance(outputs: np.ndarray, classes: bool) -> np.ndarray:
    """How far the members disagree on each row."""
    return _softmax(outputs).var(0).sum(-1) if classes else outputs.var(0).mean(-1)
