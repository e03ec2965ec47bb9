"""How error and calibration change with an ensemble's size, from members that are trained once."""

from dataclasses import dataclass

import numpy as np

from mofkit.evaluation.calibration import Outputs, calibrate, probabilities


@dataclass(frozen=True)
class Size:
    members: int
    row_errors: np.ndarray
    """On validation, averaged over the choices of that many members."""
    log_loss: float
    """The negative log-likelihood of the calibrated predictions."""
    seconds: float

    @property
    def error(self) -> float:
        return float(self.row_errors.mean())


def size_curve(
    outputs: Outputs, labels: np.ndarray, classes: bool, scale: float, seconds: float
) -> list[Size]:
    """`scale` turns errors into the targets' unit, and `seconds` is the cost of one member."""
    count, sizes = len(outputs.members), []
    for size in range(1, count + 1):
        choices = [np.roll(np.arange(count), -first)[:size] for first in range(count if size < count else 1)]
        errors, losses = zip(
            *(
                _measures(outputs._replace(members=outputs.members[chosen]), labels, classes)
                for chosen in choices
            ),
            strict=True,
        )
        sizes.append(Size(size, np.mean(errors, 0) * scale, float(np.mean(losses)), size * seconds))
    return sizes


def _measures(said: Outputs, labels: np.ndarray, classes: bool) -> tuple[np.ndarray, float]:
    outputs, calibration = said.members, calibrate(said, labels, classes)
    if classes:
        chances, truth = probabilities(outputs, calibration.temperature), labels[:, 0].astype(int)
        brier = np.square(chances - np.eye(chances.shape[1])[truth]).sum(1)
        return brier, -np.log(chances[np.arange(len(truth)), truth] + 1e-12).mean()
    residuals = np.abs(outputs.mean(0) - labels)
    laplace = calibration.stds(said) / 2**0.5
    return np.nanmean(residuals, 1), float(np.nanmean(np.log(2 * laplace) + residuals / laplace))


def smallest_good_size(sizes: list[Size]) -> int:
    """The first whose error is within one standard error of the best."""
    best = min(sizes, key=lambda size: size.error)
    noise = best.row_errors.std() / len(best.row_errors) ** 0.5
    return next(size.members for size in sizes if size.error <= best.error + noise)
