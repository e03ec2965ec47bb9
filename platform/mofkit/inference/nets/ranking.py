"""A model's answer on nets: only those that fit, with the probability of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.data.labels.columns import OTHER_NET, RANKS
from mofkit.data.labels.scaling import Target
from mofkit.inference.nets.pooling import Pooling
from mofkit.inference.nets.ranker import Ranker
from mofkit_data.chem.building_blocks import frameworks_in
from mofkit_data.nets.fit import blocks_of, fitting
from mofkit_data.nets.published import published_note
from mofkit_data.nets.table import net_numbers
from mofkit_data.records import joined
from mofkit_models.blueprint import Weights

NOTHING_FITS = "no net that the model knows fits these blocks"


def numbered_nets(classes: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The RCSR's names and then any others, and the place of each class among them."""
    numbers = {name: number for number, name in enumerate(dict.fromkeys([*net_numbers(), *classes]))}
    return np.array([*numbers], object), np.array([numbers[name] for name in classes])


class NetRanking:
    """A model of 0.4.0 has no ranker, and names only its classes."""

    def __init__(self, target: Target, ranker: Weights | None) -> None:
        self.target = target
        self.names, self.classes = numbered_nets(target.classes)
        self.learnt = self.classes[: target.outputs]
        self.ranker = Ranker(ranker, len(self.names)) if ranker else None

    def fitting(self, rows: pa.StructArray) -> np.ndarray:
        """(rows, names)"""
        listed = np.array([fitting(blocks_of(frameworks_in(text))) for text in _blocks(rows)])
        return np.pad(listed, ((0, 0), (0, len(self.names) - listed.shape[1])), constant_values=True)

    def chances(
        self, rows: pa.StructArray, features: np.ndarray, classified: np.ndarray, pooling: Pooling | None
    ) -> np.ndarray:
        """(rows, names), from the classifier's probabilities."""
        if self.ranker and pooling:
            chances = self.ranker.chances(_blocks(rows), features).astype(np.float64)
            chances[:, self.learnt] = pooling.pooled(classified, chances[:, self.learnt])
            return chances
        chances = np.zeros((len(rows), len(self.names)))
        chances[:, self.learnt] = classified
        return chances * self.fitting(rows)

    def columns(self, chances: np.ndarray) -> dict[str, Any]:
        """A place is blank if too few nets fit."""
        name, rows = self.target.name, np.arange(len(chances))
        columns: dict[str, Any] = {}
        merits, rest = chances.copy(), np.ones(len(chances))
        if weights := self.target.class_weights:
            merits[:, self.classes] *= np.maximum(weights, min(filter(None, weights)))
        for rank in RANKS:
            picked = merits.argmax(1)
            blank, merits[rows, picked] = merits[rows, picked] <= 0, 0
            columns[name + rank] = pa.array(self.names[picked], mask=blank).to_pylist()
            columns[f"{name}{rank}_probability"] = own = np.where(blank, np.nan, chances[rows, picked])
            rest -= np.nan_to_num(own)
        return columns | {name + OTHER_NET: rest.clip(0)}

    def notes(self, rows: pa.StructArray, chances: np.ndarray, notes: list[str | None]) -> list[str | None]:
        """The look-up stands beside the prediction, and has no part in it."""
        return [
            joined([None if answered else NOTHING_FITS, published_note(text), note])
            for text, answered, note in zip(_blocks(rows), chances.max(1) > 0, notes, strict=True)
        ]


def _blocks(rows: pa.StructArray) -> list[str]:
    return rows.field("blocks").to_pylist()
