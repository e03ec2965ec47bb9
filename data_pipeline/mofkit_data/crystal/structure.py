"""A crystal, with its symmetry applied."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Structure:
    cell: np.ndarray
    """(3, 3) float64; the rows are the lattice vectors, in Å."""
    fractional: np.ndarray
    """(atoms, 3) float64."""
    numbers: np.ndarray
    """(atoms,) atomic numbers."""
    notes: tuple[str, ...] = ()
    """Repairs made while reading it."""
    doubts: tuple[str, ...] = ()
    """Why it is chemically impossible or incomplete even so. No prediction for it is in domain."""
    listed_bonds: np.ndarray | None = None
    """(bonds, 5) integers from its file's bond table: two atoms, and the cell in which the second lies."""
    charges: np.ndarray | None = None
    """(atoms,) partial charges in e, where its file has them."""
    searches: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Where `bonds` keeps what it found, for the reader, `identify` and each view."""

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def positions(self) -> np.ndarray:
        return self.fractional @ self.cell
