"""Gaussian process regression that learns which of its inputs matter, and which labels to doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

_RATE, _BETAS = 0.3, (0.7, 0.9)
# Logarithms at the start: of each kernel's inverse length, and of the noise's and a linear kernel's variance.
_FIRST_REACH, _FIRST_NOISE, _FIRST_LINEAR = -1.0, -2.0, -3.0
_LEAST_NOISE, _LEAST_SQUARE = 1e-4, 1e-10
_FREQUENCIES = 2_048


class Kernel(NamedTuple):
    """A constant, plus one Matérn 3/2 kernel for each group of inputs."""

    widths: list[int]
    relevance: Tensor
    """The factor on each input."""
    amplitudes: Tensor

    def matrix(self, rows: Tensor) -> Tensor:
        total = rows.new_ones(())
        for amplitude, own in zip(self.amplitudes, self._groups(rows), strict=True):
            norms = own.square().sum(1)
            distances = (
                (torch.addmm(norms, own, own.T, alpha=-2) + norms[:, None]).clamp(_LEAST_SQUARE).sqrt()
            )
            total = total + amplitude * (1 + distances) * (-distances).exp()
        return total

    def features(self, rows: Tensor) -> Tensor:
        """Random Fourier features (Rahimi and Recht, 2007), whose products approximate the matrix.

        With them a model keeps no training row, so it can be shared.
        """
        columns = [rows.new_ones(len(rows), 1)]
        for amplitude, own in zip(self.amplitudes, self._groups(rows), strict=True):
            phases, size = own @ _frequencies(own.shape[1]), (amplitude / _FREQUENCIES).sqrt()
            columns += [size * phases.cos(), size * phases.sin()]
        return torch.cat(columns, 1)

    def _groups(self, rows: Tensor) -> Sequence[Tensor]:
        return (rows * self.relevance).split(self.widths, 1)


@cache
def _frequencies(width: int) -> Tensor:
    """From the kernel's spectrum, Student's t. Stored models rely on `RandomState`, which never changes."""
    random = np.random.RandomState(width)
    return torch.tensor(
        random.standard_normal((width, _FREQUENCIES)) / random.chisquare(3, _FREQUENCIES) ** 0.5
    )


@dataclass(frozen=True)
class Prior:
    """The standard deviations of the logarithms of each input's relevance, and of each row's noise."""

    relevance: float
    noise: float


def fit_process(
    rows: Tensor,
    labels: Tensor,
    widths: list[int],
    prior: Prior,
    steps: int,
    linear: Sequence[sparse.csr_array] = (),
) -> tuple[Kernel, Tensor, Tensor]:
    """The kernel of the greatest marginal likelihood, and its features' weights for each column of labels.

    Each table in `linear` adds a linear kernel. They share their columns, whose weights come last.
    """

    def free(count: int, value: float = 0) -> Tensor:
        return rows.new_full([count], value, requires_grad=True)

    reach, amplitude, noise = free(len(widths), _FIRST_REACH), free(len(widths)), free(1, _FIRST_NOISE)
    of_inputs, of_rows = free(rows.shape[1]), free(len(rows))
    of_tables = free(len(linear), _FIRST_LINEAR)
    products = [torch.tensor((table @ table.T).toarray()) for table in linear]

    def current() -> tuple[Kernel, Tensor]:
        """With the rest of the covariance: the noise and the linear kernels."""
        relevance = (reach.repeat_interleave(torch.tensor(widths)) + of_inputs).exp()
        rest = ((noise + of_rows).exp() + _LEAST_NOISE).diag()
        for size, product in zip(of_tables.exp(), products, strict=True):
            rest = rest.addcmul(size, product)
        return Kernel(widths, relevance, amplitude.exp()), rest

    spreads = [pair for pair in ((of_inputs, prior.relevance), (of_rows, prior.noise)) if pair[1]]
    optimiser = torch.optim.Adam(
        [reach, amplitude, noise, of_tables, *(own for own, _ in spreads)], betas=_BETAS
    )
    for step in range(steps):
        kernel, rest = current()
        covariance = kernel.matrix(rows) + rest
        with torch.no_grad():  # The likelihood's gradient in closed form, which is cheaper than autograd's.
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
            solved = inverse @ labels
            slope = labels.shape[1] * inverse - solved @ solved.T
        optimiser.zero_grad()
        ((covariance * slope).sum() + sum((own / size).square().sum() for own, size in spreads)).backward()
        optimiser.param_groups[0]["lr"] = _RATE * min(1, 2 * (1 - step / steps))
        optimiser.step()
    with torch.no_grad():
        kernel, rest = current()
        features = kernel.features(rows)
        solved = torch.linalg.solve(features @ features.T + rest, labels)
        pairs = zip(of_tables.exp(), linear, strict=True)
        effects = sum(table.T @ (size * solved).numpy() for size, table in pairs)
        return kernel, features.T @ solved, torch.tensor(effects)
