"""What a CIF says that its cell holds: the formula and the density."""

import re
from dataclasses import dataclass

import numpy as np

from mofkit_data.crystal.bonds import is_metal
from mofkit_data.crystal.cif.sites import Sites
from mofkit_data.crystal.cif.syntax import Items
from mofkit_data.crystal.neighbours import volume
from mofkit_data.elements import ATOMIC_NUMBERS, GRAMS_PER_CM3, LAST_ELEMENT, MASSES

# Solvent is often in the formula and the density but not among the atoms, or the other way round.
_METALS_OFF, _MASS_OFF = 1.3, 1.9
_HEAVY = np.arange(LAST_ELEMENT + 1) > 1
_METALS = is_metal(np.arange(LAST_ELEMENT + 1))
_TERM = re.compile(r"([A-Z][a-z]?)(\d+\.?\d*|\.\d+)?")


@dataclass(frozen=True)
class Contents:
    formula: np.ndarray
    """The count of each element, by atomic number; all 0 if the file gives none."""
    units: float
    """Z, the formula units in the cell; NaN if the file does not say."""
    mass: float
    """Of the cell, in daltons, by the density; NaN if the file gives none."""

    @classmethod
    def read(cls, items: Items, cell: np.ndarray) -> "Contents":
        formula, text = np.zeros(LAST_ELEMENT + 1), items.text("_chemical_formula_sum")
        # Some files put a sum of moieties here, with brackets and charges.
        for name, count in [] if _TERM.sub("", text).strip() else _TERM.findall(text):
            formula[ATOMIC_NUMBERS.get("H" if name == "D" else name, 0)] += min(float(count or 1), 1e9)
        formula[0] = 0
        density = items.number("_exptl_crystal_density_diffrn", "_exptl_crystal_density_meas")
        return cls(formula, items.number("_cell_formula_units_z"), density * volume(cell) / GRAMS_PER_CM3)

    def excesses(self, sites: Sites) -> list[float]:
        """How many times the density, and the formula, exceed the sites; 1 where they agree."""
        ratios: list[float] = []
        if not (self.mass > 0 or (self.units > 0 and self.formula.any())):
            return ratios
        counts = np.bincount(sites.number, np.minimum(sites.occupancy, 1), LAST_ELEMENT + 1)
        if self.mass > 0:
            ratios.append(_beyond(self.mass / (counts @ MASSES), _MASS_OFF))
        elements, tolerance = (
            (_METALS, _METALS_OFF) if (self.formula * counts)[_METALS].any() else (_HEAVY, _MASS_OFF)
        )
        if self.units > 0 and (stated := self.formula[elements].sum()) and (found := counts[elements].sum()):
            # pymatgen writes the whole cell as the formula, and Z as well.
            units = [self.units] if (self.formula % self.units).any() else [self.units, 1]
            ratios.append(_nearest([_beyond(stated * each / found, tolerance) for each in units]))
        return ratios

    def excess(self, sites: Sites) -> float:
        """The mildest, since either may be left over from another cell; 1 if the file states neither."""
        return _nearest(self.excesses(sites))

    def exceeds(self, sites: Sites) -> bool:
        """The only sign of a file that is cut between two rows. Hydrogens are often left out on purpose."""
        return bool(self.formula[_HEAVY].sum() > (sites.number > 1).sum())

    def hydrogens(self, numbers: np.ndarray) -> float:
        """Those of the formula, for a cell whose other atoms are the formula's; else 0."""
        if not self.formula[1] or not self.formula[_HEAVY].any():
            return 0
        counts = np.bincount(numbers, minlength=LAST_ELEMENT + 1)
        units = counts[_HEAVY].sum() / self.formula[_HEAVY].sum()
        return units * self.formula[1] if np.abs(units * self.formula - counts)[_HEAVY].max() < 0.5 else 0


def _nearest(ratios: list[float]) -> float:
    return min(ratios, key=lambda ratio: max(ratio, 1 / ratio), default=1.0)


def _beyond(ratio: float, tolerance: float) -> float:
    return 1.0 if 1 / tolerance < ratio < tolerance else float(np.clip(ratio, 1e-9, 1e9))
