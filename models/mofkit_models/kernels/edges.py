"""The edges of a batch of crystal graphs, and sums over them that all convolutions share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from mofkit_models.kernels.linear import linear, product


@dataclass(frozen=True)
class Incidence:
    """The edges that have each atom at one given end."""

    order: Tensor
    """Edge numbers, sorted by that end."""
    starts: Tensor
    """Where each atom's edges start in `order`."""

    @classmethod
    def of(cls, order: Tensor, end: Tensor, atoms: int) -> "Incidence":
        counts = torch.bincount(end, minlength=atoms)
        return cls(order, counts.cumsum(0) - counts)

    def sum(self, values: Tensor, weights: Tensor | None = None, rows: Tensor | None = None) -> Tensor:
        """For each atom, the sum over its edges e of weights[e] * values[rows[e]], or of values[e]."""
        return F.embedding_bag(
            self.order if rows is None else rows.index_select(0, self.order),
            values.detach(),
            self.starts,
            mode="sum",
            per_sample_weights=None if weights is None else weights.index_select(0, self.order),
        )


class Edges:
    def __init__(
        self, centre: Tensor, neighbour: Tensor, basis: Tensor, weight: Tensor, atom_share: Tensor
    ) -> None:
        """`centre` is sorted, `basis` is (edges, Gaussians), and `weight` counts an edge's neighbours."""
        self.centre, self.neighbour, self.basis, self.weight = centre, neighbour, basis, weight
        self.atom_share = atom_share
        self.share = atom_share.index_select(0, centre) * weight

    @cached_property
    def by_centre(self) -> Incidence:
        return Incidence.of(torch.arange(len(self.centre)), self.centre, len(self.atom_share))

    @cached_property
    def by_neighbour(self) -> Incidence:
        return Incidence.of(self.neighbour.int().argsort(stable=True), self.neighbour, len(self.atom_share))

    def moments(self, atoms: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Sums over edges, weighted by `share`, of 1, u and u uᵀ, for u = (centre, neighbour, basis).

        They come from products over atoms, of which there are a twelfth as many.
        """
        degrees, bases, basis_square = self._fixed_sums
        ones = degrees.T @ atoms
        as_centre, as_neighbour, mutual, with_basis = _AtomProducts.apply(atoms, degrees, bases, self)
        centre_basis, neighbour_basis = with_basis.chunk(2, 1)
        blocks = [
            [as_centre, mutual, centre_basis],
            [mutual.T, as_neighbour, neighbour_basis],
            [centre_basis.T, neighbour_basis.T, basis_square],
        ]
        first = torch.cat([*ones, bases.sum(0).chunk(2)[0]])
        return degrees[:, 0].sum(), first, torch.cat([torch.cat(row, 1) for row in blocks])

    @cached_property
    def _fixed_sums(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each atom's sums of `share` and `basis`, as centre and as neighbour; the basis's own moment."""
        ends = self.by_centre, self.by_neighbour
        return (
            torch.cat([end.sum(self.share[:, None]) for end in ends], 1),
            torch.cat([end.sum(self.basis, self.share) for end in ends], 1),
            self.basis.T @ (self.basis * self.share[:, None]),
        )


class _AtomProducts(torch.autograd.Function):
    """The blocks of the second moment that depend on the atoms, in one matrix product each way."""

    @staticmethod
    def forward(ctx: Any, atoms: Tensor, degrees: Tensor, bases: Tensor, edges: Edges) -> tuple[Tensor, ...]:
        around = edges.by_centre.sum(atoms, edges.share, edges.neighbour)
        factors = [atoms * degrees[:, :1], atoms * degrees[:, 1:], around, bases]
        joined = torch.cat(factors, 1)
        ctx.save_for_backward(atoms, joined)
        ctx.edges = edges
        return product(atoms.T, joined.T).split([factor.shape[1] for factor in factors], 1)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (atoms, joined), edges = ctx.saved_tensors, ctx.edges
        as_centre, as_neighbour, mutual, with_basis = grads
        weight = torch.cat([as_centre + as_centre.T, as_neighbour + as_neighbour.T, mutual, with_basis], 1)
        around = edges.by_neighbour.sum(atoms, edges.share, edges.centre)
        return linear(joined, weight) + linear(around, mutual.T), None, None, None
