"""Plain versions of the published models, built from one of ours so that both hold the same weights."""

import math
from copy import deepcopy

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.nn import CGConv, global_mean_pool

from mofkit_models.batch import Batch
from mofkit_models.encoders.cgcnn import CGCNN, CGCNNConfig, Convolution
from mofkit_models.encoders.moformer import MOFormer
from mofkit_models.kernels import ragged
from mofkit_models.kernels.norm import WeightedBatchNorm

TORCH_NAMES = {
    "qkv.": "self_attn.in_proj_",
    "merge.": "self_attn.out_proj.",
    "attention_norm.": "norm1.",
    "expand.": "linear1.",
    "contract.": "linear2.",
    "feedforward_norm.": "norm2.",
}


def torch_name(name: str) -> str:
    """What `nn.TransformerEncoder` calls one of MOFormer's parameters."""
    for ours, theirs in TORCH_NAMES.items():
        name = name.replace(ours, theirs)
    return name


def padded(packed: Batch, length: int | None = None) -> Batch:
    """MOFormer's batch, cut or padded to `length`, or padded to its longest string."""
    tokens = pad_sequence(list(packed["token"].split(packed["lengths"])), batch_first=True, padding_value=-1)
    if length is not None:
        tokens = F.pad(tokens, (0, length - tokens.shape[1]), value=-1)
    return {"token": tokens.clamp(min=0), "padding": tokens < 0}


class PaddedMOFormer(nn.Module):
    """As published, but with a padding mask and with the position code along the string."""

    code: Tensor

    def __init__(self, ours: MOFormer, longest: int = 512) -> None:
        super().__init__()
        config = ours.config
        self.embedding = deepcopy(ours.embedding)
        self.dropout = nn.Dropout(config.dropout)
        layer = nn.TransformerEncoderLayer(
            config.width, config.heads, config.feedforward, config.dropout, batch_first=True
        )
        self.transformer = nn.TransformerEncoder(layer, config.layers, enable_nested_tensor=False)
        self.transformer.to(ours.embedding.weight).layers.load_state_dict(
            {torch_name(name): weight for name, weight in ours.layers.state_dict().items()}
        )
        angle = np.arange(longest)[:, None] / 10_000 ** (np.arange(0, config.width, 2) / config.width)
        code = np.stack([np.sin(angle), np.cos(angle)], 2).reshape(longest, -1)[:, : config.width]
        self.register_buffer("code", torch.from_numpy(code).to(ours.embedding.weight))

    def forward(self, batch: Batch) -> Tensor:
        words = self.embedding(batch["token"]) * math.sqrt(self.embedding.embedding_dim)
        tokens = self.dropout(words + self.code[: words.shape[1]])
        return self.transformer(tokens, src_key_padding_mask=batch["padding"])[:, 0]


def every_atom(
    rows: pa.StructArray, atoms: np.ndarray, config: CGCNNConfig, dtype: torch.dtype = torch.float32
) -> Batch:
    """The published batch: `atoms[i]` atoms for MOF i, each with its own list of expanded neighbours.

    Where neighbours tie for the last place, the published graph takes some and leaves the others.
    """
    classes = ragged.lengths(rows.field("numbers"))
    copies = np.rint(ragged.values(rows.field("share")).numpy() * np.repeat(atoms, classes)).astype(int)
    centre, neighbour = (ragged.indices(rows.field(end), classes).numpy() for end in ("centre", "neighbour"))
    passed = np.append(0, ragged.values(rows.field("weight"), np.float64).numpy().cumsum())
    before = passed[np.searchsorted(centre, np.arange(len(copies)))]
    places = before[ragged.owners(copies), None] + np.arange(config.neighbours) + 0.5
    edge = np.searchsorted(passed[1:-1], places)
    other = neighbour[edge]
    distance = ragged.values(rows.field("distance"), np.float64).numpy()[edge]
    offset = distance[..., None] / config.gaussian_step - np.arange(config.gaussians)
    return {
        "numbers": ragged.values(rows.field("numbers"), np.int64)[ragged.owners(copies)],
        "neighbour": torch.from_numpy(
            ragged.starts(copies)[other] + ragged.positions(copies)[:, None] % copies[other]
        ),
        # Subnormal tails would slow the peer for no good reason.
        "basis": torch.from_numpy(np.exp(-np.minimum(offset**2, 35))).to(dtype),
        "mof": torch.from_numpy(ragged.owners(atoms)),
        "mofs": len(rows),
    }


def _batch_norm(ours: WeightedBatchNorm) -> nn.BatchNorm1d:
    norm = nn.BatchNorm1d(len(ours.weight)).to(ours.weight)
    norm.load_state_dict(ours.state_dict(), strict=False)
    return norm


class Concatenating(nn.Module):
    """The published convolution: both atoms and the distance are joined for every edge."""

    def __init__(self, ours: Convolution) -> None:
        super().__init__()
        self.mix = deepcopy(ours.mix)
        self.edge_norm, self.atom_norm = _batch_norm(ours.edge_norm), _batch_norm(ours.atom_norm)

    def forward(self, atoms: Tensor, neighbour: Tensor, basis: Tensor) -> Tensor:
        others = atoms[neighbour]
        mixed = self.mix(torch.cat([atoms[:, None].expand_as(others), others, basis], 2))
        gate, core = self.edge_norm(mixed.flatten(0, 1)).view_as(mixed).chunk(2, 2)
        return F.softplus(atoms + self.atom_norm((gate.sigmoid() * F.softplus(core)).sum(1)))


class Geometric(nn.Module):
    """torch-geometric's `CGConv`. It has no norm over edges, so ours is folded into its weights."""

    @torch.no_grad()
    def __init__(self, ours: Convolution) -> None:
        super().__init__()
        both_widths, inputs = ours.mix.weight.shape
        self.conv = CGConv(both_widths // 2, inputs - both_widths).to(ours.mix.weight)
        self.conv.bn = _batch_norm(ours.atom_norm)
        scale, shift = ours.edge_norm.affine(ours.edge_norm.running_mean, ours.edge_norm.running_var)
        weights = (ours.mix.weight * scale[:, None]).chunk(2)
        for half, weight, bias in zip(
            (self.conv.lin_f, self.conv.lin_s), weights, shift.chunk(2), strict=True
        ):
            half.load_state_dict({"weight": weight, "bias": bias})

    def forward(self, atoms: Tensor, neighbour: Tensor, basis: Tensor) -> Tensor:
        centre = torch.arange(len(atoms), device=atoms.device)[:, None].expand_as(neighbour)
        return F.softplus(self.conv(atoms, torch.stack([neighbour, centre]).flatten(1), basis.flatten(0, 1)))


class PlainCGCNN(nn.Module):
    element_features: Tensor

    def __init__(self, ours: CGCNN, convolution: type[nn.Module]) -> None:
        super().__init__()
        self.register_buffer("element_features", ours.element_features.clone())
        self.embed, self.readout = deepcopy(ours.embed), deepcopy(ours.readout)
        self.convolutions = nn.ModuleList(map(convolution, ours.convolutions))

    def forward(self, batch: Batch) -> Tensor:
        atoms = self.embed(self.element_features[batch["numbers"]])
        for convolution in self.convolutions:
            atoms = convolution(atoms, batch["neighbour"], batch["basis"])
        pooled = global_mean_pool(atoms, batch["mof"], batch["mofs"])
        return F.softplus(self.readout(F.softplus(pooled)))
