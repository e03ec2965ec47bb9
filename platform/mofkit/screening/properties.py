"""The property of each combination of blocks in each of its nets."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mofkit.inference.differences import Difference, Estimate
from mofkit.inference.ensemble import ESTIMATE
from mofkit.inference.predictor import Predictor
from mofkit_data.errors import InputError
from mofkit_data.io.table import find_column
from mofkit_data.records import joined

ENOUGH_ROWS = 50
_ANY_MOFID = pa.table({"id": ["probe"], "mofid": ["[Zn].[O-]C=O MOFid-v1.pcu.cat0"]})


class Values(NamedTuple):
    """The arrays are (combinations, polymorphs); the lists have an entry for each combination."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    in_domain: np.ndarray
    notes: list[str | None]
    errors: list[str | None]


class PropertyPredictor:
    def __init__(
        self,
        model: Predictor,
        target: str | None,
        minus: str | None,
        catenation: int,
        features: Mapping[str, str],
    ) -> None:
        names = [target.name for target in model.bundle.targets if not target.classes]
        if not names:
            raise InputError(f"{model.name} predicts no quantity to rank by")
        readers = [one for one in model.ensembles if one.bundle.read(_ANY_MOFID)["error"].null_count]
        if not readers:
            raise InputError(f"{model.name} reads structures, and screening needs a model that reads MOFids")
        if target is None and len(names) > 1:
            raise InputError(f"name a --property; {model.name} predicts {', '.join(names)}")
        self.model, self.catenation = Predictor(model.name, readers[:1]), catenation
        self.constants = model.constants(features)
        self.target = find_column(names, target or names[0])
        self.minus = minus and find_column(names, minus)
        if self.minus == self.target:
            raise InputError("--minus must name another target than --property")
        self.difference = readers[0].calibration.difference(self.target, self.minus) if self.minus else None

    @property
    def label(self) -> str:
        unit = next(target.unit for target in self.model.bundle.targets if target.name == self.target)
        return " − ".join(filter(None, [self.target, self.minus])) + (f" ({unit})" if unit else "")

    def __call__(self, combinations: pa.Table, nets: np.ndarray) -> Values:
        """`combinations` has the blocks as `mofid`, and may have columns of the model's extra inputs."""
        count, each_row = nets.shape[1], nets.tolist()
        pairs = zip(combinations["mofid"].to_pylist(), each_row, strict=True)
        mofids = [f"{blocks} MOFid-v1.{net}.cat{self.catenation}" for blocks, own in pairs for net in own]
        records = combinations.drop_columns("mofid").take(np.repeat(np.arange(len(nets)), count))
        predicted = self.model.predict_records(
            records.append_column("mofid", pa.array(mofids)), self.constants
        )

        def column(name: str) -> np.ndarray:
            return predicted[name].to_numpy().reshape(nets.shape)

        def estimate(name: str) -> Estimate:
            return Estimate(*(column(name + end) for end in ESTIMATE))

        value, low, high = estimate(self.target)
        if self.minus:
            value, low, high = (self.difference or Difference()).of(
                estimate(self.target), estimate(self.minus)
            )

        seen = {net: self.model.bundle.traits.get(f"net {net}", 0) for net in np.unique(nets).tolist()}
        scarce = {
            net: f"training saw {net} in only {rows} rows" if rows else None  # The model names an unseen net.
            for net, rows in seen.items()
            if rows < ENOUGH_ROWS
        }
        in_domain = np.asarray(predicted["in_domain"].fill_null(False)).reshape(nets.shape)
        notes = [
            joined([*own_notes, *map(scarce.get, own)])
            for own_notes, own in zip(column("note").tolist(), each_row, strict=True)
        ]
        errors = [next(filter(None, own), None) for own in column("error").tolist()]
        return Values(value, low, high, in_domain & ~np.isin(nets, list(scarce)), notes, errors)
