"""Which element a site's type or label stands for."""

import re
from functools import lru_cache

from mofkit_data.cif.syntax import unquoted
from mofkit_data.elements import ATOMIC_NUMBERS
from mofkit_data.errors import InputError

_DUMMY = 0
_DUMMY_NAMES = {"X", "Xx", "Q", "Du", "Dum", "Dummy", "Lp", "Bq", "Cnt", "Cent"}
_ALIASES = {"D": 1, "Wat": 8}
_LIGHT = {"H": 1, "D": 1, "B": 5, "C": 6, "N": 7, "O": 8, "F": 9, "P": 15, "S": 16}
_HEAVIEST_IN_A_LABEL = ATOMIC_NUMBERS["Cf"]
_LETTERS = re.compile("(?:Mof_)?([A-Za-z]+)")  # RASPA's examples write Mof_Zn.


@lru_cache(maxsize=1024)
def from_symbol(raw: str) -> tuple[int, int] | None:
    """The element of a type such as Zn2+, ZN or C_R. None leaves it to the label."""
    name = unquoted(raw)
    if not (letters := _LETTERS.search(name)):
        return None
    return (ATOMIC_NUMBERS[letters[1]], 0) if letters[1] in ATOMIC_NUMBERS else from_label(name)


def from_label(label: str) -> tuple[int, int]:
    """The element that a label begins with, and the lighter one that it might also mean."""
    found = _LETTERS.search(label)
    letters = found[1].capitalize() if found else ""
    if letters in _DUMMY_NAMES:
        return _DUMMY, 0
    if letters in _ALIASES:
        return _ALIASES[letters], 0
    light = _LIGHT.get(letters[:1], 0)
    number = ATOMIC_NUMBERS.get(letters[:2], 0)
    if 0 < number <= _HEAVIEST_IN_A_LABEL:
        doubtful = len(letters) > 1 and letters[0] in "HCNO" and letters[:2] != "Cl"
        return number, light if doubtful else 0
    if not light:
        raise InputError(f"site {label[:40] or '?'} names no element")
    return light, 0
