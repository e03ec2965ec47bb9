"""The property of each polymorph."""

from collections.abc import Sequence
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
    """Each has an entry for each polymorph."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    in_domain: np.ndarray
    notes: list[str | None]
    errors: list[str | None]


class PropertyPredictor:
    def __init__(
        self, model: Predictor, target: str | None, minus: str | None, features: Sequence[str], built: bool
    ) -> None:
        """`built` says that the polymorphs will have structures, whatever the model needs."""
        names = [target.name for target in model.bundle.targets if not target.classes]
        if not names:
            raise InputError(f"{model.name} predicts no quantity to rank by")
        if target is None and len(names) > 1:
            raise InputError(f"name a --property; {model.name} predicts {', '.join(names)}")
        readers = (one for one in model.ensembles if one.bundle.read(_ANY_MOFID)["error"].null_count)
        reader = None if built else next(readers, None)
        self.needs_structures = reader is None
        reader = reader or model.ensembles[0]
        self.model, self.constants = Predictor(model.name, [reader]), model.typed_constants(features)
        self.target = find_column(names, target or names[0])
        self.minus = minus and find_column(names, minus)
        if self.minus == self.target:
            raise InputError("--minus must name a different target from --property")
        self.difference = reader.calibration.difference(self.target, self.minus) if self.minus else None

    @property
    def label(self) -> str:
        unit = next(target.unit for target in self.model.bundle.targets if target.name == self.target)
        return " − ".join(filter(None, [self.target, self.minus])) + (f" ({unit})" if unit else "")

    def __call__(self, records: pa.Table, nets: list[str]) -> Values:
        """The records may have columns of the model's extra inputs."""
        predicted = self.model.predict_records(records, self.constants)

        def estimate(name: str) -> Estimate:
            return Estimate(*(predicted[name + end].to_numpy() for end in ESTIMATE))

        value, low, high = estimate(self.target)
        if self.minus:
            value, low, high = (self.difference or Difference()).of(
                estimate(self.target), estimate(self.minus)
            )
        scarce = self._scarce(set(nets))
        in_domain = np.asarray(predicted["in_domain"].fill_null(False)) & ~np.isin(nets, list(scarce))
        notes = [
            joined([note, scarce.get(net)])
            for note, net in zip(predicted["note"].to_pylist(), nets, strict=True)
        ]
        return Values(value, low, high, in_domain, notes, predicted["error"].to_pylist())

    def _scarce(self, nets: set[str]) -> dict[str, str | None]:
        """The model itself names a net that it never saw. One that reads only structures knows of no net."""
        traits = self.model.bundle.traits
        if not any(trait.startswith("net ") for trait in traits):
            return {}
        seen = {net: traits.get(f"net {net}", 0) for net in nets}
        return {
            net: f"training saw {net} in only {rows} rows" if rows else None
            for net, rows in seen.items()
            if rows < ENOUGH_ROWS
        }
