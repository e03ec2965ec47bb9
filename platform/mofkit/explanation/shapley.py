"""Shapley values by weighted regression, after Lundberg and Lee (2017): exact for few players."""

from collections.abc import Callable
from itertools import combinations
from math import ceil, comb

import numpy as np

# About how many coalitions are tried, besides each player alone and each one left out.
COALITIONS = 256


def shapley_values(
    value: Callable[[np.ndarray], np.ndarray], players: int, of_none: np.ndarray, of_all: np.ndarray
) -> np.ndarray:
    """(players, outputs), which add up to `of_all - of_none`.

    `value` takes (coalitions, players) booleans, and gives (coalitions, outputs).
    """
    even = np.tile((of_all - of_none) / max(players, 1), (players, 1))
    if players < 2:
        return even
    present, weights = _coalitions(players)
    # The centred rows give the solution whose departures from an even split add up to zero.
    centred, roots = present - present.mean(1, keepdims=True), np.sqrt(weights)[:, None]
    unexplained = value(present) - of_none - present @ even
    return even + np.linalg.lstsq(centred * roots, unexplained * roots, rcond=1e-9)[0]


def _coalitions(players: int) -> tuple[np.ndarray, np.ndarray]:
    """Each comes with its complement, which cancels the error from pairs of players."""
    sizes = np.arange(1, players // 2 + 1)
    kernel = np.where(2 * sizes == players, 0.5, 1) / (sizes * (players - sizes))
    random, halves, weights = np.random.default_rng(0), [], []
    for size, weight in zip(sizes.tolist(), kernel, strict=True):
        count = ceil(COALITIONS / 2 * weight / kernel[size > 1 :].sum())
        if size == 1 or 2**players <= COALITIONS or comb(players, size) <= count:
            members = np.array([*combinations(range(players), size)])
        else:
            members = random.random((count, players)).argsort(1)[:, :size]
        halves.append(np.zeros((len(members), players), bool))
        np.put_along_axis(halves[-1], members, True, 1)
        weights += [weight / len(members)] * len(members)
    return np.vstack([*halves, ~np.vstack(halves)]), np.tile(weights, 2)
