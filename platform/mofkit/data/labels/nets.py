"""The net as a label: each combination of building blocks counts once for each net and condition."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mofkit.data.corpus.store import Corpus
from mofkit.data.labels.scaling import Target
from mofkit.runtime.console import counted, say
from mofkit_data.chem.building_blocks import building_blocks, lacking
from mofkit_data.chem.mofid import UNKNOWN, net_name, parse_mofid
from mofkit_data.errors import InputError
from mofkit_data.nets.fit import fits, misfit

CLASS_ROWS, FEWEST_CLASSES = 15, 50
USUAL_MISFITS = 0.03


class NetLabels(NamedTuple):
    nets: list[str | None]
    """None for a row whose net is unknown, or that repeats another."""
    blocks: list[str]
    groups: np.ndarray
    """No split may cut these."""


def net_labels(
    corpus: Corpus, given: Sequence[str | None] | None, conditions: np.ndarray, order: Iterable[int]
) -> NetLabels:
    """The nets are those of the MOFids, unless the table gives a column of its own.

    Of the rows with the same blocks, net and conditions, the first in `order` stays.
    """
    texts = corpus.index["mofid"].to_pylist()
    nets: list[str | None] = [None] * len(corpus)
    blocks = [""] * len(corpus)
    first_of_its_kind = np.arange(len(corpus))
    firsts: dict[str, int] = {}
    seen: set[tuple[str, str, bytes]] = set()
    for row in order:
        if not texts[row]:
            continue
        mofid = parse_mofid(texts[row])
        net = mofid.net if given is None else net_name((given[row] or "").partition(",")[0])
        if net == UNKNOWN or lacking(mofid):
            continue
        blocks[row] = ".".join(building_blocks(mofid).fragments)
        first_of_its_kind[row] = firsts.setdefault(blocks[row], row)
        if (example := (blocks[row], net, conditions[row].tobytes())) not in seen:
            seen.add(example)
            nets[row] = net
    if not seen:
        raise InputError("no row of the corpus has both building blocks and a known net")
    _tell_misfits(corpus, nets, blocks)
    return NetLabels(nets, blocks, _merged(first_of_its_kind, corpus.index["group"].to_numpy()))


def _tell_misfits(corpus: Corpus, nets: list[str | None], blocks: list[str]) -> None:
    rows = [(row, blocks[row].split("."), net) for row, net in enumerate(nets) if net]
    unfit = [(row, own, net) for row, own, net in rows if not fits(own, net)]
    if len(unfit) > USUAL_MISFITS * len(rows):
        row, own, net = unfit[0]
        say(
            f"In {counted(len(unfit), 'row')} the net is not a single-node net of the blocks, so no model "
            f"will name it. For {corpus.index['id'][row]}, {misfit(own, net)}."
        )


def without_rare_classes(target: Target, labels: np.ndarray) -> Target:
    """Each class costs the members time and room, and they learn little of one with a few rows."""
    common = max(FEWEST_CLASSES, sum(size > CLASS_ROWS for size in target.class_sizes(labels)))
    return replace(target, learnt=common) if common < len(target.classes) else target


def _merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows that either grouping has together stay together."""
    rows = len(first)
    second = rows + np.unique(second, return_inverse=True)[1]
    links = sparse.coo_matrix((np.ones(rows), (first, second)), shape=(2 * rows, 2 * rows))
    return connected_components(links, directed=False)[1][first]
