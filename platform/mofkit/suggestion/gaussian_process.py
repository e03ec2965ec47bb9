"""A Gaussian process that learns how much each descriptor matters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, optimize

from mofkit.suggestion.descriptors import Descriptors

# The prior's variance for each term: smooth, linear, fragments, smooth times fragments, constant and noise.
VARIANCES = np.array([1.0, 0.3, 0.25, 0.25, 1.0, 0.05])
# The prior's spreads, of the logarithms: of a variance, of the weights' common size, and of each weight.
VARIANCE_SPREAD, SIZE_SPREAD, WEIGHT_SPREAD = 1.5, 1.0, 0.5
LEAST_NOISE = 1e-3
# Stopping early keeps the weights from fitting chance.
STEPS = 12


@dataclass(frozen=True)
class Kernel:
    weights: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, parameters: np.ndarray) -> "Kernel":
        """From numbers that are standard normal under the prior."""
        variances, size, weights = np.split(parameters, [len(VARIANCES), len(VARIANCES) + 1])
        weights = np.exp(SIZE_SPREAD * size + WEIGHT_SPREAD * weights) / np.sqrt(4 * len(weights))
        return cls(weights, VARIANCES * np.exp(VARIANCE_SPREAD * variances))

    @classmethod
    def fitted(cls, mofs: Descriptors, labels: np.ndarray) -> "Kernel":
        """The likeliest for standardised labels."""
        start, given = (
            np.zeros(len(VARIANCES) + 1 + mofs.numbers.shape[1]),
            (mofs, mofs.likeness(mofs), labels),
        )
        found = optimize.minimize(
            _misfit,
            start,
            given,
            "L-BFGS-B",
            jac=True,
            bounds=[(-5, 5)] * len(start),
            options={"maxfun": STEPS},
        )
        return cls.of(found.x)

    @property
    def noise(self) -> float:
        return float(self.variances[-1]) + LEAST_NOISE

    def __call__(self, mofs: Descriptors, others: Descriptors) -> np.ndarray:
        points, other_points = self.points(mofs), self.points(others)
        products = points @ other_points.T
        return self.combined(
            _matern(distances(points, other_points, products)), products, mofs.likeness(others)
        )

    def points(self, mofs: Descriptors) -> np.ndarray:
        return mofs.numbers * self.weights.astype(mofs.numbers.dtype)

    def diagonal(self, mofs: Descriptors) -> np.ndarray:
        ones = np.ones(len(mofs))
        return self.combined(ones, np.square(self.points(mofs)).sum(1), ones)

    def combined(self, smooth: np.ndarray, products: np.ndarray, likeness: np.ndarray) -> np.ndarray:
        of_smooth, of_linear, of_fragments, of_both, constant, _ = self.variances.tolist()
        return (
            smooth * (of_smooth + of_both * likeness)
            + of_linear * products
            + of_fragments * likeness
            + constant
        )


def distances(points: np.ndarray, others: np.ndarray, products: np.ndarray | None = None) -> np.ndarray:
    products = points @ others.T if products is None else products
    squares = np.square(points).sum(1)[:, None] + np.square(others).sum(1) - 2 * products
    return np.sqrt(squares.clip(min=0))


def _matern(distance: np.ndarray) -> np.ndarray:
    return (1 + distance) * np.exp(-distance)


def _misfit(
    parameters: np.ndarray, mofs: Descriptors, likeness: np.ndarray, labels: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative logarithm of the posterior density, and its gradient."""
    kernel = Kernel.of(parameters)
    points = mofs.numbers * kernel.weights
    products = points @ points.T
    distance = distances(points, points, products)
    decay = np.exp(-distance)
    smooth = (1 + distance) * decay
    inverse, log_determinant = _inverted(kernel.combined(smooth, products, likeness), kernel.noise)
    pull = inverse @ labels
    slope = (inverse - np.outer(pull, pull)) / 2  # Of the misfit, by each entry of the covariance.

    terms = [np.vdot(slope, term) for term in (smooth, products, likeness, smooth * likeness)]
    by_variances = kernel.variances * [*terms, slope.sum(), slope.trace()]
    of_smooth, of_linear, _, of_both, *_ = kernel.variances
    by_squares = slope * decay * (of_smooth + of_both * likeness)
    by_products = by_squares + of_linear * slope
    by_weights = 2 * (points * (by_products @ points - by_squares.sum(1)[:, None] * points)).sum(0)
    gradient = [VARIANCE_SPREAD * by_variances, [SIZE_SPREAD * by_weights.sum()], WEIGHT_SPREAD * by_weights]
    return (labels @ pull + log_determinant + parameters @ parameters) / 2, np.concatenate(
        gradient
    ) + parameters


def _inverted(covariance: np.ndarray, noise: float) -> tuple[np.ndarray, float]:
    """With the noise; and the logarithm of its determinant."""
    factor = linalg.cholesky(covariance + noise * np.eye(len(covariance)), check_finite=False)
    upper, _ = linalg.lapack.dpotri(factor)
    return upper + np.triu(upper, 1).T, 2 * np.log(factor.diagonal()).sum()


@dataclass(frozen=True)
class GaussianProcess:
    kernel: Kernel
    mofs: Descriptors
    labels: np.ndarray

    @cached_property
    def _whitener(self) -> np.ndarray:
        exact = Descriptors(self.mofs.numbers.astype(float), self.mofs.fragments)
        covariance = self.kernel(exact, exact) + self.kernel.noise * np.eye(len(exact))
        return linalg.lapack.dtrtri(linalg.cholesky(covariance))[0]

    def posterior(self, mofs: Descriptors) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Means, variances without the noise, and vectors whose products the labels take off the kernel."""
        explained = self.kernel(mofs, self.mofs) @ self._whitener.astype(np.float32)
        variances = self.kernel.diagonal(mofs) - np.square(explained).sum(1)
        return explained @ (self.labels @ self._whitener), variances.clip(min=0), explained
