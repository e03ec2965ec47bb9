"""What every neural model is: rows of one view in, one embedding for each MOF out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pyarrow as pa
import torch
from torch import Tensor, nn

from mofkit_models.batch import Batch
from mofkit_models.settings import ModelConfig

_SIZES_PER_DOUBLING = 4


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str] = field(default_factory=list)
    """The tokens of the training rows. New ones are appended, so that old ones keep their weights."""
    elements: list[list[float]] = field(default_factory=list)
    """Fixed features of each element, by atomic number."""


class Encoder(nn.Module, ABC):
    """An encoder takes a batch of any size, zero too, and float64 as well as float32."""

    Config: ClassVar[type[ModelConfig]]
    embedding_width: int
    replayable = False
    """Its work on a GPU follows from a batch's shapes and whole numbers alone, and `room` sets the shapes."""
    few_shapes = False
    """Set where steps are replayed, as each shape needs a recording of its own."""

    @abstractmethod
    def __init__(self, config: Any, vocabulary: Vocabulary) -> None:
        super().__init__()

    @abstractmethod
    def collate(self, rows: pa.StructArray) -> Batch:
        """Host tensors from rows of the view, which may be a slice of a larger array."""

    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """(MOFs, embedding_width)"""

    def room(self, count: int, block: int) -> int:
        """`count`, rounded up to a multiple of `block`, which is a power of two."""
        if self.few_shapes:
            block = max(block, 2 ** count.bit_length() // (2 * _SIZES_PER_DOUBLING))
        return count + -count % block

    def filled(self, table: Tensor, block: int, value: int = 0) -> Tensor:
        spare = self.room(len(table), block) - len(table)
        return torch.cat([table, table.new_full([spare, *table.shape[1:]], value)])
