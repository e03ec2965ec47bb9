"""Each atom's partial charge and the potential at it: dozens of labels for a MOF, beside its few own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from torch import nn
from torch.nn import functional as F

from mofkit_models.batch import Batch, Terms
from mofkit_models.encoders.base import Encoded
from mofkit_models.encoders.bondnet import ATOM_BLOCK, BondNetConfig
from mofkit_models.kernels import ragged
from mofkit_models.settings import Settings, TaskConfig, Views
from mofkit_models.tasks.base import Outputs
from mofkit_models.tasks.bond_graph import BondGraphTask

_HUBER_WIDTH = 0.02
_VOLTS_PER_CHARGE = 10  # An error of 0.1 e counts as one of 1 V.


@dataclass(frozen=True)
class ElectrostaticsConfig(TaskConfig):
    def views_beside(self, models: Sequence[Settings]) -> Views:
        return {
            "potentials": {"source": next(one.source for one in models if isinstance(one, BondNetConfig))}
        }


class Electrostatics(BondGraphTask):
    """The first `bondnet` learns it."""

    Config = ElectrostaticsConfig
    reads_items = replayable = True

    def build_heads(self) -> list[nn.Module]:
        _, encoder = self.bondnet
        return [nn.Linear(encoder.item_width, 2)]

    def collate(self, rows: pa.StructArray | None, labels: np.ndarray) -> Batch:
        assert rows is not None
        _, encoder = self.bondnet
        table = ragged.values(rows.field("potentials")).view(-1, 2)
        return {"potentials": encoder.filled(table, ATOM_BLOCK)}

    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs:
        """Sums over the atoms, in one row for the batch. Every MOF counts alike."""
        name, _ = self.bondnet
        predicted = self.heads[0](encoded[name].items)
        truth = batch["potentials"].to(predicted)
        weights = batch[name]["share"][:, 0].to(predicted) * ~truth[:, 0].isnan()
        losses = F.smooth_l1_loss(predicted, truth.nan_to_num(), reduction="none", beta=_HUBER_WIDTH)
        errors = (predicted - truth.nan_to_num()).abs()
        losses = _VOLTS_PER_CHARGE * losses[:, 0] + losses[:, 1]
        sums = {"losses": weights @ losses, "errors": weights @ errors, "weights": weights.sum()}
        return {key: total[None] for key, total in sums.items()}

    def loss(self, outputs: Outputs) -> Terms:
        return {"loss": self.mean(outputs["losses"].sum(), outputs["weights"].sum())}

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        charge, potential = (self.mean(total, outputs["weights"].sum()) for total in outputs["errors"].sum(0))
        return self.loss(outputs) | {"charge_mae": charge, "potential_mae": potential}
