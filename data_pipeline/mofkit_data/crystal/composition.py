"""What a crystal is made of, whatever its cell."""

import numpy as np

from mofkit_data.crystal.neighbours import volume
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import GRAMS_PER_CM3, MASSES, symbol


def density(structure: Structure) -> float:
    """In g/cm³."""
    return float(MASSES[structure.numbers].sum() * GRAMS_PER_CM3 / volume(structure.cell))


def formula(structure: Structure) -> str:
    """In the smallest whole numbers, and in Hill's order."""
    elements, counts = np.unique(structure.numbers, return_counts=True)
    amounts = dict(zip(map(symbol, elements), (counts // np.gcd.reduce(counts)).tolist(), strict=True))
    leading = ("C", "H") if "C" in amounts else ()
    order = sorted(amounts, key=lambda name: (name not in leading, name))
    return "".join(f"{name}{amounts[name]}" if amounts[name] > 1 else name for name in order)
