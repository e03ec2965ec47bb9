"""The validation rows of all folds, on which trials of any kind and scale have one error."""

from statistics import geometric_mean

import numpy as np

from mofkit.training.blending import Scale
from mofkit_models.outputs import errors, softmax, split

PARTS = 5


class Validation:
    """`answers` are (rows, outputs) on the common scale. Their `means` have probabilities for the logits."""

    def __init__(self, scale: Scale) -> None:
        self.scale, splits = scale, scale.problem.splits
        self.numbers = np.concatenate([one.val for one in splits])
        self.labels = scale.rows(self.numbers).labels
        self.classes = [target.outputs for target in scale.targets if target.classes]
        self.unit = geometric_mean([target.std for target in scale.targets])
        self.guess = np.concatenate([np.tile(self._guess(one.train), (len(one.val), 1)) for one in splits])
        # Rows that no trial learnt together: the folds, or else whole groups of copies.
        self.parts = np.repeat(np.arange(len(splits)), [len(one.val) for one in splits])
        if len(splits) == 1:
            groups = scale.problem.corpus.index["group"].to_numpy()[self.numbers]
            self.parts = np.unique(groups, return_inverse=True)[1] % PARTS

    def _guess(self, train: np.ndarray) -> np.ndarray:
        """The median of each number, and the share of each class."""
        guesses = []
        for target, labels in zip(self.scale.targets, self.scale.rows(train).labels.T, strict=True):
            sizes = target.class_sizes(labels)[: target.outputs] if target.classes else []
            guesses += [size / sum(sizes) for size in sizes] or [target.guess(labels)]
        return np.array(guesses)

    def means(self, answers: np.ndarray) -> np.ndarray:
        """The form in which members are averaged."""
        numbers, logits = split(answers, self.classes)
        return np.concatenate([numbers, *map(softmax, logits)], -1)

    def error(self, means: np.ndarray, rows: np.ndarray | None = None) -> float:
        """As a training run's `val_error`. By default `means` is of the first rows. A blank is guessed."""
        rows = np.arange(len(means)) if rows is None else rows
        filled = np.where(np.isnan(means), self.guess[rows], means)
        found = errors(*split(filled, self.classes), self.labels[rows])
        counts = np.isfinite(found).sum(0)
        return float((np.nansum(found, 0) / counts.clip(1)).sum() / max(1, (counts > 0).sum()) * self.unit)
