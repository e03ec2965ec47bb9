"""Which rows form each step. It depends on the seed and the epoch, never on the number of workers.

The training rows are cut into as many consecutive lanes as a batch has rows, and every step takes one row
from each lane. A batch so mixes all shards, while a worker, which owns some lanes, reads only its own part
of the corpus and can keep it in memory.
"""

import numpy as np

EMPTY = -1
# Steps that are read together. Rows that are streamed come from one run of neighbours in each lane.
WINDOW = 64
GOLDEN_RATIO = (5**0.5 - 1) / 2


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return -(-rows // batch_size)


def own_lanes(batch_size: int, rank: int, workers: int) -> slice:
    return slice(batch_size * rank // workers, batch_size * (rank + 1) // workers)


def dealt(window: np.ndarray, sizes: np.ndarray, rank: int, workers: int) -> np.ndarray:
    """One worker's rows of each step, such that all get equal work in each column of `sizes`.

    Workers meet between one encoder's work and the next, so one size for each row would not do.
    """
    work = np.where(window[..., None] == EMPTY, 0, sizes[window])
    steps, owners = np.arange(len(window)), np.empty_like(window)
    loads = np.zeros((len(window), workers, sizes.shape[1]))
    for lanes in np.argsort(-work.sum(2), kind="stable").T:
        owners[steps, lanes] = idlest = (loads * work[steps, lanes, None]).sum(2).argmin(1)
        loads[steps, idlest] += work[steps, lanes]
    return np.where(owners == rank, window, EMPTY)


class Turns:
    """The rows of each epoch. Those whose chance is below 1 take turns, and always in the same lanes."""

    def __init__(self, chances: np.ndarray) -> None:
        self.ends = np.cumsum(chances).round(4)  # Or the last could fall just short of a whole number.
        self.count = int(self.ends[-1])

    def rows(self, epoch: int) -> np.ndarray:
        return np.searchsorted(self.ends, np.arange(self.count) + epoch * GOLDEN_RATIO % 1, side="right")

    def of_lanes(self, lanes: slice, batch_size: int) -> np.ndarray:
        """All that any epoch puts in them."""
        start, stop = (self.count * lane // batch_size for lane in (lanes.start, lanes.stop))
        return np.arange(
            np.searchsorted(self.ends, start, side="right"), np.searchsorted(self.ends, stop) + 1
        )


def epoch_order(
    sizes: np.ndarray, batch_size: int, seed: int, epoch: int, in_memory: bool = False
) -> list[np.ndarray]:
    """Windows of (steps, lanes) positions in the training rows. A short lane is EMPTY at one step."""
    random = np.random.default_rng([seed, epoch])
    steps = steps_per_epoch(len(sizes), batch_size)
    starts = len(sizes) * np.arange(batch_size + 1) // batch_size
    offsets = (np.arange(steps)[:, None] + random.integers(steps, size=batch_size)) % steps
    if in_memory and steps > WINDOW:
        # Neighbouring rows are often alike, so a window of them teaches less than one from all over.
        offsets = random.permuted(offsets, axis=0)
    order = np.where(offsets < np.diff(starts), starts[:-1] + offsets, EMPTY)
    windows = np.array_split(order, -(-steps // WINDOW))
    return [_balanced(windows[number], sizes, random) for number in random.permutation(len(windows))]


def _balanced(window: np.ndarray, sizes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Shuffle so that neighbouring lanes give rows of different sizes, and workers get equal work."""
    steps, lanes = window.shape
    blurred = np.where(window == EMPTY, 0, sizes[window]) * random.lognormal(0, 0.15, window.shape)
    by_size = np.take_along_axis(window, blurred.argsort(0), 0)
    phases = np.arange(lanes) * GOLDEN_RATIO + random.uniform(0, 0.1, lanes)
    ranks = (random.permutation(steps)[:, None] + (phases * steps).astype(int)) % steps
    return np.take_along_axis(by_size, ranks, 0)
