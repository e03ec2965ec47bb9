"""What every neural model is: rows of its views in, a vector for each MOF and each of its items out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
import torch
from torch import Tensor, nn

from mofkit_models.batch import Batch
from mofkit_models.settings import ModelConfig

_SIZES_PER_DOUBLING = 4
# The tokens or edges of one inference pass: enough for fast matrix products, few enough for a CPU's cache.
INFERENCE_SIZE = 4_096


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str] = field(default_factory=list)
    """The tokens of the training rows. New ones are appended, so that old ones keep their weights."""
    elements: list[list[float]] = field(default_factory=list)
    """Fixed features of each element, by atomic number."""


class Encoded(NamedTuple):
    mofs: Tensor
    """(MOFs, embedding_width)"""
    items: Tensor
    """(items, item_width): the batch's atoms, tokens or blocks in order, then any that round the count up."""


class Encoder(nn.Module, ABC):
    """An encoder takes a batch of any size, zero too, and float64 as well as float32."""

    Config: ClassVar[type[ModelConfig]]
    embedding_width: int
    item_width: int
    inference_size = INFERENCE_SIZE
    replayable = False
    """Its work on a GPU follows from a batch's shapes and whole numbers alone, and `room` sets the shapes."""
    few_shapes = False
    """Set where steps are replayed, as each shape needs a recording of its own."""

    @abstractmethod
    def __init__(self, config: Any, vocabulary: Vocabulary) -> None:
        super().__init__()

    @abstractmethod
    def collate(self, rows: pa.StructArray) -> Batch:
        """Host tensors from rows of the views, which may be a slice of a larger array."""

    @abstractmethod
    def encode(self, batch: Batch) -> Encoded: ...

    def forward(self, batch: Batch) -> Tensor:
        """The MOFs' vectors alone, to which an encoder may have a shorter way."""
        return self.encode(batch).mofs

    def room(self, count: int, block: int) -> int:
        """`count`, rounded up to a multiple of `block`, which is a power of two."""
        if self.few_shapes:
            block = max(block, 2 ** count.bit_length() // (2 * _SIZES_PER_DOUBLING))
        return count + -count % block

    def filled(self, table: Tensor, block: int, value: int = 0) -> Tensor:
        spare = self.room(len(table), block) - len(table)
        return torch.cat([table, table.new_full([spare, *table.shape[1:]], value)])


class Maskable(Encoder):
    """Its items can be hidden. As written here, they are atoms with atomic `numbers` and a `share` each."""

    identity_count: int
    """How many different elements or tokens there are."""

    def identities(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each item's element or token, and its weight in a loss: zero if it is not to be hidden."""
        return batch["numbers"], batch["share"].flatten()

    def masked(self, batch: Batch, hidden: Tensor) -> Batch:
        """Without all that would give the hidden items away."""
        return batch | {"numbers": batch["numbers"].masked_fill(hidden, 0)}
