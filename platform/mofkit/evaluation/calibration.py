"""Error bars and probabilities, fitted on validation rows.

Outputs are (members, rows, targets or classes), standardised or as logits.
"""

import math
from dataclasses import dataclass, field

import numpy as np

COVERAGE = 0.9
# The share of validation rows whose members agree well enough to count as in domain.
IN_DOMAIN_SHARE = 0.95
TEMPERATURES = np.geomspace(0.2, 8, 120)


@dataclass(frozen=True)
class Interval:
    """A row's standard deviation is `floor + slope * spread`, and its interval `width` of those each way."""

    floor: float
    slope: float
    width: float | None
    """None if there were too few validation rows to promise the coverage."""

    @classmethod
    def fitted(cls, residuals: np.ndarray, spread: np.ndarray) -> "Interval":
        residuals = np.abs(residuals) + 1e-9
        typical = spread.mean()
        shares = np.linspace(0, 0.9, 19) if typical > 1e-9 else np.zeros(1)
        mixes = [(1 - share, share / max(typical, 1e-9)) for share in shares]

        def misfit(mix: tuple[float, float]) -> float:
            """Under a Laplace distribution, whose tails are heavy, as those of the errors are."""
            scale = mix[0] + mix[1] * spread
            return np.log(scale).mean() + np.log((residuals / scale).mean())

        floor, slope = min(mixes, key=misfit)
        scaled = np.sort(residuals / (floor + slope * spread))
        size = float(np.sqrt(np.mean(scaled**2)))
        rank = math.ceil((len(scaled) + 1) * COVERAGE)
        width = float(scaled[rank - 1]) / size if rank <= len(scaled) else None
        return cls(float(floor * size), float(slope * size), width)

    def std(self, spread: np.ndarray) -> np.ndarray:
        return self.floor + self.slope * spread


@dataclass(frozen=True)
class Calibration:
    intervals: list[Interval] = field(default_factory=list)
    temperature: float = 1.0
    variance_limit: float | None = None
    """Past this variance among its members, an ensemble calls a row out of domain."""


def calibrate(outputs: np.ndarray, labels: np.ndarray, classes: bool) -> Calibration:
    limit = float(np.quantile(variance(outputs, classes), IN_DOMAIN_SHARE)) if len(outputs) > 1 else None
    if classes:
        truth = (np.arange(len(labels)), labels[:, 0].astype(int))
        best = max(TEMPERATURES, key=lambda heat: np.log(probabilities(outputs, heat)[truth] + 1e-12).mean())
        return Calibration(temperature=float(best), variance_limit=limit)
    columns = zip((outputs.mean(0) - labels).T, outputs.std(0).T, ~np.isnan(labels.T), strict=True)
    intervals = [Interval.fitted(residuals[known], spread[known]) for residuals, spread, known in columns]
    return Calibration(intervals, variance_limit=limit)


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def probabilities(outputs: np.ndarray, temperature: float) -> np.ndarray:
    return _softmax(outputs / temperature).mean(0)


def variance(outputs: np.ndarray, classes: bool) -> np.ndarray:
    """How far the members disagree on each row."""
    return _softmax(outputs).var(0).sum(-1) if classes else outputs.var(0).mean(-1)
