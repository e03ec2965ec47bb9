"""MOFormer (Cao et al., 2023): a Transformer encoder over a MOFid's tokens, packed with no padding."""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models import ragged
from mofkit_models.encoder import Batch, Encoder, Vocabulary
from mofkit_models.settings import ModelConfig

UNKNOWN, CLS, SEP = SPECIALS = range(3)


@dataclass(frozen=True)
class MOFormerConfig(ModelConfig):
    view = "tokens"
    free_fields = ("dropout",)

    width: int = 512
    """The length of each token's vector, and of the MOF's."""
    heads: int = 8
    """The number of attention heads. It divides `width`."""
    layers: int = 6
    """The number of encoder layers."""
    feedforward: int = 512
    """The hidden width of each layer's perceptron."""
    dropout: float = 0.1
    """The share of activations and attention weights that training drops."""

    def __post_init__(self) -> None:
        for name in ("width", "heads", "layers", "feedforward"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        if self.width % self.heads:
            raise ValueError(f"heads ({self.heads}) must divide width ({self.width})")
        if not 0 <= self.dropout < 1:
            raise ValueError(f"dropout must be at least 0 and below 1, not {self.dropout}")


def position_code(length: int, like: Tensor) -> Tensor:
    column = torch.arange(like.shape[1], device=like.device, dtype=torch.float64)
    odd = column % 2
    rate = 10_000 ** ((odd - column) / like.shape[1])
    return torch.sin(torch.arange(length, device=like.device)[:, None] * rate + odd * math.pi / 2).to(like)


class Layer(nn.Module):
    def __init__(self, config: MOFormerConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.heads, config.dropout
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.merge = nn.Linear(config.width, config.width)
        self.attention_norm = nn.LayerNorm(config.width)
        self.expand = nn.Linear(config.width, config.feedforward)
        self.contract = nn.Linear(config.feedforward, config.width)
        self.feedforward_norm = nn.LayerNorm(config.width)
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.merge.bias)

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        p = self.dropout * self.training
        qkv = self.qkv(x)
        parts = [qkv[:0, : x.shape[1]]]
        for part in qkv.split(batch["lengths"]):
            q, k, v = part.view(1, len(part), 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            parts.append(F.scaled_dot_product_attention(q, k, v, dropout_p=p)[0].transpose(0, 1).flatten(1))
        x = self.attention_norm(x + F.dropout(self.merge(torch.cat(parts)), p))
        return self.feedforward_norm(x + F.dropout(self.contract(F.dropout(self.expand(x).relu(), p)), p))


class MOFormer(Encoder):
    Config = MOFormerConfig

    def __init__(self, config: MOFormerConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.config = config
        self.embedding_width = config.width
        self.known_tokens = pa.array(vocabulary.tokens, pa.string())
        self.embedding = nn.Embedding(len(SPECIALS) + len(vocabulary.tokens), config.width, UNKNOWN)
        with torch.no_grad():
            self.embedding.weight.mul_(config.width**-0.5)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))

    def collate(self, rows: pa.StructArray) -> Batch:
        words = rows.field("tokens")
        lengths = ragged.lengths(words) + 2
        position = ragged.positions(lengths)
        last = position == np.repeat(lengths - 1, lengths)
        token = np.where(last, SEP, CLS)
        known = pc.index_in(words.flatten(), self.known_tokens).fill_null(UNKNOWN - len(SPECIALS))
        token[(position > 0) & ~last] = known.to_numpy() + len(SPECIALS)
        return {
            "token": torch.from_numpy(token),
            "position": torch.from_numpy(position),
            "first": torch.from_numpy(ragged.starts(lengths)),
            "lengths": lengths.tolist(),
        }

    def forward(self, batch: Batch) -> Tensor:
        x = self.embedding(batch["token"]) * math.sqrt(self.config.width)
        x = x + position_code(max(batch["lengths"], default=0), x)[batch["position"]]
        x = F.dropout(x, self.config.dropout, self.training)
        for layer in self.layers:
            x = layer(x, batch) if len(x) else x + 0 * sum(p.sum() for p in layer.parameters())
        return x[batch["first"]]
