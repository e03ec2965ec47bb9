"""Which free molecules of a crystal are solvent, and which are ions that balance its charge."""

import numpy as np

from mofkit_data.bonds import Bonds, Frameworks, is_metal


def free_solvent(numbers: np.ndarray, bonds: Bonds, frameworks: Frameworks) -> np.ndarray:
    return ~frameworks.atoms & bool(frameworks.periodicity)
