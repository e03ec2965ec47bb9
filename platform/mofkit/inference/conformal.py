"""What every interval promises, and the rank of the validation errors that keeps the promise."""

import math

import numpy as np

COVERAGE = 0.9


def conformal_quantile(scores: np.ndarray) -> float | None:
    """The bound that a new row's score keeps with the chance `COVERAGE`. None if there are too few scores."""
    rank = math.ceil((len(scores) + 1) * COVERAGE)
    return float(np.sort(scores)[rank - 1]) if rank <= len(scores) else None
