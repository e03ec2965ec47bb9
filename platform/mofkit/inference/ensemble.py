"""A bundle's members: from rows of their views to the columns of a prediction."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from mofkit.data.labels.columns import CLASS_SUFFIXES, QUANTITY_SUFFIXES, RANKS
from mofkit.inference.bundle import Bundle
from mofkit.inference.calibration import Calibration, Outputs, variance
from mofkit.inference.differences import Estimate
from mofkit.inference.domain import Doubts, unseen_traits
from mofkit_data.records import joined
from mofkit_models.blueprint import Model, Weights
from mofkit_models.placement import Placement

ESTIMATE = ("", "_lo", "_hi")
Columns = dict[str, Any]


class Ensemble:
    def __init__(self, bundle: Bundle, members: Sequence[Weights], gpu: bool = False) -> None:
        """With `gpu`, networks move to one if there is enough work."""
        self.bundle, self.weights, self.classes = bundle, members, bundle.blueprint.classes
        self.may_move = gpu and not bundle.blueprint.is_trees
        self.quantities = bundle.targets[: bundle.blueprint.numbers]
        self.known_traits = pa.array(list(bundle.traits), pa.string())

    @cached_property
    def members(self) -> list[Model]:
        """Built on first use, so a driver whose workers predict never imports torch."""
        members = [self.bundle.blueprint.build() for _ in self.weights]
        for member, weights in zip(members, self.weights, strict=True):
            member.load_weights(weights)
        return members

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.members, self.may_move)

    @property
    def calibration(self) -> Calibration:
        return self.bundle.calibration or Calibration()

    @property
    def fields(self) -> dict[str, pa.DataType]:
        number, text = pa.float64(), pa.string()
        of_number = dict.fromkeys(("", *QUANTITY_SUFFIXES), number)
        of_class = {end: number if end.endswith("_probability") else text for end in ("", *CLASS_SUFFIXES)}
        fields = {
            target.name + suffix: kind
            for target in self.bundle.targets
            for suffix, kind in (of_class if target.classes else of_number).items()
        }
        return fields | {"in_domain": pa.bool_(), "note": text}

    def infer(
        self, rows: pa.StructArray, features: np.ndarray, members: int | None = None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The outputs and embeddings of each member, or of the first few. `features` are standardised."""
        return self.placement.run(lambda own: [one.infer(rows, features) for one in own[:members]], len(rows))

    def embed(self, rows: pa.StructArray, kind: str | None = None) -> np.ndarray:
        return self.placement.run(lambda own: own[0].embed(rows, kind), len(rows))

    def outputs(self, rows: pa.StructArray, features: np.ndarray) -> Outputs:
        members, embeddings = zip(*self.infer(rows, features), strict=True)
        landmarks = self.bundle.landmarks
        distances = landmarks.distances(embeddings[0]) if landmarks else np.zeros(len(rows))
        return Outputs(np.stack(members).astype(np.float64), distances)

    def results(self, outputs: Outputs, rows: pa.StructArray, features: np.ndarray) -> Columns:
        columns = self._quantities(outputs) | self._classes(outputs)
        notes = rows.field("note").to_pylist()
        in_domain = np.ones(len(rows), bool)
        for row, doubt in self._doubts(outputs, rows, features):
            in_domain[row], notes[row] = False, joined([notes[row], doubt])
        columns |= {"in_domain": in_domain, "note": notes}
        return {name: pa.array(columns[name], kind, from_pandas=True) for name, kind in self.fields.items()}

    def _quantities(self, outputs: Outputs) -> Columns:
        columns: Columns = {}
        means, stds = outputs.members.mean(0).T[: len(self.quantities)], self.calibration.stds(outputs).T
        for target, interval, mean, std in zip(
            self.quantities, self.calibration.intervals, means, stds, strict=True
        ):
            reach = std * (np.nan if interval.width is None else interval.width)
            value = target.decode(mean)
            columns |= {
                target.name: value,
                f"{target.name}_std": std * target.std * (value if target.log else 1),
                f"{target.name}_lo": target.decode(mean - reach),
                f"{target.name}_hi": target.decode(mean + reach),
            }
        return columns

    def estimates(self, outputs: Outputs) -> list[Estimate]:
        """Of each target that is a number."""
        columns = self._quantities(outputs)
        return [Estimate(*(columns[one.name + end] for end in ESTIMATE)) for one in self.quantities]

    def probabilities(self, outputs: Outputs) -> list[np.ndarray]:
        """Of each class target."""
        return self.calibration.probabilities(outputs, self.classes)

    def _classes(self, outputs: Outputs) -> Columns:
        columns: Columns = {}
        targets = self.bundle.targets[len(self.quantities) :]
        for target, chances in zip(targets, self.probabilities(outputs), strict=True):
            columns |= {target.name + suffix: [None] * len(chances) for suffix in CLASS_SUFFIXES}
            for rank, picked in zip(RANKS, np.argsort(-chances, axis=1, kind="stable").T, strict=False):
                columns[target.name + rank] = np.array(target.classes)[picked]
                columns[f"{target.name}{rank}_probability"] = chances[np.arange(len(chances)), picked]
        return columns

    def _doubts(self, outputs: Outputs, rows: pa.StructArray, features: np.ndarray) -> Doubts:
        yield from ((row, doubt) for row, doubt in enumerate(rows.field("doubt").to_pylist()) if doubt)
        yield from unseen_traits(rows.field("traits"), self.known_traits)
        for feature, values in zip(self.bundle.features, features.T, strict=True):
            low, high = feature.encode(np.array([feature.low, feature.high]))
            doubt = f"{feature.name} is outside the training range, {feature.low:g} to {feature.high:g}"
            outside = np.flatnonzero((values < low - 1e-9) | (values > high + 1e-9))
            yield from ((row, doubt) for row in outside.tolist())
        variances = variance(outputs.members, self.classes)
        yield from self.bundle.domain.doubts(rows, outputs.distances, variances)
