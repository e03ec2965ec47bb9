"""The edges of a batch of crystal graphs, and sums over them that all convolutions share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mofkit_models.kernels.linear import linear, product, transposed

_CHUNK_EDGES = 2**11
_NEGLIGIBLE = 2.0**-44
_BAND_STEP = 4  # oneDNN generates code for every shape.


def rising_order(counts: Tensor) -> Tensor:
    """A stable `argsort` of whole numbers from 0. numpy's is far the faster for those that fit 16 bits."""
    values = counts.numpy()
    return torch.from_numpy(values.astype(np.min_scalar_type(values.max(initial=0))).argsort(kind="stable"))


@dataclass(frozen=True)
class Incidence:
    """The edges that have each atom at one given end."""

    order: Tensor
    """Edge numbers, sorted by that end."""
    starts: Tensor
    """Where each atom's edges start in `order`."""

    @classmethod
    def of(cls, end: Tensor, atoms: int) -> "Incidence":
        counts = torch.bincount(end, minlength=atoms)
        return cls(rising_order(end), counts.cumsum(0) - counts)

    def sum(self, values: Tensor, weights: Tensor | None = None, rows: Tensor | None = None) -> Tensor:
        """For each atom, the sum over its edges e of weights[e] * values[rows[e]], or of values[e]."""
        return F.embedding_bag(
            self.order if rows is None else rows.index_select(0, self.order),
            values.detach(),
            self.starts,
            mode="sum",
            per_sample_weights=None if weights is None else weights.index_select(0, self.order),
        )


class Chunk(NamedTuple):
    """So few edges that their messages stay in a processor's cache."""

    edges: slice
    band: slice
    """The Gaussians that are not negligible for all of them."""
    basis: Tensor
    """In the band."""
    ends: Tensor
    """Of each edge in turn: twice its centre, and twice its neighbour plus one."""


class Edges:
    def __init__(
        self, centre: Tensor, neighbour: Tensor, basis: Tensor, weight: Tensor, atom_share: Tensor
    ) -> None:
        """`basis` is (edges, Gaussians), and `weight` counts an edge's neighbours."""
        self.centre, self.neighbour, self.basis, self.weight = centre, neighbour, basis, weight
        self.atom_share = atom_share
        self.share = atom_share.index_select(0, centre) * weight

    @cached_property
    def by_centre(self) -> Incidence:
        return Incidence.of(self.centre, len(self.atom_share))

    @cached_property
    def by_neighbour(self) -> Incidence:
        return Incidence.of(self.neighbour, len(self.atom_share))

    @cached_property
    def chunks(self) -> list[Chunk]:
        ends = torch.stack([2 * self.centre, 2 * self.neighbour + 1], 1)
        parts = (slice(start, start + _CHUNK_EDGES) for start in range(0, len(ends), _CHUNK_EDGES))
        bands = ((part, _band(self.basis[part])) for part in parts)
        return [
            Chunk(part, band, self.basis[part, band].contiguous(), ends[part].flatten())
            for part, band in bands
        ]

    @cached_property
    def transposed_bases(self) -> list[Tensor]:
        """Of the chunks, for sums over their edges."""
        return [transposed(chunk.basis) for chunk in self.chunks]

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
        square = self.basis.new_zeros(2 * self.basis.shape[1:])
        for chunk, columns in zip(self.chunks, self.transposed_bases, strict=True):
            square[chunk.band, chunk.band] += product(columns * self.share[chunk.edges], chunk.basis.T)
        return (
            torch.cat([end.sum(self.share[:, None]) for end in ends], 1),
            torch.cat([end.sum(self.basis, self.share) for end in ends], 1),
            square,
        )


def _band(basis: Tensor) -> slice:
    used = np.flatnonzero(basis.amax(0).numpy() > _NEGLIGIBLE).tolist() or [0]
    width = -(-(used[-1] + 1 - used[0]) // _BAND_STEP) * _BAND_STEP
    return slice(used[0], used[0] + width)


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
