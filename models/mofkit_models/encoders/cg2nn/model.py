"""CG²-NN: SAGE convolutions on the complete bipartite graph of a MOF's nodes and linkers."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.nn import SAGEConv, global_mean_pool

from mofkit_models.batch import Batch
from mofkit_models.encoders.base import Encoded, Encoder, Vocabulary
from mofkit_models.encoders.cg2nn import features
from mofkit_models.kernels import ragged
from mofkit_models.settings import ModelConfig


@dataclass(frozen=True)
class CG2NNConfig(ModelConfig):
    view = "blocks"
    free_fields = ("dropout", "word_dropout", "input_dropout")
    space: ClassVar[dict[str, Any]] = {
        "model.width": {"choices": [64, 128, 192]},
        "model.convolutions": {"low": 1, "high": 4},
        "model.dropout": {"low": 0.0, "high": 0.4},
        "model.input_dropout": {"low": 0.0, "high": 0.4},
    }

    width: int = 128
    """The length of each block's vector."""
    convolutions: int = 3
    """The number of SAGE convolutions."""
    mol2vec: bool = True
    """Read linkers through mofkit's fixed substructure embeddings. Otherwise they train with the network."""
    words: int = 2048
    """The rows of each table of embeddings that is trained. Substructures are hashed into them."""
    word_width: int = 64
    """The length of a trained embedding."""
    symmetry: bool = True
    """Give each linker the last layer of a network that learns its symmetry count."""
    symmetry_scale: float = 0.2
    """That layer's weight beside the linker's other features."""
    counts: bool = False
    """Also read the numbers of atoms, substructures and blocks, and their shapes. The paper does not."""
    shapes: bool = False
    """Also read some measures of shape, and embed each kind and the kinds that meet. The paper does not."""
    dropout: float = 0.1
    """The share of hidden values that training drops."""
    word_dropout: float = 0.2
    """The share of the trained embeddings that training drops."""
    input_dropout: float = 0.0
    """The share of each block's features that training drops."""

    def __post_init__(self) -> None:
        if min(self.width, self.convolutions, self.words, self.word_width) < 1:
            raise ValueError("width, convolutions, words and word_width must be positive")
        if not all(0 <= share < 1 for share in (self.dropout, self.word_dropout, self.input_dropout)):
            raise ValueError("dropout, word_dropout and input_dropout must be at least 0 and below 1")

    def unused(self, tasks: Collection[str]) -> dict[str, str]:
        unused = {} if self.symmetry else {"symmetry_scale": "with symmetry=false"}
        if self.mol2vec and not self.shapes:
            names = ["word_dropout", "word_width", *([] if self.symmetry else ["words"])]
            unused |= dict.fromkeys(names, "with mol2vec=true and shapes=false")
        return unused


class CG2NN(Encoder):
    Config = CG2NNConfig
    elements: Tensor

    def __init__(self, config: CG2NNConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)

        def trained() -> features.Bags:
            return features.Bags(config.words, config.word_width, config.word_dropout)

        width = self.embedding_width = self.item_width = config.width
        self.register_buffer("elements", torch.tensor(np.load(features.MATSCHOLAR)).float(), persistent=False)
        self.substructures = features.Mol2vec() if config.mol2vec else trained()
        self.symmetry = (
            features.SymmetryNetwork(config.words, config.symmetry_scale) if config.symmetry else None
        )
        self.shapes = features.Shapes(trained()) if config.shapes else None
        self.counts = features.Counts() if config.counts else None
        extra = sum(part.width for part in self.extras)
        self.of_block = nn.Linear(self.elements.shape[1] + self.substructures.width + extra, width)
        layers = range(config.convolutions)
        self.convolutions = nn.ModuleList(SAGEConv(width, width, aggr="max", project=True) for _ in layers)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in layers)
        self.dropout, self.input_dropout = nn.Dropout(config.dropout), nn.Dropout(config.input_dropout)

    @property
    def extras(self) -> list[Any]:
        return [part for part in (self.symmetry, self.shapes, self.counts) if part is not None]

    def collate(self, rows: pa.StructArray) -> Batch:
        counts = ragged.lengths(rows.field("is_node"))
        is_node = rows.field("is_node").flatten().to_numpy(zero_copy_only=False)
        mof = ragged.owners(counts)
        source = ragged.owners(counts[mof])
        target = ragged.starts(counts)[mof[source]] + ragged.positions(counts[mof])
        side = 2 * mof + is_node
        combination = rows.field("combination")
        marks = rows.field("marks").flatten().to_numpy().reshape(-1, (features.MARKS + 7) // 8)
        bags = {bag: _bags_of(rows, bag) for bag in ("elements", "metals", "substructures", "words")}
        bags["substructures"]["ranks"] = features.substructure_ranks(bags["substructures"]["items"])
        return {
            **bags,
            "combination": _bags(
                combination, torch.ones(len(combination.flatten())), ragged.lengths(combination)
            ),
            "is_node": torch.tensor(is_node),
            "peers": torch.from_numpy(np.bincount(side)[side]),
            "symmetry": ragged.values(rows.field("symmetry"), np.int64).clamp(max=features.MOST_SYMMETRY),
            "measures": ragged.values(rows.field("measures")).view(-1, features.MEASURES),
            "marks": torch.from_numpy(np.unpackbits(marks, axis=1, count=features.MARKS)),
            "edges": torch.from_numpy(np.stack([source, target])[:, is_node[source] != is_node[target]]),
            "mof": torch.from_numpy(mof),
            "mofs": len(rows),
        }

    def encode(self, batch: Batch) -> Encoded:
        elements = features.sums(self.elements, batch["elements"], batch["elements"]["counts"].sqrt())
        parts = [elements, self.substructures(batch["substructures"]), *(part(batch) for part in self.extras)]
        blocks = self.of_block(self.input_dropout(torch.cat(parts, 1)))
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            blocks = F.elu(norm(convolution(self.dropout(blocks), batch["edges"])))
        means = global_mean_pool(blocks, 2 * batch["mof"] + batch["is_node"], 2 * batch["mofs"])
        return Encoded(means.view(-1, 2, self.embedding_width).sum(1), blocks)


def _bags_of(rows: pa.StructArray, name: str) -> Batch:
    counts = ragged.values(rows.field(f"{name}_counts"), np.float32)
    return _bags(rows.field(name), counts, rows.field(f"{name}_sizes").flatten().to_numpy())


def _bags(items: pa.ListArray, counts: Tensor, sizes: np.ndarray) -> Batch:
    starts = torch.from_numpy(ragged.starts(sizes.astype(np.int64)))
    return {"items": ragged.values(items, np.int64), "counts": counts, "starts": starts}
