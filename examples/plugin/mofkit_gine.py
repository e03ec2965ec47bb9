"""A mofkit plug-in: torch-geometric's GINE on the bond graph, with a view of how loosely atoms are packed."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import nn
from torch_geometric.nn import GINEConv, global_add_pool

from mofkit_data.views.base import View
from mofkit_models.encoders.base import Encoded, Encoder
from mofkit_models.kernels import ragged
from mofkit_models.settings import ModelConfig


@dataclass(frozen=True)
class Packing(View):
    of_structure = True
    fields = {"log_volume": pa.float32()}

    def compute(self, mof):
        volume = abs(np.linalg.det(mof.structure.cell)) / len(mof.structure.numbers)
        return {"log_volume": np.log(volume / 15), "size": 1, "traits": []}


@dataclass(frozen=True)
class GINEConfig(ModelConfig):
    views = {"bond_graph": {"source": "structure"}, "packing": {}}
    space = {"model.width": {"choices": [32, 64, 128]}}

    width: int = 64
    """The length of each atom's vector."""


class GINE(Encoder):
    Config = GINEConfig

    def __init__(self, config, vocabulary):
        super().__init__(config, vocabulary)
        width = self.item_width = config.width
        self.embedding_width = width + 1
        self.elements = nn.Embedding(len(vocabulary.elements), width)
        updates = (nn.Sequential(nn.Linear(width, width), nn.SiLU()) for _ in range(3))
        self.layers = nn.ModuleList(GINEConv(update, edge_dim=2) for update in updates)

    def collate(self, rows):
        atoms = ragged.lengths(rows.field("numbers"))
        return {
            "numbers": ragged.values(rows.field("numbers"), np.int64),
            "share": ragged.values(rows.field("share")),
            "mof": torch.from_numpy(ragged.owners(atoms)),
            "edges": torch.stack([ragged.indices(rows.field(end), atoms) for end in ("neighbour", "centre")]),
            "stretch": ragged.values(rows.field("stretch")).view(-1, 2),
            "packing": torch.tensor(rows.field("packing_view").field("log_volume").to_numpy()),
        }

    def encode(self, batch):
        atoms = self.elements(batch["numbers"])
        for layer in self.layers:
            atoms = atoms + layer(atoms, batch["edges"], batch["stretch"].to(atoms))
        means = global_add_pool(atoms * batch["share"][:, None], batch["mof"], len(batch["packing"]))
        return Encoded(torch.cat([means, batch["packing"][:, None]], 1), atoms)
