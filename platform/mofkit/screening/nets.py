"""Which nets each combination of blocks forms, and how likely each is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mofkit.inference.predictor import Predictor
from mofkit_data.chem.mofid import net_name
from mofkit_data.errors import InputError, unknown_name
from mofkit_data.view_spec import as_rows


class Nets(NamedTuple):
    names: np.ndarray
    """(combinations, polymorphs), the likeliest first."""
    chances: np.ndarray
    in_domain: np.ndarray
    notes: list[str | None]


class NetPredictor:
    def __init__(self, topology: Predictor, top: int, only: Sequence[str]) -> None:
        """The `top` likeliest nets of each combination, or else `only` these."""
        self.ensemble = topology.ensembles[0]
        self.reading = topology.bundle.read
        if not topology.bundle.readings[0].blocks_only or topology.feature_names:
            raise InputError(f"--topology takes a model trained with --target net alone, not {topology.name}")
        known = topology.bundle.targets[0].classes
        self.names = list(dict.fromkeys(map(net_name, only))) or known
        if strange := next((name for name in only if net_name(name) not in known), None):
            raise unknown_name(f"net that {topology.name} knows as", strange, known)
        self.classes = [known.index(name) for name in self.names]
        self.count = len(self.names) if only else min(top, len(known))

    def __call__(self, seen: pa.Table) -> Nets:
        """Of readable rows of `reading`."""
        rows, nothing = as_rows(seen), np.zeros((len(seen), 0))
        outputs = self.ensemble.outputs(rows, nothing)
        verdict = self.ensemble.results(outputs, rows, nothing)
        chances = self.ensemble.probabilities(outputs)[0][:, self.classes]
        order = np.argsort(-chances, axis=1, kind="stable")[:, : self.count]
        return Nets(
            np.array(self.names)[order],
            np.take_along_axis(chances, order, 1),
            np.asarray(verdict["in_domain"]),
            [note and f"topology: {note}" for note in verdict["note"].to_pylist()],
        )
