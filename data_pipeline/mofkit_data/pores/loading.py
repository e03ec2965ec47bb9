"""How much gas a landscape holds: Langmuir's law at each point, with the mean attraction of the rest."""

import numpy as np
from scipy import fft

from mofkit_data.crystal.neighbours import volume
from mofkit_data.pores.ewald import radial_transform

# Å. Points this close compete for one molecule. Like the gases' depths, it was chosen on training labels.
_ROOM, _ROOM_EDGE = 2.9, 0.8
_SIGMA, _ROUNDS = 3.73, 2
_AXES = (1, 2, 3)
_RADII = np.arange(0.85 * _SIGMA, 12, 0.1)
_WELL = np.where(_RADII < 2 ** (1 / 6) * _SIGMA, 1, 4 * ((_SIGMA / _RADII) ** 6 - (_SIGMA / _RADII) ** 12))
_WAVE_NUMBERS = np.linspace(0, 10, 400)
# The transform of a Lennard-Jones attraction of unit depth between molecules of methane's size, or CO2's.
_ATTRACTION = radial_transform(_RADII, _WELL, _WAVE_NUMBERS)


class Lattice:
    """A grid of half the resolution. Its `weights` are Boltzmann factors times volumes, in Å³."""

    def __init__(self, cell: np.ndarray, shape: tuple[int, ...]) -> None:
        self.shape = tuple(size // 2 for size in shape)
        self.voxel = volume(cell) / np.prod(self.shape)
        steps = cell / np.array(self.shape)[:, None]
        most = ((_ROOM + _ROOM_EDGE) * np.linalg.norm(np.linalg.inv(steps), axis=0)).astype(int)
        offsets = np.indices(2 * most + 1).reshape(3, -1).T - most
        inside = (0.5 + (_ROOM - np.linalg.norm(offsets @ steps, axis=1)) / _ROOM_EDGE).clip(0, 1)
        places = np.ravel_multi_index(tuple(offsets.T), self.shape, "wrap")
        self.room = fft.rfftn(np.bincount(places, inside, np.prod(self.shape)).reshape(self.shape)).real
        a, b, c = (
            fft.fftfreq(size, 1 / size)[:, None] * row
            for size, row in zip(self.shape, 2 * np.pi * np.linalg.inv(cell).T, strict=True)
        )
        waves = a[:, None, None] + b[:, None] + c[: self.shape[2] // 2 + 1]
        attraction = np.interp(np.sqrt(np.einsum("...i,...i", waves, waves)), _WAVE_NUMBERS, _ATTRACTION)
        self.attraction = (attraction / self.voxel).astype(np.float32)

    def weights(self, boltzmann: np.ndarray) -> np.ndarray:
        """Of one gas's factors on the fine grid."""
        halved = boltzmann[::2] + boltzmann[1::2]
        halved = halved[:, ::2] + halved[:, 1::2]
        return (halved[..., ::2] + halved[..., 1::2]) * np.float64(self.voxel / 8)

    def rivals(self, weights: np.ndarray) -> np.ndarray:
        """The weight of all points that compete with each for room."""
        # The floor is above the transform's rounding.
        return np.maximum(
            self._smoothed(weights, self.room), weights + 1e-14 * weights.max(_AXES, keepdims=True)
        )

    def molecules(
        self, weights: np.ndarray, rivals: np.ndarray, densities: np.ndarray, depths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """In the cell, without and with their attraction, at these gas densities (1/Å³) and depths (kT)."""
        vacancy = (1 / densities).astype(np.float32)[:, None, None, None]
        alone = weights / (vacancy + rivals)
        drawn = np.flatnonzero(depths)
        filled, pull = alone[drawn], depths[drawn].astype(np.float32)[:, None, None, None]
        weights, rivals, vacancy = weights[drawn], rivals[drawn], vacancy[drawn]
        for _ in range(_ROUNDS):
            filled = weights / (vacancy * np.exp(-pull * self._smoothed(filled, self.attraction)) + rivals)
        return alone.sum(_AXES), filled.sum(_AXES)

    def _smoothed(self, grids: np.ndarray, transform: np.ndarray) -> np.ndarray:
        waves = fft.rfftn(grids, axes=_AXES)
        parts = waves.view(grids.dtype)
        parts *= transform.repeat(2, -1)  # numpy would make each factor complex.
        return fft.irfftn(waves, self.shape, _AXES, overwrite_x=True)
