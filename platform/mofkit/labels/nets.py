"""The net as a label: each combination of building blocks counts once with each net that it forms."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mofkit.corpus.store import Corpus
from mofkit_data.building_blocks import building_blocks, lacking
from mofkit_data.errors import InputError
from mofkit_data.mofid import UNKNOWN, net_name, parse_mofid


def net_labels(corpus: Corpus, given: Sequence[str | None] | None) -> tuple[list[str | None], np.ndarray]:
    """Each row's net, or None if it is unknown or a repeat; and groups that no split may cut.

    The nets are those of the MOFids, unless the table gives a column of its own.
    """
    cells: list[str | None] = [None] * len(corpus)
    first_of_its_kind = np.arange(len(corpus))
    firsts: dict[tuple[str, ...], int] = {}
    seen: set[tuple[int, str]] = set()
    for row, text in enumerate(corpus.index["mofid"].to_pylist()):
        if not text:
            continue
        mofid = parse_mofid(text)
        net = mofid.net if given is None else net_name((given[row] or "").partition(",")[0])
        if net == UNKNOWN or lacking(mofid):
            continue
        first = first_of_its_kind[row] = firsts.setdefault(building_blocks(mofid).fragments, row)
        if (first, net) not in seen:
            seen.add((first, net))
            cells[row] = net
    if not seen:
        raise InputError("no row of the corpus has both building blocks and a known net")
    return cells, _merged(first_of_its_kind, corpus.index["group"].to_numpy())


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows that either grouping has together stay together."""
    rows = len(first)
    second = rows + np.unique(second, return_inverse=True)[1]
    links = sparse.coo_matrix((np.ones(rows), (first, second)), shape=(2 * rows, 2 * rows))
    return connected_components(links, directed=False)[1][first]
