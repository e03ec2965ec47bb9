"""What CG²-NN reads of each building block."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mofkit_models.batch import Batch

# Stored bundles rely on both tables, so neither may change.
MATSCHOLAR = Path(__file__).with_name("matscholar") / "embeddings.npy"
MOL2VEC = Path(__file__).with_name("mol2vec") / "embeddings.npz"
MEASURES, MARKS = 25, 294
MOST_SYMMETRY = 8
COUNTED_SUBSTRUCTURES = 40
# Keeps the symmetry network's gradient from using up the trainer's limit on the whole gradient.
_SYMMETRY_WEIGHT = 1e-3
_STEPS = (0.5, 1.5, 2.5, 3.5, 5.5, 9.5)
_COUNT_STEPS = (0, 1, 2, 3, 4, 6)


def sums(table: Tensor, bags: Batch, weights: Tensor, by: str = "items") -> Tensor:
    """For each bag, the weighted sum of its items' rows. Items past the table's end are folded into it."""
    rows, weights = bags[by] % len(table), weights.to(table.dtype)
    return F.embedding_bag(rows, table, bags["starts"], mode="sum", per_sample_weights=weights)


def exceeded(values: Tensor, steps: Tensor) -> Tensor:
    """Two carboxylates and three give other nets, not more of the same one: each step is a feature."""
    return (values[..., None] > steps).flatten(1).to(steps.dtype)


class Fixed(nn.Module):
    """Tables that move with the model, but are neither trained nor saved."""

    def __init__(self, **tables: Any) -> None:
        super().__init__()
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)


@cache
def _mol2vec() -> dict[str, np.ndarray]:
    """`codes` of the substructures, commonest first, and their `vectors`."""
    return dict(np.load(MOL2VEC))


def substructure_ranks(codes: Tensor) -> Tensor:
    """Each code's row in the Mol2vec table, counted from 1, or 0 if it has none."""
    known = _mol2vec()["codes"]
    order = np.argsort(known)
    nearest = order[np.searchsorted(known, codes.numpy(), sorter=order) % len(known)]
    return torch.from_numpy(np.where(known[nearest] == codes.numpy(), nearest + 1, 0))


class Bags(nn.Module):
    """The sum of the embeddings of each bag's words, which are trained with the network."""

    def __init__(self, words: int, width: int, dropout: float) -> None:
        super().__init__()
        self.table, self.dropout = nn.Parameter(torch.randn(words, width) * 0.02), nn.Dropout(dropout)
        self.width = width

    def forward(self, bags: Batch) -> Tensor:
        # By the square root, so that the many atoms of a ring do not drown a rare group.
        return sums(self.table, bags, self.dropout(bags["counts"].sqrt()))


class Mol2vec(Fixed):
    """The sum of a linker's substructure embeddings, at a length that does not grow with its size."""

    LENGTH = 1.5
    vectors: Tensor

    def __init__(self) -> None:
        super().__init__(vectors=np.pad(_mol2vec()["vectors"], ((1, 0), (0, 0))))
        self.width = self.vectors.shape[1]

    def forward(self, bags: Batch) -> Tensor:
        return self.LENGTH * F.normalize(sums(self.vectors, bags, bags["counts"].log1p(), by="ranks"))


class Counts(Fixed):
    """What sums and means blur: the metal, the shape, and how many atoms, substructures and blocks."""

    elements: Tensor
    commonest: Tensor
    steps: Tensor

    def __init__(self) -> None:
        commonest = np.eye(len(_mol2vec()["codes"]) + 1, COUNTED_SUBSTRUCTURES, -1)
        super().__init__(elements=np.load(MATSCHOLAR), commonest=commonest, steps=_COUNT_STEPS)
        self.width = self.elements.shape[1] + (COUNTED_SUBSTRUCTURES + 3) * len(_COUNT_STEPS) + MARKS

    def forward(self, batch: Batch) -> Tensor:
        metals, atoms, found = batch["metals"], batch["elements"], batch["substructures"]
        one = torch.ones_like(self.elements[:, :1])
        metal_count, atom_count = sums(one, metals, metals["counts"]), sums(one, atoms, atoms["counts"])
        metal = sums(self.elements, metals, metals["counts"]) / metal_count.clamp(min=1)
        of_block = torch.cat([metal_count, atom_count - metal_count, batch["peers"][:, None]], 1)
        common = sums(self.commonest, found, found["counts"], by="ranks")
        details = torch.cat([exceeded(common, self.steps), batch["marks"].to(metal.dtype)], 1)
        return torch.cat([metal, exceeded(of_block, self.steps), 0.4 * details], 1)


class Shapes(Fixed):
    steps: Tensor

    def __init__(self, words: Bags) -> None:
        super().__init__(steps=_STEPS)
        self.words = words
        self.width = 2 * words.width + MEASURES * (1 + len(_STEPS))

    def forward(self, batch: Batch) -> Tensor:
        measures = batch["measures"].to(self.steps.dtype)
        combination = self.words(batch["combination"]).index_select(0, batch["mof"])
        parts = [self.words(batch["words"]), combination, measures.log1p(), exceeded(measures, self.steps)]
        return torch.cat(parts, 1)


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

    width = 32

    def __init__(self, words: int, scale: float) -> None:
        super().__init__()
        self.scale, width = scale, self.width
        self.hidden = nn.Sequential(Bags(words, width, 0.0), nn.ELU(), nn.Linear(width, width), nn.Tanh())
        self.count = nn.Linear(width, MOST_SYMMETRY)

    def forward(self, batch: Batch) -> Tensor:
        hidden, is_linker = self.hidden(batch["substructures"]), ~batch["is_node"]
        losses = F.cross_entropy(self.count(hidden), batch["symmetry"] - 1, reduction="none")
        return _AlsoMinimise.apply(
            self.scale * hidden.detach() * is_linker[:, None], (losses * is_linker).sum()
        )
