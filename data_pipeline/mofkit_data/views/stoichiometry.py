"""The 120 features of a composition, after Meredig et al., Phys. Rev. B 89, 094104 (2014)."""

import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np

from mofkit_data.elements import element_traits
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row
from mofkit_data.views.sparse import SparseView, sparse_row

_ELEMENTS = 103
_NOBLE_GASES = (2, 10, 18, 36, 54, 86)


@dataclass(frozen=True)
class Stoichiometry(SparseView):
    """103 atomic fractions; the mean mass, group, row, atomic number, radius and electronegativity; the
    ranges of the last three; and the s, p, d and f valence electrons, as means and as shares."""

    revision = 2
    of_structure = True

    def compute(self, mof: MOF) -> Row:
        elements, counts = np.unique(mof.structure.numbers, return_counts=True)
        if elements[-1] > _ELEMENTS:
            raise InputError(f"stoichiometric features end at element {_ELEMENTS}; this is {elements[-1]}")
        fractions = np.zeros(_ELEMENTS)
        fractions[elements - 1] = shares = counts / counts.sum()
        rows = [_properties(number) for number in elements.tolist()]
        properties = np.ma.masked_invalid(rows)  # A noble gas has no electronegativity.
        means = np.ma.filled(np.ma.average(properties, axis=0, weights=shares), 0)
        ranges = np.ma.filled(properties[:, 3:6].ptp(axis=0), 0)
        valence = means[6:]
        values = np.concatenate([fractions, means[:6], ranges, valence, valence / valence.sum()])
        return sparse_row(np.arange(len(values)), values, element_traits(elements))


@cache
def _properties(number: int) -> list[float]:
    from pymatgen.core.periodic_table import Element

    element = Element.from_Z(number)
    core = max((gas for gas in _NOBLE_GASES if gas < number), default=0)
    inner = Element.from_Z(core).full_electronic_structure if core else []
    outer = [shell for shell in element.full_electronic_structure if shell not in inner]
    valence = [sum(count for _, letter, count in outer if letter == block) for block in "spdf"]
    with warnings.catch_warnings(action="ignore"):  # pymatgen warns of each value that it lacks.
        radius = element.atomic_radius or element.atomic_radius_calculated or np.nan
        values = [element.atomic_mass, element.group, element.row, number, radius, element.X, *valence]
    return [float(value) for value in values]
