"""Sums of 1/r and r⁻⁶ over a crystal, as a near part over atoms and a smooth rest over density waves.

Within `NEAR` the smooth part is the kernel's Taylor series in t = 1 - r²/NEAR², and beyond it the kernel.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mofkit_data.crystal.neighbours import volume

NEAR = 7.0
"""Å."""
DISPERSION_CUTOFF = 12.8
"""Å, as is usual in simulations of MOFs."""
COULOMB_SERIES = np.array([1, 1 / 2, 3 / 8, 5 / 16]) / NEAR
DISPERSION_SERIES = np.array([1, 3, 6]) / NEAR**6
_LARGEST_WAVE_NUMBER = 11.5 / NEAR
# Waves times atoms in one table of phases.
_MOST_PHASES = 2**22


def near_coulomb(distances: np.ndarray) -> np.ndarray:
    return 1 / distances - _series(COULOMB_SERIES, distances)


def _series(coefficients: np.ndarray, distances: np.ndarray) -> np.ndarray:
    return np.polyval(coefficients[::-1], 1 - (distances / NEAR) ** 2)


def radial_transform(radii: np.ndarray, values: np.ndarray, wave_numbers: np.ndarray) -> np.ndarray:
    """The Fourier transform of a function that is given at evenly spaced radii."""
    shells = 4 * np.pi * radii**2 * (radii[1] - radii[0])
    return np.sinc(wave_numbers[:, None] * radii / np.pi) @ (shells * values)


_WAVE_NUMBERS = np.linspace(0, _LARGEST_WAVE_NUMBER, 100)
_INNER, _ALL = ((np.arange(200) + 0.5) / 200 * reach for reach in (NEAR, DISPERSION_CUTOFF))
_NEAR_COULOMB = radial_transform(_INNER, near_coulomb(_INNER), _WAVE_NUMBERS)
_FAR_DISPERSION = radial_transform(
    _ALL, np.where(_ALL < NEAR, _series(DISPERSION_SERIES, _ALL), _ALL**-6.0), _WAVE_NUMBERS
)


class Waves(NamedTuple):
    """One of each pair of opposite waves, and the constant one."""

    indices: np.ndarray
    """(waves, 3) Miller indices."""
    coulomb: np.ndarray
    """The smooth part's amplitude for a unit charge, in 1/Å."""
    dispersion: np.ndarray

    @classmethod
    def of(cls, cell: np.ndarray) -> "Waves":
        most = (_LARGEST_WAVE_NUMBER * np.linalg.norm(cell, axis=1) / (2 * np.pi)).astype(int)
        box = np.indices(2 * most + 1).reshape(3, -1).T - most
        indices = box[len(box) // 2 :]
        numbers = 2 * np.pi * np.linalg.norm(indices @ np.linalg.inv(cell).T, axis=1)
        indices, numbers = (part[numbers < _LARGEST_WAVE_NUMBER] for part in (indices, numbers))
        coulomb = 4 * np.pi / numbers[1:] ** 2 - np.interp(numbers[1:], _WAVE_NUMBERS, _NEAR_COULOMB)
        dispersion = np.interp(numbers, _WAVE_NUMBERS, _FAR_DISPERSION)
        weights = np.where(numbers > 0, 2, 1) / volume(cell)
        return cls(indices, weights * np.append(0, coulomb), weights * dispersion)

    def structure_factors(self, fractional: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(sets, waves), for (sets, atoms) of weights."""
        weights, phases = weights.astype(np.float32), self._phases(fractional)
        return np.hstack([weights @ np.cos(one) - 1j * (weights @ np.sin(one)) for one, _ in phases])

    def at(self, fractional: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        """The sum of the waves at each place."""
        total = np.zeros(len(fractional))
        for phases, part in self._phases(fractional):
            total += np.cos(phases) @ amplitudes[part].real - np.sin(phases) @ amplitudes[part].imag
        return total

    def _phases(self, fractional: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(places, waves) for some waves at a time, with their numbers."""
        places, count = (2 * np.pi * fractional).astype(np.float32), len(self.indices)
        for part in np.array_split(np.arange(count), 1 + count * len(places) // _MOST_PHASES):
            yield places @ self.indices[part].T.astype(np.float32), part

    def on_grid(self, amplitudes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """(sets, *shape) float32. With so few waves, a product for each axis beats a Fourier transform."""
        most = abs(self.indices).max(axis=0)
        a, b, c = (
            np.exp(2j * np.pi * np.outer(np.arange(size) / size, np.arange(-top, top + 1))).astype(
                np.complex64
            )
            for size, top in zip(shape, most, strict=True)
        )
        box = np.zeros((len(amplitudes), *(2 * most + 1)), np.complex64)
        box[:, *(self.indices + most).T] = amplitudes
        rows = b @ (a @ box.reshape(len(box), box.shape[1], -1)).reshape(-1, *box.shape[2:])
        # The real part of the last product.
        return (rows.view(np.float32).reshape(-1, 2 * c.shape[1]) @ c.conj().view(np.float32).T).reshape(
            -1, *shape
        )
