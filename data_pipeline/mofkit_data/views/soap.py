"""The smooth overlap of atomic positions, averaged over the cell."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from mofkit_data.elements import element_traits
from mofkit_data.errors import InputError
from mofkit_data.mof import MOF
from mofkit_data.views.base import Row
from mofkit_data.views.sparse import SparseView, sparse_row

# Symmetry cancels many terms. What rounding leaves of them depends on the atom order, and a tree could
# split on it.
_NOISE = 1e-14


@dataclass(frozen=True)
class Soap(SparseView):
    """Inner average, no crossover. The index is `atomic number * 252 + feature` at the default sizes."""

    revision = 2
    of_structure = True

    cutoff: float = 8.0
    sigma: float = 0.2
    n_max: int = 8
    l_max: int = 6

    def __post_init__(self) -> None:
        if not (self.cutoff > 1 and self.sigma > 0 and self.n_max >= 1 and 0 <= self.l_max <= 20):
            raise InputError("SOAP needs cutoff > 1 Å, sigma > 0, n_max >= 1 and l_max from 0 to 20")

    def compute(self, mof: MOF) -> Row:
        from ase import Atoms

        structure = mof.structure
        atoms = Atoms(
            structure.numbers, scaled_positions=structure.fractional % 1, cell=structure.cell, pbc=True
        )
        # Without crossover, an element's features do not depend on which others are listed.
        elements = np.unique(structure.numbers)
        values = _descriptor(self, tuple(elements.tolist())).create(atoms).reshape(len(elements), -1)
        values[np.abs(values) < _NOISE] = 0
        index = elements[:, None].astype(np.int64) * values.shape[1] + np.arange(values.shape[1])
        return sparse_row(index, values, element_traits(elements))


@lru_cache(maxsize=256)
def _descriptor(view: Soap, elements: tuple[int, ...]) -> Any:
    from dscribe.descriptors import SOAP

    return SOAP(
        r_cut=view.cutoff,
        sigma=view.sigma,
        n_max=view.n_max,
        l_max=view.l_max,
        species=elements,
        periodic=True,
        average="inner",
        compression={"mode": "crossover"},
    )
