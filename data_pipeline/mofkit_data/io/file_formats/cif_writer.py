"""The CIF that stands for a structure in another format."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mofkit_data.errors import InputError

_CELL = ("length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma")
_COLUMNS = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy", "disorder_group")


class Site(NamedTuple):
    label: str
    element: str
    """Empty where only the label tells."""
    fractional: Iterable[float]
    occupancy: float = 1.0
    disorder_group: str = ""


def no_cell(what: str, where: str) -> InputError:
    return InputError(f"the {what} has no unit cell ({where})")


def cif_text(
    cell: Iterable[float],
    sites: Iterable[Site],
    *,
    operations: Sequence[str] = (),
    space_group: str = "",
    space_group_number: str = "",
) -> str:
    """`cell` holds the three lengths and the three angles."""
    rows = [
        " ".join([_value(label), _value(element), *map(str, fractional), str(occupancy), _value(group)])
        for label, element, fractional, occupancy, group in sites
    ]
    if not rows:
        raise InputError("the structure has no atoms")
    lines = [
        "data_structure",
        *(f"_cell_{tag} {value}" for tag, value in zip(_CELL, cell, strict=True)),
        f"_space_group_name_H-M_alt {_value(space_group)}",
        f"_space_group_IT_number {_value(space_group_number)}",
        *(["loop_", "_space_group_symop_operation_xyz", *map(_value, operations)] if operations else []),
        "loop_",
        *(f"_atom_site_{name}" for name in _COLUMNS),
        *rows,
    ]
    return "\n".join(lines) + "\n"


def _value(text: str) -> str:
    plain = re.sub(r"[^ !#-~]", "", text).strip()
    return f'"{plain}"' if plain else "?"
