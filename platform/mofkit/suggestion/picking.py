"""A varied batch of candidates: to start with, or by prediction and uncertainty."""

import numpy as np

from mofkit.suggestion.descriptors import Descriptors
from mofkit.suggestion.gaussian_process import GaussianProcess, distances

# Standard deviations that are added to a prediction.
OPTIMISM = 1.0
# MOFs whose numbers differ by less, as a root mean square, teach the same.
NEAR_COPY = 0.05
MOST_SPREAD, FEWEST_CONTENDERS, CONTENDERS_EACH = 20_000, 1_000, 3
TRIES = 6


def spread_out(points: np.ndarray, count: int, taken: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: each next point is the best of a few at bringing all points near a picked one."""
    rows = random.permutation(len(points))[: max(MOST_SPREAD, count)]
    points, picked = points[rows], np.zeros(0, int)
    gaps = np.square(distances(points, taken)).min(1, initial=np.finfo(np.float32).max).astype(float)
    for _ in range(min(count, len(rows))):
        chances = gaps + 1e-9
        chances[picked] = 0
        tried = random.choice(len(rows), TRIES, p=chances / chances.sum())
        left = np.minimum(gaps[:, None], np.square(distances(points, points[tried])))
        best = left.sum(0).argmin()
        gaps, picked = left[:, best], np.append(picked, tried[best])
    return rows[picked]


def promising(
    process: GaussianProcess, candidates: Descriptors, moments: np.ndarray, count: int
) -> np.ndarray:
    """By their upper confidence bounds, which each pick lowers for the MOFs that it will teach about.

    The near copy of a pick, or of a labelled MOF, waits until nothing else is left. `moments` are the
    candidates' means and standard deviations, with the noise.
    """
    bounds = moments[0] + OPTIMISM * np.sqrt((moments[1] ** 2 - process.kernel.noise).clip(min=0))
    rows = np.argsort(-bounds, kind="stable")[: FEWEST_CONTENDERS + CONTENDERS_EACH * count]
    mofs, kernel = candidates[rows], process.kernel
    means, variances, explained = process.posterior(mofs)
    radius = NEAR_COPY * np.sqrt(mofs.numbers.shape[1])
    is_copy = distances(mofs.numbers, process.mofs.numbers).min(1) < radius / 10
    free, picked = np.ones(len(rows), bool), []
    learnt = np.zeros((min(count, len(rows)), len(rows)), np.float32)
    for step in range(len(learnt)):
        open_rows = free & ~is_copy if (free & ~is_copy).any() else free
        best = int(np.where(open_rows, means + OPTIMISM * np.sqrt(variances), -np.inf).argmax())
        one = mofs[best : best + 1]
        covariance = (
            kernel(mofs, one)[:, 0] - explained @ explained[best] - learnt[:step, best] @ learnt[:step]
        )
        learnt[step] = covariance / np.sqrt(variances[best] + kernel.noise)
        variances = (variances - learnt[step] ** 2).clip(min=0)
        is_copy |= distances(mofs.numbers, one.numbers)[:, 0] < radius
        free[best] = False
        picked.append(best)
    return rows[picked]
