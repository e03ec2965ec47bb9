"""Where further copies of a framework fit: woven through it, or stacked on a layer."""

from dataclasses import replace

import numpy as np
from scipy import fft

from mofkit_data.build.model import Model
from mofkit_data.build.terms import combined

_SPACING = 0.7  # Å, of the grid of translations.
_MOST_POINTS = 72
_CONTACT, _SURROUNDINGS = 1.2, 3.5  # Å: the widths of two Gaussians in the distance between atoms.
_TOUCHING = 0.15


def interpenetrated(model: Model, count: int, random: np.random.Generator) -> Model:
    """`count` frameworks, at equal steps along the translation that overlaps them least."""
    overlap = _overlaps(model, model.cell, {_CONTACT: 1.0, _SURROUNDINGS: 0.01})
    steps = np.indices(overlap.shape).reshape(3, -1)
    cost = sum(
        (count - copy) * overlap[tuple(copy * steps % np.c_[[*overlap.shape]])] for copy in range(1, count)
    )
    step = steps[:, (cost * random.uniform(1, 1.15, steps.shape[1])).argmin()] / overlap.shape @ model.cell
    copies = np.arange(count)
    return Model(
        model.cell,
        np.concatenate([model.positions + copy * step for copy in copies]),
        np.tile(model.numbers, count),
        combined([model.terms] * count, copies * len(model.source)),
        np.concatenate([model.source + copy * len(model.numbers) for copy in copies]),
        np.tile(model.shift, (count, 1)),
    )


def stacked(model: Model) -> Model:
    """A layer in the xy plane, with the next one let down on it where it sinks deepest."""
    height = 2 * np.ptp(model.positions[:, 2]) + 14
    cell = np.vstack([model.cell[:2], [0, 0, height]])
    overlap = _overlaps(model, cell, {_CONTACT: 1.0})
    levels = overlap.shape[2] // 2
    resting = ((overlap[:, :, :levels] > _TOUCHING) * np.arange(1, levels + 1)).max(axis=2)
    resting = np.maximum(resting, int(3.0 / height * 2 * levels))
    cost = resting + np.take_along_axis(overlap, resting[..., None] - 1, 2)[..., 0] / overlap.max()
    place = np.unravel_index(cost.argmin(), cost.shape)
    step = np.array([*place, resting[place]]) / overlap.shape
    return replace(model, cell=np.vstack([cell[:2], (step - np.rint(step) * [1, 1, 0]) @ cell]))


def _overlaps(model: Model, cell: np.ndarray, weights: dict[float, float]) -> np.ndarray:
    """For each translation on a grid, a sum of Gaussians in the distances to the moved atoms."""
    shape = [
        min(12 * int(np.ceil(length / _SPACING / 12)), _MOST_POINTS)
        for length in np.linalg.norm(cell, axis=1)
    ]
    inverse = np.linalg.inv(cell)
    counts = np.zeros(shape, np.float32)
    np.add.at(counts, tuple((np.rint(model.positions @ inverse * shape).astype(int) % shape).T), 1)
    a, b, c = np.ix_(
        *(fft.fftfreq(size, 1 / size) for size in shape[:2]), fft.rfftfreq(shape[2], 1 / shape[2])
    )
    metric = (2 * np.pi) ** 2 * inverse.T @ inverse
    squares = sum(
        metric[i, j] * one * other for i, one in enumerate((a, b, c)) for j, other in enumerate((a, b, c))
    )
    squares = np.asarray(squares, np.float32)
    kernel = sum(
        weight * (2 * np.pi * width**2) ** 1.5 * np.exp(-squares * width**2 / 2)
        for width, weight in weights.items()
    )
    return fft.irfftn(np.abs(fft.rfftn(counts)) ** 2 * kernel, shape) * counts.size / abs(np.linalg.det(cell))
