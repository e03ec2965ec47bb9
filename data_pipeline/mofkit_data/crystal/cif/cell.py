"""The unit cell of a CIF, and whether a cell can be that of a crystal."""

import math

import numpy as np

from mofkit_data.crystal.cif.syntax import Items
from mofkit_data.crystal.neighbours import short_basis, volume, wrapped
from mofkit_data.crystal.periodic import packed
from mofkit_data.errors import InputError

CELL_TAGS = (
    *(f"_cell_length_{axis}" for axis in "abc"),
    *(f"_cell_angle_{angle}" for angle in ("alpha", "beta", "gamma")),
)
_SHORTEST, _LONGEST = 2.0, 10_000.0
_SMALLEST, _LARGEST = 5.0, 1e8
_BOX = 4.0
# So few atoms, at so few in each Å³, are searched quickly even if they all lie in one place.
_FEW_ATOMS, _SPARSE = 200, 0.2
DENSEST_SITES, DENSEST_ATOMS = 1.5, 0.4
"""In each Å³, before and after disorder is resolved. Diamond has 0.18."""


def read_cell(items: Items) -> np.ndarray:
    """The lattice vectors as rows, with a along x and b in the xy plane."""
    numbers = [items.number(tag) for tag in CELL_TAGS]
    if missing := [tag for tag, number in zip(CELL_TAGS, numbers, strict=True) if not math.isfinite(number)]:
        raise InputError(f"the CIF has no unit cell: no number for {', '.join(missing)}")
    a, b, c, *angles = numbers
    cos_alpha, cos_beta, cos_gamma = (math.cos(math.radians(angle)) for angle in angles)
    flatness = 1 - cos_alpha**2 - cos_beta**2 - cos_gamma**2 + 2 * cos_alpha * cos_beta * cos_gamma
    if min(a, b, c, *angles) <= 0 or max(angles) >= 180 or flatness < 1e-12:
        raise InputError(f"no unit cell has the lengths and angles {', '.join(f'{n:g}' for n in numbers)}")
    sin_gamma = math.sqrt(1 - cos_gamma**2)
    cell = np.array(
        [
            [a, 0, 0],
            [b * cos_gamma, b * sin_gamma, 0],
            [c * cos_beta, c * (cos_alpha - cos_beta * cos_gamma) / sin_gamma, c * flatness**0.5 / sin_gamma],
        ]
    )
    check_cell(cell)
    return cell


def check_cell(cell: np.ndarray) -> None:
    lengths = [math.hypot(*row) for row in cell.tolist()]
    if not all(_SHORTEST <= length <= _LONGEST for length in lengths):
        raise InputError(
            f"the cell lengths {', '.join(f'{length:g}' for length in lengths)} Å are not all "
            f"between {_SHORTEST:g} and {_LONGEST:,g} Å"
        )
    if not _SMALLEST <= volume(cell) <= _LARGEST:
        raise InputError(
            f"the cell's volume of {volume(cell):.3g} Å³ is not between {_SMALLEST:g} and {_LARGEST:,.0f} Å³"
        )
    if min(math.hypot(*row) for row in (short_basis(cell) @ cell).tolist()) < _SHORTEST:
        raise InputError(f"the cell is so flat that it repeats within {_SHORTEST:g} Å")


def check_density(fractional: np.ndarray, cell: np.ndarray, densest: float) -> float:
    """Refuse atoms that crowd, on average, past `densest` in each Å³: a neighbour search would not end."""
    if len(fractional) <= _FEW_ATOMS and len(fractional) < _SPARSE * volume(cell):
        return len(fractional) / volume(cell)
    short = short_basis(cell) @ cell
    boxes = np.maximum(np.linalg.norm(short, axis=1) // _BOX, 1)
    box = (wrapped(fractional @ (cell @ np.linalg.inv(short))) * boxes).astype(np.int64)
    box = np.sort(packed(box))
    others = (box.searchsorted(box, "right") - box.searchsorted(box)).sum() / len(box) - 1
    density = others * boxes.prod() / volume(cell)
    if density > densest:
        raise InputError(
            f"the {len(fractional):,} atoms lie too densely for any crystal; check the cell and the symmetry"
        )
    return float(density)
