"""Error bars and probabilities, fitted on validation rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mofkit.inference.conformal import COVERAGE, conformal_quantile
from mofkit.inference.differences import Difference
from mofkit.inference.nets.pooling import Pooling
from mofkit_models.outputs import softmax, split

TEMPERATURES = np.geomspace(0.2, 8, 120)
# The quantiles of the validation predictions at which an error bar's factor is fitted.
_LEVELS = (0.05, 0.5, 0.95)
# How many times the floor the other two terms may be, on average.
_LARGEST_TERM = 9
# A residual counts as at most this many times the 90th percentile, so that a mistyped label sets no scale.
_LARGEST_RESIDUAL = 10
# The highest predictions get the coverage by themselves too, if validation has enough of them.
_TOP_SHARE, _FEWEST_TOP_ROWS = 0.2, 30
# Among fewer rows, the shape of the error bars fits chance. So each is judged by a shape fitted without it.
_FEW_ROWS, _PARTS = 200, 5


class Outputs(NamedTuple):
    members: np.ndarray
    """(members, rows, outputs): the standardised numbers, then each class target's logits."""
    distances: np.ndarray
    """From each row to the nearest training row, or zero for a model without landmarks."""
    folds: int = 1
    """The members come fold by fold. One that has several votes comes that many times."""

    def variances(self, values: np.ndarray) -> np.ndarray:
        """Over the members, within their folds: a held-out row had only one fold's to be calibrated by."""
        return np.mean([own.var(0) for own in np.split(values, self.folds)], 0)

    @classmethod
    def joined(cls, parts: Iterable["Outputs"]) -> "Outputs":
        members, distances, folds = zip(*parts, strict=True)
        return cls(np.concatenate(members, axis=1), np.concatenate(distances), folds[0])


