"""Where the training rows lie in a model's embedding space. Far from them, errors tend to be large."""

from typing import NamedTuple

import numpy as np

MOST_ROWS = 8_192
AXES = 64
# Bundles get shared, so a landmark is never one row, but the mean of this many neighbours.
GROUP = 3
_BLOCK_ROWS = 256


class Landmarks(NamedTuple):
    axes: np.ndarray
    """(embedding width, AXES): the main axes, scaled so that the rows spread over about 1."""
    centre: np.ndarray
    points: np.ndarray

    @classmethod
    def of(cls, embeddings: np.ndarray) -> "Landmarks":
        centre = embeddings.mean(0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(embeddings.T, bias=True)))
        axes = np.ascontiguousarray(
            axes[:, -min(AXES, len(embeddings)) :] / (variances.sum() + 1e-12) ** 0.5, np.float32
        )
        return cls(axes, centre, _group_means((embeddings - centre) @ axes).astype(np.float16))

    def places(self, embeddings: np.ndarray) -> np.ndarray:
        return (embeddings - self.centre) @ self.axes

    def distances(self, embeddings: np.ndarray) -> np.ndarray:
        """From each row to its nearest landmark."""
        points = self.points.astype(np.float32)
        places, halves = self.places(embeddings), np.square(points).sum(1) / 2
        blocks = np.split(places, range(_BLOCK_ROWS, len(places), _BLOCK_ROWS))
        nearest = np.concatenate([(block @ points.T - halves).argmax(1) for block in blocks])
        return np.linalg.norm(places - points[nearest], axis=1).astype(np.float64)


def _group_means(places: np.ndarray) -> np.ndarray:
    """In random order, each row that is still free takes its nearest free neighbours."""
    places = np.unique(places.round(4), axis=0)  # The mean of a MOF's copies would be that MOF.
    halves = np.square(places).sum(1) / 2
    means: list[np.ndarray] = []
    for row in np.random.default_rng(0).permutation(len(places)):
        if np.isfinite(halves[row]) and len(means) < len(places) // GROUP:
            group = np.argpartition(halves - places @ places[row], GROUP - 1)[:GROUP]
            halves[group] = np.inf
            means.append(places[group].mean(0))
    return np.array(means or [places.mean(0)])
