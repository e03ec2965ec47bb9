"""The few nets worth a closer look for each combination, with what speaks for and against each."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mofkit_data.chem.building_blocks import frameworks_in
from mofkit_data.nets.fit import Blocks, blocks_of
from mofkit_data.nets.likeness import SERIES, likeness
from mofkit_data.nets.match import matches, net_facts, plausibility
from mofkit_data.nets.table import net_table
from mofkit_models.choice import ABSENT, Candidates

LENGTH = 20
# A narrow series says more than a broad one, and one of this many rows counts half.
_SERIES_WEIGHTS, _HALF_TRUST = (np.sum(SERIES, 1, np.float32) + 1) ** 2 / 200, 2
# Beside those: the weights of a net's plausibility, and of the nets that the table lacks or rules out.
_PLAUSIBLE, UNLISTED = 0.3, 0.03
# A net with a name of the user's own fits, and must be seen to count.
_UNKNOWN_PLAUSIBILITY = 1e-9
# In these series, the nets with the same coordination numbers are counted together too.
_POOLED = [SERIES.index(one) for one in ((1, 1, 1), (2, 2, 2), (1, 3, 3), (0, 4, 4))]


class Combinations(NamedTuple):
    blocks: list[Blocks]
    series: np.ndarray
    """(rows, series)"""
    measures: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str], features: np.ndarray) -> "Combinations":
        """From the `blocks` of a view's rows, and the model's extra inputs."""
        fragments = [*map(frameworks_in, texts)]
        series, measures = zip(*map(likeness, fragments), strict=True)
        return cls(
            [*map(blocks_of, fragments)],
            np.array(series, np.uint32),
            np.hstack([measures, features], dtype=np.float32),
        )

    def take(self, rows: np.ndarray) -> "Combinations":
        return Combinations([self.blocks[row] for row in rows], self.series[rows], self.measures[rows])


class Shortlist(NamedTuple):
    nets: np.ndarray
    """(rows, LENGTH). The candidates are these, and then one for all other nets."""
    candidates: Candidates
    others: np.ndarray
    """(rows, nets): the rough weights of those others. A net that does not fit has none."""

    def places(self, nets: np.ndarray) -> np.ndarray:
        """The candidate that each row's net is."""
        found = (self.nets == nets[:, None]) & (self.candidates.priors[:, :LENGTH] > ABSENT / 2)
        return np.where(found.any(1), found.argmax(1), LENGTH)


class Counts:
    """How often each series formed each net."""

    def __init__(self, series: np.ndarray, nets: np.ndarray, width: int) -> None:
        """`nets` are numbered as in the table. Those past its end, up to `width`, are the user's own."""
        self.width = width
        self.codes, rows = np.unique(_apart(series), return_inverse=True)
        places = rows.ravel(), np.repeat(nets, len(SERIES))
        # The last row, for a new code, is empty.
        self.table = sparse.csr_array((np.ones(rows.size, np.float32), places), (len(self.codes) + 1, width))

    @cached_property
    def coordination(self) -> np.ndarray:
        """For each net, a number that it shares with those that have the same coordination numbers."""
        listed = np.unique(net_table().coordinations, return_inverse=True)[1]
        return np.pad(listed + 1, (0, self.width - len(listed)))

    @cached_property
    def by_coordination(self) -> sparse.csr_array:
        return self.table @ sparse.csr_array(
            np.eye(self.coordination.max() + 1, dtype=np.float32)[self.coordination]
        )

    def shortlist(self, rows: Combinations) -> Shortlist:
        codes = _apart(rows.series)
        found = np.searchsorted(self.codes, codes).clip(max=len(self.codes) - 1)
        found[self.codes[found] != codes] = len(self.codes)
        counts = self.table[found.ravel()]
        totals = counts.sum(1).reshape(found.shape)
        trust = (_SERIES_WEIGHTS / (totals + _HALF_TRUST)).ravel()
        mixing = sparse.csr_array((trust, np.arange(found.size), np.arange(0, found.size + 1, len(SERIES))))
        plausible = np.full((len(found), self.width), _UNKNOWN_PLAUSIBILITY, np.float32)
        plausible[:, : len(net_facts())] = [plausibility(blocks) for blocks in rows.blocks]
        weights = (mixing @ counts).toarray() * (plausible > 0) + _PLAUSIBLE * plausible
        nets = np.argpartition(-weights, LENGTH, axis=1)[:, :LENGTH]
        own = np.take_along_axis(weights, nets, 1)
        np.put_along_axis(weights, nets, 0, 1)
        priors = np.column_stack([own, weights.sum(1) + UNLISTED])
        of_nets = [
            (own / priors.sum(1, keepdims=True))[..., None],
            np.take_along_axis(plausible, nets, 1)[..., None],
            _shares(self.table, found, nets, totals),
            _shares(self.by_coordination, found[:, _POOLED], self.coordination[nets], totals[:, _POOLED]),
            _known(rows.blocks, nets),
        ]
        features = _joined(np.concatenate(of_nets, 2), np.hstack([totals[:, 4::2], rows.measures]))
        return Shortlist(nets, Candidates(features, np.log(priors.clip(np.exp(ABSENT)))), weights)


def _apart(series: np.ndarray) -> np.ndarray:
    """Codes that no two kinds of series share."""
    return series.astype(np.int64) * len(SERIES) + np.arange(len(SERIES))


def _shares(
    table: sparse.csr_array, found: np.ndarray, columns: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """(rows, LENGTH, series), with NaN for a series that training never saw."""
    series, nets = np.broadcast_arrays(found[:, None], columns[..., None])
    counts = table[series.ravel(), nets.ravel()].reshape(series.shape)
    return counts / np.where(totals > 0, totals + 0.5, np.nan)[:, None]


def _known(blocks: list[Blocks], nets: np.ndarray) -> np.ndarray:
    listed = nets.clip(max=len(net_facts()) - 1)
    match = [matches(one)[own] for one, own in zip(blocks, listed, strict=True)]
    return np.where((nets == listed)[..., None], np.concatenate([net_facts()[listed], match], 2), np.nan)


def _joined(of_nets: np.ndarray, of_rows: np.ndarray) -> np.ndarray:
    """The last candidate, which is no one net, has only its row's features."""
    split = of_nets.shape[2]
    features = np.full((len(of_rows), LENGTH + 1, split + of_rows.shape[1]), np.nan, np.float32)
    features[:, :LENGTH, :split], features[:, :, split:] = of_nets, of_rows[:, None]
    return features
