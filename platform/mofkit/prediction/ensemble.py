"""A bundle's members: from rows of their view to the columns of a prediction."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.evaluation.calibration import Calibration, Outputs, probabilities, variance
from mofkit.prediction.bundle import Bundle
from mofkit_data.records import joined
from mofkit_models.blueprint import Model, Weights

RANKS = ("", "_2", "_3")
Columns = dict[str, Any]


class Ensemble:
    def __init__(self, bundle: Bundle, members: Sequence[Weights]) -> None:
        self.bundle = bundle
        self.classifies = bundle.blueprint.task == "classification"
        self.calibration = bundle.calibration or Calibration()
        self.known_traits = pa.array(list(bundle.traits), pa.string())
        self.members: list[Model] = [bundle.blueprint.build() for _ in members]
        for member, weights in zip(self.members, members, strict=True):
            member.load_weights(weights)

    @property
    def fields(self) -> dict[str, pa.DataType]:
        number, text = pa.float64(), pa.string()
        kinds = dict.fromkeys(("", "_std", "_lo", "_hi"), number)
        if self.classifies:
            kinds = {
                rank + part: kind for rank in RANKS for part, kind in (("", text), ("_probability", number))
            }
        fields = {
            target.name + suffix: kind for target in self.bundle.targets for suffix, kind in kinds.items()
        }
        return fields | {"in_domain": pa.bool_(), "note": text}

    def outputs(self, rows: pa.StructArray, features: np.ndarray) -> Outputs:
        """`features` are standardised."""
        said, embeddings = zip(*(member.infer(rows, features) for member in self.members), strict=True)
        landmarks = self.bundle.landmarks
        distances = landmarks.distances(embeddings[0]) if landmarks else np.zeros(len(rows))
        return Outputs(np.stack(said).astype(np.float64), distances)

    def results(self, outputs: Outputs, rows: pa.StructArray, features: np.ndarray) -> Columns:
        columns = self._classes(outputs.members) if self.classifies else self._quantities(outputs)
        notes = rows.field("note").to_pylist()
        in_domain = np.ones(len(rows), bool)
        for row, doubt in self._doubts(outputs.members, rows, features):
            in_domain[row], notes[row] = False, joined([notes[row], doubt])
        columns |= {"in_domain": in_domain, "note": notes}
        return {name: pa.array(columns[name], kind, from_pandas=True) for name, kind in self.fields.items()}

    def _quantities(self, outputs: Outputs) -> Columns:
        columns: Columns = {}
        for target, interval, said in zip(
            self.bundle.targets, self.calibration.intervals, outputs.members.transpose(2, 0, 1), strict=True
        ):
            mean, std = said.mean(0), interval.std(said.std(0), outputs.distances)
            reach = std * (np.nan if interval.width is None else interval.width)
            value = target.decode(mean)
            columns |= {
                target.name: value,
                f"{target.name}_std": std * target.std * (value if target.log else 1),
                f"{target.name}_lo": target.decode(mean - reach),
                f"{target.name}_hi": target.decode(mean + reach),
            }
        return columns

    def _classes(self, outputs: np.ndarray) -> Columns:
        [target] = self.bundle.targets
        chances = probabilities(outputs, self.calibration.temperature)
        columns = {
            target.name + rank + part: [None] * len(chances)
            for rank in RANKS
            for part in ("", "_probability")
        }
        for rank, picked in zip(RANKS, np.argsort(-chances, axis=1, kind="stable").T, strict=False):
            columns[target.name + rank] = np.array(target.classes)[picked]
            columns[f"{target.name}{rank}_probability"] = chances[np.arange(len(chances)), picked]
        return columns

    def _doubts(
        self, outputs: np.ndarray, rows: pa.StructArray, features: np.ndarray
    ) -> list[tuple[int, str]]:
        traits = rows.field("traits")
        unseen = pc.invert(pc.is_in(traits.flatten(), self.known_traits))
        owners = np.repeat(np.arange(len(rows)), traits.value_lengths())[np.asarray(unseen)]
        by_row: dict[int, list[str]] = {}
        for row, trait in zip(owners, traits.flatten().filter(unseen).to_pylist(), strict=True):
            by_row.setdefault(row, []).append(trait)
        doubts: list[tuple[Any, str]] = [
            (row, f"training never saw {', '.join(new)}") for row, new in by_row.items()
        ]
        for feature, values in zip(self.bundle.features, features.T, strict=True):
            low, high = feature.encode(np.array([feature.low, feature.high]))
            doubt = f"{feature.name} is outside the training range, {feature.low:g} to {feature.high:g}"
            doubts += [(row, doubt) for row in np.flatnonzero((values < low - 1e-9) | (values > high + 1e-9))]
        if (limit := self.calibration.variance_limit) is not None:
            disputed = np.flatnonzero(variance(outputs, self.classifies) > limit)
            doubts += [(row, "the ensemble's members disagree") for row in disputed]
        return doubts
