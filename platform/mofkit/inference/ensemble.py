"""A bundle's members: from rows of their views to the columns of a prediction."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mofkit.data.labels.columns import CLASS_SUFFIXES, OTHER_NET, QUANTITY_SUFFIXES, RANKS
from mofkit.data.labels.scaling import rescaled
from mofkit.inference.bundle import Bundle, Member
from mofkit.inference.calibration import Calibration, Outputs, variance
from mofkit.inference.differences import Estimate
from mofkit.inference.domain import Doubts, beyond, unseen_traits
from mofkit_data.records import joined
from mofkit_models.blueprint import Model, Weights, nested
from mofkit_models.placement import Placement

if TYPE_CHECKING:
    from mofkit.inference.nets.ranking import NetRanking

ESTIMATE = ("", "_lo", "_hi")
Columns = dict[str, Any]


class Ensemble:
    def __init__(self, bundle: Bundle, members: Sequence[Weights], gpu: bool = False) -> None:
        """With `gpu`, networks move to one if there is enough work."""
        self.bundle, self.weights, self.classes = bundle, members, bundle.blueprint.classes
        self.may_move = gpu and not all(blueprint.is_trees for blueprint in bundle.blueprints)
        self.parts = bundle.blend or [Member.of(bundle)] * len(members)
        self.quantities = bundle.targets[: bundle.blueprint.numbers]
        self.known_traits = pa.array(list(bundle.traits), pa.string())

    @cached_property
    def members(self) -> list[Model]:
        """Built on first use, so a driver whose workers predict never imports torch."""
        members = [part.blueprint.build() for part in self.parts]
        for member, weights in zip(members, self.weights, strict=True):
            member.load_weights(weights)
        return members

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.members, self.may_move)

    @cached_property
    def nets(self) -> "NetRanking":
        from mofkit.inference.nets.ranking import NetRanking  # Other models do without its libraries.

        return NetRanking(self.bundle.targets[0], self.bundle.ranker)

    @property
    def calibration(self) -> Calibration:
        return self.bundle.calibration or Calibration()

    @property
    def fields(self) -> dict[str, pa.DataType]:
        number, text = pa.float64(), pa.string()
        of_number = dict.fromkeys(("", *QUANTITY_SUFFIXES), number)
        of_class = {end: number if end.endswith("_probability") else text for end in ("", *CLASS_SUFFIXES)}
        of_class |= {OTHER_NET: number} if self.bundle.predicts_net else {}
        fields = {
            target.name + suffix: kind
            for target in self.bundle.targets
            for suffix, kind in (of_class if target.classes else of_number).items()
        }
        return fields | {"in_domain": pa.bool_(), "note": text}

    def inputs(
        self, number: int, rows: pa.StructArray, features: np.ndarray
    ) -> tuple[np.ndarray, pa.StructArray, np.ndarray]:
        """A mask of the rows that one member can read, and those rows and their features as it takes them."""
        if not self.bundle.blend:
            return np.ones(len(rows), bool), rows, features
        member = self.parts[number]
        views = [rows.field(reading.key) for reading in member.readings]
        readable = np.all([view.field("error").is_null() for view in views], axis=0)
        own = nested([reading.name for reading in member.readings], views)
        features = rescaled(features[readable], self.bundle.features, member.features)
        return readable, own if readable.all() else own.filter(readable), features

    def on_common_scale(self, number: int, outputs: np.ndarray) -> np.ndarray:
        """From one member's own (rows, outputs). The blend sums these, times the bundle's `shares`."""
        return rescaled(outputs, self.parts[number].targets[: len(self.quantities)], self.quantities)

    def infer(
        self, rows: pa.StructArray, features: np.ndarray, members: int | None = None
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """The outputs and embeddings of each member, or of the first few. `features` are standardised.

        Outputs are on the bundle's scale. A row that the member cannot read has NaN, and no embedding.
        """

        def answer(number: int, model: Model) -> tuple[np.ndarray, np.ndarray]:
            readable, *inputs = self.inputs(number, rows, features)
            outputs = np.full((len(rows), len(self.quantities) + sum(self.classes)), np.nan)
            if not readable.any():
                return outputs, outputs[:0]
            own, embeddings = model.infer(*inputs)
            outputs[readable] = self.on_common_scale(number, own)
            return outputs, embeddings

        return self.placement.run(lambda own: [*starmap(answer, enumerate(own[:members]))], len(rows))

    def embed(self, rows: pa.StructArray, kind: str | None = None) -> np.ndarray:
        return self.placement.run(lambda own: own[0].embed(rows, kind), len(rows))

    def outputs(self, rows: pa.StructArray, features: np.ndarray) -> Outputs:
        members, embeddings = zip(*self.infer(rows, features), strict=True)
        landmarks = self.bundle.landmarks
        distances = landmarks.distances(embeddings[0]) if landmarks else np.zeros(len(rows))
        return self.pooled(members, distances)

    def pooled(self, members: Sequence[np.ndarray], distances: np.ndarray) -> Outputs:
        """From each member's outputs on the common scale. Where one has NaN, the others speak for it."""
        votes = np.repeat(members, [part.votes for part in self.parts], axis=0)
        if (blank := np.isnan(votes)).any():
            votes = np.where(blank, np.nanmean(votes, 0), votes)
        return Outputs(votes, distances, self.bundle.folds)

    def results(self, outputs: Outputs, rows: pa.StructArray, features: np.ndarray) -> Columns:
        columns = self.verdicts(outputs, rows, features)
        if self.bundle.predicts_net:
            chances = self.net_chances(outputs, rows, features)
            columns |= self.nets.columns(chances) | {"note": self.nets.notes(rows, chances, columns["note"])}
        else:
            columns |= self._quantities(outputs) | self._classes(outputs)
        for name, blank, cause in self._untrained(features):
            columns |= {
                name + end: np.where(blank, np.nan, columns[name + end]) for end in ("", *QUANTITY_SUFFIXES)
            }
            for row in np.flatnonzero(blank).tolist():
                columns["note"][row] = joined([columns["note"][row], cause])
        return {name: pa.array(columns[name], kind, from_pandas=True) for name, kind in self.fields.items()}

    def verdicts(self, outputs: Outputs, rows: pa.StructArray, features: np.ndarray) -> Columns:
        notes = rows.field("note").to_pylist()
        in_domain = np.ones(len(rows), bool)
        for row, doubt in self._doubts(outputs, rows, features):
            in_domain[row], notes[row] = False, joined([notes[row], doubt])
        return {"in_domain": in_domain, "note": notes}

    def net_chances(self, outputs: Outputs, rows: pa.StructArray, features: np.ndarray) -> np.ndarray:
        """(rows, `nets.names`)"""
        return self.nets.chances(rows, features, self.probabilities(outputs)[0], self.calibration.pooling)

    def _untrained(self, features: np.ndarray) -> Iterator[tuple[str, np.ndarray, str]]:
        """Targets with no labels near some rows' extra inputs, with a mask of those rows and the cause."""
        for name, spans in self.bundle.target_ranges.items():
            for feature, values in zip(self.bundle.features, features.T, strict=True):
                if span := spans.get(feature.name):
                    low, high = (round(end, 9) + 0 for end in span)
                    yield (
                        name,
                        beyond(feature, span, values),
                        f"{name} was trained for {feature.name} from {low:g} to {high:g}",
                    )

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
            order = np.argsort(-chances * (target.class_weights or 1), axis=1, kind="stable")
            for rank, picked in zip(RANKS, order.T, strict=False):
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
        if self.bundle.blend:
            errors = pc.coalesce(*(rows.field(one.key).field("error") for one in self.bundle.all_readings))
            for row in np.flatnonzero(errors.is_valid()).tolist():
                yield row, f"some members of the blend cannot read it ({errors[row]})"
        variances = variance(outputs, self.classes)
        yield from self.bundle.domain.doubts(rows, outputs.distances, variances)
