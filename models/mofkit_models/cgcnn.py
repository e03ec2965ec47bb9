"""CGCNN (Xie and Grossman, 2018), on one node for each class of equivalent atoms."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from mofkit_models import ragged
from mofkit_models.encoder import Batch, Encoder, Vocabulary
from mofkit_models.norm import WeightedBatchNorm
from mofkit_models.settings import ModelConfig


@dataclass(frozen=True)
class CGCNNConfig(ModelConfig):
    view = "crystal_graph"
    view_fields = ("neighbours", "radius")

    neighbours: int = 12
    """How many nearest neighbours each atom has."""
    radius: float = 8.0
    """The distance, in Å, past which an atom is no neighbour."""
    atom_width: int = 64
    """The length of each atom's vector."""
    convolutions: int = 3
    """The number of graph convolutions."""
    embedding: int = 512
    """The length of the MOF's vector."""
    gaussian_step: float = 0.2
    """The spacing and width, in Å, of the Gaussians in which a distance is expanded."""

    def __post_init__(self) -> None:
        for name in ("neighbours", "radius", "atom_width", "convolutions", "embedding", "gaussian_step"):
            if not 0 < getattr(self, name) < float("inf"):
                raise ValueError(f"{name} must be a positive number, not {getattr(self, name)}")
        if self.gaussian_step > self.radius:
            raise ValueError(f"gaussian_step ({self.gaussian_step}) must not exceed radius ({self.radius})")

    @property
    def gaussians(self) -> int:
        return round(self.radius / self.gaussian_step) + 1


class Convolution(nn.Module):
    def __init__(self, width: int, gaussians: int) -> None:
        super().__init__()
        self.mix = nn.Linear(2 * width + gaussians, 2 * width, bias=False)
        self.edge_norm = WeightedBatchNorm(2 * width)
        self.atom_norm = WeightedBatchNorm(width)

    def forward(self, atoms: Tensor, basis: Tensor, batch: Batch) -> Tensor:
        centre, neighbour = batch["centre"], batch["neighbour"]
        share, weight = batch["share"].to(atoms.dtype), batch["weight"].to(atoms.dtype)
        a, b, c = self.mix.weight.split([atoms.shape[1], atoms.shape[1], basis.shape[1]], 1)
        mixed = F.linear(atoms, a).index_select(0, centre) + F.linear(atoms, b).index_select(0, neighbour)
        gate, core = self.edge_norm(mixed + F.linear(basis, c), share[centre] * weight).chunk(2, 1)
        summed = scatter(gate.sigmoid() * F.softplus(core) * weight[:, None], centre, 0, len(atoms))
        return F.softplus(atoms + self.atom_norm(summed, share))


class CGCNN(Encoder):
    Config = CGCNNConfig
    element_features: Tensor

    def __init__(self, config: CGCNNConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.config = config
        self.embedding_width = config.embedding
        self.register_buffer("element_features", torch.tensor(vocabulary.elements).float(), persistent=False)
        self.embed = nn.Linear(self.element_features.shape[1], config.atom_width)
        self.convolutions = nn.ModuleList(
            Convolution(config.atom_width, config.gaussians) for _ in range(config.convolutions)
        )
        self.readout = nn.Linear(config.atom_width, config.embedding)

    def collate(self, rows: pa.StructArray) -> Batch:
        atoms = ragged.lengths(rows.field("numbers"))
        return {
            "mofs": len(rows),
            "mof": torch.from_numpy(ragged.owners(atoms)),
            "numbers": ragged.values(rows.field("numbers"), np.int64),
            **{name: ragged.values(rows.field(name)) for name in ("share", "distance", "weight")},
            **{name: ragged.indices(rows.field(name), atoms) for name in ("centre", "neighbour")},
        }

    def forward(self, batch: Batch) -> Tensor:
        dtype = self.element_features.dtype
        atoms = F.embedding(batch["numbers"], self.embed(self.element_features).to(dtype))
        steps = batch["distance"].to(dtype)[:, None] / self.config.gaussian_step
        offsets = steps - torch.arange(self.config.gaussians, device=steps.device)
        basis = offsets.square_().clamp_(max=40).neg_().exp_()
        for convolution in self.convolutions:
            atoms = convolution(atoms, basis, batch)
        pooled = scatter(atoms * batch["share"][:, None], batch["mof"], 0, batch["mofs"])
        return F.softplus(self.readout(F.softplus(pooled)))
