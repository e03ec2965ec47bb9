"""A probability for every net that fits, learnt from what like blocks formed and what is known of the net."""

import zlib
from collections.abc import Sequence

import numpy as np

from mofkit.inference.nets.shortlist import UNLISTED, Combinations, Counts
from mofkit_data.nets.likeness import SERIES
from mofkit_models.blueprint import Weights
from mofkit_models.choice import Candidates, Chooser, fit_chooser

FOLDS = 10


def fit_ranker(texts: Sequence[str], features: np.ndarray, nets: np.ndarray, width: int) -> Weights:
    """Each row is ranked by the counts of other blocks alone, as a new combination will be.

    The rows of one fold say when to stop.
    """
    rows = Combinations.of(texts, features)
    fold = np.unique([zlib.crc32(text.encode()) for text in texts], return_inverse=True)[1] % FOLDS
    parts, places = [], []
    for own in fold == np.unique(fold)[:, None]:
        counts = Counts(rows.series[~own], nets[~own], width)
        shortlist = counts.shortlist(rows.take(np.flatnonzero(own)))
        parts.append(shortlist.candidates)
        places.append(shortlist.places(nets[own]))
    train = Candidates(*map(np.concatenate, zip(*parts[1:], strict=True)))
    trees = fit_chooser(train, np.concatenate(places[1:]), parts[0], places[0])
    order = np.lexsort(rows.series.T[::-1])
    series = np.frombuffer(zlib.compress(rows.series[order].T.astype("<u4").tobytes()), np.uint8)
    return {"series": series, "nets": nets[order].astype(np.int16), "trees": trees}


class Ranker:
    def __init__(self, weights: Weights, width: int) -> None:
        series = np.frombuffer(zlib.decompress(weights["series"].tobytes()), "<u4").reshape(len(SERIES), -1)
        self.counts, self.chooser = Counts(series.T, weights["nets"], width), Chooser(weights["trees"])

    def chances(self, texts: Sequence[str], features: np.ndarray) -> np.ndarray:
        """(rows, nets). What a row's sum lacks of 1 is for a net that is not listed, or said not to fit."""
        shortlist = self.counts.shortlist(Combinations.of(texts, features))
        own, others = self.chooser.chances(shortlist.candidates), shortlist.others
        others *= (own[:, -1] / (others.sum(1) + UNLISTED))[:, None]
        np.put_along_axis(others, shortlist.nets, own[:, :-1], 1)
        return others
