"""The few labels that lie far beyond all the rest, such as 99999 for a failed simulation."""

import numpy as np

# The least and the most that is asked of the jump from the other labels to an outlier, as a factor.
JUMP = (4, 300)
FEWEST_LABELS = 8
# So many labels may be outliers in any table. A larger one may have more.
FEW = 3


def outliers(values: np.ndarray) -> np.ndarray:
    """True for the labels beyond a jump in distance from the median. NaN is a blank.

    The jump must be as large as that from a typical label to the farthest of the rest. So a heavy tail, as
    Henry coefficients have, is left alone: it is long, but has no such gap.
    """
    if np.isfinite(values).sum() < FEWEST_LABELS:
        return np.zeros(len(values), bool)
    distances = np.abs(values - np.nanmedian(values))
    ranked = np.sort(distances[distances > 0])[::-1]
    if len(ranked) < FEWEST_LABELS:
        return np.zeros(len(values), bool)
    inner = ranked[1 : max(FEW, len(ranked) // 10) + 1]
    outer = ranked[: len(inner)]
    # Many different values are a population to learn from. A placeholder repeats one value.
    few = np.cumsum(np.diff(outer, prepend=np.inf) < 0) <= max(FEW, len(ranked) ** 0.5 / 2)
    jumps = few & (outer / np.clip(inner / np.median(ranked), *JUMP) > inner)
    return distances >= outer[jumps].min(initial=np.inf)
