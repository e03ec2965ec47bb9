"""CG²-NN: SAGE convolutions on the complete bipartite graph of a MOF's nodes and linkers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import SAGEConv, global_mean_pool

from mofkit_models import ragged
from mofkit_models.encoder import Batch, Encoder, Vocabulary
from mofkit_models.settings import ModelConfig

MATSCHOLAR = Path(__file__).with_name("matscholar") / "embeddings.npy"
MEASURES = 25
MOST_SYMMETRY = 8
_SYMMETRY_WIDTH = 32
# Keeps the symmetry network's gradient from using up the trainer's limit on the whole gradient.
_SYMMETRY_WEIGHT = 1e-3
_STEPS = torch.tensor([0.5, 1.5, 2.5, 3.5, 5.5, 9.5])


@dataclass(frozen=True)
class CG2NNConfig(ModelConfig):
    view = "blocks"
    free_fields = ("dropout", "word_dropout")
    space: ClassVar[dict[str, Any]] = {
        "model.width": {"choices": [64, 128, 192]},
        "model.convolutions": {"low": 1, "high": 4},
        "model.dropout": {"low": 0.0, "high": 0.4},
        "model.word_dropout": {"low": 0.0, "high": 0.5},
    }

    width: int = 128
    """The length of each block's vector."""
    convolutions: int = 3
    """The number of SAGE convolutions."""
    words: int = 2048
    """The rows of each table of substructure embeddings. Substructures are hashed into them."""
    word_width: int = 64
    """The length of a substructure's embedding."""
    symmetry: bool = True
    """Give each linker the last layer of a network that learns its symmetry count."""
    shapes: bool = False
    """Also read where each linker binds and how it bends, and each node's make-up. The paper does not."""
    dropout: float = 0.1
    """The share of hidden values that training drops."""
    word_dropout: float = 0.2
    """The share of substructures that training drops."""

    def __post_init__(self) -> None:
        if min(self.width, self.convolutions, self.words, self.word_width) < 1:
            raise ValueError("width, convolutions, words and word_width must be positive")
        if not (0 <= self.dropout < 1 and 0 <= self.word_dropout < 1):
            raise ValueError("dropout and word_dropout must be at least 0 and below 1")


class Bags(nn.Module):
    """The sum of the embeddings of each bag's words, as Mol2vec embeds a molecule."""

    def __init__(self, words: int, width: int, dropout: float) -> None:
        super().__init__()
        self.table, self.dropout = nn.Parameter(torch.randn(words, width) * 0.02), nn.Dropout(dropout)

    def forward(self, bags: Batch) -> Tensor:
        return _sums(self.table, bags | {"weights": self.dropout(bags["weights"])})


