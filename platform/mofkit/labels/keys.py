"""What a row's side of a split is drawn from: the MOF itself, never its place in the table."""

import numpy as np

from mofkit.corpus.store import Corpus

# Copies of a structure agree in volume per atom far more closely than this share.
VOLUME_STEP = 0.02


def mof_keys(corpus: Corpus) -> list[str]:
    """Each row's MOFid, or else its composition and density. Unlike ids, copies of a MOF share these."""
    keys = corpus.index["mofid"].to_pylist()
    if None in keys:
        start = 0
        for chunk in corpus.records():
            for row in range(len(chunk)):
                if keys[start + row] is None:
                    cell, numbers = (chunk[name][row].values.to_numpy() for name in ("cell", "numbers"))
                    keys[start + row] = _structure_key(cell, numbers)
            start += len(chunk)
    return keys


def _structure_key(cell: np.ndarray, numbers: np.ndarray) -> str:
    elements, counts = np.unique(numbers, return_counts=True)
    volume_per_atom = abs(np.linalg.det(cell.reshape(3, 3))) / len(numbers)
    reduced = counts // np.gcd.reduce(counts)
    return f"{elements.tolist()} {reduced.tolist()} {round(np.log(volume_per_atom) / VOLUME_STEP)}"
