"""From each member's shares, in its own outputs, to shares in the prediction."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from mofkit.explanation.parts import Part, Shares

STEPS = 16


def blended(
    members: Sequence[tuple[np.ndarray, Shares]], predict: Callable[[np.ndarray], np.ndarray]
) -> tuple[float, dict[Part, float]]:
    """The baseline and the shares. `predict` takes (members, rows, outputs), and gives a number for each row.

    Logarithms, floors and softmaxes lie on the way. So the outputs move from their baselines to their values
    in small steps, one at a time, and what each adds to the prediction is divided as its own shares are.
    """
    start = np.array([baseline for baseline, _ in members])
    moves = np.array([sum(shares.values(), np.zeros(start.shape[1])) for _, shares in members])
    turns = np.arange(STEPS * start.size + 1)[:, None]
    progress = np.ceil((turns - np.arange(start.size)) / start.size) / STEPS
    path = predict((start + progress.reshape(-1, *start.shape) * moves).swapaxes(0, 1))
    gains = np.diff(path).reshape(STEPS, *start.shape).sum(0)
    rates = np.divide(gains, moves, out=np.zeros_like(gains), where=moves != 0)
    total: dict[Part, float] = defaultdict(float)
    for (_, shares), rate in zip(members, rates, strict=True):
        for part, share in shares.items():
            total[part] += float(share @ rate)
    return float(path[0]), total
