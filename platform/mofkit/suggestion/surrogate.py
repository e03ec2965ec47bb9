"""The model of one round, with intervals and a domain that hold for the MOFs that a round picks.

Picks lie away from the labelled MOFs. So the errors are those of folds that each lack whole clusters of them.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.labels.scaling import Target
from mofkit.inference.calibration import Interval
from mofkit.inference.domain import Domain, Doubts, unseen_traits
from mofkit.suggestion.descriptors import Descriptors
from mofkit.suggestion.gaussian_process import GaussianProcess, Kernel, distances
from mofkit.suggestion.picking import spread_out
from mofkit_data.records import joined
from mofkit_data.view_spec import as_rows

FEWEST_LABELS = 5
# The work grows with the cube of the labels. Of more, the best third is kept and the rest drawn.
MOST_LABELS = 1_500
FOLDS, CLUSTER_SIZE, FEWEST_CLUSTERS = 4, 10, 5
# Labels whose mean is so many times their median are learnt as logarithms.
HEAVY_TAIL = 3
_ROWS_AT_ONCE = 1_024
UNCHECKED = "too few labels to calibrate an interval"
BEYOND = "its prediction is beyond the range that was validated"


def scale_for(name: str, labels: np.ndarray) -> Target:
    """Not standardised yet."""
    typical = float(np.median(labels))
    log = bool(labels.min() >= 0 and 0 < HEAVY_TAIL * typical < labels.mean())
    return Target(name, log=log, offset=typical / 100 if log and labels.min() == 0 else 0.0)


class Surrogate:
    """Within it, labels are standardised and more is better."""

    def __init__(
        self, scale: Target, mofs: Descriptors, rows: pa.Table, labels: np.ndarray, lowest: bool, seed: int
    ) -> None:
        """`rows` are the view's."""
        self.target, self.sign = scale.fitted(labels), -1 if lowest else 1
        random, merits = np.random.default_rng(seed), self.sign * self.target.encode(labels)
        best, rest = np.split(np.argsort(-merits, kind="stable"), [MOST_LABELS // 3])
        kept = np.sort(np.concatenate([best, random.permutation(rest)])[:MOST_LABELS])
        mofs, rows, merits = mofs[kept], rows.take(kept), merits[kept]
        self.process = _fitted(mofs, merits)

        folds = _folds(self.process.kernel.points(mofs), random)
        means, spreads = np.zeros((2, len(merits)))
        for held in np.unique(folds)[:, None] == folds:
            means[held], spreads[held] = _moments(_fitted(mofs[~held], merits[~held]), mofs[held])
        self.interval = Interval.fitted(merits - means, spreads, np.zeros(len(means)), means)
        self.highest = means.max()
        self.error = float(np.abs(self._decoded(means) - labels[kept]).mean())
        """The mean absolute error of the folds, in the user's units."""
        self.guess_error = float(np.abs(np.median(labels[kept]) - labels[kept]).mean())

        learnt, checked = (as_rows(rows.filter(part)) for part in (folds != folds[0], folds == folds[0]))
        self.domain = Domain.fitted([learnt], checked, spreads, None).extended([as_rows(rows)])
        self.traits = pc.list_flatten(rows["traits"]).unique()

    def moments(self, mofs: Descriptors) -> np.ndarray:
        """(2, rows): the means and the standard deviations, as the process has them."""
        starts = range(0, len(mofs), _ROWS_AT_ONCE)
        return np.hstack([_moments(self.process, mofs[start : start + _ROWS_AT_ONCE]) for start in starts])

    def results(self, moments: np.ndarray, rows: pa.Table) -> dict[str, np.ndarray | list[str | None]]:
        """The columns of a prediction, and the `score`: the prediction, one standard deviation better."""
        (means, spreads), target = moments, self.target
        stds = self.interval.std(spreads, np.zeros(len(means))) * self.interval.factor(means)
        reach, values = self.sign * stds * (self.interval.width or np.nan), self._decoded(means)
        stds = stds * target.std * (values + target.offset if target.log else 1)
        in_domain, notes = np.ones(len(rows), bool), rows["note"].to_pylist()
        for row, doubt in self._doubts(means, spreads, as_rows(rows)):
            in_domain[row], notes[row] = False, joined([notes[row], doubt])
        return {
            target.name: values,
            f"{target.name}_std": stds,
            f"{target.name}_lo": self._decoded(means - reach),
            f"{target.name}_hi": self._decoded(means + reach),
            "in_domain": in_domain,
            "score": self.sign * values + stds,
            "note": notes,
        }

    def _decoded(self, merits: np.ndarray) -> np.ndarray:
        return self.target.decode(self.sign * merits)

    def _doubts(self, means: np.ndarray, spreads: np.ndarray, rows: pa.StructArray) -> Doubts:
        yield from ((row, doubt) for row, doubt in enumerate(rows.field("doubt").to_pylist()) if doubt)
        if self.interval.width is None:
            yield from ((row, UNCHECKED) for row in range(len(rows)))
            return
        yield from unseen_traits(rows.field("traits"), self.traits)
        yield from self.domain.doubts(rows, spreads, spreads)
        yield from ((row, BEYOND) for row in np.flatnonzero(means > self.highest).tolist())


def _fitted(mofs: Descriptors, merits: np.ndarray) -> GaussianProcess:
    return GaussianProcess(Kernel.fitted(mofs, merits), mofs, merits)


def _moments(process: GaussianProcess, mofs: Descriptors) -> np.ndarray:
    means, variances, _ = process.posterior(mofs)
    return np.array([means, np.sqrt(variances + process.kernel.noise)])


def _folds(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Replicates and copies fall in one cluster. The largest clusters are dealt out first."""
    centres = spread_out(points, max(FEWEST_CLUSTERS, len(points) // CLUSTER_SIZE), points[:0], random)
    clusters = distances(points, points[centres]).argmin(1)
    return np.argsort(np.argsort(-np.bincount(clusters), kind="stable"))[clusters] % FOLDS
