"""Scores of many resamples at once. `counts` is (resamples, rows): how often each one drew each row."""

import numpy as np
from scipy import sparse

TOP_SHARE = 0.05
Metrics = dict[str, np.ndarray]
"""Each score in each resample. NaN where it is undefined."""


def mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (counts * values).sum(1) / counts.sum(1)


def number_metrics(truth: np.ndarray, predicted: np.ndarray, counts: np.ndarray) -> Metrics:
    squared = mean(np.square(predicted - truth), counts)
    ranks, predicted_ranks = _centred_ranks(truth, counts), _centred_ranks(predicted, counts)
    spread = mean(ranks**2, counts)
    variance = np.where(spread > 0, mean(np.square(truth - mean(truth, counts)[:, None]), counts), np.nan)
    top = np.maximum(1, np.round(TOP_SHARE * counts.sum(1)))
    return {
        "mae": mean(np.abs(predicted - truth), counts),
        "rmse": np.sqrt(squared),
        "r2": 1 - squared / variance,
        "spearman": mean(ranks * predicted_ranks, counts)
        / np.sqrt(spread * mean(predicted_ranks**2, counts)),
        "top5_found": np.minimum(_top(truth, counts, top), _top(predicted, counts, top)).sum(1) / top,
    }


def class_metrics(truth: np.ndarray, predicted: np.ndarray, counts: np.ndarray) -> Metrics:
    names, codes = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    true, chosen = codes.reshape(2, -1)
    sizes, calls = _sums(counts, true, len(names)), _sums(counts, chosen, len(names))
    hits, rows = _sums(counts * (true == chosen), true, len(names)), counts.sum(1)
    scale = np.sqrt((rows**2 - np.square(sizes).sum(1)) * (rows**2 - np.square(calls).sum(1)))
    return {
        "accuracy": hits.sum(1) / rows,
        "balanced_accuracy": (hits / np.maximum(sizes, 1)).sum(1) / (sizes > 0).sum(1),
        "mcc": (hits.sum(1) * rows - (sizes * calls).sum(1)) / np.maximum(scale, 1),
    }


def _sums(counts: np.ndarray, codes: np.ndarray, width: int) -> np.ndarray:
    """(resamples, width): over the rows that have each code."""
    rows = np.arange(len(codes))
    return counts @ sparse.csr_array((np.ones(len(rows)), (rows, codes)), shape=(len(rows), width))


def _centred_ranks(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    levels, codes = np.unique(values, return_inverse=True)
    ties = _sums(counts, codes, len(levels))
    return (ties.cumsum(1) - ties / 2 - counts.sum(1, keepdims=True) / 2)[:, codes]


def _top(values: np.ndarray, counts: np.ndarray, size: np.ndarray) -> np.ndarray:
    """How often each row is among the `size` highest."""
    order = np.argsort(-values)
    drawn = counts[:, order]
    return (size[:, None] - drawn.cumsum(1) + drawn).clip(0, drawn)[:, np.argsort(order)]