class _AlsoMinimise(torch.autograd.Function):
    """Passes `values` on, and adds `loss` to whatever loss is later taken of them."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, loss: Tensor) -> Tensor:
        ctx.weight = torch.full_like(loss, _SYMMETRY_WEIGHT)
        return values.clone()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, ctx.weight


class SymmetryNetwork(nn.Module):
    """It trains beside the main network, but on the symmetry counts alone."""

    def __init__(self, words: int) -> None:
        super().__init__()
        width = _SYMMETRY_WIDTH
        self.hidden = nn.Sequential(Bags(words, width, 0.0), nn.ELU(), nn.Linear(width, width), nn.Tanh())
        self.count = nn.Linear(width, MOST_SYMMETRY)

    def forward(self, batch: Batch) -> Tensor:
        hidden, is_linker = self.hidden(batch["substructures"]), ~batch["is_node"]
        losses = F.cross_entropy(self.count(hidden), batch["symmetry"] - 1, reduction="none")
        return _AlsoMinimise.apply(hidden.detach() * is_linker[:, None], (losses * is_linker).sum())


class Shapes(nn.Module):
    steps: Tensor

    def __init__(self, config: CG2NNConfig) -> None:
        super().__init__()
        self.words = Bags(config.words, config.word_width, config.word_dropout)
        self.register_buffer("steps", _STEPS.clone(), persistent=False)
        self.width = 2 * config.word_width + MEASURES * (1 + len(_STEPS))

    def forward(self, batch: Batch) -> Tensor:
        measures = batch["measures"].to(self.steps.dtype)
        exceeded = (measures[..., None] > self.steps).flatten(1).to(measures.dtype)
        combination = self.words(batch["combination"]).index_select(0, batch["mof"])
        return torch.cat([self.words(batch["words"]), combination, measures.log1p(), exceeded], 1)


class CG2NN(Encoder):
    Config = CG2NNConfig
    elements: Tensor

    def __init__(self, config: CG2NNConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        width = self.embedding_width = config.width
        self.register_buffer("elements", torch.from_numpy(np.load(MATSCHOLAR)).float(), persistent=False)
        self.substructures = Bags(config.words, config.word_width, config.word_dropout)
        self.symmetry = SymmetryNetwork(config.words) if config.symmetry else None
        self.shapes = Shapes(config) if config.shapes else None
        extra = _SYMMETRY_WIDTH * config.symmetry + (self.shapes.width if self.shapes else 0)
        self.of_block = nn.Linear(self.elements.shape[1] + config.word_width + extra, width)
        layers = range(config.convolutions)
        self.convolutions = nn.ModuleList(SAGEConv(width, width, aggr="max", project=True) for _ in layers)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in layers)
        self.dropout = nn.Dropout(config.dropout)

    def collate(self, rows: pa.StructArray) -> Batch:
        counts = ragged.lengths(rows.field("is_node"))
        is_node = rows.field("is_node").flatten().to_numpy(zero_copy_only=False)
        mof = ragged.owners(counts)
        source = ragged.owners(counts[mof])
        target = ragged.starts(counts)[mof[source]] + ragged.positions(counts[mof])
        combination = rows.field("combination")
        return {
            **{bag: _bags_of(rows, bag) for bag in ("elements", "substructures", "words")},
            "combination": _bags(
                combination, torch.ones(len(combination.flatten())), ragged.lengths(combination)
            ),
            "is_node": torch.tensor(is_node),
            "symmetry": ragged.values(rows.field("symmetry"), np.int64).clamp(max=MOST_SYMMETRY),
            "measures": ragged.values(rows.field("measures")).view(-1, MEASURES),
            "edges": torch.from_numpy(np.stack([source, target])[:, is_node[source] != is_node[target]]),
            "mof": torch.from_numpy(mof),
            "mofs": len(rows),
        }

    def forward(self, batch: Batch) -> Tensor:
        parts = [_sums(self.elements, batch["elements"]), self.substructures(batch["substructures"])]
        parts += [part(batch) for part in (self.symmetry, self.shapes) if part is not None]
        blocks = self.of_block(torch.cat(parts, 1))
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            blocks = F.elu(norm(convolution(self.dropout(blocks), batch["edges"])))
        means = global_mean_pool(blocks, 2 * batch["mof"] + batch["is_node"], 2 * batch["mofs"])
        return means.view(-1, 2, self.embedding_width).sum(1)


def _sums(table: Tensor, bags: Batch) -> Tensor:
    weights = bags["weights"].to(table.dtype)
    return F.embedding_bag(
        bags["items"] % len(table), table, bags["starts"], mode="sum", per_sample_weights=weights
    )


def _bags_of(rows: pa.StructArray, name: str) -> Batch:
    """Counts weigh by their square root, so that the many atoms of a ring do not drown a rare group."""
    weights = ragged.values(rows.field(f"{name}_counts"), np.float32).sqrt()
    return _bags(rows.field(name), weights, rows.field(f"{name}_sizes").flatten().to_numpy())


def _bags(items: pa.ListArray, weights: Tensor, sizes: np.ndarray) -> Batch:
    starts = torch.from_numpy(ragged.starts(sizes.astype(np.int64)))
    return {"items": ragged.values(items, np.int64), "weights": weights, "starts": starts}
