"""What a row's side of a split is drawn from: the MOF itself, never its place in the table."""

from itertools import pairwise

import numpy as np

from mofkit.data.corpus.store import Corpus

# Copies of a structure agree in volume per atom far more closely than this share.
VOLUME_STEP = 0.02


def mof_keys(corpus: Corpus) -> list[str]:
    """Each row's MOFid, or else its composition and density. Unlike ids, copies of a MOF share these."""
    keys = corpus.index["mofid"].to_pylist()
    for number, (start, end) in enumerate(pairwise(np.cumsum([0, *corpus.shard_rows]))):
        if lacking := [row for row in range(start, end) if keys[row] is None]:
            shard = corpus.shard(number)
            for row in lacking:
                cell, numbers = (shard[name][row - start].values.to_numpy() for name in ("cell", "numbers"))
                keys[row] = _structure_key(cell, numbers)
    return keys


def _structure_key(cell: np.ndarray, numbers: np.ndarray) -> str:
    elements, counts = np.unique(numbers, return_counts=True)
    volume_per_atom = abs(np.linalg.det(cell.reshape(3, 3))) / len(numbers)
    reduced = counts // np.gcd.reduce(counts)
    return f"{elements.tolist()} {reduced.tolist()} {round(np.log(volume_per_atom) / VOLUME_STEP)}"
