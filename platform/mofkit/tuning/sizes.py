"""How error and calibration change with an ensemble's size, from members that are trained once."""

from dataclasses import dataclass

import numpy as np

from mofkit.inference.calibration import Outputs, misfits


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
    outputs: Outputs, labels: np.ndarray, classes: list[int], scale: float, seconds: float
) -> list[Size]:
    """`scale` turns errors into the targets' unit, and `seconds` is the cost of one member."""
    count, sizes = len(outputs.members), []
    for size in range(1, count + 1):
        choices = [np.roll(np.arange(count), -first)[:size] for first in range(count if size < count else 1)]
        errors, losses = zip(
            *(
                misfits(outputs._replace(members=outputs.members[chosen]), labels, classes)
                for chosen in choices
            ),
            strict=True,
        )
        sizes.append(Size(size, np.mean(errors, 0) * scale, float(np.mean(losses)), size * seconds))
    return sizes


def smallest_good_size(sizes: list[Size]) -> int:
    """The first whose error is within one standard error of the best."""
    best = min(sizes, key=lambda size: size.error)
    noise = best.row_errors.std() / len(best.row_errors) ** 0.5
    return next(size.members for size in sizes if size.error <= best.error + noise)
