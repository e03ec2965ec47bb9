"""MOFormer (Cao et al., 2023): a Transformer encoder over a MOFid's tokens, packed with no padding."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Batch
from mofkit_models.encoders.base import Encoded, Maskable, Vocabulary
from mofkit_models.kernels import ragged
from mofkit_models.kernels.attention import Runs, attend, attention_weights, flash_takes
from mofkit_models.kernels.dropout import Dropout
from mofkit_models.kernels.linear import ROW_BLOCK, Linear, linear, working_dtype
from mofkit_models.settings import ModelConfig

UNKNOWN, CLS, SEP = SPECIALS = range(3)
_LENGTH_BLOCK = _TOKENS_PER_FILLER = 512


@dataclass(frozen=True)
class MOFormerConfig(ModelConfig):
    view = "tokens"
    free_fields = ("dropout",)
    space: ClassVar[dict[str, Any]] = {
        "model.width": {"choices": [64, 128, 256]},
        "model.layers": {"low": 2, "high": 6},
        "model.dropout": {"low": 0.0, "high": 0.3},
    }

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
    """Sines in the even columns and cosines in the odd ones, with the width, type and device of `like`."""
    column = torch.arange(like.shape[1], device=like.device, dtype=torch.float64)
    odd = column % 2
    rate = 10_000 ** ((odd - column) / like.shape[1])
    return torch.sin(torch.arange(length, device=like.device)[:, None] * rate + odd * math.pi / 2).to(like)


class Layer(nn.Module):
    def __init__(self, config: MOFormerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.qkv = Linear(config.width, 3 * config.width)
        self.merge = Linear(config.width, config.width)
        self.attention_norm = nn.LayerNorm(config.width)
        self.expand = Linear(config.width, config.feedforward)
        self.contract = Linear(config.feedforward, config.width)
        self.feedforward_norm = nn.LayerNorm(config.width)
        nn.init.xavier_uniform_(self.qkv.weight)
        nn.init.zeros_(self.qkv.bias)
        nn.init.zeros_(self.merge.bias)
        self.fusable = Layer.digest

    def forward(self, asking: Tensor, tokens: Tensor, queries: Runs, keys: Runs, dropout: Dropout) -> Tensor:
        """New vectors for `asking`, which are some or all of `tokens`."""
        attended = attend(*self.project(asking, tokens), queries, keys, dropout)
        return self.fusable(self, asking, attended.flatten(1), dropout)

    def project(self, asking: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        sizes = [tokens.shape[1], 2 * tokens.shape[1]]
        weights, biases = self.qkv.weight.split(sizes), self.qkv.bias.split(sizes)
        query = linear(asking, weights[0], biases[0]).unflatten(1, (self.heads, -1))
        return query, linear(tokens, weights[1], biases[1]).unflatten(1, (2, self.heads, -1))

    def digest(self, rows: Tensor, attended: Tensor, dropout: Dropout) -> Tensor:
        rows = self.attention_norm(dropout.add(rows, self.merge(attended)))
        hidden = dropout(self.expand(rows).relu_())
        return self.feedforward_norm(dropout.add(rows, self.contract(hidden)))


class MOFormer(Maskable):
    Config = MOFormerConfig

    def __init__(self, config: MOFormerConfig, vocabulary: Vocabulary) -> None:
        super().__init__(config, vocabulary)
        self.config = config
        self.embedding_width = self.item_width = config.width
        self.identity_count = len(SPECIALS) + len(vocabulary.tokens)
        self.replayable = flash_takes(config.width // config.heads)
        self.known_tokens = pa.array(vocabulary.tokens, pa.string())
        # The row of unknown tokens is zero and stays so: such a token tells only its place.
        self.embedding = nn.Embedding(self.identity_count, config.width, UNKNOWN)
        with torch.no_grad():
            self.embedding.weight.mul_(config.width**-0.5)
        self.layers: Any = nn.ModuleList(Layer(config) for _ in range(config.layers))

    def collate(self, rows: pa.StructArray) -> Batch:
        words = rows.field("tokens")
        lengths = ragged.lengths(words) + 2
        position = ragged.positions(lengths)
        last = position == np.repeat(lengths - 1, lengths)
        token = np.where(last, SEP, CLS)
        known = pc.index_in(words.flatten(), self.known_tokens).fill_null(UNKNOWN - len(SPECIALS))
        token[(position > 0) & ~last] = known.to_numpy() + len(SPECIALS)
        longest = int(lengths.max(initial=0))
        if self.few_shapes and len(rows):
            # Filler strings round the count up. They are few, as each costs attention a whole tile.
            total = self.room(len(token) + len(rows), ROW_BLOCK)
            spare, fillers = total - len(token), min(len(rows), 1 + total // _TOKENS_PER_FILLER)
            token, position = np.pad(token, (0, spare)), np.pad(position, (0, spare))
            lengths = np.append(lengths, np.diff(spare * np.arange(fillers + 1) // fillers))
            longest = self.room(int(lengths.max()), _LENGTH_BLOCK)
        return {
            "token": torch.from_numpy(token),
            "position": torch.from_numpy(position),
            "bounds": torch.from_numpy(np.append(0, lengths).cumsum(dtype=np.int32)),
            "lengths": lengths.tolist(),
            "longest": longest,
            "mofs": len(rows),
        }

    def identities(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return batch["token"], batch["token"] >= len(SPECIALS)

    def masked(self, batch: Batch, hidden: Tensor) -> Batch:
        return batch | {"token": batch["token"].masked_fill(hidden, UNKNOWN)}

    def encode(self, batch: Batch) -> Encoded:
        """The items are each MOF's CLS, its tokens and its SEP."""
        tokens = self._transformed(batch, only_cls=False)[: len(batch["token"])]
        return Encoded(tokens.index_select(0, batch["bounds"][: batch["mofs"]]), tokens)

    def forward(self, batch: Batch) -> Tensor:
        return self._transformed(batch, only_cls=True)[: batch["mofs"]]

    def _transformed(self, batch: Batch, only_cls: bool) -> Tensor:
        tokens, strings = self._embed(batch), len(batch["lengths"])
        runs = Runs(batch["lengths"], batch["bounds"], batch["longest"])
        firsts = Runs([1] * strings, torch.arange(strings + 1, dtype=torch.int32, device=tokens.device), 1)
        if tokens.is_cpu and (spare := -len(tokens) % ROW_BLOCK):
            # The rows that round the count up are a string of their own, which nothing asks about.
            tokens = F.pad(tokens, (0, 0, 0, spare))
            runs, firsts = runs.followed_by(spare), firsts.followed_by(0)
        largest = max(
            len(tokens) * max(self.config.width, self.config.feedforward),
            self.config.heads * runs.longest**2,
        )
        dropout = Dropout(self.config.dropout if self.training else 0, largest, tokens)
        tokens = dropout(tokens)
        *inner, last = self.layers
        for layer in inner:
            tokens = layer(tokens, tokens, runs, runs, dropout)
        asking, queries = (
            (tokens.index_select(0, runs.bounds[:strings]), firsts) if only_cls else (tokens, runs)
        )
        return last(asking, tokens, queries, runs, dropout).to(self.embedding.weight.dtype)

    @torch.no_grad()
    def attention_maps(self, batch: Batch) -> Tensor:
        """(layers, heads, tokens, tokens) for a batch of one MOF, CLS and SEP included. Rows sum to 1."""
        runs = Runs(batch["lengths"], batch["bounds"], batch["longest"])
        if len(runs.lengths) != 1:
            raise ValueError(f"attention maps are of one MOF, not {len(runs.lengths)}")
        tokens = self._embed(batch)
        maps = []
        for layer in self.layers:
            query, key_value = layer.project(tokens, tokens)
            maps.append(attention_weights(query.transpose(0, 1), key_value[:, 0].transpose(0, 1)))
            tokens = layer(tokens, tokens, runs, runs, Dropout(0, 0, tokens))
        return torch.stack(maps)

    def _embed(self, batch: Batch) -> Tensor:
        words = self.embedding(batch["token"])
        places = position_code(batch["longest"], words).index_select(0, batch["position"])
        return places.add(words, alpha=math.sqrt(self.config.width)).to(working_dtype(words))
