"""The Lennard-Jones sites of the framework's elements and of the probes. Energies are in kelvin."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mofkit_data.elements import symbol
from mofkit_data.errors import InputError

COULOMB = 167_101.0
"""K Å between two elementary charges."""
_KELVIN_PER_KCAL = 503.2195

_TABLE = np.loadtxt(
    Path(__file__).with_suffix(".csv"), delimiter=",", usecols=range(2, 7), encoding="utf-8", unpack=True
)
# By atomic number.
_DISTANCES, _DEPTHS, CHARGE_CENTRES, LOWER_IONISATION, UPPER_IONISATION = np.pad(_TABLE, ((0, 0), (1, 0)))


class Site(NamedTuple):
    sigma: float
    epsilon: float


def check_elements(numbers: np.ndarray) -> None:
    if (heaviest := int(numbers.max())) >= len(_DEPTHS):
        raise InputError(f"the force field has no parameters for {symbol(heaviest)}")


def lennard_jones(numbers: np.ndarray, sites: list[Site]) -> tuple[np.ndarray, np.ndarray]:
    """(sites, atoms): the factors of r⁻¹² and of -r⁻⁶, by the Lorentz-Berthelot rules."""
    sigmas, epsilons = np.array(sites).T[:, :, None]
    sixth = ((sigmas + _DISTANCES[numbers] / 2 ** (1 / 6)) / 2) ** 6
    depth = 4 * np.sqrt(epsilons * _DEPTHS[numbers] * _KELVIN_PER_KCAL)
    return depth * sixth**2, depth * sixth
