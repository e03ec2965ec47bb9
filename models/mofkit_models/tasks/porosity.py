"""The numbers of the `pores` view: the sizes of the pores, and the energies and loadings of gases in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import nn
from torch.nn import functional as F

from mofkit_models.batch import Batch, Terms
from mofkit_models.encoders.base import Encoded
from mofkit_models.encoders.bondnet import PORES, BondNet
from mofkit_models.kernels import ragged
from mofkit_models.settings import TaskConfig, Views
from mofkit_models.tasks.base import Outputs, Task

_HUBER_WIDTH = 0.3


@dataclass(frozen=True)
class PorosityConfig(TaskConfig):
    hidden_rows: float = 0.5
    """The share of rows in which a `bondnet` that reads the pore numbers gets none of them."""
    hidden_numbers: float = 0.1
    """The share of those numbers that it does not get in the other rows."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("hidden_rows", "hidden_numbers"):
            if not 0 <= getattr(self, name) <= 1:
                raise ValueError(f"{name} must be from 0 to 1, not {getattr(self, name)}")

    @property
    def views(self) -> Views:
        return {"pores": {}}


class Porosity(Task):
    """An encoder that reads these numbers learns to work both with them and without."""

    Config = PorosityConfig
    replayable = True

    @property
    def readers(self) -> dict[str, BondNet]:
        pairs = self.encoders.items()
        return {name: one for name, one in pairs if isinstance(one, BondNet) and one.config.reads_pores}

    def build_heads(self) -> list[nn.Module]:
        """Linear, so that the encoders themselves learn it all: a new head finds it in their vectors."""
        return [nn.Linear(encoder.embedding_width, PORES) for encoder in self.encoders.values()]

    def collate(self, rows: pa.StructArray | None, labels: np.ndarray) -> Batch:
        assert rows is not None
        return {"pores": ragged.values(rows.field("pores")).view(-1, PORES)}

    def augment(self, batch: Batch) -> Batch:
        return self._hidden(batch, self.config.hidden_rows)

    def corrupt(self, batch: Batch, training: bool) -> Batch | None:
        """Validation hides them all, in a pass of its own for every encoder."""
        if training or not self.readers:
            return None
        return self._hidden(batch | {name: dict(batch[name]) for name in self.encoders}, 1)

    def _hidden(self, batch: Batch, share: float) -> Batch:
        for name, encoder in self.readers.items():
            pores = batch[name]["pores"]
            shown = batch[name] | {"pores": pores * (torch.rand_like(pores) >= self.config.hidden_numbers)}
            batch = batch | {name: encoder.without_pores(shown, torch.rand_like(pores[1:, 0]) < share)}
        return batch

    def outputs(self, encoded: dict[str, Encoded], batch: Batch) -> Outputs:
        predicted = [head(vectors.mofs) for head, vectors in zip(self.heads, encoded.values(), strict=True)]
        return {"residuals": torch.stack(predicted, 1) - batch["pores"][:, None]}

    def loss(self, outputs: Outputs) -> Terms:
        residuals = outputs["residuals"]
        losses = F.smooth_l1_loss(residuals, torch.zeros_like(residuals), reduction="none", beta=_HUBER_WIDTH)
        return {"loss": self.mean(losses.sum(), torch.ones_like(losses).sum())}

    def scores(self, outputs: Outputs) -> dict[str, Any]:
        errors = zip(self.encoders, outputs["residuals"].abs().mean((0, 2)), strict=True)
        return self.loss(outputs) | {f"porosity_mae_{name}": error for name, error in errors}
