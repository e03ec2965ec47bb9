"""CGCNN (Xie and Grossman, 2018), on one node for each class of equivalent atoms."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.utils import scatter

from mofkit_models.batch import Batch
from mofkit_models.encoders.base import Encoded, Maskable, Vocabulary
from mofkit_models.kernels import ragged
from mofkit_models.kernels.edges import Edges, rising_order
from mofkit_models.kernels.gate import gated_sum
from mofkit_models.kernels.linear import ROW_BLOCK, is_eager_cpu, linear
from mofkit_models.kernels.norm import WeightedBatchNorm
from mofkit_models.settings import ModelConfig

# A Gaussian's tail stops at 2 to the minus this, before its products become subnormal and slow.
_SMALLEST_POWER = 50
_OF_EDGES = ("centre", "neighbour", "distance", "weight")


@dataclass(frozen=True)
class CGCNNConfig(ModelConfig):
    view = "crystal_graph"
    view_fields = ("neighbours", "radius")
    space: ClassVar[dict[str, Any]] = {
        "model.atom_width": {"choices": [32, 64, 96]},
        "model.convolutions": {"low": 2, "high": 6},
    }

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
        # Its columns read the centre, the neighbour and the distance. The norm would cancel a bias.
        self.mix = nn.Linear(2 * width + gaussians, 2 * width, bias=False)
        self.edge_norm = WeightedBatchNorm(2 * width)
        self.atom_norm = WeightedBatchNorm(width)
        self.fusable = Convolution._convolve

    def forward(self, atoms: Tensor, edges: Edges) -> Tensor:
        return self.fusable(self, atoms, edges)

    def _convolve(self, atoms: Tensor, edges: Edges) -> Tensor:
        if is_eager_cpu(atoms):
            # bfloat16 is no faster here, and would spoil the moments.
            with torch.autocast("cpu", enabled=False):
                messages = self._fused(atoms, edges)
        else:
            messages = self._plain(atoms, edges)
        return F.softplus(atoms + self.atom_norm(messages, edges.atom_share))

    def _plain(self, atoms: Tensor, edges: Edges) -> Tensor:
        of_centre, of_neighbour, of_distance = self._split(self.mix.weight)
        # Not in bfloat16, in which a GPU sums the gradients of gathered rows slowly and coarsely.
        ends = F.linear(atoms, torch.cat([of_centre, of_neighbour])).to(atoms.dtype).chunk(2, 1)
        mixed = (
            ends[0].index_select(0, edges.centre)
            + ends[1].index_select(0, edges.neighbour)
            + F.linear(edges.basis, of_distance)
        )
        gate, core = self.edge_norm(mixed, edges.share).chunk(2, 1)
        return scatter(gate.sigmoid() * F.softplus(core) * edges.weight[:, None], edges.centre, 0, len(atoms))

    def _fused(self, atoms: Tensor, edges: Edges) -> Tensor:
        """`mix` is linear, so its inputs' moments give the norm's statistics, and the norm folds into it."""
        norm, weight = self.edge_norm, self.mix.weight
        mean, variance = norm.running_mean, norm.running_var
        if norm.training:
            total, first, second = edges.moments(atoms)
            mean, variance = norm.observe(total, weight @ first, (weight @ second * weight).sum(1))
        scale, shift = norm.affine(mean, variance)
        of_centre, of_neighbour, of_distance = self._split(weight * scale[:, None])
        ends = linear(atoms, torch.cat([of_centre, of_neighbour]), F.pad(shift, (0, len(shift))))
        return gated_sum(ends, of_distance, edges)

    def _split(self, weight: Tensor) -> tuple[Tensor, ...]:
        width = len(weight) // 2
        return weight.tensor_split([width, 2 * width], 1)


class CGCNN(Maskable):
    Config = CGCNNConfig
    replayable = True
    element_features: Tensor

    def __init__(self, config: CGCNNConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.config = config
        self.embedding_width, self.item_width = config.embedding, config.atom_width
        self.identity_count = len(vocabulary.elements)
        self.register_buffer("element_features", torch.tensor(vocabulary.elements).float(), persistent=False)
        self.embed = nn.Linear(self.element_features.shape[1], config.atom_width)
        self.convolutions = nn.ModuleList(
            Convolution(config.atom_width, config.gaussians) for _ in range(config.convolutions)
        )
        self.readout = nn.Linear(config.atom_width, config.embedding)

    def collate(self, rows: pa.StructArray) -> Batch:
        atoms = ragged.lengths(rows.field("numbers"))
        of_atoms = {
            "mof": torch.from_numpy(ragged.owners(atoms)),
            "numbers": ragged.values(rows.field("numbers"), np.int64),
            "share": ragged.values(rows.field("share")),
        }
        of_edges = {name: ragged.indices(rows.field(name), atoms) for name in ("centre", "neighbour")}
        of_edges |= {name: ragged.values(rows.field(name)) for name in ("distance", "weight")}
        # Atoms of no share and edges of no weight round the counts up, and change no result.
        last_atom = {"centre": int(atoms.sum()) - 1}
        return {
            "mofs": len(rows),
            **{name: self.filled(items, ROW_BLOCK, 0) for name, items in of_atoms.items()},
            **{
                name: self.filled(items, 8 * ROW_BLOCK, last_atom.get(name, 0))
                for name, items in of_edges.items()
            },
        }

    def encode(self, batch: Batch) -> Encoded:
        dtype = self.element_features.dtype
        atoms = self.embed(self.element_features).to(dtype).index_select(0, batch["numbers"])
        share, of_edges = batch["share"].to(dtype), [batch[name] for name in _OF_EDGES]
        if is_eager_cpu(atoms):  # Edges of like lengths use the same few Gaussians.
            order = rising_order((batch["distance"] * (4 / self.config.gaussian_step)).long())
            of_edges = [items.index_select(0, order) for items in of_edges]
        centre, neighbour, distance, weight = of_edges
        edges = Edges(centre, neighbour, self._expand(distance.to(dtype)), weight.to(dtype), share)
        for convolution in self.convolutions:
            atoms = convolution(atoms, edges)
        pooled = scatter(atoms * share[:, None], batch["mof"], 0, batch["mofs"])
        return Encoded(F.softplus(self.readout(F.softplus(pooled)).to(dtype)), atoms)

    def _expand(self, distance: Tensor) -> Tensor:
        """exp(-(distance - centre)² / step²) for each Gaussian. `exp2` is much the faster on a CPU."""
        unit = math.sqrt(math.log2(math.e))
        centres = torch.arange(self.config.gaussians, dtype=distance.dtype, device=distance.device) * unit
        offsets = (distance * (unit / self.config.gaussian_step))[:, None] - centres
        return offsets.square_().clamp_(max=_SMALLEST_POWER).neg_().exp2_()
