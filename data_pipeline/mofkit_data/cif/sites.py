"""The atom sites of a CIF, with their elements."""

from dataclasses import dataclass, fields, replace

import gemmi
import numpy as np

from mofkit_data.cif.species import from_label, from_symbol
from mofkit_data.cif.syntax import column, unquoted
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS
from mofkit_data.structure import Structure

_FARTHEST = 1e6
_NAMED_SITES = 3


@dataclass(frozen=True)
class Sites:
    """Arrays with one row for each site."""

    label: np.ndarray
    fractional: np.ndarray
    number: np.ndarray
    other_reading: np.ndarray
    """The light element that a label such as CA1 or HO2 may mean instead of `number`; else 0."""
    occupancy: np.ndarray
    assembly: np.ndarray
    group: np.ndarray
    """The disorder group within the assembly: 0 for none, negative if symmetry makes its alternatives."""
    operation: np.ndarray
    """The symmetry operation that made the site."""

    def __len__(self) -> int:
        return len(self.number)

    def where(self, chosen: np.ndarray) -> "Sites":
        return Sites(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def structure(self, cell: np.ndarray, notes: tuple[str, ...] = ()) -> Structure:
        return Structure(cell, self.fractional, self.number, notes)


def plain_sites(
    labels: list[str], fractional: np.ndarray, numbers: list[int], occupancy: np.ndarray
) -> Sites:
    usable = (np.abs(fractional) < _FARTHEST).all(axis=1) & (occupancy >= 0) & (occupancy < _FARTHEST)
    if not usable.all():
        raise InputError(f"site {labels[usable.argmin()][:40]} has no usable coordinates or occupancy")
    none = np.zeros(len(labels), np.int64)
    number = np.array(numbers, np.int64)
    return Sites(np.array(labels, object), fractional, number, none, occupancy, none, none, none)


def check_atom_count(atoms: int) -> None:
    if atoms > MAX_ATOMS:
        raise InputError(f"the structure has {atoms:,} atoms or more; the limit is {MAX_ATOMS:,}")


def read_sites(block: gemmi.cif.Block, cell: np.ndarray) -> Sites:
    """Dummy atoms have the number 0."""
    kind = "fract" if len(block.find_values("_atom_site_fract_x")) else "cartn"
    count = len(block.find_values(f"_atom_site_{kind}_x"))
    check_atom_count(count)

    def values(name: str) -> list[str]:
        found = column(block, f"_atom_site_{name}")
        if found and len(found) != count:
            raise InputError(f"_atom_site_{name} has {len(found)} values for {count} atoms")
        return found

    symbols = values("type_symbol")
    labels = values("label") or symbols
    if not labels:
        raise InputError("the CIF names no elements (_atom_site_type_symbol or _atom_site_label)")
    coordinates = np.array([_numbers(values(f"{kind}_{axis}") or ["?"] * count) for axis in "xyz"]).T
    fractional = coordinates if kind == "fract" else _to_fractional(block, coordinates, cell)
    occupancy = _numbers(values("occupancy") or ["1"] * count)
    occupancy[np.isnan(occupancy)] = 1
    # The CSD marks the minor part of a disordered group by its labels alone.
    occupancy[[len(label) > 1 and label.rstrip("'\"").endswith("?") for label in labels]] = 0
    names = symbols or ["?"] * count
    for index, flag in enumerate(values("calc_flag")):
        if unquoted(flag).lower() == "dum":
            names[index], fractional[index] = "X", 0
    readings = [
        from_symbol(name) or from_label(unquoted(label)) for name, label in zip(names, labels, strict=True)
    ]
    numbers, other_reading = zip(*readings, strict=True)
    sites = plain_sites(labels, fractional, list(numbers), occupancy)
    return replace(
        sites,
        other_reading=np.array(other_reading),
        assembly=_numbered(values("disorder_assembly"), count),
        group=_numbered(values("disorder_group"), count),
    )


def _to_fractional(block: gemmi.cif.Block, cartesian: np.ndarray, cell: np.ndarray) -> np.ndarray:
    def matrix(name: str) -> np.ndarray:
        tags = (f"_atom_sites_{name}_tran_matrix_{row}{place}" for row in "123" for place in "123")
        return _numbers([(column(block, tag) or ["?"])[0] for tag in tags]).reshape(3, 3)

    if np.isfinite(to_fractional := matrix("fract")).all():
        return cartesian @ to_fractional.T
    to_cartesian = matrix("Cartn")
    return cartesian @ np.linalg.pinv(to_cartesian.T if np.isfinite(to_cartesian).all() else cell)


def _numbers(values: list[str]) -> np.ndarray:
    try:
        return np.array(values, float)
    except ValueError:  # Uncertainties in brackets, quotes, or `?`.
        return np.array([gemmi.cif.as_number(unquoted(value)) for value in values])


def _numbered(values: list[str], count: int) -> np.ndarray:
    """A number for each distinct name: 0 for none, and negative where the name is."""
    if not values:
        return np.zeros(count, np.int64)
    names = [unquoted(value) for value in values]
    codes = {name: -code if name.startswith("-") else code for code, name in enumerate(sorted(set(names)), 1)}
    return np.array([0 if name in ("", "0") else codes[name] for name in names])


def named(labels: np.ndarray) -> str:
    distinct = list(dict.fromkeys(labels))
    more = f" and {len(distinct) - _NAMED_SITES} more" if len(distinct) > _NAMED_SITES else ""
    return ", ".join(label.strip("'\"")[:40] for label in distinct[:_NAMED_SITES]) + more
