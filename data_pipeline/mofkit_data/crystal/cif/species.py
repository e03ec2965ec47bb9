"""Which element a site's type or label stands for."""

import re
from functools import lru_cache

from mofkit_data.crystal.cif.syntax import unquoted
from mofkit_data.elements import ATOMIC_NUMBERS
from mofkit_data.errors import InputError

_DUMMY = 0
_DUMMY_NAMES = {"X", "Xx", "Q", "Du", "Dum", "Dummy", "Lp", "Bq", "Cnt", "Cent"}
_ALIASES = {"D": 1, "Wat": 8}
_LIGHT = {"H": 1, "D": 1, "B": 5, "C": 6, "N": 7, "O": 8, "F": 9, "P": 15, "S": 16}
_HEAVIEST_IN_A_LABEL = ATOMIC_NUMBERS["Cf"]
_LETTERS = re.compile("(?:Mof_)?([A-Za-z]+)")  # RASPA's examples write Mof_Zn.
_SHARE, _GROUP = r"(\d*\.\d+|\d+%)", r"(H2O|OH2?|NH4|[A-Z][a-zA-Z]?)"
_LEADING_SHARE = re.compile(rf"{_SHARE}?[ *]*{_GROUP}(?:\d*[a-zA-Z]?|\d?[+-]|[+-]\d)")
_TRAILING_SHARE = re.compile(rf"{_GROUP}[ :(]*(\d?\.\d+)\)?[ +/,]*")
_BETWEEN_TERMS = re.compile(r"\s*[/,]\s*|\s*\+\s*(?=[\d.]*%?[ *]*[A-Z])")
_GROUPS = {"H2O": "O", "OH": "O", "OH2": "O", "NH4": "N", "D": "H"}
_LONGEST_MIXTURE = 200


@lru_cache(maxsize=1024)
def mixture(raw: str) -> dict[int, float]:
    """Each element's share in a type such as 0.2Co + 0.8Zn, Zn0.8Co0.2 or Zn/Co; empty for any other."""
    name = unquoted(raw)
    if name.isalnum() or len(name) > _LONGEST_MIXTURE:
        return {}
    if _TRAILING_SHARE.sub("", name):
        found = [_LEADING_SHARE.fullmatch(term) for term in _BETWEEN_TERMS.split(name)]
        terms = [(term[2], term[1]) for term in found if term] if all(found) else []
    else:
        terms = _TRAILING_SHARE.findall(name)
        terms = terms if len(terms) > 1 else []  # C1.5 is a label.
    shares: dict[int, float] = {}
    for group, share in terms:
        number = ATOMIC_NUMBERS.get(_GROUPS.get(group, group.capitalize()))
        if number is None or (len(terms) == 1 and not share):
            return {}
        part = float(share.rstrip("%")) / (100 if "%" in share else 1) if share else 1 / len(terms)
        shares[number] = shares.get(number, 0) + part
    return shares


@lru_cache(maxsize=1024)
def from_symbol(raw: str) -> tuple[int, int] | None:
    """The element of a type such as Zn2+, ZN or C_R. None leaves it to the label."""
    name = unquoted(raw)
    name = _GROUPS.get(name, name)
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
