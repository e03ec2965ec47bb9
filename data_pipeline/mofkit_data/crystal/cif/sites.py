"""The atom sites of a CIF, with their elements."""

from dataclasses import dataclass, fields, replace
from itertools import chain

import numpy as np

from mofkit_data.crystal.cif.species import from_label, from_symbol, mixture
from mofkit_data.crystal.cif.syntax import Items, as_numbers, unquoted
from mofkit_data.crystal.structure import Structure
from mofkit_data.elements import symbol
from mofkit_data.errors import InputError
from mofkit_data.limits import MAX_ATOMS

FULL = 0.995
"""The occupancy from which a site counts as full."""
_FARTHEST = 1e6
_NAMED_SITES = 3
_CHARGE_TAGS = "_atom_site_charge", "_atom_site_pbe_ddec_charge"  # The second is QMOF's.
_HIGHEST_CHARGE = 8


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
    charge: np.ndarray
    """In e, or NaN."""

    def __len__(self) -> int:
        return len(self.number)

    @property
    def partial(self) -> np.ndarray:
        return self.occupancy < FULL

    def where(self, chosen: np.ndarray) -> "Sites":
        return Sites(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def structure(self, cell: np.ndarray) -> Structure:
        return Structure(cell, self.fractional, self.number)

    @property
    def partial_charges(self) -> np.ndarray | None:
        """Whole numbers are oxidation states, or zeros that fill the column."""
        complete = (abs(self.charge) <= _HIGHEST_CHARGE).all()
        return self.charge if complete and (self.charge % 1).any() else None


def plain_sites(
    labels: list[str], fractional: np.ndarray, numbers: list[int] | np.ndarray, occupancy: np.ndarray
) -> Sites:
    usable = (np.abs(fractional) < _FARTHEST).all(axis=1) & (occupancy >= 0) & (occupancy < _FARTHEST)
    if not usable.all():
        raise InputError(f"site {labels[usable.argmin()][:40]} has no usable coordinates or occupancy")
    none = np.zeros(len(labels), np.int64)
    number = np.array(numbers, np.int64)
    charge = np.full(len(labels), np.nan)
    return Sites(np.array(labels, object), fractional, number, none, occupancy, none, none, none, charge)


def check_atom_count(atoms: int) -> None:
    if atoms > MAX_ATOMS:
        raise InputError(f"the structure has {atoms:,} atoms or more; the limit is {MAX_ATOMS:,}")


def read_sites(items: Items, cell: np.ndarray) -> Sites:
    """Dummy atoms have the number 0. A mixture gives a site for each of its elements."""
    kind = "fract" if items.has("_atom_site_fract_x") else "cartn"
    count = len(first := items.column(f"_atom_site_{kind}_x"))
    check_atom_count(count)

    def values(*names: str) -> list[str]:
        found = items.column(*(f"_atom_site_{name}" for name in names))
        if found and len(found) != count:
            raise InputError(f"_atom_site_{names[0]} has {len(found)} values for {count} atoms")
        return found

    symbols = values("type_symbol")
    labels = values("label", "label_atom_id", "auth_atom_id", "id") or symbols
    if not labels:
        raise InputError("the CIF names no elements (_atom_site_type_symbol or _atom_site_label)")
    coordinates = np.array(
        [as_numbers(axis or ["?"] * count) for axis in (first, values(f"{kind}_y"), values(f"{kind}_z"))]
    ).T
    fractional = coordinates if kind == "fract" else _to_fractional(items, coordinates, cell)
    occupancy = as_numbers(shares) if (shares := values("occupancy")) else np.ones(count)
    occupancy[np.isnan(occupancy)] = 1
    if "?" in "".join(labels):
        # The CSD marks the minor part of a disordered group by its labels alone.
        occupancy[[len(label) > 1 and label.rstrip("'\"").endswith("?") for label in labels]] = 0
    names = symbols or ["?"] * count
    for index, flag in enumerate(values("calc_flag")):
        if unquoted(flag).lower() == "dum":
            names[index], fractional[index] = "X", 0
    readings = [
        from_symbol(name) or from_label(unquoted(label)) for name, label in zip(names, labels, strict=True)
    ]
    numbers, other_reading = np.fromiter(chain.from_iterable(readings), np.int64).reshape(-1, 2).T
    sites = replace(
        plain_sites(labels, fractional, numbers, occupancy),
        other_reading=other_reading,
        assembly=_numbered(values("disorder_assembly"), count),
        group=_numbered(values("disorder_group", "label_alt_id"), count),
    )
    if len(charges := items.column(*_CHARGE_TAGS)) == count:
        sites = replace(sites, charge=as_numbers(charges))
    return _unmixed(sites, symbols or labels)


def _unmixed(sites: Sites, types: list[str]) -> Sites:
    if not any(map(mixture, set(types))):
        return sites
    shares = [mixture(name) or {number: 1.0} for name, number in zip(types, sites.number, strict=True)]
    count = np.array([*map(len, shares)])
    sites, mixed = sites.where(np.arange(len(sites)).repeat(count)), (count > 1).repeat(count)
    numbers = np.array([number for site in shares for number in site])
    names = [
        f"{symbol(number)} of {unquoted(label)}" for number, label in zip(numbers, sites.label, strict=True)
    ]
    return replace(
        sites,
        label=np.where(mixed, np.array(names, object), sites.label),
        number=numbers,
        other_reading=sites.other_reading * ~mixed,
        occupancy=sites.occupancy * [share for site in shares for share in site.values()],
    )


def _to_fractional(items: Items, cartesian: np.ndarray, cell: np.ndarray) -> np.ndarray:
    matrix, vector = _transformation(items, "fract")
    if np.isfinite(matrix).all():
        return cartesian @ matrix.T + vector
    matrix, vector = _transformation(items, "cartn")
    return (cartesian - vector) @ np.linalg.pinv(matrix.T if np.isfinite(matrix).all() else cell)


def _transformation(items: Items, to: str) -> tuple[np.ndarray, np.ndarray]:
    """Under its old, its dotted or its mmCIF names. The matrix is NaN where it is not given."""

    def entry(kind: str, *place: str) -> float:
        digits, brackets = "".join(place), "".join(f"[{digit}]" for digit in place)
        names = f"tran_{kind}_{digits}", f"transform_{kind[:3]}_{digits}", f"transf_{kind}{brackets}"
        return items.number(*(f"_atom_sites_{to}_{name}" for name in names))

    matrix = [[entry("matrix", row, column) for column in "123"] for row in "123"]
    return np.array(matrix), np.nan_to_num([entry("vector", row) for row in "123"])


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