@dataclass(frozen=True)
class Interval:
    """A row's standard deviation is `(floor + slope * spread + distance_slope * distance) * factor`."""

    floor: float
    slope: float
    width: float | None
    """The deviations each way. None if there were too few validation rows to promise the coverage."""
    distance_slope: float = 0.0
    least_distance: float = 0.0
    """Validation says nothing of rows that are nearer, such as the training rows themselves."""
    levels: tuple[float, ...] = (0.0,)
    factors: tuple[float, ...] = (1.0,)
    """At the predictions `levels`."""

    @classmethod
    def fitted(
        cls, residuals: np.ndarray, spread: np.ndarray, distances: np.ndarray, predictions: np.ndarray
    ) -> "Interval":
        residuals = np.abs(residuals) + 1e-9
        residuals = residuals.clip(max=_LARGEST_RESIDUAL * np.quantile(residuals, COVERAGE, method="lower"))
        columns = np.array([residuals, spread, distances, predictions])
        interval = cls._shaped(*columns)
        deviations = interval._deviations(*columns)
        if 1 < len(residuals) < _FEW_ROWS:
            parts = np.arange(len(residuals)) * _PARTS // len(residuals)
            for held in np.unique(parts)[:, None] == parts:
                deviations[held] = cls._shaped(*columns[:, ~held])._deviations(*columns[:, held])
        interval = replace(interval, width=conformal_quantile(deviations))
        return interval._covering_the_top(deviations, predictions)

    def _deviations(
        self, residuals: np.ndarray, spread: np.ndarray, distances: np.ndarray, predictions: np.ndarray
    ) -> np.ndarray:
        return residuals / (self.std(spread, distances) * self.factor(predictions))

    @classmethod
    def _shaped(
        cls, residuals: np.ndarray, spread: np.ndarray, distances: np.ndarray, predictions: np.ndarray
    ) -> "Interval":
        """Still without a width."""
        from scipy.optimize import minimize  # Prediction does without it.

        least = float(np.quantile(distances, 1 - COVERAGE))
        levels = tuple(np.unique(np.quantile(predictions, _LEVELS)).tolist())
        typical = np.array([spread.mean(), np.maximum(distances, least).mean()])
        units = np.divide(1, typical, out=np.zeros(2), where=typical > 1e-9)

        def shaped(guess: np.ndarray) -> Interval:
            slope, distance_slope = (guess[:2] * units).tolist()
            return cls(1.0, slope, None, distance_slope, least, levels, tuple(np.exp(guess[2:]).tolist()))

        def stds(interval: Interval) -> np.ndarray:
            return interval.std(spread, distances) * interval.factor(predictions)

        def misfit(guess: np.ndarray) -> float:
            """Under a Laplace distribution, whose tails are heavy, as those of the errors are.

            The last term holds the factors together where there are few rows.
            """
            scales = stds(shaped(guess))
            likelihood = np.log(scales).sum() + len(scales) * np.log((residuals / scales).mean())
            return likelihood + np.square(np.diff(guess[2:])).sum()

        start, bounds = [1, 1, *[0] * len(levels)], [(0, _LARGEST_TERM)] * 2 + [(-5, 5)] * len(levels)
        shape = shaped(minimize(misfit, start, bounds=bounds).x)
        size = float(np.sqrt(np.mean(np.square(residuals / stds(shape)))))
        return replace(
            shape, floor=size, slope=size * shape.slope, distance_slope=size * shape.distance_slope
        )

    def _covering_the_top(self, deviations: np.ndarray, predictions: np.ndarray) -> "Interval":
        """The fit follows mean errors. Their tails may be heavier at the top, where users look."""
        cut = float(np.quantile(predictions, 1 - _TOP_SHARE))
        top = deviations[predictions >= cut]
        needed = conformal_quantile(top) if len(top) >= _FEWEST_TOP_ROWS else None
        if not (needed and self.width and needed > self.width):
            return self
        levels = np.union1d(self.levels, cut)
        factors = self.factor(levels) * np.where(levels >= cut, needed / self.width, 1)
        return replace(self, levels=tuple(levels.tolist()), factors=tuple(factors.tolist()))

    def std(self, spread: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """Without the factor."""
        return (
            self.floor
            + self.slope * spread
            + self.distance_slope * np.maximum(distances, self.least_distance)
        )

    def factor(self, predictions: np.ndarray) -> np.ndarray:
        """Linear between the levels. Beyond them it goes on where it grows, as a screen finds such rows."""
        lowest, highest = self.levels[0], self.levels[-1]
        rate = (self.factors[-1] - self.factors[0]) / (highest - lowest or 1)
        beyond = predictions - predictions.clip(lowest, highest)
        return np.interp(predictions, self.levels, self.factors) + np.maximum(rate * beyond, 0)


@dataclass(frozen=True)
class Calibration:
    intervals: list[Interval] = field(default_factory=list)
    """Of each target that is a number."""
    temperatures: list[float] = field(default_factory=list)
    """Of each class target."""
    differences: dict[str, dict[str, Difference]] = field(default_factory=dict)
    """By the names of two targets, in the bundle's order."""
    pooling: Pooling | None = None
    """Of a model of nets that has a ranker."""

    def stds(self, outputs: Outputs) -> np.ndarray:
        """(rows, numbers), standardised."""
        means, spreads = outputs.members.mean(0), np.sqrt(outputs.variances(outputs.members))
        stds = np.empty((len(means), len(self.intervals)))
        for column, one in enumerate(self.intervals):
            stds[:, column] = one.std(spreads[:, column], outputs.distances) * one.factor(means[:, column])
        return stds

    def probabilities(self, outputs: Outputs, classes: Sequence[int]) -> list[np.ndarray]:
        """(rows, classes) for each class target."""
        pairs = zip(split(outputs.members, classes)[1], self.temperatures, strict=True)
        return [softmax(logits / temperature).mean(0) for logits, temperature in pairs]

    def difference(self, first: str, second: str) -> Difference | None:
        return self.differences.get(first, {}).get(second) or self.differences.get(second, {}).get(first)


def calibrate(outputs: Outputs, labels: np.ndarray, classes: Sequence[int]) -> Calibration:
    """`classes` is the blueprint's."""
    (numbers, logits), distances = split(outputs.members, classes), outputs.distances
    intervals = [
        Interval.fitted((means - truth)[known], spread[known], distances[known], means[known])
        for means, spread, truth in zip(numbers.mean(0).T, numbers.std(0).T, labels.T, strict=False)
        for known in [~np.isnan(truth)]
    ]
    return Calibration(intervals, [*map(_temperature, logits, labels.T[len(intervals) :])])


def _temperature(logits: np.ndarray, truth: np.ndarray) -> float:
    return float(min(TEMPERATURES, key=lambda one: _log_losses(softmax(logits / one).mean(0), truth).mean()))


def _log_losses(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(truth))
    return -np.log(probabilities[known, truth[known].astype(int)] + 1e-12)


def variance(outputs: Outputs, classes: Sequence[int]) -> np.ndarray:
    """How far the members disagree on each row, on average over the targets."""
    numbers, logits = split(outputs.members, classes)
    of_classes = (outputs.variances(softmax(own)).sum(-1) for own in logits)
    return np.column_stack([outputs.variances(numbers), *of_classes]).mean(1)
