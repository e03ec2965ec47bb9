"""A model's outputs against its labels, for networks, trees and ensembles alike. NaN is a blank label."""

from collections.abc import Sequence

import numpy as np


def split(outputs: np.ndarray, classes: Sequence[int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Along the last axis: the numbers, and the logits of each class target."""
    starts = outputs.shape[-1] - np.cumsum(classes[::-1], dtype=int)[::-1]
    numbers, *logits = np.split(outputs, starts, axis=-1)
    return numbers, logits


def softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def errors(numbers: np.ndarray, probabilities: Sequence[np.ndarray], labels: np.ndarray) -> np.ndarray:
    """(rows, targets): the absolute error of a number, and the Brier score of a class.

    Log loss would punish the overconfidence that calibration mends later.
    """
    count = numbers.shape[1]
    brier = [
        np.square(own - (truth[:, None] == np.arange(own.shape[1]))).sum(1)
        for own, truth in zip(probabilities, labels.T[count:], strict=True)
    ]
    found = np.column_stack([np.abs(numbers - labels[:, :count]), *brier])
    return np.where(np.isnan(labels), np.nan, found)


def target_errors(outputs: np.ndarray, classes: Sequence[int], labels: np.ndarray) -> np.ndarray:
    """The mean error of each target. It is NaN if an output is."""
    numbers, logits = split(outputs, classes)
    return errors(numbers, [*map(softmax, logits)], labels).mean(0, where=~np.isnan(labels))
