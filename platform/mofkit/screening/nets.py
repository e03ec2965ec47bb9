"""Which nets each combination of blocks forms, and how likely each is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mofkit.inference.predictor import Predictor
from mofkit_data.chem.building_blocks import frameworks_in
from mofkit_data.chem.mofid import net_name
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.nets.fit import misfit
from mofkit_data.records import joined
from mofkit_data.view_spec import as_rows


class Nets(NamedTuple):
    names: np.ndarray
    """(combinations, polymorphs), the likeliest first. A place that no fitting net takes is "", and last."""
    chances: np.ndarray
    """NaN for such a place."""
    in_domain: np.ndarray
    notes: list[str | None]


class NetPredictor:
    def __init__(self, topology: Predictor, top: int, only: Sequence[str]) -> None:
        """The `top` likeliest nets of each combination, or else `only` these."""
        self.ensemble = topology.ensembles[0]
        self.reading = topology.bundle.read
        if not topology.bundle.predicts_net or topology.feature_names:
            raise InputError(f"--topology takes a model trained with --target net alone, not {topology.name}")
        seen, known = topology.bundle.targets[0].classes, self.ensemble.nets.names.tolist()
        if strange := next((name for name in only if net_name(name) not in known), None):
            raise unknown_name("net named", strange, seen)
        self.only = [known.index(name) for name in dict.fromkeys(map(net_name, only))]
        self.count = len(self.only) or min(top, len(known))

    def __call__(self, seen: pa.Table) -> Nets:
        """Of readable rows of `reading`."""
        rows, nothing, nets = as_rows(seen), np.zeros((len(seen), 0)), self.ensemble.nets
        outputs = self.ensemble.outputs(rows, nothing)
        verdicts = self.ensemble.verdicts(outputs, rows, nothing)
        chances, names = self.ensemble.net_chances(outputs, rows, nothing), nets.names.astype(str)
        notes = [note and f"topology: {note}" for note in nets.notes(rows, chances, verdicts["note"])]
        offered = chances > 0
        if self.only:
            chances, names, offered = (
                chances[:, self.only],
                names[self.only],
                nets.fitting(rows)[:, self.only],
            )
            for row, column in np.argwhere(~offered).tolist():
                notes[row] = joined(
                    [notes[row], misfit(frameworks_in(seen["blocks"][row].as_py()), names[column])]
                )
        order = _highest(np.where(offered, chances, -1), self.count)
        offered, chances = (np.take_along_axis(each, order, 1) for each in (offered, chances))
        return Nets(
            np.where(offered, names[order], ""),
            np.where(offered, chances, np.nan),
            verdicts["in_domain"],
            notes,
        )


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest values, in falling order."""
    columns = np.sort(np.argpartition(-values, count - 1, axis=1)[:, :count])
    order = np.argsort(-np.take_along_axis(values, columns, 1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, 1)
